// Sets and removes an overlay's own version of the Applications and Flux objects in its base, by means of a patch.
import { isDeepStrictEqual } from 'node:util';
import { escapeRegExp, unique } from '../../../base/collections.ts';
import { attempt, Failure, type Place } from '../../../base/failure.ts';
import { at, listAt, mappingAt, textAt, withoutKeys, type Mapping } from '../../../data/access.ts';
import { formatPointer } from '../../../data/patch.ts';
import { OUTER_FIELDS, pathOfStep } from '../../../engines/kustomize/read/fields.ts';
import { keyOf, listOf, readKustomizationFile } from '../../../engines/kustomize/read/file.ts';
import { graphOf } from '../../../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { PATCH_MARK } from '../../../engines/kustomize/read/marks.ts';
import { deploymentsOfDirectory } from '../../../gitops/deployments.ts';
import { REF_FIELDS } from '../../../gitops/flux/remotes.ts';
import { gitopsFile } from '../../../gitops/read/objects.ts';
import { setsVersion } from '../../../gitops/version-patches.ts';
import type { Deployment } from '../../../model/deployment.ts';
import type { Destination, Reach, VersionChange } from '../../../model/format.ts';
import type { DraftView, View } from '../../../project/project.ts';
import { isOperationValue, originAt, selects } from '../../../trace/patches.ts';
import { isWithin, join } from '../../../tree/paths.ts';
import { isCommit, isDigest } from '../../../versions/version.ts';
import { parseLoose, yamlString } from '../../../yaml/data.ts';
import { editValues, lineEnding, type Edit } from '../../../yaml/source.ts';
import { appendItem, editEmbedded, removeEntry } from '../../../yaml/structure.ts';
import { ownKustomizations } from '../split/ownership.ts';
import { tracedObjects, type KustomizePatch, type Traced } from './trace.ts';
import { objectVersions, type ObjectVersion } from './versions.ts';

/** The edits for a destination. Where the version stays, they write it again. */
function editsTo(version: ObjectVersion, to: Destination): Edit[] {
  const { path, object, remote } = version;
  const value = textAt(object.body, ...path);
  return to.remote.text === remote.text && value !== undefined ? [{ path, value }] : version.edits(to);
}

/** A source's `ref` is written whole, so that no stronger field of the base wins, now or later. */
function refFor(version: ObjectVersion, to: Destination): Mapping {
  const edits = attempt(() => editsTo(version, to));
  if (edits instanceof Failure) {
    // Several fields compete in the base's ref, and the overlay needs none of them.
    const { version: value = '' } = to.remote;
    const isTag = to.release !== undefined || version.object.written.kind === 'OCIRepository';
    return { [isCommit(value) ? 'commit' : isDigest(value) ? 'digest' : isTag ? 'tag' : 'branch']: value };
  }
  const ref = new Map(Object.entries(mappingAt(version.object.body, 'spec', 'ref')));
  for (const { path, key, value } of edits) {
    if (key) ref.delete(String(path.at(-1)));
    ref.set(key ?? String(path.at(-1)), value);
  }
  return Object.fromEntries(ref);
}

function operation(op: string, path: ObjectVersion['path'], value: string | Mapping): string {
  const pairs = Object.entries(mappingAt(value)).map(
    ([key, item]) => `${yamlString(key)}: ${yamlString(textAt(item) ?? '')}`,
  );
  const text = typeof value === 'string' ? yamlString(value) : `{ ${pairs.join(', ')} }`;
  return `- { op: ${op}, path: ${formatPointer(path)}, value: ${text} }`;
}

function operationsFor(version: ObjectVersion, to: Destination): string[] {
  const { object, path } = version;
  const holder = path.slice(0, -1);
  if (REF_FIELDS.has(object.written.kind)) return [operation('add', holder, refFor(version, to))];
  // A source is addressed by its position, so the build must fail if the base reorders its sources.
  const guards = (typeof holder.at(-1) === 'number' ? ['chart', 'repoURL'] : []).flatMap((key) => {
    const value = textAt(object.body, ...holder, key);
    return value ? [operation('test', [...holder, key], value)] : [];
  });
  return [...guards.slice(0, 1), ...editsTo(version, to).map((edit) => operation('add', edit.path, edit.value))];
}

