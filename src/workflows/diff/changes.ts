// The reports for every target that some changed files reach.
import { truncate, uniqueBy } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { allTargets } from '../../formats/targets.ts';
import { bySeverity, type Finding } from '../../kube/finding.ts';
import { objectKey } from '../../kube/identity.ts';
import { exists, type States, type Target } from '../../model/format.ts';
import type { ReportSettings } from '../../report/compare/comparison.ts';
import { hasRule, type Report } from '../../report/report.ts';
import { isWithin } from '../../tree/paths.ts';
import { reportTarget } from './targets.ts';
import { isFragmentOf, readsAny, relockedBetween } from './touched.ts';

interface Reported {
  target: Target;
  report: Report;
}

function hasContent(report: Report): boolean {
  const { versions, removed, added, changed } = report;
  return (
    [versions, removed, added, changed].some(({ length }) => length > 0) ||
    hasRule(report, 'upstream-changed', 'build-broken', 'unproven', 'dead-override')
  );
}

/** Selects the targets below the path or, if there are none, the targets that read it. */
function targetsIn({ before, after }: States, all: readonly Target[], scope: string): Target[] {
  const below = all.filter(({ path }) => isWithin(path, scope));
  if (below.length > 0 || scope === '.') return below;
  const readers = all.filter((target) =>
    [before, after].some((view) => readsAny(view, target, (file) => isWithin(file, scope))),
  );
  if (readers.length > 0) return readers;
  throw new Failure(`${scope} holds no target, and no target reads it.`, {
    remedy: 'For plain manifests, use `addonpin diff OLD NEW`.',
  });
}

/** Warns when a removed target resembles a new one. Only the deployer knows whether it really moved. */
function withMoveHints({ before, after }: States, reported: readonly Reported[]): Report[] {
  const arrived = reported.filter(({ target }) => !exists(before, target));
  return reported.map(({ target, report }) => {
    const keys = new Set(exists(after, target) ? [] : report.removed.map(({ id }) => objectKey(id)));
    const successors = arrived.filter(
      (one) => one.report.added.filter((id) => keys.has(objectKey(id))).length * 2 > keys.size,
    );
    const hint: Finding = {
      rule: 'moved-path',
      severity: 'warning',
      message: `${target.path} is gone, and most of its objects are in the new ${truncate(successors.map((one) => one.target.path))}.`,
      remedy:
        'If it has moved, point whatever deploys it there, and nothing is removed. Changes made with the move are not shown.',
    };
    return successors.length > 0 ? { ...report, findings: [hint, ...report.findings].sort(bySeverity) } : report;
  });
}

export async function reportChanges(
  states: States,
  changes: Pick<ReadonlySet<string>, 'has'>,
  scopes: readonly string[],
  settings: ReportSettings,
): Promise<Report[]> {
  const { before, after } = states;
  const relocked = relockedBetween(before, after);
  const all = uniqueBy([...allTargets(after), ...allTargets(before)], ({ path }) => path);
  const named = new Set(scopes.flatMap((scope) => targetsIn(states, all, scope)));
  const isTouched = (target: Target): boolean =>
    [before, after].some((view) => readsAny(view, target, (file) => changes.has(file))) || relocked(target).length > 0;
  const touched = all.filter((target) => (scopes.length === 0 || named.has(target)) && isTouched(target));

  const reporting = touched.map(async (target): Promise<Reported[]> => {
    const report = await reportTarget(states, target, settings, relocked(target));
    const views = [before, after].filter((view) => exists(view, target));
    // A component, or a base added or removed together with its overlays, deploys nothing by itself.
    const isFragment =
      (hasRule(report, 'unproven') || views.length < 2) && views.every((view) => isFragmentOf(view, target, touched));
    return isFragment ? [] : [{ target, report }];
  });
  return withMoveHints(states, (await Promise.all(reporting)).flat()).filter(hasContent);
}
