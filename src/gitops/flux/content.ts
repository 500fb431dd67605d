// The chart or directory that a HelmRelease or a Flux Kustomization deploys.
import { memoize, unique } from '../../base/collections.ts';
import { perRun } from '../../base/context.ts';
import { UNKNOWN_PREFIX } from '../../data/unknown.ts';
import type { DeploymentSpec } from '../../model/deployment.ts';
import type { View } from '../../project/project.ts';
import { argoGitRemote } from '../../sources/git/revision.ts';
import { unsupportedRemote, type Remote } from '../../sources/remote.ts';
import { SKIP, type SkipReason } from '../../sources/skip-reasons.ts';
import { join } from '../../tree/paths.ts';
import { locateInRepository, pathInProject } from '../read/files.ts';
import { nearest } from '../read/surroundings.ts';
import { fluxObjects, lookUp, sourceRefOf } from './objects.ts';
import { isOwnFluxSource, remoteOfObject } from './remotes.ts';
import type { FluxObject, ObjectRef } from './schema.ts';

type Found = DeploymentSpec['content'];

function unknown(name: string, reason: SkipReason): Found {
  return { dir: '.', remote: unsupportedRemote(name, reason) };
}

const remotes = perRun(() => new Map<string, Remote>());

/** Each directory is described several times: as written and as rendered, in both states. */
function publishedAt(url: string, dir: string, revision: string): Remote {
  return memoize(remotes(), JSON.stringify([url, dir, revision]), () => argoGitRemote(url, dir, revision));
}

function inProject(view: View, path: string, source: FluxObject | undefined): Found {
  const { url, ref } = source?.spec ?? {};
  const revision = ref?.commit ?? ref?.name ?? ref?.semver ?? ref?.tag ?? ref?.branch;
  const published = url && revision ? publishedAt(url, join(`./${path}`), revision) : undefined;
  return { dir: pathInProject(view, path), published };
}

/** An ArtifactGenerator copies directories of a source. Where all keep their relative places, the source serves. */
function inArtifact(view: View, object: FluxObject, name: string, path: string): Found | undefined {
  const generators = fluxObjects(view).all.filter(({ spec }) => spec.artifacts.some((one) => one.name === name));
  const [generator] = nearest(object.file, generators);
  const copies = generator?.spec.artifacts.find((one) => one.name === name)?.copy ?? [];
  const roots = copies.map(({ from = '', to = '' }) => {
    const [, directory] = /^@(.*\/)\*\*$/.exec(from) ?? [];
    const inArtifactDirectory = to.replace(/^@artifact\/?/, '').replace(/([^/])$/, '$1/');
    return directory?.endsWith(`/${inArtifactDirectory}`)
      ? directory.slice(0, directory.length - inArtifactDirectory.length)
      : undefined;
  });
  const [root, other] = unique(roots);
  if (!generator || !root || roots.includes(undefined) || other) return undefined;
  const [alias, ...segments] = root.split('/');
  const ref = generator.spec.sources.find((one) => one.alias === alias);
  return inSource(view, object, ref, lookUp(view, generator, ref)[0], join(...segments, path));
}

function inSource(view: View, object: FluxObject, ref: ObjectRef, source: FluxObject | undefined, path: string): Found {
  const name = `${ref?.kind} ${ref?.name}`;
  if (ref?.kind === 'ExternalArtifact') {
    return inArtifact(view, object, ref.name ?? '', path) ?? unknown(name, SKIP.notInProject(`the content of ${name}`));
  }
  if (source && isOwnFluxSource(source)) return inProject(view, path, source);
  const remote = source && remoteOfObject(view, source);
  const isHere = path !== '.' && locateInRepository(view, path) !== undefined;
  // A cluster may sync from an OCI artifact that CI pushes from this repository.
  const isPushedCopy = source?.kind === 'OCIRepository' && source.name === 'flux-system' && remote?.floating && isHere;
  if (remote && !isPushedCopy) return { remote, dir: path };
  // The source that a cluster is bootstrapped with is often not in the repository that it names.
  const isOwn = isPushedCopy || (!source && (ref?.name === 'flux-system' || isHere));
  return isOwn ? inProject(view, path, undefined) : unknown(name, SKIP.notInProject(name));
}

/** `template` holds the chart's spec and `source` is what that names. For a Kustomization, it is the object itself. */
export function contentOf(view: View, template: FluxObject, source: FluxObject | undefined): Found {
  const chart = template.kind === 'Kustomization' ? undefined : remoteOfObject(view, template, source && [source]);
  const path = join(`./${template.spec.path ?? template.chart.chart ?? ''}`);
  const found = chart ? { remote: chart, dir: '.' } : inSource(view, template, sourceRefOf(template), source, path);
  const isOpen = [found.remote?.text, found.dir].some((text) => text?.includes(UNKNOWN_PREFIX) || text?.includes('${'));
  return isOpen ? unknown(found.remote?.url ?? path, SKIP.fluxVariable) : found;
}
