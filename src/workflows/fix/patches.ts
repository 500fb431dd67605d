// --fix for kustomize patches: each follows its renamed object or container, or its item that has moved.
import { isDeepStrictEqual } from 'node:util';
import { groupBy, unique } from '../../base/collections.ts';
import { asFailure, attempt, Failure } from '../../base/failure.ts';
import { at, listAt } from '../../data/access.ts';
import { keyOf } from '../../engines/kustomize/read/file.ts';
import { placeOfStep } from '../../engines/kustomize/read/kustomization.ts';
import { patchesIn, type KustomizePatch } from '../../formats/kustomize/objects/trace.ts';
import {
  buildUnpatched,
  hitsOfPatches,
  movesUpstream,
  patchingIn,
  type PatchHit,
} from '../../formats/kustomize/overrides/patch-drift.ts';
import {
  hasSameEffect,
  retarget,
  successorsIn,
  type Retargeting,
  type Successors,
  type Unpatched,
} from '../../formats/kustomize/overrides/retarget.ts';
import { identify, objectKey } from '../../kube/identity.ts';
import { parseManifests } from '../../kube/parse.ts';
import type { Target } from '../../model/format.ts';
import { draftOf, type View } from '../../project/project.ts';
import { lineInPatch } from '../../trace/patches.ts';
import { firstDocument, parseLoose } from '../../yaml/data.ts';
import { editValues } from '../../yaml/source.ts';
import { editEmbedded } from '../../yaml/structure.ts';
import type { Plan, TextEdit } from '../plan/plan.ts';
import type { Fix } from './fixer.ts';

export function patchesOf(view: View, target: Target): KustomizePatch[] {
  return patchingIn(view, target.path).flatMap((holder) => patchesIn(view, holder));
}

/** Identifies a patch, even after a split has moved it to another file. */
export function identityOf({ text, target }: KustomizePatch): string {
  return JSON.stringify([text, target]);
}

function positionOf({ kustomization, step }: KustomizePatch): string {
  return [kustomization.dir, step.field, step.index].join('\n');
}

/** The edits of the patch's file and of its entry. They go by content, since a split may move both. */
function editsOf(patch: KustomizePatch, { name, edits }: Retargeting): { inFile?: TextEdit; inEntry?: TextEdit } {
  const { file, inline, step } = patch;
  const editPatch = (text: string): string => editValues(text, file, edits);
  const inEntry: TextEdit = (text) => {
    const [data] = parseLoose(firstDocument(text), file);
    const index = listAt(data, step.key).findIndex((value) => isDeepStrictEqual(value, step.value));
    if (index < 0) return undefined;
    const entry = [0, step.key, index];
    const path = [...entry, keyOf(step.value, 'target') ?? 'target', 'name'];
    const named = editValues(text, file, name ? [{ path, value: name }] : []);
    return inline && edits.length > 0
      ? editEmbedded(named, file, [...entry, ...inline.slice(entry.length)], editPatch)
      : named;
  };
  return {
    ...(!inline && edits.length > 0 && { inFile: (text) => (text === patch.text ? editPatch(text) : undefined) }),
    ...((inline || name) && { inEntry }),
  };
}

interface Candidate extends Retargeting {
  patch: KustomizePatch;
  hits: PatchHit[];
}

/** The candidates that have their old effect in a build with all of them. */
async function proven(
  plan: Plan,
  target: Target,
  candidates: readonly Candidate[],
  successors: Successors,
): Promise<Candidate[]> {
  if (candidates.length === 0) return [];
  const scratch = draftOf(plan.view);
  const write = (file: string, edit?: TextEdit): void => {
    const text = attempt(() => edit?.(scratch.tree.text(file)));
    if (typeof text === 'string') scratch.tree.write(file, text);
  };
  for (const candidate of candidates) {
    const { inFile, inEntry } = editsOf(candidate.patch, candidate);
    write(candidate.patch.file, inFile);
    write(candidate.patch.kustomization.file, inEntry);
  }
  const next = await hitsOfPatches(scratch, target.path, plan.fetcher).catch(asFailure);
  if (next instanceof Failure) return [];
  const byPatch = groupBy(next, ({ patch }) => positionOf(patch));
  const kept = candidates.filter(({ patch, hits }) =>
    hasSameEffect(hits, byPatch.get(positionOf(patch)) ?? [], successors),
  );
  return kept.length === candidates.length ? kept : proven(plan, target, kept, successors);
}

async function unpatchedObjects({ fetcher }: Plan, view: View, { path }: Target): Promise<Unpatched[]> {
  const output = await buildUnpatched(view, path, fetcher).catch(asFailure);
  const bodies = output instanceof Failure ? [] : parseManifests(output.brief ?? output.text, path);
  return bodies.map((body) => ({ id: identify(body).id, body }));
}

function fixesOf(plan: Plan, target: Target, candidate: Candidate): Fix[] {
  const { patch, edits, reasons } = candidate;
  const { inFile, inEntry } = editsOf(patch, candidate);
  const description = `Edited a patch, so that it ${unique(reasons).join(', and ')}.`;
  // An earlier fix may have moved the patch, so it is looked up when its turn comes.
  const current = (): KustomizePatch =>
    patchesOf(plan.view, target).find(({ step }) => isDeepStrictEqual(step.value, patch.step.value)) ?? patch;
  const line = lineInPatch(plan.view, patch, edits[0]?.path ?? [0]);
  const fixes: Fix[] = [];
  if (inFile) {
    fixes.push({
      get file() {
        return current().file;
      },
      line,
      description,
      apply: inFile,
    });
  }
  if (inEntry) {
    fixes.push({
      get file() {
        return current().kustomization.file;
      },
      line: patch.inline ? line : placeOfStep(patch.kustomization, patch.step).line,
      description,
      apply: inEntry,
    });
  }
  return fixes;
}

export async function fixPatches(plan: Plan, target: Target): Promise<Fix[]> {
  const { before, view, fetcher } = plan;
  const patches = target.format.layering ? patchesOf(view, target) : [];
  if (patches.length === 0 || !movesUpstream({ before, after: view, fetcher }, target.path, target.path)) return [];
  const [old, built] = await Promise.all(
    [before, view].map((side) => hitsOfPatches(side, target.path, fetcher).catch(asFailure)),
  );
  if (!old || old instanceof Failure) return [];
  const next = !built || built instanceof Failure ? [] : built;
  const reached = new Set(next.map(({ object }) => objectKey(object)));
  const mayBeRenamed = old.some(({ object }) => !reached.has(objectKey(object)));
  const [was = [], now = []] = mayBeRenamed
    ? await Promise.all([before, view].map((side) => unpatchedObjects(plan, side, target)))
    : [];
  const successors = successorsIn(was, now);

  const [oldHits, newHits] = [old, next].map((hits) => groupBy(hits, ({ patch }) => identityOf(patch)));
  const candidates = [...groupBy(patches, identityOf)].flatMap(([identity, [patch, twin]]): Candidate | [] => {
    const [hits = [], current = [], documents] = [oldHits?.get(identity), newHits?.get(identity), patch.documents()];
    // The probes do not show where a move or a copy takes its value from.
    if (twin || documents.flat().some((operation) => at(operation, 'from'))) return [];
    const found = retarget({ target: patch.target, documents }, hits, current, successors);
    return found.reasons.length > 0 ? { ...found, patch, hits } : [];
  });
  return (await proven(plan, target, candidates, successors)).flatMap((candidate) => fixesOf(plan, target, candidate));
}
