// The reports for all that some changed files reach.
import { truncate, unique } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { withExceptions } from '../../compare/exceptions.ts';
import { settingsFor, withCluster, type ReportOptions } from '../../compare/options.ts';
import { hasContent, reportStates, subjectOf, type Subject } from '../../compare/reports.ts';
import { relockedBetween } from '../../compare/versions.ts';
import { loadParsers, readsAny } from '../../formats/targets.ts';
import { deploymentsOfDirectory } from '../../gitops/deployments.ts';
import { isPatch } from '../../gitops/flux/objects.ts';
import { asFluxObject } from '../../gitops/flux/schema.ts';
import { gitopsFile, type GitopsObject } from '../../gitops/read/objects.ts';
import { discoverBoth } from '../../graph/graph.ts';
import { scopesOfArgument } from '../../graph/names.ts';
import { haveSameFiles, haveSameKubernetes } from '../../graph/pairing.ts';
import { mayReachDeployment, redeployedInstances } from '../../graph/reach.ts';
import { isPartOfAnother, roleOf, targetsOfGraphs } from '../../graph/targets.ts';
import { bySeverity, type Finding } from '../../kube/finding.ts';
import { objectKey } from '../../kube/identity.ts';
import { exists, read, type States, type Target } from '../../model/format.ts';
import { readConfig } from '../../project/config.ts';
import { Fetcher } from '../../project/fetcher.ts';
import { readLock } from '../../project/lock.ts';
import { isIgnored } from '../../project/policy.ts';
import { Project, viewOf, type View } from '../../project/project.ts';
import type { ReportSettings } from '../../report/compare/comparison.ts';
import { hasRule, type Report } from '../../report/report.ts';
import { isWithin } from '../../tree/paths.ts';
import { resolveCommit, TreeAtRef } from '../../tree/tree-at-ref.ts';
import { pruneFileChange } from './prune-file.ts';
import { rootFileReports } from './root-files.ts';
import { unreadFileReports } from './unread-files.ts';

/** Warns when a removed target resembles a new one. Only the deployer knows whether it really moved. */
function withMoveHints(
  { before, after }: States,
  targets: ReadonlyMap<string, Target>,
  reports: readonly Report[],
): Report[] {
  const isAbsent = (view: View, { path }: Report): boolean =>
    [targets.get(path)].some((target) => target && !exists(view, target));
  const arrived = reports.filter((report) => isAbsent(before, report));
  return reports.map((report) => {
    const keys = new Set(isAbsent(after, report) ? report.removed.map(({ id }) => objectKey(id)) : []);
    const successors = arrived.filter(
      ({ added }) => added.filter((id) => keys.has(objectKey(id))).length * 2 > keys.size,
    );
    const hint: Finding = {
      rule: 'moved-path',
      severity: 'warning',
      message: `${report.path} is gone, and most of its objects are in the new ${truncate(unique(successors.map(({ path }) => path)))}.`,
      remedy:
        'If it has moved, point whatever deploys it there, and nothing is removed. Changes made with the move are not shown.',
    };
    return successors.length > 0 ? { ...report, findings: [hint, ...report.findings].sort(bySeverity) } : report;
  });
}

/** The targets that are or are deployed from below the path or, if there are none, the targets that read it. */
function targetsIn(views: readonly View[], all: readonly Target[], scope: string, others: readonly string[]): Target[] {
  const isInScope = (file: string): boolean => isWithin(file, scope);
  const deployerFiles = (path: string) =>
    views.flatMap((view) => deploymentsOfDirectory(view, path)).map(({ place }) => place.file);
  const below = all.filter(({ path }) => [path, ...deployerFiles(path)].some(isInScope));
  if (below.length > 0 || scope === '.') return below;
  const readers = all.filter((target) => views.some((view) => readsAny(view, target, isInScope)));
  if (readers.length > 0 || others.some(isInScope)) return readers;
  throw new Failure(`${scope} holds no target, and no target reads it.`, {
    remedy: 'For plain manifests, use `addonpin diff OLD NEW`.',
  });
}

/**
 * A Flux source reads the files of all the releases that use it, and so does each of them, since a pin moves them all.
 * An edit of one release moves no other.
 */
function ownInputs(view: View, target: Target): string[] {
  const reading = read(view, target);
  const inputs = reading.inputs();
  if (!gitopsFile(view, target.path).objects.some(({ tool }) => tool === 'flux')) return inputs;
  const filesOf = (isOwn: boolean) =>
    reading
      .deployments()
      .filter(({ place }) => (place.file === target.path) === isOwn)
      .flatMap((deployment) => [deployment.place.file, ...(deployment.inputs ?? [])]);
  const [own, others] = [new Set([target.path, ...filesOf(true)]), new Set(filesOf(false))];
  return inputs.filter((file) => own.has(file) || !others.has(file));
}

/** A file with only HelmReleases is compared without the other users of their source, which has its own target. */
function holdsOnlyReleases(views: readonly View[], target: Target): boolean {
  const objects = views.flatMap((view) => gitopsFile(view, target.path).objects);
  const isWhole = (object: GitopsObject) => object.kind === 'HelmRelease' && !isPatch(asFluxObject(object));
  return objects.length > 0 && objects.every(isWhole);
}

