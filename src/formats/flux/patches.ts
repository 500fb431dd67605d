// The versions that a Flux Kustomization's `spec.patches` set on the objects that it deploys from this repository.
import { groupBy, memoize, truncate, unique } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { at, listAt, mappingAt, textAt, type KeyPath } from '../../data/access.ts';
import { formatPointer, mergePatch } from '../../data/patch.ts';
import { contentFiles } from '../../engines/inputs.ts';
import { fluxDeployments } from '../../gitops/flux/deployments.ts';
import { fluxObjects, isPatch } from '../../gitops/flux/objects.ts';
import { remoteOfObject, versionField } from '../../gitops/flux/remotes.ts';
import { asFluxObject, type FluxObject } from '../../gitops/flux/schema.ts';
import { versionEdits } from '../../gitops/flux/version-edits.ts';
import { isNamedBy, lineInPatch, pathInPatch, selects, withPatch, type PatchText } from '../../gitops/patches.ts';
import { setsVersion } from '../../gitops/version-patches.ts';
import type { Destination, Reference, VersionChange } from '../../model/format.ts';
import { perView, type DraftView, type View } from '../../project/project.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { parseLoose } from '../../yaml/data.ts';
import { editValues, type Edit } from '../../yaml/source.ts';
import { editEmbedded } from '../../yaml/structure.ts';

/** One document of one patch. */
interface Patch extends PatchText {
  inline: KeyPath;
  target: unknown;
  document: unknown;
  index: number;
}

export interface PatchedVersion {
  /** The object as the patches leave it. */
  object: FluxObject;
  written: FluxObject;
  patch: Patch;
  /** The path in the object of the field that decides the version. */
  field: KeyPath;
  reference: Reference;
}

function patchesOf({ spec, file, path }: FluxObject): Patch[] {
  return listAt(spec, 'patches').flatMap((item, position) => {
    const text = textAt(item, 'patch') ?? '';
    const documents = attempt(() => parseLoose(text, file));
    const common = { file, text, inline: [...path, 'spec', 'patches', position, 'patch'], target: at(item, 'target') };
    return documents instanceof Failure ? [] : documents.map((document, index) => ({ ...common, document, index }));
  });
}

function versionSetOn(view: View, written: FluxObject, all: readonly Patch[]): PatchedVersion[] {
  // A kustomization on the way may give the object the namespace by which a patch selects it.
  const patches = all.filter(({ target, document }) => {
    const namespace = written.namespace ?? textAt(target ?? at(document, 'metadata'), 'namespace');
    const named = { body: written.body, names: [{ name: written.name, namespace }] };
    return target ? selects(target, named) : isNamedBy(document, named);
  });
  const { apiVersion, kind, metadata } = written.body;
  const body = patches.reduce<unknown>((now, { document }) => withPatch(now, document), written.body);
  const object = asFluxObject({ ...written, body: { ...mappingAt(body), apiVersion, kind, metadata } });
  const [below, remote] = [versionField(object), remoteOfObject(view, object)];
  const field = ['spec', ...(below ?? [])];
  const writes = ({ document }: Patch) => textAt(document, ...(pathInPatch(document, field) ?? [])) !== undefined;
  const patch = patches.findLast(writes);
  if (!patch || !remote) return [];
  const reference: Reference = {
    file: patch.file,
    line: lineInPatch(view, patch, [patch.index, ...(pathInPatch(patch.document, field) ?? [])]),
    remote,
    owner: patch.file,
    unpinnable: remote.unpinnable,
    inspect: ({ tree, entry }) => ({ files: tree.walk(entry), references: [] }),
  };
  return [{ object, written, patch, field, reference }];
}

function versionsSetBy(view: View, kustomization: FluxObject): PatchedVersion[] {
  const patches = patchesOf(kustomization);
  const found = fluxDeployments(view, kustomization)
    .flatMap((one) => [...contentFiles(one, view)])
    .flatMap((file) => fluxObjects(view).byFile.get(file) ?? [])
    .filter((one) => versionField(one) && !isPatch(one))
    .flatMap((one) => versionSetOn(view, one, patches));
  const byString = groupBy(found, ({ patch, field }) => `${patches.indexOf(patch)} ${field.join()}`);
  return [...byString.values()].flatMap((group) => {
    const addons = unique(group.map(({ reference }) => reference.remote.addon));
    if (addons.length === 1) return group.map((one) => ({ ...one, reference: group[0].reference }));
    return group.map((one) => {
      const others = addons.filter((addon) => addon !== one.reference.remote.addon);
      return { ...one, reference: { ...one.reference, unpinnable: SKIP.sharedString(truncate(others)) } };
    });
  });
}

const known = perView(() => new Map<string, PatchedVersion[]>());

export function patchedVersions(view: View, file: string): PatchedVersion[] {
  return memoize(known(view), file, () =>
    (fluxObjects(view).byFile.get(file) ?? [])
      .filter(({ kind, spec }) => kind === 'Kustomization' && listAt(spec, 'patches').some(setsVersion))
      .flatMap((one) => versionsSetBy(view, one)),
  );
}

function editsOf(view: View, { written, patch, field, reference }: PatchedVersion, to: Destination): Edit[] {
  const { document, index } = patch;
  // The patch may take over a field of the written ref. If one of them still wins, that shows after the edit.
  const bare = mergePatch(mergePatch(written.body, { spec: { ref: null } }), { spec: { ref: {} } });
  const own = asFluxObject({ ...written, body: mappingAt(withPatch(bare, document)) });
  return versionEdits(view, own, field, reference.remote, to).flatMap(({ path, key, ...edit }): Edit[] => {
    const inside = pathInPatch(document, path);
    if (!inside) return [];
    if (!key || inside.at(-1) !== 'value') return [{ ...edit, key, path: [index, ...inside] }];
    const operation = [index, ...inside.slice(0, -1)];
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
