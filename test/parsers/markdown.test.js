import { expect, test } from 'vitest';
import { blocksOf } from '../../src/compare/notes/passages.ts';

test.each([
  ['a setext heading', 'Tides\n-----\nText', ['2 Tides', '0 Text']],
  ['a closed heading', '### Tides ###', ['3 Tides']],
  ['a quote', '> [!WARNING]\n>\n> - One\n> - Two', ['0 [!WARNING]', '0 One', '0 Two']],
  ['an admonition', '!!! warning\n\n    One', ['0 !!! warning', '0 One']],
  ['a fence in a list', '1. One\n\n   ```sh\n   # Hidden\n   ```\n2. Two', ['0 One', '0 Two']],
  ['a table', 'Gone:\n| a | b\n| c | d', ['0 Gone:', '0 a | b', '0 c | d']],
])('%s is read', (_name, markdown, wanted) => {
  expect(blocksOf(markdown).map(({ level, text }) => `${level} ${text.trim()}`)).toEqual(wanted);
});

test('a document is read up to its 40,000th line', () => {
  expect(blocksOf('>>>>>>>>>> # a\nb\n'.repeat(50_000))).toHaveLength(40_000);
});
