import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';

const TOP = path.join(import.meta.dirname, '../..');

/** The folders of `src` in the order of the table in docs/architecture.md. */
const ORDER = [...fs.readFileSync(`${TOP}/docs/architecture.md`, 'utf8').matchAll(/^\| `([\w-]+)\/` /gm)].map(
  ([, folder]) => folder,
);

/** Every relative import of the source, types and dynamic imports included, as a pair of files. */
const IMPORTS = fs
  .readdirSync(`${TOP}/src`, { recursive: true })
  .filter((file) => file.endsWith('.ts'))
  .flatMap((file) =>
    [...fs.readFileSync(`${TOP}/src/${file}`, 'utf8').matchAll(/(?:from |import[ (])'(\.[^']*\.ts)'/g)].map(
      ([, target]) => [file, path.join(path.dirname(file), target)],
    ),
  );

const folderAt = (depth, file) => file.split(path.sep)[depth];

test('a top-level folder imports only those that the architecture lists before it', () => {
  const rank = (file) => ORDER.indexOf(folderAt(0, file));
  expect(fs.readdirSync(`${TOP}/src`).sort()).toEqual(ORDER.toSorted());
  expect(IMPORTS.length).toBeGreaterThan(1000);
  expect(IMPORTS.filter(([from, to]) => rank(to) > rank(from))).toEqual([]);
});

test('no format imports another', () => {
  const formatOf = (file) => (path.dirname(file).startsWith(`formats${path.sep}`) ? folderAt(1, file) : undefined);
  expect(IMPORTS.filter(([from, to]) => formatOf(from) && formatOf(to) && formatOf(from) !== formatOf(to))).toEqual([]);
});

test('no folders import each other at any depth, directly or through others', () => {
  const edges = IMPORTS.map((pair) => pair.map((file) => path.dirname(file))).filter(([from, to]) => from !== to);
  const reaches = (start, goal) => {
    const seen = new Set([start]);
    for (const folder of seen) for (const [from, to] of edges) if (from === folder) seen.add(to);
    return seen.has(goal);
  };
  const distinct = [...new Set(edges.map((edge) => edge.join(' -> ')))];
  expect(distinct.filter((edge) => reaches(...edge.split(' -> ').reverse()))).toEqual([]);
});

/** The lines of the source outside `folder` that match, with their files. */
function matchesOutside(folder, pattern) {
  return fs
    .readdirSync(`${TOP}/src`, { recursive: true })
    .filter((file) => file.endsWith('.ts') && folderAt(0, file) !== folder)
    .flatMap((file) =>
      fs
        .readFileSync(`${TOP}/src/${file}`, 'utf8')
        .split('\n')
        .flatMap((line) => (pattern.test(line) ? [`${file}: ${line.trim()}`] : [])),
    );
}

test('only yaml/ imports a YAML package', () => {
  const imports = /(?:from |import[ (])'(?:js-)?yaml[/']/;
  expect(matchesOutside('base', imports)).not.toEqual([]);
  expect(matchesOutside('yaml', imports)).toEqual([]);
});

test('only formats/ asks which format a target has', () => {
  // The output format is compared with a string, and the lock's with a constant in capitals.
  const asks = /\bformat [!=]== [a-z]|[!=]== [\w.?]*\bformat\b(?!\??\.)|\.(?:includes|has)\([\w.?]*\bformat\)/;
  const examples = ['target.format === kustomize', 'chart !== target.format', '[flux].includes(format)'];
  expect(examples.filter((line) => !asks.test(line))).toEqual([]);
  expect(matchesOutside('formats', asks)).toEqual([]);
});
