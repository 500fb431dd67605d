// The parsers that this project wrote, against damaged and generated input. FUZZ_RUNS and FUZZ_SEED widen the search.
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { attempt, Failure } from '../../src/base/failure.ts';
import { readMarks } from '../../src/engines/kustomize/read/marks.ts';
import { hclString } from '../../src/hcl/edit.ts';
import { loadHcl, parseHcl, parseTemplate } from '../../src/hcl/parse.ts';
import { parseGitUrl, withRef } from '../../src/sources/git/url.ts';
import { parseIndex } from '../../src/sources/helm/index.ts';
import { parseRemote } from '../../src/sources/url/parse.ts';
import { inRange, isRange } from '../../src/versions/select.ts';
import { parseVersion } from '../../src/versions/version.ts';
import { BlockParser } from '../../src/yaml/blocks.ts';
import { parseLoose, parseYaml } from '../../src/yaml/data.ts';
import { editValues } from '../../src/yaml/source.ts';

const SETTINGS = { numRuns: Number(process.env.FUZZ_RUNS ?? 400), seed: Number(process.env.FUZZ_SEED ?? 1) };
const holds = (...parts) =>
  fc.assert(
    fc.property(...parts.slice(0, -1), (...values) => void parts.at(-1)(...values)),
    SETTINGS,
  );

const FRAGMENTS = [
  ...'\n\n  \t\r#-:?&*|>"\'{}[]%$/@=.,\\0v',
  '\n---\n',
  '\n...\n',
  '- ',
  ': ',
  '${',
  '%{',
  '//',
  '%zz',
  '\u2028',
  '🌊',
  '|+',
  '<<',
];

/** One of the texts, with a few characters put in or cut out. */
function damaged(texts) {
  const edit = fc.record({ at: fc.nat(), cut: fc.nat(2), put: fc.constantFrom('', ...FRAGMENTS) });
  return fc
    .tuple(texts, fc.array(edit, { maxLength: 3 }))
    .map(([text, edits]) =>
      edits.reduce(
        (now, { at, cut, put }) => now.slice(0, at % (now.length + 1)) + put + now.slice((at % (now.length + 1)) + cut),
        text,
      ),
    );
}

const words = fc
  .array(fc.constantFrom('a', 'key', '1', 'true', ...FRAGMENTS), { maxLength: 4 })
  .map((list) => list.join(''));
const { mapping } = fc.letrec((tie) => ({
  mapping: fc.dictionary(
    fc.oneof({ weight: 5, arbitrary: fc.constantFrom('a', 'b', 'c', 'd.e') }, words),
    tie('value'),
    { maxKeys: 4, minKeys: 1 },
  ),
  value: fc.oneof({ maxDepth: 4 }, words, fc.nat(), tie('mapping'), fc.array(tie('value'), { maxLength: 3 })),
}));
const style = fc.record({
  indent: fc.integer({ min: 1, max: 4 }),
  indentSeq: fc.boolean(),
  lineWidth: fc.constantFrom(0, 20),
});
const documents = fc
  .tuple(fc.array(mapping, { minLength: 1, maxLength: 2 }), style)
  .map(([list, options]) => list.map((one) => stringify(one, options)).join('---\n'));

beforeAll(loadHcl);

test('parsing in blocks gives what parsing the whole gives, or nothing', () => {
  const parse = (text) => parseYaml(text, '', {});
  const present = (list) => list.filter((one) => one !== null && one !== undefined);
  let answered = 0;
  holds(damaged(documents), (text) => {
    // When it parses the whole text, js-yaml reads the next item as part of an inner list that ends in an empty item.
    fc.pre(!/- -\s*\n/.test(text));
    const found = new BlockParser(parse, 0).documents(text);
    answered += Number(found !== undefined);
    if (found) expect(present(found)).toEqual(present(parse(text)));
  });
  expect(answered).toBeGreaterThan(SETTINGS.numRuns / 4);
});

const editable = fc.constantFrom(
  'a:\n  v: 1.0 # c\n  w: x\nb: 2\n',
  "a: { w: x, v: '1' }\n",
  'a:\n  w: "x"\n',
  'a:\n  v: >-\n    1.0\n  w: x\n',
);
const versions = fc.constantFrom('1.10', 'v2.0.0', '>=1, <2', "it's: #");
const setVersion = (text, value) => editValues(text, '', [{ path: [0, 'a', 'v'], value }]);
const withVersion = ([first, ...others], v) => [{ ...first, a: { ...first?.a, v } }, ...others];

test('an edit of well-formed YAML is never refused, and sets that value and no other', () => {
  holds(editable, versions, fc.constantFrom('\n', '\r\n'), (source, value, lineEnding) => {
    const text = source.replaceAll('\n', lineEnding);
    expect(parseLoose(setVersion(text, value), '')).toEqual(withVersion(parseLoose(text, ''), value));
  });
});

