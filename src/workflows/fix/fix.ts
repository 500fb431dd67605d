// --fix: makes the proven edits that a plan's new versions call for. It runs after the moves and before `conclude`.
import { uniqueBy } from '../../base/collections.ts';
import { allTargets } from '../../formats/targets.ts';
import type { Plan } from '../plan/plan.ts';
import type { Fixer } from './fixer.ts';
import { editForTarget } from './own-file.ts';
import { fixPatches } from './patches.ts';
import { moveValues } from './values.ts';

const FIXERS: readonly Fixer[] = [moveValues, fixPatches];

export async function applyFixes(plan: Plan): Promise<void> {
  if (!plan.options.fix) return;
  const targets = uniqueBy([...plan.named.values(), ...allTargets(plan.view)], ({ path }) => path);
  for (const target of targets.filter(({ path }) => plan.reached.has(path) && !plan.parts.has(path))) {
    for (const fixer of FIXERS) {
      for (const { file, line, description, apply } of await fixer(plan, target)) {
        const edited = await editForTarget(plan, target, file, apply);
        if (edited === undefined) continue;
        const place = { file: edited, line: edited === file ? line : undefined };
        plan.notes.push({ rule: 'fixed', severity: 'note', message: description, ...place });
      }
    }
  }
}
