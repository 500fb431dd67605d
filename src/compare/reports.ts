// Turns a comparison of two states into reports. Each deployment of each cluster gets one, under one target's path.
import { uniqueBy } from '../base/collections.ts';
import { asFailure, describeFailure, Failure } from '../base/failure.ts';
import { DeploymentGraph, graphsOf, type Instance, type Side } from '../graph/graph.ts';
import type { InstancePair } from '../graph/pairing.ts';
import { appliedBy } from '../kube/deployer.ts';
import { bySeverity, type Finding } from '../kube/finding.ts';
import { BuildFailure, isLocal, type Deployment } from '../model/deployment.ts';
import { exists, read, type States, type Target } from '../model/format.ts';
import type { ReportSettings, RestOfCluster, Sides, VersionMove } from '../report/compare/comparison.ts';
import { buildReport, type Report } from '../report/report.ts';
import { attribute, moveSharedObjects, type Attribution } from './attribution.ts';
import { crdReleasesLeftBehind, restOfCluster } from './cluster-questions.ts';
import {
  compareStates,
  selectTarget,
  Unfetchable,
  type CompareOptions,
  type Difference,
  type Selection,
} from './compare-states.ts';
import { usersOfChangedCrds } from './crd-users.ts';
import { imageVersionFindings } from './image-versions.ts';
import { newImageFindings } from './images.ts';
import { withEarlierSteps } from './earlier-steps.ts';
import { keptByPatches } from './kept-by-patches.ts';
import { gatherUpgradeNotes, notesOn, withNotesFolded, type UpgradeNotes } from './notes/findings.ts';
import { mixedVersions, versionMoves, versionsOf, type InUse } from './versions.ts';

/** A selection to report on. */
export interface Subject extends Selection {
  /** The target in each state, whose versions, overrides and upgrade notes are reviewed too. */
  targets?: Record<Side, Target | undefined>;
  /** The versions of each side, where they are not those of `targets`. */
  versions?: Record<Side, InUse[]> | undefined;
  /** Findings that the caller has already. */
  noted?: readonly Finding[];
  /** Whether the user named it, so that it gets a report even if nothing changes. */
  isNamed?: boolean;
}

export async function subjectOf(
  states: States,
  target: Target,
  more: Partial<Subject> = {},
  isOwnOnly = false,
): Promise<Subject> {
  return { ...(await selectTarget(states, target, isOwnOnly)), targets: { before: target, after: target }, ...more };
}

/** What is known of a subject without rendering its deployments. */
interface Review {
  moves: VersionMove[];
  findings: Finding[];
  upgradeNotes(): Promise<UpgradeNotes[]>;
}

/** What the subject deploys after the change, with the releases that its kustomization holds. */
async function deploymentsAfter(
  graph: DeploymentGraph,
  { instances: { after }, targets }: Subject,
): Promise<Deployment[]> {
  if (after instanceof Failure) return [];
  const held = targets?.after?.format.buildsAlone
    ? await Promise.all(after.map((parent) => graph.children(parent)))
    : [];
  return Promise.all([...after, ...held.flat()].map((instance) => graph.settle(instance)));
}

async function review(states: States, subject: Subject): Promise<Review> {
  const { before: earlier, after: target } = subject.targets ?? {};
  const inUse = (side: Side, own?: Target) => subject.versions?.[side] ?? (own ? versionsOf(states[side], own) : []);
  const moving = versionMoves(inUse('before', earlier), inUse('after', target));
  if (!target) return { moves: await moving, findings: [], upgradeNotes: async () => [] };
  const upgradeNotes = gatherUpgradeNotes(states, target, moving, () =>
    deploymentsAfter(graphsOf(states).after, subject),
  );
  const isKept = earlier && exists(states.before, earlier) && exists(states.after, target);
  const reviews = isKept ? target.format.reviews.map((rule) => rule(states, target.path, earlier.path)) : [];
  const [moves, ...findings] = await Promise.all([moving, keptByPatches(states, target), ...reviews]);
  return { moves, findings: [...findings.flat(), ...mixedVersions(states.after, target, moves)], upgradeNotes };
}

/** The manifests that a target lists, which can be compared where it cannot be built. */
async function outlineOf({ before, after, fetcher }: States, { targets }: Subject): Promise<Sides | undefined> {
  const { path = '', format } = targets?.after ?? {};
  if (!format?.outline || targets?.before?.path !== path) return undefined;
  try {
    const [old, next] = await Promise.all([
      format.outline(before, path, fetcher, after),
      format.outline(after, path, fetcher, before),
    ]);
    return { before: appliedBy(old), after: appliedBy(next) };
  } catch (error) {
    if (error instanceof BuildFailure || asFailure(error).isMissing) return undefined;
    throw error;
  }
}

/** An outline holds none of a chart's objects. */
function movesChart(states: States, { targets }: Subject): boolean {
  const remotesIn = (side: Side) =>
    (targets?.[side] ? read(states[side], targets[side]).references : []).map(({ remote }) => remote);
  const kept = new Set(remotesIn('after').map(({ text }) => text));
  return remotesIn('before').some(({ kind, floating, text }) => kind === 'chart' && !floating && !kept.has(text));
}

