import { expect, test } from 'vitest';
import { selectReleases } from '../../src/versions/select.ts';
import { looksFloating } from '../../src/versions/version.ts';

const TAGS =
  'app-v1.9.0 app-v1.9.4 app-v1.10.0 app-v2.0.0-rc.1 chart-1.9.9 chart-4.0.0 1.9 8.0.1-2.0.8 8.0.2-2.0.10 8.0.2-2.0.9';
const releases = [
  ...TAGS.split(' ').map((name) => ({ name, commit: 'abcdef1'.padEnd(40, '0') })),
  { name: 'main', isBranch: true },
];

test.for([
  ['1.9.4', 'app-v1.9.0', 'app-v1.9.4'],
  ['v1.9.4', 'app-v1.9.0', 'app-v1.9.4'],
  ['~1.9', 'app-v1.9.0', 'app-v1.9.4'],
  ['*', 'app-v1.9.0', 'app-v1.10.0'],
  ['>=1.9, <2, !=1.10.0', 'app-v1.9.0', 'app-v1.9.4'],
  ['2.0.0-rc.1', 'app-v1.9.0', 'app-v2.0.0-rc.1'],
  ['1.9', 'app-v1.9.0', '1.9'],
  ['chart-4.0.0', 'app-v1.9.0', 'chart-4.0.0'],
  ['4.0.0', 'app-v1.9.0', undefined],
  ['^8', '8.0.1-2.0.8', '8.0.2-2.0.10'],
  ['main', 'app-v1.9.0', 'main'],
  ['abcdef1', 'app-v1.9.0', 'abcdef1'.padEnd(40, '0')],
])('%s, asked for from %s, is %s', ([wanted, current, expected]) => {
  expect(selectReleases(releases, { wanted, current })[0]?.name).toBe(expected);
});

test('a range takes pre-releases only when asked', () => {
  expect(selectReleases(releases, { wanted: '>=1', current: 'app-v1.9.0', prereleases: true })[0].name).toBe(
    'app-v2.0.0-rc.1',
  );
});

test('from a branch, a number that two families have is ambiguous', () => {
  expect(() =>
    selectReleases([{ name: 'a-1.0.0' }, { name: 'b-1.0.0' }], { wanted: '1.0.0', current: 'main' }),
  ).toThrow(/several kinds of tag/);
});

test('what floats, by its name', () => {
  const refs = [
    'main',
    'stable',
    'v1',
    'release-1.2',
    'release/v1.2.3',
    '1.2.x',
    'v1.2',
    'v1.2.3-rc.1',
    'app-v1.2.3',
    'a'.repeat(40),
  ];
  expect(refs.filter(looksFloating)).toEqual(refs.slice(0, 6));
});