test('an edit of damaged YAML sets that value and no other, and is seldom refused', () => {
  let accepted = 0;
  holds(damaged(editable), versions, (text, value) => {
    const before = attempt(() => parseLoose(text, ''));
    fc.pre(!(before instanceof Failure) && typeof (before[0]?.a?.v ?? '') === 'string');
    const edited = attempt(() => setVersion(text, value));
    if (edited instanceof Failure) return;
    accepted++;
    expect(parseLoose(edited, '')).toEqual(withVersion(before, value));
  });
  expect(accepted).toBeGreaterThan(SETTINGS.numRuns * 0.75);
});

const urls = fc.constantFrom(
  'https://raw.githubusercontent.com/o/r/v1.2.3/a.yaml',
  'https://gitlab.com/api/v4/projects/o%2Fr/repository/files/a.yaml/raw?ref=v1.2.3',
  'https://github.com/o/r/releases/download/v1.2.3/a-1.2.3.yaml',
  'https://u:p@dl.example/r/1.2.3/a.yaml',
  'git@host.example:o/r.git//deploy?timeout=9&ref=v1.2.3',
  'github.com/o/r/deploy?version=v1.2.3',
);

test('any address is read or skipped, and another version of it is the same upstream', () => {
  holds(damaged(urls), (text) => {
    const remote = parseRemote(text, 'either');
    fc.pre(remote !== undefined && !remote.unpinnable);
    const moved = parseRemote(remote.at('v9.8.7').text, 'either');
    expect([moved.upstream, parseVersion(moved.version)?.numbers]).toEqual([remote.upstream, [9, 8, 7]]);
  });
});

test('a ref survives being written into a git URL', () => {
  holds(words.filter(Boolean), (ref) =>
    expect(parseGitUrl(withRef('github.com/o/r//d?x=1&ref=a', ref))).toMatchObject({ ref, path: 'd' }),
  );
});

test('a tag is its prefix and its number, and any range can be asked about', () => {
  holds(damaged(fc.constantFrom('controller-v1.9.4-rc.1', '1.10', '>=1.2, <2 || != 3.0.0')), (text) => {
    const version = parseVersion(text);
    if (version) expect(version.prefix + version.bare).toBe(text);
    if (isRange(text)) expect(inRange(parseVersion('1.5.0'), text)).toBeTypeOf('boolean');
  });
});

test("one chart's block of an index says what the whole index says", () => {
  const entries = fc.array(fc.record({ version: fc.constantFrom('1.0.0', '1.10'), description: words }), {
    maxLength: 2,
  });
  holds(fc.dictionary(fc.constantFrom('a', 'a-b', 'b'), entries, { minKeys: 1 }), style, (all, options) => {
    const text = stringify({ apiVersion: 'v1', entries: all, generated: 'now' }, options);
    const whole = attempt(() => parseLoose(text, '')[0].entries.a ?? []);
    fc.pre(!(whole instanceof Failure));
    expect(parseIndex(text, 'a', '').map(({ version }) => version)).toEqual(whole.map(({ version }) => version));
  });
});

test('damaged HCL, templates and marks are read or refused, and never crash', () => {
  const hcl =
    'a = "x${var.b[0].c}%{ if !d }e%{ endif }"\nb = f(1 + -2, { k = [for x in y : x] })\nr "s" {\n  t = <<-E\n  u\n  E\n}\n';
  holds(
    damaged(
      fc.constantFrom(hcl, 'a: ${x}\n%{ for k, v in y ~}\n$${z}\n%{ endfor }', '# addonpin: a is a copy of b (c)\n'),
    ),
    (text) => {
      for (const parse of [parseHcl, parseTemplate, readMarks]) {
        expect(attempt(() => parse(text, 'f'))).toBeTypeOf('object');
      }
    },
  );
});

test('any text survives being written as an HCL string', () => {
  holds(words, (text) => expect(parseHcl(`a = ${hclString(text)}\n`, 'f').attributes.get('a').value.value).toBe(text));
});

test('bugs that longer fuzz runs found stay fixed', () => {
  expect(() => editValues('a:\n  v: >-\n    1.0\r  w: x\n', 'f', [{ path: [0, 'a', 'v'], value: '2' }])).toThrow(
    'cannot be edited safely',
  );
  const bare = parseRemote('https://gitlab.com/api/v4/projects/o%2Fr/repository/files/a.yaml/raw?ref&x=1', 'either');
  expect(parseRemote(bare.at('v2.0.0').text, 'either').version).toBe('v2.0.0');
  expect(parseHcl(`a = ${hclString('%%{ $${')}\n`, 'f').attributes.get('a').value.value).toBe('%%{ $${');
});
