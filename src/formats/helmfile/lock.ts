// The lock that `helmfile deps` writes. Where it exists, it chooses the version of each chart from a named repository.
import { Failure } from '../../base/failure.ts';
import { listAt, textAt } from '../../data/access.ts';
import type { Draft } from '../../tree/draft.ts';
import { basename, dirname, join } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';
import { highestFor } from '../../versions/select.ts';
import { parseLoose } from '../../yaml/data.ts';
import { editFile, lineEnding, rangeOf, splice } from '../../yaml/source.ts';
import { isFromNamedRepository, type Release } from './releases.ts';
import type { State } from './state.ts';

export interface Locked {
  file: string;
  /** The entry that helmfile takes. It refuses to run if there is none. */
  entry?: { index: number; version: string } | undefined;
}

export function lockFileOf({ file, spec }: State): string {
  const name = basename(file).replace(/(\.ya?ml)?(\.gotmpl)?$/, '.lock');
  return join(dirname(file), textAt(spec, 'lockFilePath') ?? name);
}

/** Helmfile takes the first entry of the chart's name that the release's version allows. */
export function lockedVersion(tree: Tree, release: Release): Locked | undefined {
  const { state, chart, version } = release;
  const file = lockFileOf(state);
  if (!isFromNamedRepository(release) || !tree.read(file)) return undefined;
  const entry = listAt(parseLoose(tree.text(file), file), 0, 'dependencies')
    .map((dependency, index) => ({
      index,
      name: basename(textAt(dependency, 'name') ?? ''),
      version: textAt(dependency, 'version') ?? '',
    }))
    .find(
      (dependency) =>
        dependency.name === basename(chart) && highestFor('helm', [dependency.version], version ?? '*') !== undefined,
    );
  return { file, entry };
}

export function setEntry(tree: Draft, file: string, index: number, version: string): void {
  editFile(tree, file, [{ path: [0, 'dependencies', index, 'version'], value: version }]);
}

/** Adds a copy of an entry at the end, where it cannot take the place of one that a range resolves to. */
export function addEntry(tree: Draft, file: string, index: number, version: string): void {
  const text = tree.text(file);
  const { length } = listAt(parseLoose(text, file), 0, 'dependencies');
  const [[start = 0, end = 0] = [], [, last = 0] = []] = [index, length - 1].map((position) =>
    rangeOf(text, [0, 'dependencies', position]),
  );
  const dash = text.slice(text.lastIndexOf('\n', start) + 1, start);
  if (dash.trim() !== '-') {
    throw new Failure('An entry cannot be added to this lock.', { place: { file }, remedy: 'Run `helmfile deps`.' });
  }
  const position = text.slice(0, last).trimEnd().length;
  const copy = lineEnding(text) + dash + text.slice(start, end).trimEnd();
  tree.write(file, splice(text, [{ start: position, end: position, text: copy }]));
  setEntry(tree, file, length, version);
}
