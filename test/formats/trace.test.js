import { expect, test } from 'vitest';
import { holdsUnknown, isUnknown, unknownFrom } from '../../src/data/unknown.ts';
import { Marker, wordRange } from '../../src/trace/marks.ts';
import { applyPatch, originAt, unpatched } from '../../src/trace/patches.ts';

test('a mark leads from any rendered text to the string in the data that holds it', () => {
  const marker = new Marker(['gp3']);
  const marked = marker.markData({ cache: { class: 'gp3' }, data: [{ class: 'gp3' }] }, 'values.yaml', [0]);
  expect(marker.holderOf(`ebs-${marked.data[0].class}`, 'ebs-gp3')).toEqual({
    file: 'values.yaml',
    path: [0, 'data', 0, 'class'],
    text: 'gp3',
    prefix: 'ebs-',
    suffix: '',
  });
  expect(marker.holderOf(marked.cache.class + marked.data[0].class, 'gp3gp3')).toBeUndefined();
  expect(marker.holderOf(marked.cache.class.toUpperCase(), 'GP3')).toBeUndefined();
  expect(marker.holderOf('gp3', 'gp3')).toBeUndefined();
});

test('a word is found at its own position, and a range is marked as a whole', () => {
  const text = 'a: 11.0.0\nb: ">=1.0.0 <2.0.0"\nc: 1.0.0\n';
  const marker = new Marker(['1.0.0', '>=1.0.0 <2.0.0']);
  const [a, b, c] = marker.markText(text, 'helmfile.yaml').split('\n');
  expect(a).toBe('a: 11.0.0');
  expect(marker.holderOf(b.slice(4, -1), '>=1.0.0 <2.0.0').text).toBe('>=1.0.0 <2.0.0');
  expect(wordRange(text, marker.holderOf(c.slice(3), '1.0.0'))).toEqual({ start: 33, end: 38 });
});

test('each value keeps the place that wrote it last, also after a move', () => {
  const written = unpatched({ spec: { values: { size: '1Gi', class: 'gp2', zone: 'a' } } }, [2]);
  const merged = applyPatch(written, 'merge', { spec: { values: { size: '2Gi', class: 'gp3' } } }, 1);
  const operations = [
    { op: 'move', from: '/spec/values/class', path: '/spec/values/storageClass' },
    { op: 'replace', path: '/spec/values/size', value: '3Gi' },
  ];
  const result = applyPatch(merged, 'json', operations, 0);
  expect(['zone', 'class', 'storageClass', 'size'].map((key) => originAt(result, ['spec', 'values', key]))).toEqual([
    { path: [2, 'spec', 'values', 'zone'] },
    undefined,
    { patch: 'merge', path: [1, 'spec', 'values', 'class'] },
    { patch: 'json', path: [0, 1, 'value'] },
  ]);
  expect(applyPatch(result, 'delete', { $patch: 'delete' }, 0)).toBeUndefined();
});

test('an unknown changes with its inputs, also through another unknown', () => {
  const derived = (input) => unknownFrom('upper', unknownFrom('exec', { input }));
  expect(derived('a')).toBe(derived('a'));
  expect(derived('a')).not.toBe(derived('b'));
  expect(isUnknown(`https://${derived('a')}`)).toBe(true);
  expect([{ list: [{ [derived('a')]: 1 }] }, { list: ['a', null] }].map(holdsUnknown)).toEqual([true, false]);
});
