// What the remote of a kustomization holds, and its vendored form.
import { unique } from '../../../base/collections.ts';
import { asFailure, attempt, describeFailure, Failure } from '../../../base/failure.ts';
import { parseManifests } from '../../../kube/parse.ts';
import type { Config } from '../../../project/config-schema.ts';
import type { Remote, Snapshot } from '../../../sources/remote.ts';
import { join, relative } from '../../../tree/paths.ts';
import { yamlString } from '../../../yaml/data.ts';
import type { Contents, PlanContext } from '../../../model/format.ts';
import { Assembly, upstreamView } from '../build/assemble.ts';
import { graphOf } from './graph.ts';
import { isKustomizationFile, KUSTOMIZATION, typeHeader } from './file.ts';
import { markLines, NO_MARKS } from './marks.ts';

const LICENCE = /^(licen[cs]e|copying|notice)([.-].*)?$/i;
const TOP = 'upstream';

function objectsIn({ tree, entry }: Snapshot, { url }: Remote): number {
  return parseManifests(tree.readEntry(entry), url).length;
}

export function inspectUpstream(
  snapshot: Snapshot,
  remote: Remote,
  use: { config: Config; holdsObjects: boolean },
): Contents {
  if (remote.kind === 'file') {
    if (use.holdsObjects && objectsIn(snapshot, remote) === 0) {
      throw new Failure(`${remote.url} holds no objects.`, { cause: 'unreadable' });
    }
    return { files: [snapshot.entry], references: [] };
  }
  if (remote.kind === 'chart') return { files: snapshot.tree.walk(snapshot.entry), references: [] };
  const graph = graphOf(upstreamView(snapshot, use.config));
  const { layers, problems } = graph.closure(snapshot.entry);
  if (layers.length === 0) throw new Failure(`${remote.url} holds no kustomization.`, { cause: 'missing-path' });
  if (problems[0]) throw new Failure(`In ${remote.url}: ${describeFailure(problems[0])}`, { cause: 'unreadable' });
  return {
    files: unique(layers.flatMap((layer) => graph.filesOf(layer))),
    references: layers.flatMap(({ entries }) =>
      entries.flatMap(({ reference, local }) => (local ? [] : (reference ?? []))),
    ),
  };
}

function wrapper(remote: Remote, listed: string | undefined, isComponent = false): Buffer {
  const list = listed === undefined ? ' []' : `\n- ${yamlString(listed)}`;
  const marks = markLines({ ...NO_MARKS, vendoredFrom: remote.url });
  return Buffer.from(`${marks}${typeHeader(isComponent)}${isComponent ? 'components' : 'resources'}:${list}\n`);
}

async function bundleRepository(
  snapshot: Snapshot,
  remote: Remote,
  { view, fetcher }: PlanContext,
): Promise<Map<string, Buffer>> {
  const assembly = new Assembly((inner) => fetcher.locked(inner, view.lock));
  const upstream = upstreamView(snapshot, view.config);
  await assembly.add({ view: upstream, prefix: TOP, chain: [remote] }, snapshot.entry).catch((error) => {
    throw new Failure(`${remote.url} cannot be vendored: ${asFailure(error).message}`, {
      cause: asFailure(error).cause,
    });
  });
  if (assembly.hasRemotes) {
    throw new Failure(`${remote.url} cannot be vendored: it loads a remote from an inline plugin config.`);
  }
  for (const {
    view: { tree },
    prefix,
  } of assembly.mounts) {
    for (const name of [...(tree.list('.')?.keys() ?? [])].filter((one) => LICENCE.test(one))) {
      const bytes = tree.read(name);
      if (bytes) assembly.files.set(join(prefix, name), bytes);
    }
  }
  const { isComponent } = graphOf(upstream).existing(snapshot.entry);
  return assembly.files.set(KUSTOMIZATION, wrapper(remote, join(TOP, snapshot.entry), isComponent));
}

/** Upstream's bytes, with a kustomization of their own so that any layer can list them. */
export async function bundleUpstream(remote: Remote, planning: PlanContext): Promise<Map<string, Buffer>> {
  const snapshot = await planning.fetcher.locked(remote, planning.view.lock);
  const locked = planning.view.lock.get(remote)?.content;
  if (snapshot.id !== locked) {
    throw new Failure(`The locked content of ${remote.url} is no longer to be had (upstream-changed).`, {
      remedy: 'Restore the vendored files with git, or run `addonpin sync --accept upstream-changed`.',
    });
  }
  const { tree, entry } = snapshot;
  if (remote.kind === 'chart') {
    return new Map(tree.walk(entry).map((file) => [join(remote.addon, relative(entry, file)), tree.readEntry(file)]));
  }
  if (remote.kind !== 'file') return bundleRepository(snapshot, remote, planning);
  const name = isKustomizationFile(entry) ? 'upstream.yaml' : entry;
  const objects = attempt(() => objectsIn(snapshot, remote));
  return new Map([
    [name, tree.readEntry(entry)],
    [KUSTOMIZATION, wrapper(remote, objects instanceof Failure || objects === 0 ? undefined : name)],
  ]);
}
