import { truncate } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { isKustomizationFile } from '../../engines/kustomize/read/file.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import { readMarks } from '../../engines/kustomize/read/marks.ts';
import { ownerOf } from '../../engines/kustomize/read/read.ts';
import { kustomize } from '../../formats/kustomize/index.ts';
import { splitBase } from '../../formats/kustomize/split/detach.ts';
import { undoSplit } from '../../formats/kustomize/split/undo.ts';
import { requireReadable } from '../../formats/targets.ts';
import type { Project } from '../../project/project.ts';
import { tryGit } from '../../system/git.ts';
import { shellWord } from '../../system/process.ts';
import { dirname } from '../../tree/paths.ts';
import { conclude } from '../plan/conclude.ts';
import { Plan, type PlanOptions } from '../plan/plan.ts';
import type { PlanResult } from '../plan/result.ts';

function baseAt({ project, view }: Plan, argument: string): string {
  const path = project.pathOf(argument);
  const dir = isKustomizationFile(path) ? dirname(path) : path;
  if (view.tree.locate(dir)?.type !== 'directory' || !graphOf(view).kustomization(dir)) {
    throw new Failure(`${argument} holds no kustomization.`, { remedy: 'Name the base that your overlays include.' });
  }
  const base = ownerOf(view, view.tree.locate(dir)?.path ?? dir);
  requireReadable(view, { format: kustomize, path: base });
  return base;
}

/** The last committed text of a kustomization from before its split, where git has one. */
async function beforeSplit({ checkout, root }: Project, file: string): Promise<string | undefined> {
  if (!checkout) return undefined;
  const log = await tryGit(
    ['log', '-1', '--no-textconv', '--format=%H', '-S# addonpin: make changes in ', 'HEAD', '--', `:(literal)${file}`],
    { cwd: root },
  );
  for (const commit of ['HEAD', `${log.stdout.toString().trim()}^`]) {
    const { status, stdout } = await tryGit(['cat-file', 'blob', `${commit}:./${file}`], { cwd: root });
    if (status === 0 && !readMarks(stdout.toString()).splitInto) return stdout.toString();
  }
  return undefined;
}

async function undo(plan: Plan, dir: string): Promise<void> {
  if (plan.project.tree.isSparse()) {
    throw new Failure('This checkout is sparse, and an overlay outside it may still need the split.', {
      remedy: 'Run `git sparse-checkout disable` first.',
    });
  }
  await undoSplit(plan, dir, (file) => beforeSplit(plan.project, file));
  const below = graphOf(plan.view)
    .reachable(dir)
    .filter(({ marks }) => marks.splitInto);
  if (below.length === 0) return;
  const message = `${dir} includes ${truncate(below.map((kustomization) => kustomization.dir))}, whose split stays until you undo it by name.`;
  plan.notes.push({ rule: 'rollout', severity: 'note', message });
}

/** Tells a user whose pin has split a base that the split can be a change of its own. */
export function noteFirstSplit({ before, view, notes }: Plan, target: string): void {
  const wasPlain = ({ dir, marks }: Kustomization) =>
    !marks.splitInto && graphOf(view).kustomization(dir)?.marks.splitInto;
  const base = graphOf(before).reachable(target).find(wasPlain);
  const message = `This pin splits ${base?.dir}, which happens only once.`;
  if (!base || notes.some((note) => note.message === message)) return;
  const remedy = `To have the split reviewed on its own, run \`addonpin split ${shellWord(base.dir)}\` in place of this pin, and pin afterwards.`;
  notes.push({ rule: 'rollout', severity: 'note', message, remedy });
}

export async function planSplit(
  project: Project,
  args: readonly string[],
  options: PlanOptions & { undo?: boolean },
): Promise<PlanResult> {
  const plan = await Plan.open(project, options);
  for (const dir of args.map((argument) => baseAt(plan, argument))) {
    if (options.undo) await undo(plan, dir);
    else await splitBase(plan, dir);
  }
  return conclude(plan, { needsProof: true });
}
