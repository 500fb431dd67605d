// The files of a vendored copy: upstream's bytes, with every remote inside them made local.
import { asFailure, attempt, Failure } from '../../../base/failure.ts';
import type { PlanContext } from '../../../model/format.ts';
import type { Remote, Snapshot } from '../../../sources/remote.ts';
import { join, relative } from '../../../tree/paths.ts';
import { yamlString } from '../../../yaml/data.ts';
import { isKustomizationFile, KUSTOMIZATION, typeHeader } from '../read/file.ts';
import { graphOf } from '../read/graph.ts';
import { markLines, NO_MARKS } from '../read/marks.ts';
import { countObjects, upstreamView } from '../read/upstream.ts';
import { Assembly } from './assemble.ts';

const LICENCE = /^(licen[cs]e|copying|notice)([.-].*)?$/i;

const TOP = 'upstream';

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
export async function bundleUpstream(remote: Remote, context: PlanContext): Promise<Map<string, Buffer>> {
  const snapshot = await context.fetcher.locked(remote, context.view.lock);
  const locked = context.view.lock.get(remote)?.content;
  if (snapshot.id !== locked) {
    throw new Failure(`The locked content of ${remote.url} is no longer to be had (upstream-changed).`, {
      remedy: 'Restore the vendored files with git, or run `addonpin sync --accept upstream-changed`.',
    });
  }
  const { tree, entry } = snapshot;
  if (remote.kind === 'chart') {
    return new Map(tree.walk(entry).map((file) => [join(remote.addon, relative(entry, file)), tree.readEntry(file)]));
  }
  if (remote.kind !== 'file') return bundleRepository(snapshot, remote, context);
  const name = isKustomizationFile(entry) ? 'upstream.yaml' : entry;
  const objects = attempt(() => countObjects(snapshot, remote));
  return new Map([
    [name, tree.readEntry(entry)],
    [KUSTOMIZATION, wrapper(remote, objects instanceof Failure || objects === 0 ? undefined : name)],
  ]);
}
