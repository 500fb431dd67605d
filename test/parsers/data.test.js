import { expect, test } from 'vitest';
import { mergeValues } from '../../src/data/patch.ts';
import { leavesOf, mapTexts } from '../../src/data/walk.ts';

test.each([
  ['mappings merge', { a: { b: 1 } }, { a: { c: 2 } }, { a: { b: 1, c: 2 } }],
  ['an empty mapping changes nothing', { a: { b: 1 } }, { a: {} }, { a: { b: 1 } }],
  ['a list is replaced', { a: [1, 2] }, { a: [3] }, { a: [3] }],
  ["null stays, to delete the chart's default", { a: { b: 1 } }, { a: null }, { a: null }],
  ['a mapping replaces a scalar', { a: 1 }, { a: { b: 2 } }, { a: { b: 2 } }],
])('in Helm values, %s', (_name, weaker, stronger, wanted) => {
  expect(mergeValues(weaker, stronger)).toEqual(wanted);
});

test('a list is one leaf unless it is entered, and a Buffer always is', () => {
  const value = { a: [1, { b: Buffer.from('xy') }], c: {} };
  expect(leavesOf(value).map(({ path }) => path.join('.'))).toEqual(['a']);
  expect(leavesOf(value, 'items').map(({ path }) => path.join('.'))).toEqual(['a.0', 'a.1.b']);
});

test('keys are rewritten only on request', () => {
  const upper = (text) => text.toUpperCase();
  expect(mapTexts({ a: ['b', 1] }, upper)).toEqual({ a: ['B', 1] });
  expect(mapTexts({ a: [{ b: 'c' }] }, upper, upper)).toEqual({ A: [{ B: 'C' }] });
});
