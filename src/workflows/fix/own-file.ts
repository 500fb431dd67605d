// The one way in which --fix writes a file, so that it never edits one under a target that stays at its version.
import { isDeepStrictEqual } from 'node:util';
import { unique } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { isPatchStep } from '../../engines/kustomize/read/fields.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import { referencesIn, type Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import { patchInPlaceOf } from '../../formats/kustomize/objects/settings.ts';
import { patchOf } from '../../formats/kustomize/objects/trace.ts';
import { keepSettingsOfCopies, tiePatches } from '../../formats/kustomize/split/carry-settings.ts';
import { heldBy, settingFiles } from '../../formats/kustomize/split/settings.ts';
import { allTargets, readsAny } from '../../formats/targets.ts';
import { read, type PlanContext, type Target } from '../../model/format.ts';
import { draftOf, type View } from '../../project/project.ts';
import { join, leavesTree } from '../../tree/paths.ts';
import type { Plan, TextEdit } from '../plan/plan.ts';

function isShared({ reached, parts }: Plan, view: View, target: Target, file: string): boolean {
  const staying = allTargets(view).filter(({ path }) => path !== target.path && !reached.has(path) && !parts.has(path));
  return leavesTree(file) || staying.some((other) => readsAny(view, other, (input) => input === file));
}

/** The file from which the plan has moved, cut or copied this one, among those that the target read before. */
function nameBefore({ before, view }: Plan, target: Target, file: string): string {
  const [graph, changes, names] = [graphOf(view), view.tree.changes(), new Set([file])];
  for (const name of names) {
    const { origin, cutFrom } = changes.find(({ path }) => path === name) ?? {};
    const copy = graph.overlayCopies().find((other) => other.file === name);
    const copied = graph
      .usersOf(name)
      .flatMap(({ dir, marks }) =>
        marks.copies.flatMap((mark) => (join(dir, mark.file) === name ? join(dir, mark.original) : [])),
      );
    for (const earlier of [copy && graph.originalOf(copy)?.file, ...copied, origin, cutFrom]) {
      if (earlier) names.add(earlier);
    }
  }
  const inputs = read(before, target).inputs();
  return [...names].find((name) => inputs.includes(name)) ?? file;
}

/** The patches of the target that would differ if the file had this text. */
function editedPatches(view: View, target: Target, file: string, text: string) {
  const scratch = draftOf(view);
  scratch.tree.write(file, text);
  return graphOf(view)
    .reachable(target.path)
    .flatMap((holder) => {
      const edited = graphOf(scratch).kustomization(holder.dir);
      return holder.steps.flatMap((step, index) =>
        isPatchStep(step) &&
        (!isDeepStrictEqual(edited?.steps[index]?.value, step.value) ||
          (holder.file !== file && patchOf(view, holder, step).file === file))
          ? { holder, step }
          : [],
      );
    });
}

/** Gives the target its own copy of the shared patches that the edit changes. Returns the file to edit instead. */
async function withOwnPatches(plan: Plan, target: Target, file: string, text: string): Promise<string | undefined> {
  const listed = referencesIn(graphOf(plan.view).reachable(target.path)).map(({ remote }) => remote.upstream);
  const moves = (plan.reached.get(target.path) ?? []).filter((move) => move.target.path === target.path);
  // If several addons move at once, addonpin cannot tell which of them the patch belongs to.
  const [upstream, other] = unique(moves.map(({ move }) => move.upstream)).filter((moved) => listed.includes(moved));
  const patches = editedPatches(plan.view, target, file, text);
  const [first] = patches;
  if (!upstream || other || !first || patches.some(({ holder }) => holder !== first.holder)) return undefined;
  const tie = async (context: PlanContext): Promise<string | undefined> => {
    const { view } = context;
    await tiePatches(
      context,
      { target: target.path, upstream },
      first.holder,
      patches.map(({ step }) => step),
    );
    const holders = graphOf(view)
      .reachable(target.path)
      .filter(({ marks }) => marks.holds === upstream);
    const [own] = holders.flatMap((holder) =>
      holder.steps
        .filter(({ value }) => isDeepStrictEqual(value, first.step.value))
        .map((step) => (file === first.holder.file ? holder.file : patchOf(view, holder, step).file)),
    );
    return own !== undefined && !isShared(plan, view, target, own) ? own : undefined;
  };
  // A base that cannot be rearranged must stay as it is, so this is tried on a draft first.
  const tried = await tie({ view: draftOf(plan.view), fetcher: plan.fetcher, risks: plan.risks }).catch(asFailure);
  return tried === undefined || tried instanceof Failure ? undefined : tie(plan);
}

function holdersOf(view: View, target: Target, file: string): Kustomization[] {
  const holders = graphOf(view)
    .reachable(target.path)
    .filter((holder) => heldBy(holder).length > 0);
  return holders.filter((holder) => holder.file === file || settingFiles(holder).includes(file));
}

/** Gives the file that now holds the edit, or undefined if the edit cannot be made for the moving targets alone. */
export async function editForTarget(
  plan: Plan,
  target: Target,
  file: string,
  edit: TextEdit,
): Promise<string | undefined> {
  const { view } = plan;
  const text = view.tree.read(file)?.toString();
  const edited = text === undefined ? undefined : edit(text);
  if (edited === undefined || edited === text) return undefined;
  const earlier = nameBefore(plan, target, file);
  const write = (own: string | undefined): string | undefined => {
    const result = own && edit(view.tree.text(own));
    if (!own || !result) return undefined;
    view.tree.write(own, result);
    for (const { dir } of target.format.layering ? holdersOf(view, target, own) : []) keepSettingsOfCopies(view, dir);
    return own;
  };
  const forCanary = async (): Promise<string | undefined> => {
    if (!target.format.layering) return undefined;
    return patchInPlaceOf(view, target.path, file, edited) ?? write(await withOwnPatches(plan, target, file, edited));
  };
  const written = isShared(plan, view, target, file) ? await forCanary() : write(file);
  if (written) plan.fixes.push({ file: earlier, edit, onlyFor: written === earlier ? undefined : target.path });
  return written;
}
