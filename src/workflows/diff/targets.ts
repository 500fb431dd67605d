// The report for one target between two states of a project.
import { groupBy, truncate, unique, uniqueBy } from '../../base/collections.ts';
import { asFailure, describeFailure, Failure } from '../../base/failure.ts';
import { outlineKustomization } from '../../engines/kustomize/build/render.ts';
import { kustomize } from '../../formats/kustomize/index.ts';
import { Fleet, type Instance } from '../../gitops/fleet/fleet.ts';
import { appliedBy } from '../../kube/deployer.ts';
import { bySeverity, type Finding } from '../../kube/finding.ts';
import { BuildFailure, type Deployment } from '../../model/deployment.ts';
import { exists, read, type States, type Target } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import type { ReportSettings, Sides } from '../../report/compare/comparison.ts';
import { buildReport, type Report } from '../../report/report.ts';
import { usersOfChangedCrds } from './crd-users.ts';
import { differencesOf, Unfetchable, type Difference, type NamedDifference } from './differences.ts';
import { instancesOfTarget, roleOf } from './instances.ts';
import { gatherUpgradeNotes } from './notes/findings.ts';
import { withNotesFolded } from './notes/fold.ts';
import { openFleets, pairUp } from './pairs.ts';
import { versionMoves, versionsOf, withStaged } from './versions.ts';

/** The manifests that a kustomization lists, which can be compared where it cannot be built. */
async function outlineOf({ before, after, fetcher }: States, { format, path }: Target): Promise<Sides | undefined> {
  if (format !== kustomize) return undefined;
  const outline = async (view: View, against: View) =>
    appliedBy(await outlineKustomization(view, path, fetcher, against));
  try {
    const [old, next] = await Promise.all([outline(before, after), outline(after, before)]);
    return { before: old, after: next };
  } catch (error) {
    if (error instanceof BuildFailure || asFailure(error).isMissing) return undefined;
    throw error;
  }
}

/** An outline holds none of a chart's objects. */
function movesChart({ before, after }: States, target: Target): boolean {
  const kept = new Set(read(after, target).references.map(({ remote }) => remote.text));
  return read(before, target).references.some(
    ({ remote }) => remote.kind === 'chart' && !remote.floating && !kept.has(remote.text),
  );
}

function notRendered(
  { name, failure = {} }: NamedDifference,
  path: string,
  hasOutline: boolean,
  movesChart: boolean,
): Finding {
  const { before, after } = failure;
  const subject = name === path ? 'It' : name;
  const basis = hasOutline
    ? 'This report compares the listed manifests, without your patches, names and generators.'
    : 'What it would remove is unknown.';
  if (!before && after instanceof BuildFailure && !after.lacksRenderer) {
    const remedy = `Remove or change the setting that the error names. ${basis}`;
    return {
      rule: 'build-broken',
      severity: 'error',
      message: `${subject} no longer builds: ${after.message}`,
      remedy,
    };
  }
  const cause = after ?? before;
  const message = `${subject} cannot be rendered${after ? '' : ' as it was before'}: ${cause && describeFailure(cause)}`;
  // A pin must be able to leave a version that upstream has deleted.
  const isTolerable = (hasOutline || !after || after instanceof Unfetchable) && !movesChart;
  return { rule: 'unproven', severity: isTolerable ? 'warning' : 'error', message, remedy: basis };
}

/** One report of all clusters. A finding that holds for only some of them says which. */
function merged(reports: ReadonlyMap<string, Report>, base: Report): Report {
  const all = [...reports.values()];
  const distinct = <T>(pick: (report: Report) => readonly T[]): T[] =>
    all.length === 1 ? all.flatMap(pick) : uniqueBy(all.flatMap(pick), (item) => JSON.stringify(item));
  const placed = [...reports].flatMap(([cluster, { findings }]) => findings.map((finding) => ({ cluster, finding })));
  const findings = [...groupBy(placed, ({ finding }) => JSON.stringify(finding)).values()].map((group) => {
    const [{ finding }] = group;
    const clusters = unique(group.map(({ cluster }) => cluster));
    return clusters.length === all.length
      ? finding
      : { ...finding, message: `In ${truncate(clusters)}: ${finding.message}` };
  });
  return {
    ...base,
    removed: distinct(({ removed }) => removed),
    added: distinct(({ added }) => added),
    changed: distinct(({ changed }) => changed),
    present: all.flatMap(({ present }) => present),
    images: distinct(({ images }) => images),
    findings: withNotesFolded([...base.findings, ...findings]).sort(bySeverity),
  };
}

