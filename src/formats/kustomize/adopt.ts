// Turns a manifest that someone once downloaded and committed into a vendored copy.
import { diffLines } from 'diff';
import { count } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { isResource } from '../../engines/kustomize/read/fields.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import { referencesIn, type Entry } from '../../engines/kustomize/read/kustomization.ts';
import type { Destination, PlanContext } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import type { Remote } from '../../sources/remote.ts';
import { oneLine } from '../../system/terminal.ts';
import { lockCurrent } from '../../upstream/locking.ts';
import { editFile } from '../../yaml/source.ts';
import { rewrite } from './rewrite.ts';

const SHOWN_LINES = 12;
const MOST_EDITS = 2000;

function plainText(bytes: Buffer): string {
  return bytes
    .toString()
    .replace(/^\uFEFF/, '')
    .replaceAll('\r\n', '\n');
}

function describeDifference(theirs: string, ours: string): string {
  const parts = diffLines(theirs, ours, { maxEditLength: MOST_EDITS });
  if (!parts) return `More than ${MOST_EDITS} lines differ.`;
  let number = 1;
  const lines = parts.flatMap(({ added, removed, value, count: size }) => {
    const first = number;
    if (!removed) number += size;
    const texts = added || removed ? value.replace(/\n$/, '').split('\n') : [];
    return texts.map((text, index) => `${added ? '+' : '-'} ${first + index}: ${oneLine(text).slice(0, 100)}`);
  });
  // The lines of a Secret are never printed.
  if (parts.some(({ added, value }) => added && isInSecret(ours, value))) {
    return `${count(lines.length, 'line')} of the two differ, some of them in a Secret.`;
  }
  const more = lines.length > SHOWN_LINES ? [`and ${count(lines.length - SHOWN_LINES, 'more line')}`] : [];
  return ['Lines with - are only upstream, and lines with + only here:', ...lines.slice(0, SHOWN_LINES), ...more].join(
    '\n',
  );
}

function isInSecret(text: string, added: string): boolean {
  const lines = added.split('\n').filter((line) => line.trim() !== '');
  return text
    .split(/^---.*\n/m)
    .some((document) => /\bkind\W+Secret\b/.test(document) && lines.some((line) => document.includes(line)));
}

function entriesNaming(view: View, file: string): (Entry & { dir: string })[] {
  return graphOf(view)
    .usersOf(file)
    .flatMap(({ dir, entries }) => entries.flatMap((entry) => (entry.local?.path === file ? [{ ...entry, dir }] : [])));
}

/** Returns the directories of the kustomizations that listed the file, and now list the vendored copy. */
export async function adoptCopy(context: PlanContext, file: string, remote: Remote): Promise<string[]> {
  const { view, fetcher } = context;
  const entries = entriesNaming(view, file);
  if (entries.some(({ reference }) => reference)) {
    throw new Failure(`${file} is a vendored copy already.`, { remedy: `Pin ${entries[0]?.dir} to move it.` });
  }
  if (entries.length === 0 || !entries.every(({ step }) => isResource(step))) {
    throw new Failure(
      `${file} can become a vendored copy only if kustomizations list it under resources, and nowhere else.`,
      {
        remedy: 'List it in a kustomization.yaml first. `kustomize create --autodetect` writes one.',
      },
    );
  }
  const { tree, entry } = await fetcher.current(remote);
  const [theirs, ours] = [plainText(tree.readEntry(entry)), plainText(view.tree.readEntry(file))];
  if (theirs !== ours) {
    throw new Failure(`${file} differs from ${remote.url}. ${describeDifference(theirs, ours)}`, {
      remedy: 'Nothing was changed. Give the URL of the version that was downloaded, or move your edits into a patch.',
    });
  }

  const to: Destination = { remote, release: undefined };
  const dirs = [...new Set(entries.map(({ dir }) => dir))];
  for (const { file: holder, path } of entries) {
    if (path) editFile(view.tree, holder, [{ path, value: remote.text }]);
  }
  view.tree.remove(file);
  for (const target of dirs) {
    const scope = [graphOf(view).existing(target)];
    const reference = referencesIn(scope).find((reference) => reference.remote.text === remote.text);
    if (reference) await lockCurrent(context, reference, to);
    await rewrite(context, scope, {
      target,
      upstream: remote.upstream,
      destinations: new Map([[remote.text, to]]),
      vendor: true,
    });
  }
  return dirs;
}
