// Lists the files and nested references of a remote that a kustomization loads.
import { unique } from '../../../base/collections.ts';
import { describeFailure, Failure } from '../../../base/failure.ts';
import { parseManifests } from '../../../kube/parse.ts';
import type { Contents } from '../../../model/format.ts';
import type { Config } from '../../../project/config-schema.ts';
import { Lock } from '../../../project/lock.ts';
import type { View } from '../../../project/project.ts';
import type { Remote, Snapshot } from '../../../sources/remote.ts';
import { graphOf } from './graph.ts';

export function countObjects({ tree, entry }: Snapshot, { url }: Remote): number {
  return parseManifests(tree.readEntry(entry), url).length;
}

export function inspectUpstream(
  snapshot: Snapshot,
  remote: Remote,
  use: { config: Config; holdsObjects: boolean },
): Contents {
  if (remote.kind === 'file') {
    if (use.holdsObjects && countObjects(snapshot, remote) === 0) {
      throw new Failure(`${remote.url} holds no objects.`, { cause: 'unreadable' });
    }
    return { files: [snapshot.entry], references: [] };
  }
  if (remote.kind === 'chart') return { files: snapshot.tree.walk(snapshot.entry), references: [] };
  const graph = graphOf(upstreamView(snapshot, use.config));
  const { kustomizations, problems } = graph.closure(snapshot.entry);
  if (kustomizations.length === 0) {
    throw new Failure(`${remote.url} holds no kustomization.`, { cause: 'missing-path' });
  }
  if (problems[0]) throw new Failure(`In ${remote.url}: ${describeFailure(problems[0])}`, { cause: 'unreadable' });
  const entries = kustomizations.flatMap((kustomization) => kustomization.entries);
  return {
    files: unique(kustomizations.flatMap((kustomization) => graph.filesOf(kustomization))),
    references: entries.flatMap(({ reference, local }) => (local ? [] : (reference ?? []))),
  };
}

export function upstreamView({ tree }: Snapshot, config: Config): View {
  return { tree, config, lock: new Lock() };
}
