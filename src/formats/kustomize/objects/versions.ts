// The versions of a kustomization's Applications and Flux objects, each with the place that decides it.
import { groupBy, memoize, truncate, unique } from '../../../base/collections.ts';
import { textAt, type KeyPath } from '../../../data/access.ts';
import { graphOf } from '../../../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { ownerOf } from '../../../engines/kustomize/read/read.ts';
import { inspectDeployed } from '../../../engines/render.ts';
import { isOwnSource, remoteOfSource, sourcesOf } from '../../../gitops/argocd/sources.ts';
import { fluxObjectsAmong } from '../../../gitops/flux/objects.ts';
import { remoteOfObject, versionField } from '../../../gitops/flux/remotes.ts';
import { asFluxObject, type FluxObject } from '../../../gitops/flux/schema.ts';
import { versionEdits } from '../../../gitops/flux/version-edits.ts';
import { gitopsFile, type GitopsObject } from '../../../gitops/read/objects.ts';
import { PLACEHOLDER } from '../../../gitops/read/placeholders.ts';
import { setsVersion } from '../../../gitops/version-patches.ts';
import { allFiles, type Destination, type Reference } from '../../../model/format.ts';
import { perView, perViewAndKey, type View } from '../../../project/project.ts';
import { withoutTagPrefix } from '../../../sources/git/revision.ts';
import { unsupportedRemote, type Remote } from '../../../sources/remote.ts';
import { SKIP, type SkipReason } from '../../../sources/skip-reasons.ts';
import { lineInPatch, originAt, type Origin } from '../../../trace/patches.ts';
import { keepCommentTrue } from '../../../upstream/version-comment.ts';
import type { Edit } from '../../../yaml/source.ts';
import { patchesIn, tracedObjects, type KustomizePatch, type Traced } from './trace.ts';

interface Field {
  /** The path in the object of the field that decides the version, whether or not it is written. */
  path: KeyPath;
  remote: Remote;
  inspect: Reference['inspect'];
  /** The edits of the object that lead to another version. The first is that of the deciding field. */
  edits(to: Destination): Edit[];
}

export interface ObjectVersion extends Field {
  /** Identifies the field, and does not change with the version. */
  id: string;
  object: Traced;
  /** Where the version is written, and the kustomization that holds the patch or lists the object's file. */
  origin: Origin<KustomizePatch> & { kustomization: Kustomization };
  reference: Reference;
}

function fluxField(view: View, object: FluxObject, siblings: readonly FluxObject[]): Field[] {
  const [field, remote] = [versionField(object), remoteOfObject(view, object, siblings)];
  if (!field || !remote) return [];
  const path = ['spec', ...field];
  return [{ path, remote, inspect: allFiles, edits: (to) => versionEdits(view, object, path, remote, to) }];
}

function applicationFields(view: View, object: GitopsObject): Field[] {
  const sources = sourcesOf(object).filter((source) => !isOwnSource(view, source));
  return sources.map(({ source, path: holder }) => {
    const [path, named] = [[...holder, 'targetRevision'], remoteOfSource(source)];
    const remote = PLACEHOLDER.test(named.text) ? unsupportedRemote(named.url, SKIP.inTemplate, named.addon) : named;
    const edits = (to: Destination): Edit[] => {
      const value = withoutTagPrefix(to.remote.version ?? '', remote.kind === 'git' ? source.tagPrefix : undefined);
      return [{ path, value, comment: keepCommentTrue(view.lock, remote, to) }];
    };
    return { path, remote, inspect: inspectDeployed(view.config), edits };
  });
}

/** A strategic merge patch in a file is a target of its own, like the object's file. */
function isInKustomization({ patch, path }: Origin<KustomizePatch>): boolean {
  return patch !== undefined && (patch.inline !== undefined || typeof path[1] === 'number');
}

const references = perView(() => new Map<string, Reference>());

type Placed = Omit<ObjectVersion, 'reference'>;

function placeKey({ object, origin: { patch, path } }: Placed): string {
  return JSON.stringify([patch?.file ?? object.written.file, patch?.inline, path]);
}