/** The shortest target that selects only this object, or also the copies that other prefixes have made of it. */
function targetFor(view: View, dir: string, home: Kustomization, object: Traced, place: Place): Mapping {
  // A kustomization applies its patches before its own namespace and prefix.
  const whenPatched = (traced: Traced): Traced => ({
    ...traced,
    names: traced.names.filter(({ givenBy }) => givenBy !== home),
  });
  const others = tracedObjects(view, graphOf(view).existing(dir))
    .filter((other) => other !== object)
    .map(whenPatched);
  const { kind } = object.written;
  const { name, namespace = 'default' } = whenPatched(object).names.at(-1) ?? object.written;
  // Other API groups have a kind Application too.
  const type = kind === 'Application' ? { group: 'argoproj.io', kind } : { kind };
  const exact = escapeRegExp(name);
  const candidates = [
    { ...type, name: exact },
    { ...type, name: exact, namespace },
  ];
  const isTwin = ({ written, body }: Traced): boolean =>
    written === object.written && isDeepStrictEqual(at(body, 'spec'), at(object.body, 'spec'));
  const found =
    candidates.find((target) => !others.some((other) => selects(target, other))) ??
    candidates.find((target) => others.every((other) => isTwin(other) || !selects(target, other)));
  if (found) return found;
  throw new Failure(`In ${dir}, kustomize cannot tell ${kind} ${name} from another of that name.`, {
    place,
    remedy: 'Write an inline patch with a labelSelector that sets its version. `addonpin pin` can then move it.',
  });
}

export function markFor(mark: string, addon: string): string {
  return mark + addon.replace(/[^\w./-]/g, '_');
}

/** Appends an inline patch of the object to the kustomization in `dir`. Returns the file that holds it. */
export function addPatch(view: DraftView, dir: string, object: Traced, patch: string, place: Place): string {
  const graph = graphOf(view);
  // The overlays that a split has pinned see only the common part of this kustomization.
  const home = graph.kustomization(join(dir, graph.existing(dir).marks.splitInto ?? '.')) ?? graph.existing(dir);
  const item = { target: targetFor(view, dir, home, object, place), patch };
  const key = keyOf(home.data, 'patches') ?? 'patches';
  view.tree.write(home.file, appendItem(home.text, key, item));
  const written = attempt(() => readKustomizationFile(view.tree, home.dir)?.data);
  if (isDeepStrictEqual(written, { ...home.data, [key]: [...listOf(home.data, key), item] })) return home.file;
  throw new Failure('A patch cannot be added to this file safely.', {
    place: { file: home.file },
    remedy: 'Write patches as a plain list with no anchor, and end the file with a line break.',
  });
}

/** The patches that a Flux Kustomization or an Application adds to the kustomization that it deploys. */
function patchesOf(view: View, { origin, place }: Deployment): unknown[] {
  const { objects } = gitopsFile(view, place.file);
  const spec = at(
    objects.find(({ kind, name }) => kind === origin?.kind && name === origin.name),
    'body',
    'spec',
  );
  return [...listAt(spec, 'patches'), ...listAt(spec, 'source', 'kustomize', 'patches')];
}

/** A pin would reach no cluster if everything that deploys the overlay patches the version again. */
function requireNoDeployerPatch(view: View, dir: string, { object, remote }: ObjectVersion): void {
  const deployments = deploymentsOfDirectory(view, dir);
  const overrides = (patch: unknown): boolean =>
    Boolean(at(patch, 'target')) && selects(at(patch, 'target'), object) && setsVersion(patch);
  const [first] = deployments;
  if (!first || !deployments.every((deployment) => patchesOf(view, deployment).some(overrides))) return;
  throw new Failure(
    `${first.name} deploys ${dir} with a patch that sets the version of ${remote.addon}, so a pin would have no effect.`,
    {
      place: first.place,
      remedy: `Move that patch into ${dir}, then run again.`,
    },
  );
}

