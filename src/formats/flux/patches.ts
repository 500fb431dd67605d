// The versions that a Flux Kustomization's `spec.patches` set on the objects that it deploys from this repository.
import { groupBy, truncate, unique } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { at, listAt, mappingAt, textAt, type KeyPath } from '../../data/access.ts';
import { formatPointer, mergePatch } from '../../data/patch.ts';
import { contentFiles } from '../../engines/inputs.ts';
import { fluxDeployments } from '../../gitops/flux/deployments.ts';
import { fluxObjects, isPatch } from '../../gitops/flux/objects.ts';
import { remoteOfObject, versionField } from '../../gitops/flux/remotes.ts';
import { asFluxObject, type FluxObject } from '../../gitops/flux/schema.ts';
import { versionEdits } from '../../gitops/flux/version-edits.ts';
import { setsVersion } from '../../gitops/version-patches.ts';
import { allFiles, type Destination, type Reference, type VersionChange } from '../../model/format.ts';
import { perViewAndKey, type DraftView, type View } from '../../project/project.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import {
  appliesTo,
  applyPatch,
  isOperationValue,
  lineInPatch,
  originAt,
  parsePatch,
  unpatched,
  type Patch,
  type Patched,
} from '../../trace/patches.ts';
import { editValues, type Edit } from '../../yaml/source.ts';
import { editEmbedded } from '../../yaml/structure.ts';

interface InlinePatch extends Patch {
  inline: KeyPath;
}

export interface PatchedVersion {
  /** The object as the patches leave it. */
  object: FluxObject;
  written: FluxObject;
  patch: InlinePatch;
  /** Where the version is written in the patch. */
  path: KeyPath;
  /** The path in the object of the field that decides the version. */
  field: KeyPath;
  reference: Reference;
}

function patchesOf({ spec, file, path }: FluxObject): InlinePatch[] {
  return listAt(spec, 'patches').map((item, position) => {
    const text = textAt(item, 'patch') ?? '';
    const documents = parsePatch(text, file);
    const inline = [...path, 'spec', 'patches', position, 'patch'];
    return { file, text, inline, target: at(item, 'target'), documents: () => documents };
  });
}

/** Undefined if a patch deletes the object. */
function withPatches(written: FluxObject, patches: readonly InlinePatch[]) {
  let result: Patched<InlinePatch> | undefined = unpatched(written.body);
  for (const patch of patches) {
    for (const [index, document] of patch.documents().entries()) {
      // A kustomization on the way may give the object the namespace by which a patch selects it.
      const namespace = written.namespace ?? textAt(patch.target ?? at(document, 'metadata'), 'namespace');
      const named = { body: written.body, names: [{ name: written.name, namespace }] };
      if (appliesTo(patch, document, named)) result &&= applyPatch(result, patch, document, index);
    }
  }
  if (!result) return undefined;
  return { ...result, object: asFluxObject({ ...written, body: { ...result.body, metadata: written.body.metadata } }) };
}

function versionSetOn(view: View, written: FluxObject, patches: readonly InlinePatch[]): PatchedVersion[] {
  const result = withPatches(written, patches);
  if (!result) return [];
  const { object } = result;
  const [field, remote] = [['spec', ...(versionField(object) ?? [])], remoteOfObject(view, object)];
  const { patch, path = [] } = originAt(result, field) ?? {};
  if (!patch || !remote) return [];
  const reference: Reference = {
    file: patch.file,
    line: lineInPatch(view, patch, path),
    remote,
    owner: patch.file,
    unpinnable: remote.unpinnable,
    inspect: allFiles,
  };
  return [{ object, written, patch, path, field, reference }];
}

function versionsSetBy(view: View, kustomization: FluxObject): PatchedVersion[] {
  const patches = patchesOf(kustomization);
  const found = fluxDeployments(view, kustomization)
    .flatMap((deployment) => [...contentFiles(deployment, view)])
    .flatMap((file) => fluxObjects(view).byFile.get(file) ?? [])
    .filter((object) => versionField(object) && !isPatch(object))
    .flatMap((object) => versionSetOn(view, object, patches));
  const byString = groupBy(found, ({ patch, path }) => `${patches.indexOf(patch)} ${path.join()}`);
  return [...byString.values()].flatMap((group) => {
    const addons = unique(group.map(({ reference }) => reference.remote.addon));
    if (addons.length === 1) return group.map((version) => ({ ...version, reference: group[0].reference }));
    return group.map((version) => {
      const others = addons.filter((addon) => addon !== version.reference.remote.addon);
      return { ...version, reference: { ...version.reference, unpinnable: SKIP.sharedString(truncate(others)) } };
    });
  });
}

export const patchedVersions = perViewAndKey((view: View, file: string): PatchedVersion[] =>
  (fluxObjects(view).byFile.get(file) ?? [])
    .filter(({ kind, spec }) => kind === 'Kustomization' && listAt(spec, 'patches').some(setsVersion))
    .flatMap((kustomization) => versionsSetBy(view, kustomization)),
);

function editsOf(view: View, version: PatchedVersion, to: Destination): Edit[] {
  const { written, patch, field, reference } = version;
  // The patch may take over a field of the written ref. If one of them still wins, that shows after the edit.
  const bare = mergePatch(mergePatch(written.body, { spec: { ref: null } }), { spec: { ref: {} } });
  const own = withPatches({ ...written, body: mappingAt(bare) }, [patch]);
  if (!own) return [];
  return versionEdits(view, own.object, field, reference.remote, to).flatMap(({ path, key, ...edit }): Edit[] => {
    const origin = originAt(own, path);
    if (!origin?.patch) {
      return isOperationValue(version) ? [] : [{ ...edit, path: [...version.path.slice(0, -1), ...path.slice(-1)] }];
    }
    if (!key || !isOperationValue(origin)) return [{ ...edit, key, path: origin.path }];
    const operation = origin.path.slice(0, -1);
    return [
      { path: [...operation, 'op'], value: 'add' },
      { path: [...operation, 'path'], value: formatPointer([...path.slice(0, -1), key]) },
      { ...edit, path: [...operation, 'value'] },
    ];
  });
}

export function movePatchedVersions(view: DraftView, file: string, destinations: VersionChange['destinations']): void {
  patchedVersions(view, file).forEach(({ reference }, position) => {
    const to = reference.unpinnable ? undefined : destinations.get(reference.remote.text);
    const now = () => patchedVersions(view, file)[position];
    const version = now();
    if (!to || !version || version.reference.remote.version === to.remote.version) return;
    const edit = (text: string): string => editValues(text, file, editsOf(view, version, to));
    view.tree.write(file, editEmbedded(view.tree.text(file), file, version.patch.inline, edit));
    if (now()?.reference.remote.version === to.remote.version) return;
    throw new Failure(
      `With ${to.remote.version} in this patch, another field of ${version.object.name} would decide.`,
      {
        place: reference,
        remedy: 'Edit the patch by hand, and run `addonpin sync`.',
      },
    );
  });
}
