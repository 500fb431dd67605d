// Flux HelmReleases, HelmCharts, GitRepositories and OCIRepositories, each file as a target.
import { groupBy, once, unique } from '../../base/collections.ts';
import { at, listAt, textAt, type KeyPath } from '../../data/access.ts';
import { deploymentsOfFile } from '../../gitops/deployments.ts';
import { fluxDeployments } from '../../gitops/flux/deployments.ts';
import { baseOfPatch, completed, consumersOf, fluxObjects, isPatch, sourcesFor } from '../../gitops/flux/objects.ts';
import { remoteOfObject, versionField } from '../../gitops/flux/remotes.ts';
import type { FluxObject } from '../../gitops/flux/schema.ts';
import { versionEdits } from '../../gitops/flux/version-edits.ts';
import { gitopsFiles } from '../../gitops/read/objects.ts';
import { UNRENDERED } from '../../gitops/read/surroundings.ts';
import { setsVersion, versionPatch } from '../../gitops/version-patches.ts';
import type { Finding } from '../../kube/finding.ts';
import { isLocal, plainDeployment, type Deployment } from '../../model/deployment.ts';
import { allFiles, defineFormat, type Reading, type Reference } from '../../model/format.ts';
import { perViewAndKey, type View } from '../../project/project.ts';
import { unsupportedRemote } from '../../sources/remote.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { editFile, lazyPlace } from '../../yaml/source.ts';
import { movePatchedVersions, patchedVersions } from './patches.ts';
import { tagMismatches } from './tag-mismatch.ts';

interface Versioned {
  /** The object as its file has it, which may be only a patch. */
  object: FluxObject;
  reference: Reference;
  /** The path of the field that decides the version, whether or not it is written. */
  path: KeyPath;
  /** Described once, since every release of a shared source has this version. */
  deployments: () => Deployment[];
}

const versionIn = perViewAndKey((view: View, object: FluxObject): Versioned | undefined => {
  const whole = completed(view, object);
  const [field, remote] = [versionField(whole), remoteOfObject(view, whole)];
  if (!field || !remote || (isPatch(object) && !at(object.body, 'spec', ...field))) return undefined;
  const path = [...object.path, 'spec', ...field];
  const own = { remote, owner: object.file, unpinnable: remote.unpinnable, inspect: allFiles };
  const reference = Object.assign(lazyPlace(view.tree, object.file, path), own);
  return { object, path, reference, deployments: once(() => deploymentsOf(view, object, whole, reference)) };
});

/** A release whose version is in its source has that source's reference, in whichever file it is written. */
function versionsIn(view: View, file: string): Versioned[] {
  const found = (fluxObjects(view).byFile.get(file) ?? []).flatMap((object) => {
    const sources = object.kind === 'HelmRelease' && !isPatch(object) ? sourcesFor(view, object) : [];
    return versionIn(view, object) ?? sources.flatMap((source) => versionIn(view, source) ?? []);
  });
  return unique(found);
}

function deploymentsOf(view: View, written: FluxObject, object: FluxObject, reference: Reference): Deployment[] {
  if (object.kind === 'HelmRelease') return fluxDeployments(view, object);
  const found = consumersOf(view, written).flatMap((consumer) => fluxDeployments(view, consumer, UNRENDERED, object));
  const remote = unsupportedRemote(reference.remote.text, SKIP.unusedSource(`${object.kind} ${object.name}`));
  return found.length > 0
    ? found
    : [{ ...plainDeployment(object.file, { content: { remote, dir: '.' } }), name: `${object.kind} ${object.name}` }];
}

function readFile(view: View, file: string): Reading | undefined {
  const versions = versionsIn(view, file);
  const patched = patchedVersions(view, file);
  if (versions.length + patched.length === 0) return undefined;
  const related = (object: FluxObject): FluxObject[] => [
    object,
    baseOfPatch(view, object) ?? object,
    ...sourcesFor(view, completed(view, object)),
    ...consumersOf(view, object),
  ];
  const deployments = once(() => {
    const own = [
      ...versions.flatMap((version) => version.deployments()),
      ...patched.flatMap(({ written, object, reference }) => deploymentsOf(view, written, object, reference)),
    ];
    // The file is a single target, so it also gets the remote deployments of its other Kustomizations.
    const others = patched.length > 0 ? deploymentsOfFile(view, file).filter((deployment) => !isLocal(deployment)) : [];
    return [...own, ...others.filter(({ id }) => !own.some((deployment) => deployment.id === id))];
  });
  return {
    references: unique([...versions, ...patched].map(({ reference }) => reference)),
    problems: [],
    inputs: () =>
      unique([
        file,
        ...[...versions.map(({ object }) => object), ...patched.map(({ written }) => written)]
          .flatMap(related)
          .map((object) => object.file),
        ...deployments().flatMap(({ inputs = [] }) => inputs),
      ]),
    deployments,
  };
}

function kustomizationPatches(view: View): Finding[] {
  return fluxObjects(view).all.flatMap(({ kind, spec, file, path }) =>
    listAt(spec, 'patches').flatMap((patch, index) =>
      kind === 'Kustomization' &&
      setsVersion(patch) &&
      !patchedVersions(view, file).some((version) => version.patch.text === textAt(patch, 'patch'))
        ? [{ ...versionPatch(lazyPlace(view.tree, file, [...path, 'spec', 'patches', index])), targets: [file] }]
        : [],
    ),
  );
}

export const flux = defineFormat({
  description: 'Flux file',
  targets: (view) =>
    gitopsFiles(view).filter((file) => versionsIn(view, file).length + patchedVersions(view, file).length > 0),
  read: readFile,
  isReconciled: () => true,
  checks: [tagMismatches, kustomizationPatches],

  async setVersion({ view }, { target, destinations }) {
    const edits = versionsIn(view, target).flatMap((found) => {
      const { file, remote } = found.reference;
      const to = destinations.get(remote.text);
      if (!to || to.remote.text === remote.text) return [];
      return versionEdits(view, completed(view, found.object), found.path, remote, to).map((edit) => ({
        ...edit,
        file,
      }));
    });
    for (const [file, list] of groupBy(edits, (edit) => edit.file)) editFile(view.tree, file, list);
    movePatchedVersions(view, target, destinations);
  },
});
