// Builds the files of a vendored copy: upstream's bytes, with every nested remote made local.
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

const UPSTREAM_DIR = 'upstream';

function wrapper(remote: Remote, listed: string | undefined, isComponent = false): Buffer {
  const list = listed === undefined ? ' []' : `\n- ${yamlString(listed)}`;
  const marks = markLines({ ...NO_MARKS, vendoredFrom: remote.url });
  return Buffer.from(`${marks}${typeHeader(isComponent)}${isComponent ? 'components' : 'resources'}:${list}\n`);
}

type Files = Map<string, Buffer>;

async function bundleRepository(snapshot: Snapshot, remote: Remote, { view, fetcher }: PlanContext): Promise<Files> {
  const assembly = new Assembly((inner) => fetcher.locked(inner, view.lock));
  const upstream = upstreamView(snapshot, view.config);
  await assembly.add({ view: upstream, prefix: UPSTREAM_DIR, chain: [remote] }, snapshot.entry).catch((error) => {
    const { message, cause } = asFailure(error);
    throw new Failure(`${remote.url} cannot be vendored: ${message}`, { cause });
  });
  if (assembly.hasRemotes) {
    throw new Failure(`${remote.url} cannot be vendored: it loads a remote from an inline plugin config.`);
  }
  for (const mount of assembly.mounts) {
    const { tree } = mount.view;
    for (const name of [...(tree.list('.')?.keys() ?? [])].filter((entry) => LICENCE.test(entry))) {
      const bytes = tree.read(name);
      if (bytes) assembly.files.set(join(mount.prefix, name), bytes);
    }
  }
  const { isComponent } = graphOf(upstream).existing(snapshot.entry);
  return assembly.files.set(KUSTOMIZATION, wrapper(remote, join(UPSTREAM_DIR, snapshot.entry), isComponent));
}

/** Upstream's files, with a kustomization that wraps them so that any overlay can list their directory. */
export async function bundleUpstream(remote: Remote, context: PlanContext): Promise<Files> {
  const snapshot = await context.fetcher.locked(remote, context.view.lock);
  const locked = context.view.lock.get(remote)?.content;
  if (snapshot.id !== locked) {
    throw new Failure(`The locked content of ${remote.url} is no longer available (upstream-changed).`, {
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
