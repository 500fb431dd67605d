import { count } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { withExceptions } from '../../compare/exceptions.ts';
import { reportStates, type Subject } from '../../compare/reports.ts';
import { textAt, type Mapping } from '../../data/access.ts';
import { inflatesCharts } from '../../engines/kustomize/build/render.ts';
import type { BranchRefs } from '../../git/branch-refs.ts';
import type { Repository } from '../../git/repository.ts';
import { argoDeployer } from '../../gitops/argocd/deployer.ts';
import { rootInstance, type Instance } from '../../graph/graph.ts';
import { parseManifests } from '../../kube/parse.ts';
import { AcceptedRisks } from '../../model/accepted-risks.ts';
import { manifestDeployment } from '../../model/deployment.ts';
import { exceptionsFor, inForce } from '../../project/policy.ts';
import type { ReportSettings } from '../../report/compare/comparison.ts';
import type { Report } from '../../report/report.ts';
import { join } from '../../tree/paths.ts';
import { parseJson } from '../../yaml/data.ts';
import type { AppIndex } from './app-index.ts';
import { manifestPath, outputPath, type App } from './apps.ts';
import { baseOf } from './branch.ts';
import { deploymentOfApp, sourceDirectory, targetOfApp, type DryState, type RenderedApp } from './render-app.ts';

// Refuses to push manifests whose sync would delete data, or everything that an app has.

/** An exception names the app by its source directory or its Application's file. */
function pathsOf({ head: { top } }: AppIndex, app: App): string[] {
  return [sourceDirectory(app, top), app.place.file];
}

/** `app` is undefined for an app that is gone, which only an exception without a path can cover. */
export function withAppExceptions(
  appIndex: AppIndex,
  app: App | undefined,
  report: Report,
  accept: readonly string[] | undefined,
): Report {
  return withExceptions(report, {
    config: appIndex.head.view.config,
    accept,
    paths: app ? pathsOf(appIndex, app) : ['.'],
  });
}

/** An exception for an addon needs that addon to move. */
function isExcepted(appIndex: AppIndex, { app, versions }: RenderedApp, reports: readonly Report[]): boolean {
  const moved = versions.filter(({ remote }) =>
    reports.flatMap((report) => report.versions).some(({ addon }) => addon === remote.addon),
  );
  const remotes = [undefined, ...moved.map(({ remote }) => remote)];
  return pathsOf(appIndex, app).some((path) =>
    remotes.some((remote) => inForce(exceptionsFor(appIndex.head.view.config, 'data-loss', path, remote))),
  );
}

/** `changed` holds the apps of one branch whose manifest differs, each with its reports. */
export async function requireNoLoss(
  appIndex: AppIndex,
  branchRefs: BranchRefs,
  changed: readonly { rendered: RenderedApp; reports: Report[] }[],
  risks: AcceptedRisks,
): Promise<void> {
  const lines: string[] = [];
  for (const { rendered, reports } of changed) {
    if (isExcepted(appIndex, rendered, reports)) continue;
    const { app, isEmpty } = rendered;
    if (isEmpty && (await branchRefs.repository.files(baseOf(branchRefs, [app]))).has(manifestPath(app))) {
      lines.push(`${app.name} now renders no objects, so a pruning sync would delete all that it has.`);
    }
    const losses = reports
      .flatMap(({ findings }) => findings)
      .filter(({ rule, allowedBy }) => rule === 'data-loss' && !allowedBy);
    const more = losses.length > 1 ? ` Its report has ${count(losses.length - 1, 'more data-loss finding')}.` : '';
    if (losses[0]) lines.push(`${app.name}: ${losses[0].message}${more}`);
  }
  if (lines.length === 0) return;
  risks.require('data-loss', lines.join('\n'), { otherwise: 'Add an exception for data-loss to .addonpinrc' });
}

export interface NextManifest {
  app: App;
  objects: Mapping[];
  /** The dry commit that they were rendered from, if it is at hand. */
  state: DryState | undefined;
}

/** A manifest that was broken by hand cannot be synced, so the cluster still has the last one that parses. */
async function lastReadable(repository: Repository, tip: string | undefined, path: string) {
  const parseAt = async (commit: string | undefined) => {
    const bytes = await repository.read(commit, path);
    return bytes && attempt(() => parseManifests(bytes, path));
  };
  const current = await parseAt(tip);
  if (!(current instanceof Failure)) return current;
  for (const commit of tip ? (await repository.history(tip)).slice(1) : []) {
    const earlier = await parseAt(commit);
    if (!(earlier instanceof Failure)) return earlier;
  }
  return undefined;
}

async function dryShaAt(repository: Repository, commit: string | undefined, dir: string): Promise<string | undefined> {
  return textAt(parseJson((await repository.read(commit, join(dir, 'hydrator.metadata'))) ?? ''), 'drySha');
}

/** An app whose output path has changed still owns what it deployed from the old path. */
async function deployedAs(appIndex: AppIndex, commit: string | undefined, app: App): Promise<App> {
  const { repository } = appIndex;
  if (!commit || (await repository.files(commit)).has(manifestPath(app))) return app;
  return (await appIndex.formerSelf(app, await dryShaAt(repository, commit, '.'))) ?? app;
}

/** The manifests on a branch are what the cluster gets. Their dry commit shows which values and patches went into them. */
function instanceOf({ app, objects, state }: NextManifest): Instance {
  const target = state && targetOfApp(state, app);
  const hasCharts = target && (!target.format.buildsAlone || inflatesCharts(state.view, target.path));
  const deployment = {
    ...manifestDeployment(app.name, objects),
    place: { file: app.place.file },
    deployer: argoDeployer(app.application),
  };
  return rootInstance({ ...deployment, renderedFrom: hasCharts ? deploymentOfApp(app, target.path) : undefined });
}

/** Compares the app's manifest at `commit` with the next one. For a new app, only errors are reported. */
export async function reportApp(
  appIndex: AppIndex,
  commit: string | undefined,
  next: NextManifest,
  given: ReportSettings,
): Promise<Report[]> {
  const { repository, head, fetcher } = appIndex;
  const { app } = next;
  const settings = { ...given, namespace: given.namespace ?? app.application.spec.destination.namespace };
  const deployed = await deployedAs(appIndex, commit, app);
  const objects = await lastReadable(repository, commit, manifestPath(deployed));
  const drySha = objects && next.state && (await dryShaAt(repository, commit, outputPath(deployed)));
  const state = await appIndex.earlierState(deployed, drySha);
  const subject: Subject = {
    path: app.name,
    instances: {
      before: objects ? [instanceOf({ app: { ...deployed, application: app.application }, objects, state })] : [],
      after: [instanceOf({ ...next, state: state && next.state })],
    },
    targets: {
      before: state && targetOfApp(state, deployed),
      after: state && next.state && targetOfApp(next.state, app),
    },
    isNamed: true,
    isShallow: !objects,
  };
  const after = (next.state ?? head).view;
  const states = { before: state?.view ?? after, after, fetcher };
  const reports = await reportStates(states, [subject], settings, { isStandalone: true });
  if (objects) return reports;
  return reports
    .map((report) => ({ ...report, findings: report.findings.filter(({ severity }) => severity === 'error') }))
    .filter(({ findings }) => findings.length > 0);
}
