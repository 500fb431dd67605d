// `check --kube-version`: what another version of Kubernetes would refuse, and which release of each addon avoids that.
import { groupBy, memoize, unique, uniqueBy } from '../../base/collections.ts';
import { asFailure, attemptList, describeFailure, Failure } from '../../base/failure.ts';
import { settingsFor, withCluster } from '../../compare/options.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import { BuildFailure } from '../../model/deployment.ts';
import type { Target } from '../../model/format.ts';
import { Fetcher } from '../../project/fetcher.ts';
import type { Project, View } from '../../project/project.ts';
import { buildReport } from '../../report/report.ts';
import { shellWord } from '../../system/process.ts';
import { newerReleases } from '../../upstream/newer.ts';
import { lastPassing } from '../../versions/search.ts';
import type { Numbered } from '../../versions/select.ts';
import { toVersion } from '../plan/destinations.ts';
import { Plan } from '../plan/plan.ts';
import { usesOf, type VersionUse } from '../plan/uses.ts';
import { merge } from '../check/check.ts';
import { applyExceptions } from '../check/exceptions.ts';
import { renderDeployed, type RenderedDeployment } from '../check/rendered.ts';
import { failureAsFinding, isUndecided, surveyPath } from '../check/survey.ts';

/** How many releases after the first that mends a fault are tried, if that one has a fault of its own. */
const MOST_RETRIES = 4;

interface Readiness {
  project: Project;
  view: View;
  fetcher: Fetcher;
  kubeVersion: number;
}

interface Fault {
  /** Identifies the fault across releases. */
  key: string;
  finding: Finding;
  deployment: RenderedDeployment;
}

function refusalsOf({ name, target, manifests }: RenderedDeployment, view: View): Finding[] {
  if (manifests instanceof Failure) {
    const message = `${name} cannot be rendered for Kubernetes ${view.config.cluster.kubeVersion}: ${describeFailure(manifests)}`;
    if (manifests instanceof BuildFailure && !manifests.lacksRenderer) {
      return [{ rule: 'build-broken', severity: 'error', message }];
    }
    const finding = failureAsFinding(manifests);
    return [{ ...finding, rule: manifests.isMissing ? 'unreadable' : finding.rule, message }];
  }
  // Judged as new objects, so that it does not matter whether they have changed.
  const { findings } = buildReport(target.path, { before: [], after: manifests }, settingsFor({}, view.config));
  return findings.filter(({ rule, rejected }) => rejected && (rule === 'api-removed' || rule === 'invalid-object'));
}

/** Without `kubeVersion`, the version is that of .addonpinrc. */
async function faultsIn(files: View, fetcher: Fetcher, targets: Target[], kubeVersion?: number, where?: string) {
  const view = withCluster(files, { kubeVersion });
  return (await renderDeployed(view, fetcher, targets, where)).flatMap((deployment) =>
    refusalsOf(deployment, view).map((finding): Fault => {
      const { name, place, target } = deployment;
      const key = `${name} ${finding.object ? finding.message : 'does not render'}`;
      return { key, deployment, finding: { ...finding, ...placeOf(place), targets: [target.path] } };
    }),
  );
}

/** The files with the addon moved, or undefined if it cannot move there. */
async function movedTo({ project, view, fetcher }: Readiness, use: VersionUse, { name }: Numbered) {
  const plan = await Plan.open(project, { subset: { fetcher, view, found: new Map(), leavesOut: () => false } });
  const destinations = await toVersion(plan, use, name).catch(asFailure);
  if (destinations instanceof Failure && !destinations.isMissing) throw destinations;
  if (destinations instanceof Failure) return undefined;
  await plan.lock(use.target, use.references, destinations);
  await plan.move(use, { destinations, vendor: undefined });
  return plan.view;
}