/** Whether only `dir`, and what inherits from it, reads the place that decides this version. */
function isOwn(view: View, dir: string, { origin: { kustomization }, reference: { file } }: ObjectVersion): boolean {
  const graph = graphOf(view);
  const own = ownKustomizations(graph, dir).filter(({ marks }) => !marks.copyOf);
  return own.includes(kustomization) && isWithin(file, dir) && graph.usersOf(file).every((user) => own.includes(user));
}

export function editText(
  view: DraftView,
  { file, inline }: Pick<KustomizePatch, 'file' | 'inline'>,
  edit: (text: string) => string,
): void {
  const text = view.tree.text(file);
  view.tree.write(file, inline ? editEmbedded(text, file, inline, edit) : edit(text));
}

/** The same edit at the place where the version is written, if that place can express it. */
function atOrigin({ object, origin }: ObjectVersion, edit: Edit): Edit[] {
  if (!isOperationValue(origin)) return [{ ...edit, path: [...origin.path.slice(0, -1), ...edit.path.slice(-1)] }];
  const own = originAt(object, edit.path);
  return own && own.patch?.step === origin.patch?.step && !edit.key ? [{ ...edit, path: own.path }] : [];
}

function current(view: View, dir: string, id: string): ObjectVersion | undefined {
  return objectVersions(view, dir).find((version) => version.id === id);
}

/** Edits the version where it is written. Returns false and changes nothing if another field would override it. */
function editInPlace(view: DraftView, dir: string, version: ObjectVersion, to: Destination): boolean {
  const edits = attempt(() => editsTo(version, to));
  if (edits instanceof Failure) return false;
  const { file } = version.reference;
  const before = view.tree.text(file);
  const placed = edits.flatMap((edit) => atOrigin(version, edit));
  editText(view, version.origin.patch ?? { file, inline: undefined }, (text) => editValues(text, file, placed));
  const now = current(view, dir, version.id);
  const fields = edits.map(({ path, key, value }) => ({ name: key ?? path.at(-1) ?? '', value }));
  const holder = at(now?.object.body, ...version.path.slice(0, -1));
  const isDone = now?.path.at(-1) === fields[0]?.name && fields.every(({ name, value }) => at(holder, name) === value);
  if (!isDone) view.tree.write(file, before);
  return isDone;
}

function isGeneratedPatch(patch: KustomizePatch | undefined): patch is KustomizePatch {
  return patch?.inline !== undefined && patch.text.startsWith(PATCH_MARK);
}

export function removePatch(view: DraftView, { kustomization, step, file, inline }: KustomizePatch): void {
  const rest = removeEntry(kustomization.text, pathOfStep(step));
  // Kustomize refuses a kustomization with no field, which a component is once its only patch is gone.
  const isEmpty = Object.keys(mappingAt(parseLoose(rest, kustomization.file), 0)).every((key) =>
    OUTER_FIELDS.includes(key),
  );
  const eol = lineEnding(kustomization.text);
  view.tree.write(kustomization.file, isEmpty ? `${rest.trimEnd()}${eol}resources: []${eol}` : rest);
  if (!inline) view.tree.remove(file);
}

