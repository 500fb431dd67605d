import { toJsonSchema } from '@valibot/to-json-schema';
import Ajv from 'ajv';
import addFormats from 'ajv-formats';
import fs from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { configSchema } from '../../src/project/config-schema.ts';

const read = (name) => fs.readFileSync(new URL(`../../${name}`, import.meta.url), 'utf8');

// After a change to the config, `npx vitest run test/project/config-schema --update` writes the file again.
test('the JSON Schema is that of the config', async () => {
  const schema = { ...toJsonSchema(configSchema, { ignoreActions: ['check'] }), title: '.addonpinrc' };
  await expect(`${JSON.stringify(schema, null, 2)}\n`).toMatchFileSnapshot('../../addonpinrc.schema.json');
});

test('an editor accepts the example with it, and marks a misspelt key', () => {
  const validate = addFormats(new Ajv()).compile(JSON.parse(read('addonpinrc.schema.json')));
  const example = parse(read('.addonpinrc.example'));
  expect(Object.keys(example).sort()).toEqual(Object.keys(configSchema.entries).slice(1).sort());
  expect([example, {}, { waves: [{ name: 'a', target: [] }] }, { mode: 'copy' }].map((one) => validate(one))).toEqual([
    true,
    true,
    false,
    false,
  ]);
});
