import { expect, test } from 'vitest';
import { attempt } from '../../src/base/failure.ts';
import { Budget, LIMITS } from '../../src/base/limits.ts';
import { applicationSet, matrix, MULTIPLYING } from '../support/multiplying.js';
import { sandbox } from '../support/sandbox.js';

const CAPPED = { env: { NODE_OPTIONS: '--max-old-space-size=400' } };

test.for(Object.entries(MULTIPLYING))(
  'the gate refuses %s, and names the file and the limit',
  async ([, [file, files]]) => {
    const box = await sandbox();
    box.commit();
    box.write(files);
    await box.refuses('diff --base HEAD', new RegExp(`${file.source}: .* past (the|its) limit of \\d+`), CAPPED);
  },
);

test('ten thousand Applications are within the budget', async () => {
  const box = (await sandbox()).write({ 'set.yaml': applicationSet('s', matrix(100, 100)) });
  expect(await box.ok('list', CAPPED)).toContain('1.0.0');
});

test('different work adds up, and work that is repeated for another state counts once', () => {
  const budget = new Budget();
  const half = LIMITS.runSteps / 2;
  for (const work of ['a', 'a', 'a', 'b', 'b']) budget.meter([work]).spend(half, `${work}.yaml`);
  expect(() => budget.meter(['c']).spend(1, 'c.yaml')).toThrow(/past its limit/);
});

test('a caller that goes on after other failures does not go on after this one', () => {
  expect(() => attempt(() => new Budget().meter([]).spend(Infinity, 'a.yaml'))).toThrow(/past its limit/);
});
