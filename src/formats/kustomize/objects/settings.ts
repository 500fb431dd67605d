// The patches that give an overlay its own settings of an Application or HelmRelease, along with its own version.
import { isDeepStrictEqual } from 'node:util';
import { Failure } from '../../../base/failure.ts';
import { at, listAt, textAt } from '../../../data/access.ts';
import { fitOperations, operationsBetween } from '../../../data/operations.ts';
import type { Operation } from '../../../data/patch.ts';
import { graphOf } from '../../../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { SETTINGS_MARK } from '../../../engines/kustomize/read/marks.ts';
import type { SettingsSource } from '../../../model/format.ts';
import { draftOf, type DraftView, type View } from '../../../project/project.ts';
import { appliesTo, applyPatch, unpatched } from '../../../trace/patches.ts';
import { isWithin } from '../../../tree/paths.ts';
import { yamlString } from '../../../yaml/data.ts';
import { applyToText } from '../../../yaml/operations.ts';
import { lineAt, lineEnding } from '../../../yaml/source.ts';
import { parseTyped } from '../../../yaml/typed.ts';
import { ownKustomizations } from '../split/ownership.ts';
import { addPatch, editText, markFor, patchedUpstreams, removePatch } from './override.ts';
import { patchesIn, tracedObjects, type KustomizePatch, type Traced } from './trace.ts';
import { objectVersions } from './versions.ts';

function objectsIn(view: View, dir: string): readonly Traced[] {
  const kustomization = graphOf(view).kustomization(dir);
  return kustomization ? tracedObjects(view, kustomization) : [];
}

function markOf(view: View, dir: string, upstream: string): string | undefined {
  const version = objectVersions(view, dir).find(({ remote }) => remote.upstream === upstream);
  return version && markFor(SETTINGS_MARK, version.remote.addon);
}

function markedIn(view: View, scope: readonly Kustomization[], mark: string | undefined): KustomizePatch[] {
  return (mark ? scope : [])
    .flatMap((holder) => patchesIn(view, holder))
    .filter(({ text }) => text.split('\n', 1)[0]?.trim() === mark);
}

function ownPatches(view: View, dir: string, upstream: string): KustomizePatch[] {
  return markedIn(view, ownKustomizations(graphOf(view), dir), markOf(view, dir, upstream));
}

export function removeObjectSettings(view: DraftView, dir: string, upstream: string): void {
  for (let [patch] = ownPatches(view, dir, upstream); patch; [patch] = ownPatches(view, dir, upstream)) {
    removePatch(view, patch);
  }
}

function lineFor({ op, from, path, value }: Operation): string {
  const source = from === undefined ? '' : `from: ${yamlString(from)}, `;
  const rest = value === undefined ? '' : `, value: ${JSON.stringify(value)}`;
  return `- { op: ${op}, ${source}path: ${yamlString(path)}${rest} }`;
}

