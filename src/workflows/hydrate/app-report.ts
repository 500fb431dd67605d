import { attempt, Failure } from '../../base/failure.ts';
import { reportStates, type Subject } from '../../compare/reports.ts';
import { textAt, type Mapping } from '../../data/access.ts';
import { inflatesCharts } from '../../engines/kustomize/build/render.ts';
import type { Repository } from '../../git/repository.ts';
import { argoDeployer } from '../../gitops/argocd/deployer.ts';
import { rootInstance, type Instance } from '../../graph/graph.ts';
import { parseManifests } from '../../kube/parse.ts';
import { manifestDeployment } from '../../model/deployment.ts';
import type { ReportSettings } from '../../report/compare/comparison.ts';
import type { Report } from '../../report/report.ts';
import { join } from '../../tree/paths.ts';
import { parseJson } from '../../yaml/json.ts';
import type { AppIndex } from './app-index.ts';
import { manifestPath, outputPath, type App } from './apps.ts';
import { deploymentOfApp, targetOfApp, type DryState } from './render-app.ts';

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