/** The gate must not pass what it could not see, whatever else it could compare. */
function strictly(report: Report): Report {
  const findings = report.findings.map((finding): Finding =>
    finding.rule === 'unproven' ? { ...finding, severity: 'error' } : finding,
  );
  return { ...report, findings: findings.sort(bySeverity) };
}

/** `scopes` narrow what is reported, and never what is compared. */
export async function reportChanges(
  states: States,
  changedFiles: readonly string[],
  scopes: readonly string[],
  settings: ReportSettings,
): Promise<Report[]> {
  const views = [states.before, states.after] as const;
  const graphs = await discoverBoth(states);
  const both = [graphs.after, graphs.before] as const;
  const targets = targetsOfGraphs(both);
  const isInScope = (path: string): boolean => scopes.length === 0 || scopes.some((scope) => isWithin(path, scope));
  const strays = unreadFileReports(states, targets, changedFiles, settings).filter(({ path }) => isInScope(path));

  const redeployed = await redeployedInstances(graphs, new Set(changedFiles));
  const candidates = targets.filter((target) => roleOf(both, target) !== 'fragment');
  const otherPaths = [...strays.map(({ path }) => path), ...redeployed.keys()];
  const named = new Set(scopes.flatMap((scope) => targetsIn(views, candidates, scope, otherPaths)));
  const relocked = relockedBetween(...views);
  const isTouched = (target: Target): boolean =>
    !haveSameKubernetes(...views) ||
    redeployed.has(target.path) ||
    !haveSameFiles(views, ownInputs(views[0], target), ownInputs(views[1], target)) ||
    relocked(target).length > 0;
  const touched = candidates.filter((target) => (scopes.length === 0 || named.has(target)) && isTouched(target));

  const subjects: Subject[] = [
    ...(await Promise.all(
      touched.map((target) => subjectOf(states, target, { noted: relocked(target) }, holdsOnlyReleases(views, target))),
    )),
    // An Application that only comes out of a render is no target's.
    ...[...redeployed]
      .filter(([path]) => isInScope(path) && !isIgnored(states.after.config, path))
      .map(([path, instances]) => ({ path, instances })),
  ];
  const byPath = new Map(touched.map((target) => [target.path, target]));
  // A base that builds only inside its overlays, or that comes or goes with them, deploys nothing by itself.
  const isCovered = (report: Report): boolean => {
    const target = byPath.get(report.path);
    if (!target || roleOf(both, target) !== 'base') return false;
    const isPartial = hasRule(report, 'unproven') || !views.every((view) => exists(view, target));
    return isPartial && (scopes.length === 0 || views.some((view) => isPartOfAnother(view, target, touched)));
  };
  const reports = (await reportStates(states, subjects, settings, { isTolerant: true })).filter(
    (report) => !isCovered(report),
  );
  const ofRoots = await rootFileReports(states, changedFiles.filter(isInScope), settings);
  return [...withMoveHints(states, byPath, reports.map(strictly)).filter(hasContent), ...strays, ...ofRoots];
}

/** What the gate has found, for the rules that need the history of the checkout. */
export interface Compared {
  project: Project;
  /** The commit of the old state. */
  base: string;
  states: States;
  reports: Report[];
  /** Whether arguments have left some targets out. */
  isScoped: boolean;
}

export async function diffSinceRef(
  project: Project,
  base: string,
  args: readonly string[],
  options: ReportOptions,
  review: (compared: Compared) => Promise<Report[]>,
): Promise<Report[]> {
  if (!project.checkout) throw new Failure('--base needs a git checkout.');
  const tree = await TreeAtRef.open(project.checkout, project.tree, base);
  const current = withCluster(viewOf(project.tree), options);
  // A change must not be able to hide itself by adding its own path to `ignore`.
  const earlier = attempt(() => readConfig(tree));
  const ignore = current.config.ignore.filter(
    (pattern) => earlier instanceof Failure || earlier.ignore.includes(pattern),
  );
  const after = await loadParsers({ ...current, config: { ...current.config, ignore } });
  // The old side is rendered for the Kubernetes that it ran on, so a new version is a change to every deployment.
  const { kubeVersion } = (earlier instanceof Failure ? after : withCluster({ ...after, config: earlier }, options))
    .config.cluster;
  const config = { ...after.config, cluster: { ...after.config.cluster, kubeVersion } };
  const before = await loadParsers({ tree, config, lock: readLock(tree) });
  const scopes = args.flatMap((argument) => scopesOfArgument(project, [before, after], argument));
  const states = { before, after, fetcher: new Fetcher() };
  const changes = [...tree.changes];
  const settings = { ...settingsFor(options, after.config), earlier: settingsFor(options, config) };
  const isIdle = scopes.every((scope) => scope === '.') && !changes.some((file) => mayReachDeployment(states, file));
  const reports = isIdle ? [] : await reportChanges(states, changes, scopes, settings);
  project.apply(await pruneFileChange(project, reports, options, isIdle ? undefined : states));
  const reviewed = await review({
    project,
    base: await resolveCommit(project.checkout, base),
    states,
    reports,
    isScoped: scopes.some((scope) => scope !== '.'),
  });
  // The working tree's exceptions count, since they are committed with the change that needs them.
  return reviewed.map((report) => withExceptions(report, { config: after.config, accept: options.accept }));
}