/** One result for each marked JSON patch of Helm values in the text, with these operations on the values at its end. */
export function withValueOperations(text: string, operations: readonly Operation[]): { line: number; text: string }[] {
  const patches = text.matchAll(/^( *)(# addonpin:.*)(?:\r?\n\1[- ] .*)+/gm);
  return [...patches].flatMap(({ 0: patch, 1: indent = '', 2: mark = '', index }) => {
    const [root] = /\/spec\/(values|sources?(\/\d+)?\/helm\/valuesObject)(?=\/)/.exec(patch) ?? [];
    if (!root || !mark.includes(SETTINGS_MARK)) return [];
    const lines = operations.map(({ path, from, ...rest }) =>
      lineFor({ ...rest, path: root + path, ...(from && { from: root + from }) }),
    );
    const end = index + patch.length;
    const added = lines.map((line) => lineEnding(text) + indent + line).join('');
    return { line: lineAt(text, end) + 1, text: text.slice(0, end) + added + text.slice(end) };
  });
}

/** The upstream whose version the overlay sets on this object, or on the source that its chartRef names. */
function overriddenFor(view: View, dir: string, object: Traced): string | undefined {
  const chartRef = at(object.body, 'spec', 'chartRef');
  const isSource = ({ written, names }: Traced): boolean =>
    written.kind === textAt(chartRef, 'kind') && names.some(({ name }) => name === textAt(chartRef, 'name'));
  return objectVersions(view, dir)
    .filter((version) => version.object === object || isSource(version.object))
    .map(({ remote }) => remote.upstream)
    .find((upstream) => patchedUpstreams(view, dir).includes(upstream));
}

/**
 * Writes a patch in `dir` that has the effect of giving the shared `file` this text. Returns the file that holds the
 * patch, or undefined if the edit is not one of a single object whose version the overlay overrides.
 */
export function patchInPlaceOf(view: DraftView, dir: string, file: string, text: string): string | undefined {
  const scratch = draftOf(view);
  for (const upstream of patchedUpstreams(view, dir)) removeObjectSettings(scratch, dir, upstream);
  const old = objectsIn(scratch, dir);
  scratch.tree.write(file, text);
  const changed = objectsIn(scratch, dir).flatMap(({ body }, index) =>
    isDeepStrictEqual(body, old[index]?.body) ? [] : [{ index, wanted: operationsBetween(old[index]?.body, body) }],
  );
  const [first, another] = changed;
  if (!first || another) return undefined;
  const { index, wanted } = first;
  const object = objectsIn(view, dir)[index];
  const upstream = object && overriddenFor(view, dir, object);
  // The traced objects hold every scalar as text, so a patch can repeat only what is text for certain.
  const isCertain = ({ value = {} }: Operation) =>
    isDeepStrictEqual(value, {}) ||
    (typeof value === 'string' && (value.includes('\n') || yamlString(value) === value));
  if (!object || !upstream || !wanted.every(isCertain)) return undefined;
  const lines = fitOperations(wanted, object.body).map(lineFor);
  if (lines.length === 0) return undefined;
  const last = ownPatches(view, dir, upstream).findLast((patch) => appliesTo(patch, patch.documents()[0], object));
  if (!last || !/^- /m.test(last.text) || !Array.isArray(last.documents()[0])) {
    return addPatch(view, dir, object, [markOf(view, dir, upstream), ...lines].join('\n'), { file });
  }
  editText(view, last, (own) => [own.trimEnd(), ...lines].join('\n') + (own.endsWith('\n') ? '\n' : ''));
  return last.file;
}

/** The source's settings, but for those that the target inherits from the same place. */
function patchesToCarry(view: View, source: SettingsSource, target: string, upstream: string): KustomizePatch[] {
  if (source.isEarlier) return ownPatches(source.view, target, upstream);
  const shared = graphOf(view)
    .reachable(target)
    .map(({ dir }) => dir);
  const scope = graphOf(source.view)
    .reachable(source.target)
    .filter(({ dir }) => !shared.includes(dir));
  return markedIn(source.view, scope.toReversed(), markOf(source.view, source.target, upstream));
}

function operationsOf(patch: KustomizePatch, body: Traced['body']): Operation[] {
  return parseTyped(patch.text, patch.file).flatMap((document, index) =>
    Array.isArray(document)
      ? fitOperations(listAt(document) as Operation[], body)
      : operationsBetween(body, (document && applyPatch(unpatched(body), patch, document, index)?.body) || body),
  );
}

/** Makes the patch's changes in the file that holds the object. */
function fold(view: DraftView, patch: KustomizePatch, { written: { file, path } }: Traced): void {
  const text = view.tree.text(file);
  const body = at(parseTyped(text, file), ...path) as Traced['body'];
  const folded = applyToText(text, file, path, operationsOf(patch, body));
  if (folded === undefined) {
    throw new Failure(`The settings in this patch cannot be written into ${file}.`, {
      place: { file: patch.file },
      remedy: 'Make them there by hand, remove the patch from each overlay, and run again.',
    });
  }
  view.tree.write(file, folded);
}

export function differInObjectSettings(view: View, source: SettingsSource, target: string, upstream: string): boolean {
  if (!graphOf(view).kustomization(target) || (target === source.target && !source.isEarlier)) return false;
  const texts = (patches: KustomizePatch[]) => patches.map(({ text }) => text.trim());
  return !isDeepStrictEqual(
    texts(patchesToCarry(view, source, target, upstream)),
    texts(ownPatches(view, target, upstream)),
  );
}

/** Replaces the target's own settings with the source's. A target that holds the object itself gets them in its file. */
export function carryObjectSettings(view: DraftView, source: SettingsSource, target: string, upstream: string): void {
  const isDirectory = graphOf(view).kustomization(target) !== undefined;
  if (isDirectory && !differInObjectSettings(view, source, target, upstream)) return;
  const isInherited = graphOf(source.view)
    .reachable(target)
    .some(({ dir }) => dir === source.target);
  if (isDirectory) removeObjectSettings(view, target, upstream);
  for (const patch of isInherited && !source.isEarlier ? [] : patchesToCarry(view, source, target, upstream)) {
    const [document] = patch.documents();
    for (const patched of objectsIn(source.view, source.target).filter((object) =>
      appliesTo(patch, document, object),
    )) {
      const { file, path } = patched.written;
      const object = objectsIn(view, target).find(
        ({ written }) => written.file === file && isDeepStrictEqual(written.path, path),
      );
      if (!isDirectory || (object && isWithin(file, target))) fold(view, patch, patched);
      else if (object) {
        const operations = Array.isArray(document) ? operationsOf(patch, object.body) : undefined;
        const isAsWritten = !operations || operations.length === listAt(document).length;
        const lines = isAsWritten
          ? [patch.text.trimEnd()]
          : [markOf(view, target, upstream), ...operations.map(lineFor)];
        if (operations?.length !== 0) addPatch(view, target, object, lines.join('\n'), { file });
      }
    }
  }
}