function whyUnpinnable(view: View, { object, remote }: Placed, sharing: readonly Placed[]): SkipReason | undefined {
  const others = unique(
    sharing.flatMap((other) => (other.remote.upstream === remote.upstream ? [] : [other.remote.addon])),
  );
  if (object.isReplaced) return SKIP.filledIn('version', 'a replacement');
  if (others.length > 0) return SKIP.sharedString(truncate(others));
  return gitopsFile(view, object.written.file).isTemplate ? SKIP.inTemplate : remote.unpinnable;
}

/** Overlays that take a version from the same place get the same reference. */
function referenceTo(view: View, version: Placed, unpinnable: SkipReason | undefined): Reference {
  const { origin, object, remote, inspect } = version;
  const file = origin.patch?.file ?? object.written.file;
  return memoize(references(view), [placeKey(version), remote.text, unpinnable].join('\n'), () => ({
    file,
    line: lineInPatch(view, origin.patch ?? { file, inline: undefined, text: '' }, origin.path),
    remote,
    owner: isInKustomization(origin) ? ownerOf(view, origin.kustomization.dir) : file,
    unpinnable,
    inspect,
  }));
}

const versionsIn = perViewAndKey((view: View, kustomization: Kustomization): ObjectVersion[] => {
  const objects = tracedObjects(view, kustomization);
  const asPatched = ({ written, body }: Traced): GitopsObject => ({ ...written, body, path: [] });
  // Kustomize renames a source, but not the sourceRef that names it. A patch may do that, so every name counts.
  const siblings = fluxObjectsAmong(
    objects.flatMap((object) => object.names.map(({ name, namespace }) => ({ ...asPatched(object), name, namespace }))),
  );
  const placed = objects.flatMap((object, index) => {
    const whole = asPatched(object);
    const fields =
      whole.tool === 'flux' ? fluxField(view, asFluxObject(whole), siblings) : applicationFields(view, whole);
    return fields.map((field): Placed => {
      const found = textAt(object.body, ...field.path) === undefined ? undefined : originAt(object, field.path);
      const writtenIn = found?.patch?.kustomization ?? object.listedBy;
      const origin = { path: [...object.written.path, ...field.path], ...found, kustomization: writtenIn };
      return { ...field, object, origin, id: [kustomization.dir, index, ...field.path.slice(0, -1)].join('\n') };
    });
  });
  const byPlace = groupBy(placed, placeKey);
  return placed.map((version) => ({
    ...version,
    reference: referenceTo(view, version, whyUnpinnable(view, version, byPlace.get(placeKey(version)) ?? [])),
  }));
});

/** A component has the versions that it sets in the kustomizations that use it. */
export function objectVersions(view: View, dir: string): ObjectVersion[] {
  const graph = graphOf(view);
  const inBuild = (kustomization: Kustomization) => versionsIn(view, kustomization);
  const kustomization = graph.kustomization(dir);
  if (!kustomization?.isComponent) return kustomization ? inBuild(kustomization) : [];
  const users = new Set([kustomization]);
  for (const user of users) for (const next of user.isComponent ? graph.usersOf(user.dir) : []) users.add(next);
  const parts = graph.reachable(dir);
  return [...users].flatMap(inBuild).filter(({ origin }) => parts.includes(origin.kustomization));
}

const MAY_SET_VERSION = /version|ref|targetRevision/;

const hasVersionPatch = perViewAndKey((view: View, kustomization: Kustomization): boolean =>
  patchesIn(view, kustomization).some((patch) => MAY_SET_VERSION.test(patch.text) && setsVersion(patch.documents())),
);

/** The versions that inline and JSON patches set. `reachable` are the kustomizations that a build of `dir` reads. */
export function patchReferences(view: View, dir: string, reachable: readonly Kustomization[]): Reference[] {
  const versions = reachable.some((kustomization) => hasVersionPatch(view, kustomization))
    ? objectVersions(view, dir)
    : [];
  return unique(versions.filter(({ origin }) => isInKustomization(origin)).map(({ reference }) => reference));
}

/** The versions that the kustomization takes from files that are targets of their own. */
export function loadedReferences(view: View, dir: string): Reference[] {
  return unique(
    objectVersions(view, dir).flatMap(({ origin, reference }) => (isInKustomization(origin) ? [] : [reference])),
  );
}