/** Says which is the lowest release that mends the addon's share of `faults`, and brings no fault on either version. */
async function adviceOn(readiness: Readiness, use: VersionUse, faults: readonly Fault[]): Promise<Finding[]> {
  const { view, fetcher, kubeVersion } = readiness;
  const { target, references } = use;
  const [{ remote }] = references;
  const ahead = (await newerReleases(references, view.lock)).releases?.toReversed() ?? [];
  const tried = new Map<Numbered, Promise<{ files: View; left: Fault[] } | undefined>>();
  const tryOut = (release: Numbered) =>
    memoize(tried, release, async () => {
      const files = await movedTo(readiness, use, release);
      return files && { files, left: await faultsIn(files, fetcher, [target], kubeVersion) };
    });
  const newAmong = (found: readonly Fault[], old: readonly Fault[]): Fault[] =>
    found.filter(({ key }) => !old.some((other) => other.key === key));
  const mendedBy = async (release: Numbered): Promise<Fault[] | undefined> => {
    const { left } = (await tryOut(release)) ?? {};
    // A release that fails to render shows no faults, so it must not be taken to fix them.
    return left && newAmong(left, faults).every(({ finding }) => finding.object) ? newAmong(faults, left) : undefined;
  };

  // The stride doubles each time, because the newest releases may not build with today's values.
  let best: { index: number; mended: Fault[] } | undefined;
  for (let stride = 1; stride < ahead.length * 2 && best?.mended.length !== faults.length; stride *= 2) {
    const index = Math.min(stride, ahead.length) - 1;
    const mended = (ahead[index] && (await mendedBy(ahead[index]))) ?? [];
    if (mended.length > (best?.mended.length ?? 0)) best = { index, mended };
  }
  const current = view.config.cluster.kubeVersion;
  const versions = `Kubernetes ${unique([current ?? [], `1.${kubeVersion}`].flat()).join(' and ')}`;
  const advice = (message: string, remedy: string): Finding[] => [
    { rule: 'kube-version', severity: 'warning', message, remedy, ...placeOf(references[0]), targets: [target.path] },
  ];
  if (!best) {
    const isOwn = faults.some(({ deployment }) => deployment.upstream === use.upstream);
    const remedy = 'Change its values or patches, or see `addonpin upgrade-path` for what keeps it from building.';
    return isOwn ? advice(`No newer release of ${remote.addon} was found that works on ${versions}.`, remedy) : [];
  }
  const { index, mended } = best;
  const mendsAll = async (release: Numbered) => {
    const own = await mendedBy(release);
    return own && newAmong(mended, own).length === 0;
  };
  const lowest = await lastPassing(ahead.slice(0, index + 1).reverse(), mendsAll);
  const start = lowest ? ahead.indexOf(lowest) : index;
  const today = async (files: View) => (current ? faultsIn(files, fetcher, [target]) : []);
  const [known, objections]: [Fault[], Fault[]] = [await today(view), []];
  for (const release of ahead.slice(start, start + 1 + MOST_RETRIES)) {
    const outcome = await tryOut(release);
    if (!outcome || !(await mendsAll(release))) continue;
    const brought = [...newAmong(outcome.left, faults), ...newAmong(await today(outcome.files), known)];
    objections.push(...brought);
    if (brought.length > 0) continue;
    const words = ['--addon', remote.addon, '--to', release.name, target.path].map(shellWord).join(' ');
    const message = `${remote.addon} ${release.name} is the lowest release that works on ${versions}.`;
    return advice(message, `Move there first: \`addonpin upgrade-path ${words}\` gives the steps.`);
  }
  return advice(
    `No release of ${remote.addon} was found that works on ${versions}. ${ahead[start]?.name} mends it, but ${objections[0]?.finding.message}`,
    'It may have to be upgraded together with the cluster.',
  );
}

export async function checkKubeVersion(project: Project, argument: string | undefined, kubeVersion: number) {
  const { view, where, targets } = await surveyPath(project, argument);
  const readiness = { project, view, fetcher: new Fetcher(), kubeVersion };
  const faults = await faultsIn(view, readiness.fetcher, targets, kubeVersion, where);
  const judged = (finding: Finding): Finding[] => applyExceptions(view.config, finding);
  const open = faults.filter(({ finding }) => !isUndecided(finding) && judged(finding)[0]?.severity === 'error');
  const searches = [...groupBy(open, ({ deployment }) => deployment.target).entries()].flatMap(([target, all]) => {
    const own = uniqueBy(all, ({ key }) => key);
    return attemptList(() => usesOf(view, [{ target, scope: undefined }]))
      .filter(({ upstream }) => own.some(({ deployment }) => (deployment.upstream ?? upstream) === upstream))
      .map((use) =>
        adviceOn(readiness, use, own).catch((error): Finding[] => {
          const message = `The releases of ${use.references[0].remote.addon} were not searched: ${asFailure(error).message}`;
          return [{ rule: 'kube-version', severity: 'warning', message, targets: [target.path] }];
        }),
      );
  });
  return merge([...faults.map(({ finding }) => finding), ...(await Promise.all(searches)).flat()].flatMap(judged));
}
