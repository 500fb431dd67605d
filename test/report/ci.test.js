import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { fleet } from '../support/addons.js';
import { sandbox } from '../support/sandbox.js';
import { renderTest, testWith } from '../support/tools.js';

const TOP = path.join(import.meta.dirname, '../..');
const read = (name) => fs.readFileSync(path.join(TOP, name), 'utf8');

/** A repository whose last commit is a bot's upgrade, not yet locked. */
async function upgraded() {
  const box = await sandbox('buoy');
  await box.write(fleet(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`)).ok('sync');
  const base = box.commit();
  box.edit('base/kustomization.yaml', 'v1.0.0', 'v2.0.0');
  box.commit();
  return { box, base };
}

testWith('actionlint')(
  'actionlint passes the example workflow against the action, and the steps of the action',
  async () => {
    const { inputs, runs } = parse(read('action.yml'));
    const typed = Object.fromEntries(Object.keys(inputs).map((name) => [name, { type: 'string' }]));
    const box = (await sandbox()).write({
      'action/action.yml': read('action.yml'),
      '.github/workflows/example.yml': read('ci/github-workflow.yml').replace('OWNER/addonpin@COMMIT', './action'),
      '.github/workflows/steps.yml': JSON.stringify({
        on: { workflow_call: { inputs: typed } },
        jobs: { all: { 'runs-on': 'ubuntu-latest', steps: runs.steps } },
      }),
    });
    expect(await box.exec('actionlint', [])).toMatchObject({ code: 0, stdout: '' });
    box.edit('.github/workflows/example.yml', 'fail-on', 'fail-at');
    expect((await box.exec('actionlint', [])).code).toBe(1);
  },
);

renderTest("the pre-commit hook fails until Renovate's command has run", async () => {
  const { box } = await upgraded();
  const argumentsOf = (command) => command.replace(/^addonpin /, '');
  const hook = argumentsOf(parse(read('.pre-commit-hooks.yaml'))[0].entry);
  await box.exits(1, hook);
  await box.ok(argumentsOf(JSON.parse(read('ci/renovate.json')).packageRules[0].postUpgradeTasks.commands[0]));
  await box.ok(hook);
});

renderTest('diff writes to files what --format markdown and --json print', async () => {
  const { box, base } = await upgraded();
  const [line, out] = [`diff --base ${base} --verbose`, box.directory()];
  expect(await box.ok(`${line} --markdown-file ${out}/a.md --json-file ${out}/a.json`)).toBe(await box.ok(line));
  expect(fs.readFileSync(`${out}/a.md`, 'utf8')).toBe(await box.ok(`${line} --format markdown`));
  expect(fs.readFileSync(`${out}/a.json`, 'utf8')).toBe(await box.ok(`${line} --json`));
  await box.refuses(`${line} --json-file ${out}/missing/a.json`, 'The report could not be written');
});

test('the Renovate preset finds file URLs with their tag family', () => {
  const { customManagers } = JSON.parse(read('ci/renovate.json'));
  const found = (url) =>
    customManagers.flatMap(({ matchStrings, datasourceTemplate: datasource }) =>
      matchStrings
        .flatMap((pattern) => new RegExp(pattern).exec(url)?.groups ?? [])
        .map((groups) => ({ ...groups, datasource })),
    )[0];
  expect(found('https://github.com/o/r/raw/refs/tags/v1.2.3/a.yaml')).toMatchObject({ currentValue: '1.2.3' });
  expect(found('https://raw.githubusercontent.com/o/r/controller-v1.9.4/a.yaml')).toEqual({
    depName: 'o/r',
    prefix: 'controller-v',
    currentValue: '1.9.4',
    datasource: 'github-tags',
  });
  expect(found('https://github.com/o/r/releases/download/1.2.3/a.yaml')).toEqual({
    depName: 'o/r',
    prefix: '',
    currentValue: '1.2.3',
    // A tag may have no release, and so no such file.
    datasource: 'github-releases',
  });
  expect(found('https://raw.githubusercontent.com/o/r/main/1.2.3/a.yaml')).toBeUndefined();
});