/** With `everywhere`, a version from a base is edited in the base. That suits a draft that builds only the target. */
export function setObjectVersions(view: DraftView, { target, destinations }: VersionChange, everywhere = false): void {
  for (const { id, remote } of objectVersions(view, target)) {
    const to = destinations.get(remote.text);
    const version = to && current(view, target, id);
    if (!to || !version) continue;
    if (!everywhere) requireNoDeployerPatch(view, target, version);
    const isEditable = everywhere || isOwn(view, target, version);
    if (isEditable && (version.remote.text === to.remote.text || editInPlace(view, target, version, to))) continue;
    if (isEditable && isGeneratedPatch(version.origin.patch)) removePatch(view, version.origin.patch);
    const now = current(view, target, id) ?? version;
    const lines = [markFor(PATCH_MARK, to.remote.addon), ...operationsFor(now, to)];
    addPatch(view, target, now.object, lines.join('\n'), now.reference);
    const { origin, reference } = current(view, target, id) ?? version;
    if (isGeneratedPatch(origin.patch)) continue;
    throw new Failure(
      `A patch in ${target} cannot set the version of ${remote.addon}, because this one is applied later.`,
      {
        place: reference,
        remedy: 'Change the version here, then run `addonpin sync`.',
      },
    );
  }
}

/** The versions that the patches of `dir` set on objects that it does not hold itself. */
function overrides(view: View, dir: string): ObjectVersion[] {
  return objectVersions(view, dir).filter(
    (version) => version.origin.patch && !isWithin(version.object.written.file, dir) && isOwn(view, dir, version),
  );
}

export function patchedUpstreams(view: View, dir: string): string[] {
  return unique(overrides(view, dir).map(({ remote }) => remote.upstream));
}

/** Whether the patch still changes more than the names by which it finds its object. */
function hasEffect(text: string, file: string): boolean {
  return parseLoose(text, file).some((document) => {
    if (Array.isArray(document)) return document.some((operation) => textAt(operation, 'op') !== 'test');
    const metadata = withoutKeys(at(document, 'metadata'), ['name', 'namespace']);
    return Object.keys({ ...withoutKeys(document, ['apiVersion', 'kind', 'metadata']), ...metadata }).length > 0;
  });
}

/** Takes the version out of a patch, and removes the patch if it does nothing else. */
function removeVersion(
  view: DraftView,
  { origin, path, reference, remote }: ObjectVersion,
  patch: KustomizePatch,
): void {
  const [isJson, isRef] = [typeof origin.path[1] === 'number', path.at(-2) === 'ref'];
  // The fields of a ref belong together, as a tag does with its commit.
  const field = isRef && !isOperationValue(origin) ? origin.path.slice(0, -1) : origin.path;
  const isWholeOperation = isJson && field.length === 3;
  // An operation's value and a list both replace the base's whole, so leaving the version out would not inherit it.
  const replacesMore = !isWholeOperation && field.slice(1).some((key) => typeof key === 'number');
  const rest = replacesMore ? patch.text : removeEntry(patch.text, isWholeOperation ? field.slice(0, 2) : field);
  if (rest === patch.text || reference.unpinnable) {
    throw new Failure(`This patch sets more than the version of ${remote.addon}, so that cannot be taken out of it.`, {
      place: reference,
      remedy: 'Edit the patch, then run `addonpin sync`.',
    });
  }
  if (hasEffect(rest, patch.file)) editText(view, patch, () => rest);
  else removePatch(view, patch);
}

export function removeObjectVersions(view: DraftView, dir: string, upstream: string): void {
  // Removing one patch can bring an earlier one into effect.
  const next = () => overrides(view, dir).find(({ remote }) => remote.upstream === upstream);
  for (let version = next(); version?.origin.patch; version = next()) {
    removeVersion(view, version, version.origin.patch);
  }
}

/** Leaves out the dependents that patch in their own version, and adds the patch files that hold this one. */
export function reachOfObjects(view: View, dir: string, upstream: string, { dependents, parts }: Reach): Reach {
  const versionsIn = (kustomizationDir: string) =>
    objectVersions(view, kustomizationDir).filter(({ remote }) => remote.upstream === upstream);
  const below = graphOf(view).reachable(dir);
  const inherits = (userDir: string): boolean =>
    versionsIn(userDir).some(({ origin }) => below.includes(origin.kustomization));
  const files = overrides(view, dir)
    .filter(({ remote }) => remote.upstream === upstream)
    .map(({ reference }) => reference.file);
  return { dependents: dependents.filter(inherits), parts: [...parts, ...files] };
}
