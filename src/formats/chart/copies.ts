// The copies of remote dependencies that are committed in charts/.
import { truncate, unique, uniqueBy } from '../../base/collections.ts';
import { Failure, ignoreMissing } from '../../base/failure.ts';
import { hasCopy, remoteOf, staleCopies, type Chart } from '../../engines/chart/dependencies.ts';
import type { Subchart } from '../../engines/chart/subcharts.ts';
import type { PlanContext } from '../../model/format.ts';
import { archiveSnapshot } from '../../sources/archive.ts';
import type { Remote, Snapshot } from '../../sources/remote.ts';
import { readCache } from '../../system/cache.ts';
import { freeName, join, relative, safeName } from '../../tree/paths.ts';

function filesOf({ tree, entry }: Pick<Snapshot, 'tree' | 'entry'>): Map<string, Buffer> {
  return new Map(tree.walk(entry).map((file) => [relative(entry, file), tree.read(file) ?? Buffer.alloc(0)]));
}

/** A copy may hold the user's own changes, so it is compared with the release that it claims to be. */
async function requireUnedited({ view, fetcher, risks }: PlanContext, copy: Subchart, remote: Remote): Promise<void> {
  if (risks.allows('vendor-modified')) return;
  const { path, version, isArchive } = copy;
  const original = version ? await fetcher.locked(remote.at(version), view.lock).catch(ignoreMissing) : undefined;
  if (!original) {
    const message = `${path} would be replaced, and upstream has no release to check it against for edits.`;
    return risks.require('vendor-modified', message, { place: { file: path } });
  }
  const archive = isArchive ? view.tree.read(path) : undefined;
  const ours = filesOf(archive ? await archiveSnapshot('', archive, path, true) : { tree: view.tree, entry: path });
  const theirs = filesOf(original);
  // Git may have converted the line ends.
  const textOf = (bytes: Buffer | undefined) => bytes?.toString('latin1').replaceAll('\r\n', '\n');
  const edited = unique([...ours.keys(), ...theirs.keys()]).filter(
    (file) => textOf(ours.get(file)) !== textOf(theirs.get(file)),
  );
  if (edited.length === 0) return;
  risks.require('vendor-modified', `${path} differs from ${remote.addon} ${version} in ${truncate(edited, 3)}.`, {
    otherwise: 'Move the edit into your own values or templates',
    place: { file: path },
  });
}

function addCopy({ view: { tree } }: PlanContext, chart: Chart, like: Subchart, remote: Remote, snapshot: Snapshot) {
  const path = join(chart.dir, 'charts', safeName(`${remote.addon}-${snapshot.release ?? remote.version}`));
  if (like.isArchive) {
    const bytes = readCache(snapshot.id);
    if (!bytes) throw new Failure(`The archive of ${remote.url} could not be kept in the cache.`);
    return tree.write(`${path}.tgz`, bytes);
  }
  const keepsName = !tree.locate(like.path) && !like.path.endsWith(`-${like.version}`);
  const dir = keepsName ? like.path : freeName(path, (candidate) => tree.isTaken(candidate));
  for (const [file, bytes] of filesOf(snapshot)) tree.write(join(dir, file), bytes);
}

/** Replaces the committed copies of the dependencies with that name by the versions that the chart now asks for. */
export async function replaceCopies(context: PlanContext, chart: Chart, name: string): Promise<void> {
  const { view, fetcher } = context;
  const named = chart.dependencies.filter((dependency) => dependency.name === name);
  const [first] = named;
  const [like, upstream] = [first?.copies[0], first && remoteOf(first)];
  if (!first || !like || !upstream) return;
  for (const copy of staleCopies(chart, first)) {
    await requireUnedited(context, copy, upstream);
    for (const file of copy.isArchive ? [copy.path] : view.tree.walk(copy.path)) view.tree.remove(file);
  }
  const lacking = named
    .filter((dependency) => !hasCopy(dependency))
    .flatMap((dependency) => remoteOf(dependency) ?? []);
  for (const remote of uniqueBy(lacking, ({ text }) => text)) {
    addCopy(context, chart, like, remote, await fetcher.built(remote, view.lock));
  }
}