/** Whether deployers apply directories of this repository, and none applies these plain kustomizations or charts. */
function isUndeployed(states: States, { before, after }: InstancePair): boolean {
  const graph = graphsOf(states).after;
  const isPlain = ({ deployment }: Instance): boolean =>
    !deployment.origin && deployment.id === deployment.name && !deployment.scope;
  const hasDeployers = graph.instances.some(({ deployment }) => deployment.origin && isLocal(deployment));
  return hasDeployers && after.length > 0 && [...before, ...after].every(isPlain);
}

/** Whether all that fails is a merge generator's override that never had its files. Its cluster may not exist here. */
function isIdleOverride(instances: InstancePair, failure: NonNullable<Difference['failure']>): boolean {
  const isOverride = (side: keyof InstancePair) => instances[side].some(({ deployment }) => deployment.baseId);
  const isIdle = (side: keyof InstancePair): boolean => {
    const cause = failure[side];
    return !cause || (isOverride(side) && cause instanceof BuildFailure && cause.message.endsWith('does not exist.'));
  };
  return isIdle('before') && isIdle('after') && (failure.before !== undefined || !isOverride('before'));
}

function notRendered(
  states: States,
  subject: Subject,
  { name, instances, failure = {} }: Difference,
  hasOutline: boolean,
): Finding {
  const { before, after } = failure;
  const it = name === subject.path ? 'It' : name;
  const basis = hasOutline
    ? 'This report compares the listed manifests, without your patches, names and generators.'
    : 'What it would remove is unknown.';
  if (isIdleOverride(instances, failure)) {
    const message = `${it} ${after ? 'does' : 'did'} not build, which matters only if such a cluster exists: ${(after ?? before)?.message}`;
    return {
      rule: 'partial-render',
      severity: 'warning',
      message,
      remedy: 'Check that this Argo CD has no such cluster.',
    };
  }
  if (!before && after instanceof BuildFailure && !after.lacksRenderer) {
    const remedy = `Remove or change the setting that the error names. ${basis}`;
    return { rule: 'build-broken', severity: 'error', message: `${it} no longer builds: ${after.message}`, remedy };
  }
  if (
    before instanceof BuildFailure &&
    !before.lacksRenderer &&
    before.message === after?.message &&
    isUndeployed(states, instances)
  ) {
    const message = `${it} did not build before this change either, and nothing in this repository deploys it: ${before.message}`;
    return {
      rule: 'partial-render',
      severity: 'warning',
      message,
      remedy: 'If it is never applied, list it under ignore in .addonpinrc.',
    };
  }
  const cause = after ?? before;
  const message = `${it} cannot be rendered${after ? '' : ' as it was before'}: ${cause && describeFailure(cause)}`;
  // A pin must be able to leave a version that upstream has deleted.
  const isTolerable = (hasOutline || !after || after instanceof Unfetchable) && !movesChart(states, subject);
  return { rule: 'unproven', severity: isTolerable ? 'warning' : 'error', message, remedy: basis };
}

async function judge(
  states: States,
  difference: Difference,
  { owner, otherPaths }: Attribution<Subject>,
  isOutlined: boolean,
  ownersMoves: readonly VersionMove[],
  settings: ReportSettings,
  rest: RestOfCluster | undefined,
) {
  const { name, cluster, deployments, failure } = difference;
  const inUse = (side: Side): InUse[] =>
    deployments[side].flatMap(({ spec }) => {
      const { remote } = spec.content;
      const isChart = spec.settings.tool === 'helm';
      return remote ? { remote, release: states[side].lock.releaseOf(remote), isChart } : [];
    });
  const versions = await versionMoves(inUse('before'), inUse('after'));
  // A local kustomization has no version of its own, but includes those of its target.
  const causes = inUse('after').length > 0 ? versions : ownersMoves;
  const findings = [
    ...(failure ? [notRendered(states, owner, difference, isOutlined)] : []),
    ...difference.findings,
    ...imageVersionFindings(difference, causes),
    // An overlay may replace the images of its base.
    ...(settings.images && !owner.isShallow ? await newImageFindings(difference) : []),
    ...(await usersOfChangedCrds(graphsOf(states).after, difference)),
    ...(rest ? await crdReleasesLeftBehind(graphsOf(states).after, difference) : []),
  ];
  const report = buildReport(owner.path, { ...difference, versions, causes, restOfCluster: rest }, settings, findings);
  const isPlain = [...deployments.before, ...deployments.after].every(
    ({ id, name: own, destination }) => id === own && !destination,
  );
  return {
    ...report,
    otherPaths,
    isRendered: !failure,
    ...(!isPlain && { deployment: name, cluster: cluster || undefined }),
  };
}

function changesObjects({ removed, added, changed }: Report): boolean {
  return removed.length + added.length + changed.length > 0;
}

/** Whether the report has more to say than notes. */
export function hasContent(report: Report): boolean {
  return (
    changesObjects(report) || report.versions.length > 0 || report.findings.some(({ severity }) => severity !== 'note')
  );
}