async function differencesOfTarget(states: States, target: Target): Promise<NamedDifference[]> {
  const fleets = await openFleets(states);
  const select = (fleet: Fleet) => instancesOfTarget(fleet, target).catch(asFailure);
  const [old, next] = await Promise.all([select(fleets.before), select(fleets.after)]);
  if (old instanceof Failure || next instanceof Failure) {
    const failure = { ...(old instanceof Failure && { before: old }), ...(next instanceof Failure && { after: next }) };
    return [{ name: target.path, cluster: '', before: [], after: [], findings: [], failure }];
  }
  // A directory that gains or loses its deployer is not deployed in the other state.
  const hasDeployer = [...old, ...next].some(({ deployment }) => deployment.origin && !deployment.content.remote);
  const counts = ({ deployment }: Instance): boolean => !hasDeployer || deployment.origin !== undefined;
  // The releases of a base are not complete until an overlay has patched them.
  const isShallow = roleOf(fleets, target) !== 'deployed';
  const walk = { isForced: target.format === kustomize, isShallow, seen: new Set<string>() };
  const pairs = await pairUp(fleets, old.filter(counts), next.filter(counts));
  return (await Promise.all(pairs.map((pair) => differencesOf(fleets, pair, walk)))).flat();
}

/** What the target deploys after the change, with the releases that its kustomization holds. */
async function deploymentsOfTarget(states: States, target: Target): Promise<Deployment[]> {
  const { after: fleet } = await openFleets(states);
  const own = await instancesOfTarget(fleet, target);
  const held = target.format === kustomize ? await Promise.all(own.map((one) => fleet.children(one))) : [];
  return Promise.all([...own, ...held.flat()].map((one) => fleet.settle(one)));
}

export async function reportTarget(
  states: States,
  target: Target,
  settings: ReportSettings,
  noted: readonly Finding[] = [],
): Promise<Report> {
  const { format, path } = target;
  const isKept = exists(states.before, target) && exists(states.after, target);
  const moves = versionMoves(versionsOf(states.before, target), versionsOf(states.after, target));
  const upgradeNotes = gatherUpgradeNotes(states, target, moves, () => deploymentsOfTarget(states, target));
  const [versions, differences, ...reviewed] = await Promise.all([
    moves,
    differencesOfTarget(states, target),
    ...(isKept ? format.reviews.map((review) => review(states, path)) : []),
  ]);
  const failed = differences.filter(({ failure }) => failure);
  const outline =
    failed.length > 0 && failed.length === differences.length ? await outlineOf(states, target) : undefined;
  const parts: Difference[] = outline ? [{ ...outline, cluster: '', findings: [] }] : differences;
  const reports = [...groupBy(parts, ({ cluster }) => cluster)].map(([cluster, own]): [string, Report] => {
    const sides = { before: own.flatMap(({ before }) => before), after: own.flatMap(({ after }) => after) };
    const unrendered = differences
      .filter((one) => one.failure && (outline ?? one.cluster === cluster))
      .map((one) => notRendered(one, path, outline !== undefined, movesChart(states, target)));
    return [cluster, buildReport(path, sides, settings, [...unrendered, ...own.flatMap(({ findings }) => findings)])];
  });
  const findings = [
    ...noted,
    ...reviewed.flat(),
    ...(await usersOfChangedCrds(states, differences)),
    ...(await upgradeNotes()),
  ];
  const base = buildReport(
    path,
    { before: [], after: [], versions: withStaged(states.after, target, versions) },
    settings,
    findings,
  );
  return { ...merged(new Map(reports), base), isRendered: failed.length === 0 };
}
