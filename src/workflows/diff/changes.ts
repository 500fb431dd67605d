// The reports for every target that some changed files reach.
import { truncate } from '../../base/collections.ts';
import { asFailure, describeFailure, Failure } from '../../base/failure.ts';
import { deploymentsOfDirectory } from '../../gitops/deployments.ts';
import { bySeverity, type Finding } from '../../kube/finding.ts';
import { objectKey } from '../../kube/identity.ts';
import { exists, read, type States, type Target } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import type { ReportSettings } from '../../report/compare/comparison.ts';
import { buildReport, hasRule, type Report } from '../../report/report.ts';
import { isWithin } from '../../tree/paths.ts';
import { gateTargets, redeployedDirectories } from './deployed-targets.ts';
import { roleOf } from './instances.ts';
import { notUnderstood } from './not-understood.ts';
import { haveSameFiles, openFleets } from './pairs.ts';
import { reportTarget } from './targets.ts';
import { isFragmentOf, readsAny, relockedBetween } from './touched.ts';
import { undeployedLosses } from './undeployed.ts';

interface Reported {
  target: Target;
  report: Report;
}

function hasContent(report: Report): boolean {
  const { versions, removed, added, changed } = report;
  return (
    [versions, removed, added, changed].some(({ length }) => length > 0) ||
    report.findings.some(({ severity }) => severity !== 'note')
  );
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

/** The targets that are or are deployed from below the path or, if there are none, the targets that read it. */
function targetsIn(views: readonly View[], all: readonly Target[], scope: string, strays: readonly Report[]): Target[] {
  const isInScope = (file: string): boolean => isWithin(file, scope);
  const deployerFiles = (path: string) =>
    views.flatMap((view) => deploymentsOfDirectory(view, path)).map(({ place }) => place.file);
  const below = all.filter(({ path }) => [path, ...deployerFiles(path)].some(isInScope));
  if (below.length > 0 || scope === '.') return below;
  const readers = all.filter((target) => views.some((view) => readsAny(view, target, isInScope)));
  if (readers.length > 0 || strays.some(({ path }) => isInScope(path))) return readers;
  throw new Failure(`${scope} holds no target, and no target reads it.`, {
    remedy: 'For plain manifests, use `addonpin diff OLD NEW`.',
  });
}

/** The gate must not pass what it could not see, whatever else it could compare. */
function strictly(report: Report): Report {
  const findings = report.findings.map((one): Finding =>
    one.rule === 'unproven' ? { ...one, severity: 'error' } : one,
  );
  return { ...report, findings: findings.sort(bySeverity) };
}

/** An upstream that is down costs the report of that target only. */
async function reportOrExplain(
  states: States,
  target: Target,
  settings: ReportSettings,
  noted: Finding[],
): Promise<Report> {
  const report = await reportTarget(states, target, settings, noted).catch(asFailure);
  if (!(report instanceof Failure)) return strictly(report);
  const message = `It cannot be rendered: ${describeFailure(report)}`;
  const finding: Finding = { rule: 'unproven', severity: 'error', message, remedy: report.remedy };
  return { ...buildReport(target.path, { before: [], after: [] }, settings, [...noted, finding]), isRendered: false };
}

/** A report for each changed file that no target reads, and that names an upstream version or loses data. */
function strayReports(
  states: States,
  targets: readonly Target[],
  files: readonly string[],
  settings: ReportSettings,
): Report[] {
  const { before, after } = states;
  const found = [
    ...files.flatMap((file) => notUnderstood(before, after, file) ?? []),
    ...undeployedLosses(states, files),
  ];
  if (found.length === 0) return [];
  const known = new Set(targets.flatMap((target) => [before, after].flatMap((view) => read(view, target).inputs())));
  return found.flatMap((finding) => {
    const { file = '' } = finding;
    return known.has(file)
      ? []
      : [{ ...buildReport(file, { before: [], after: [] }, settings, [finding]), isRendered: false }];
  });
}

export async function reportChanges(
  states: States,
  changedFiles: Iterable<string>,
  scopes: readonly string[],
  settings: ReportSettings,
): Promise<Report[]> {
  const views = [states.before, states.after] as const;
  const fleets = await openFleets(states);
  const relocked = relockedBetween(...views);
  const redeployed = await redeployedDirectories(fleets);
  const targets = gateTargets(fleets);
  const all = targets.filter((target) => roleOf(fleets, target) !== 'fragment');
  const strays = strayReports(states, targets, [...changedFiles], settings).filter(
    ({ path }) => scopes.length === 0 || scopes.some((scope) => isWithin(path, scope)),
  );
  const named = new Set(scopes.flatMap((scope) => targetsIn(views, all, scope, strays)));
  const isTouched = (target: Target): boolean => {
    const [old, next] = [read(views[0], target), read(views[1], target)];
    return (
      redeployed.has(target.path) || !haveSameFiles(views, old.inputs(), next.inputs()) || relocked(target).length > 0
    );
  };
  const touched = all.filter((target) => (scopes.length === 0 || named.has(target)) && isTouched(target));

  const reporting = touched.map(async (target): Promise<Reported[]> => {
    const report = await reportOrExplain(states, target, settings, relocked(target));
    // A base that builds only inside its overlays, or that comes or goes with them, deploys nothing by itself.
    const isPartial = hasRule(report, 'unproven') || !views.every((view) => exists(view, target));
    const isCovered =
      roleOf(fleets, target) === 'base' &&
      isPartial &&
      (scopes.length === 0 || views.some((view) => isFragmentOf(view, target, touched)));
    return isCovered ? [] : [{ target, report }];
  });
  return [...withMoveHints(states, (await Promise.all(reporting)).flat()).filter(hasContent), ...strays];
}