/** The reports that a subject owns, completed with what concerns its target as a whole. */
async function completed(
  subject: Subject,
  { moves, findings, upgradeNotes }: Review,
  own: readonly Report[],
  reached: readonly Report[],
  settings: ReportSettings,
) {
  const shows = ({ versions }: Report, upstream: string | undefined) =>
    versions.some((move) => move.upstream === upstream);
  // An addon that no deployment installs directly is included by the target's own kustomization or chart.
  const versions = moves.filter(({ upstream }) => !reached.some((report) => shows(report, upstream)));
  const base = buildReport(subject.path, { before: [], after: [], versions }, settings, [
    ...(subject.noted ?? []),
    ...findings,
  ]);
  const telling = own.filter(hasContent);
  const reports = telling.length > 0 ? telling : [own[0] ?? base];
  if (!own[0] && reached.some(hasContent) && !subject.isNamed && !hasContent(base)) return [];
  const notes = own.filter((report) => !reports.includes(report)).flatMap((report) => report.findings);
  const present = reached.flatMap((report) => report.present);
  const gathered = await upgradeNotes();
  // Several deployers may apply one directory. Otherwise the first deployment stands for the target, in each cluster.
  const standsForTarget = ({ deployment, versions: moved }: Report): boolean =>
    deployment === reports[0]?.deployment ||
    (subject.targets?.after?.format.isDirectory === true && moved.length === 0);
  return reports.map((report): Report => {
    const extra = report !== base && standsForTarget(report) ? base : { versions: [], findings: [] };
    const whole = { ...report, present, versions: [...report.versions, ...extra.versions] };
    const all = [
      ...extra.findings,
      ...report.findings,
      ...(report === reports[0] ? notes : []),
      ...notesOn(whole.versions, gathered),
    ];
    return {
      ...whole,
      findings: withNotesFolded(uniqueBy(all, (finding) => JSON.stringify(finding))).sort(bySeverity),
    };
  });
}

/**
 * Compares the subjects in two states. A subject that the user did not name may have all of its reports under another's
 * path. `check` may throw to refuse the subjects' own differences before they are judged.
 */
export async function reportStates(
  states: States,
  subjects: readonly Subject[],
  settings: ReportSettings,
  options: CompareOptions & { check?(starts: readonly Difference[]): void } = {},
): Promise<Report[]> {
  const tolerate = (error: unknown): Failure => {
    if (!options.isTolerant) throw error;
    return asFailure(error);
  };
  const reviewOrExplain = (subject: Subject): Promise<Review> =>
    review(states, subject).catch((error: unknown) => {
      const failure = tolerate(error);
      const message = `It cannot be rendered: ${describeFailure(failure)}`;
      const findings: Finding[] = [{ rule: 'unproven', severity: 'error', message, remedy: failure.remedy }];
      return { moves: [], findings, upgradeNotes: async () => [] };
    });
  const [starts, ...reviews] = await Promise.all([
    compareStates(states, subjects, options),
    ...subjects.map(reviewOrExplain),
  ]);

  options.check?.([...starts.values()].flat());

  const outlined = new Set<Difference>();
  const outlining = [...starts].map(async ([subject, differences]) => {
    const [first] = differences;
    const outline =
      first && differences.every(({ failure }) => failure) && (await outlineOf(states, subject).catch(tolerate));
    if (!outline || outline instanceof Failure) return;
    Object.assign(first, outline);
    for (const difference of differences) outlined.add(difference);
  });
  await Promise.all(outlining);

  const { attributions, reachedBy } = attribute(states, starts);
  moveSharedObjects(attributions, settings);
  const movesOf = (subject: Subject) => reviews[subjects.indexOf(subject)]?.moves ?? [];
  const judging = [...attributions].map(async ([difference, attribution]) => {
    // A base is never deployed as it is: its overlays may add the objects that it refers to.
    const isInCluster = !options.isStandalone && !attribution.owner.isShallow && !difference.failure;
    const others = [...attributions].flatMap(([other, { owner }]) =>
      other === difference || owner.isShallow ? [] : other,
    );
    const rest = isInCluster ? await restOfCluster(graphsOf(states).after, difference, others, settings) : undefined;
    return [
      difference,
      await judge(
        states,
        difference,
        attribution,
        outlined.has(difference),
        movesOf(attribution.owner),
        settings,
        rest,
      ),
    ] as const;
  });
  const judged = new Map(await Promise.all(judging));
  const completing = subjects.map(async (subject, index) => {
    const reached = reachedBy.get(subject) ?? [];
    const reportsOn = (differences: readonly Difference[]) =>
      differences.flatMap((difference) => judged.get(difference) ?? []);
    const own = reached.filter((difference) => attributions.get(difference)?.owner === subject);
    return reviews[index] ? completed(subject, reviews[index], reportsOn(own), reportsOn(reached), settings) : [];
  });
  const reports = (await Promise.all(completing)).flat();
  return options.isStandalone ? reports : Promise.all(reports.map(withEarlierSteps));
}
