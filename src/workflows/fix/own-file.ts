// The one way in which --fix writes a file, so that it never edits one under a target that stays at its version.
import { allTargets, readsAny } from '../../formats/targets.ts';
import type { Target } from '../../model/format.ts';
import { leavesTree } from '../../tree/paths.ts';
import type { Plan, TextEdit } from '../plan/plan.ts';

/** Gives the file that now holds the edit, or undefined if the edit cannot be made for the moving targets alone. */
export async function editForTarget(
  plan: Plan,
  target: Target,
  file: string,
  edit: TextEdit,
): Promise<string | undefined> {
  const { view, reached, parts } = plan;
  const staying = allTargets(view).filter(({ path }) => path !== target.path && !reached.has(path) && !parts.has(path));
  if (leavesTree(file) || staying.some((other) => readsAny(view, other, (input) => input === file))) return undefined;
  const text = view.tree.read(file)?.toString();
  const edited = text === undefined ? undefined : edit(text);
  if (edited === undefined || edited === text) return undefined;
  view.tree.write(file, edited);
  plan.fixes.push({ file: view.tree.changes().find(({ path }) => path === file)?.origin ?? file, edit });
  return file;
}
