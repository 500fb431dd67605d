import { expect, test } from 'vitest';
import { keyMoves } from '../../src/yaml/move-key.ts';

const CASES = [
  [
    'a comment goes along',
    'x: 1\n# Why.\na: 2 # Beside.\ny: 3\n',
    'a',
    'b.c',
    'x: 1\nb:\n  # Why.\n  c: 2 # Beside.\ny: 3\n',
  ],
  [
    'into a mapping that exists',
    'b:\n  x: 1\n# Why.\na:\n- 1\n- 2\n',
    'a',
    'b.c',
    'b:\n  x: 1\n  # Why.\n  c:\n  - 1\n  - 2\n',
  ],
  ['out of a mapping that stays', 'a:\n  x: 1\n  c: 2\n', 'a.c', 'c', 'a:\n  x: 1\nc: 2\n'],
  ['out of a mapping that goes', '# A.\na:\n  # C.\n  c: 2\ny: 1', 'a.c', 'c', '# A.\n# C.\nc: 2\ny: 1'],
  ['within one parent', 'a:\n  c: 2\n', 'a.c', 'a.d', 'a:\n  d: 2\n'],
  ['a block scalar', 'a: |\n  one\n\n  # two\nx: 1\n', 'a', 'b.c', 'b:\n  c: |\n    one\n\n    # two\nx: 1\n'],
  ['after a dash', 'v:\n- a: 1\n  b:\n    x: 1\n', 'a', 'b.c', 'v:\n- b:\n    x: 1\n    c: 1\n'],
  ['inside a string', 'v: |\n  a: 1\nw: 2\n', 'a', 'b.c', 'v: |\n  b:\n    c: 1\nw: 2\n'],
  ['flow style', 'v: {a: [1, 2], b: {x: 1}}\n', 'a', 'b.c', 'v: {b: {x: 1, c: [1, 2]}}\n'],
  [
    'JSON',
    '{\n  "b": {\n    "x": 1\n  },\n  "a": 2\n}\n',
    'a',
    'b.c',
    '{\n  "b": {\n    "x": 1,\n    "c": 2\n  }\n}\n',
  ],
  [
    'HCL',
    'v = {\n  a = f(1, 2) # Why.\n  b = {\n    x = 1\n  }\n}\n',
    'a',
    'b.c',
    'v = {\n  b = {\n    x = 1\n    c = f(1, 2) # Why.\n  }\n}\n',
  ],
  ['a mapping that another setting shares is left', 'v: &v\n  a: 1\nlabels: *v\n', 'a', 'b'],
  ['a mapping that is merged elsewhere', 'v: &v\n  a: 1\nw:\n  <<: *v\n', 'a', 'b', 'v: &v\n  b: 1\nw:\n  <<: *v\n'],
  ['through an anchor', 'v: &v\n  a: 1\n', 'v.a', 'v.b', 'v: &v\n  b: 1\n'],
  ['an alias is not entered', 'a: 1\nb: *other\n', 'a', 'b.c'],
  ['a key that is taken is left', 'a: 1\nb: 2\n', 'a', 'b'],
];

test.each(CASES.map((row) => [row[0], row]))('moving a key: %s', (_title, [, text, from, to, expected]) => {
  for (const spell of [(plain) => plain, (plain) => `\uFEFF${plain.replaceAll('\n', '\r\n')}`]) {
    const results = keyMoves(spell(text), { from: from.split('.'), to: to.split('.') }).map((result) => result.text);
    expect(results).toEqual(expected ? [spell(expected)] : []);
  }
});
