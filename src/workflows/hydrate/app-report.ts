import { attempt, Failure } from '../../base/failure.ts';
import type { Repository } from '../../git/repository.ts';
import { argoDeployer } from '../../gitops/argocd/deployer.ts';
import { appliedBy } from '../../kube/deployer.ts';
import { parseManifests } from '../../kube/parse.ts';
import type { ReportSettings } from '../../report/compare/comparison.ts';
import { buildReport, type Report } from '../../report/report.ts';
import { join } from '../../tree/paths.ts';
import { textAt, type Mapping } from '../../yaml/data.ts';
import { parseJson } from '../../yaml/json.ts';
import { versionMoves, type InUse } from '../diff/versions.ts';
import type { AppIndex } from './app-index.ts';
import { manifestPath, outputPath, type App } from './apps.ts';

export interface NextManifest {
  app: App;
  objects: Mapping[];
  versions: InUse[] | undefined;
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

/** Compares the app's manifest at `commit` with the next one. For a new app, only errors are reported. */
export async function reportApp(
  appIndex: AppIndex,
  commit: string | undefined,
  next: NextManifest,
  given: ReportSettings,
): Promise<Report[]> {
  const { repository } = appIndex;
  const { app } = next;
  const settings = { ...given, namespace: given.namespace ?? app.application.spec.destination.namespace };
  const deployer = argoDeployer(app.application);
  const after = appliedBy(next.objects, deployer);
  const deployed = await deployedAs(appIndex, commit, app);
  const before = await lastReadable(repository, commit, manifestPath(deployed));
  if (!before) {
    const report = buildReport(app.name, { before: [], after }, settings);
    const findings = report.findings.filter(({ severity }) => severity === 'error');
    return findings.length > 0 ? [{ ...report, findings }] : [];
  }
  const drySha = await dryShaAt(repository, commit, outputPath(deployed));
  const old = next.versions && (await appIndex.versionsOf(deployed, drySha));
  const versions = old && next.versions ? await versionMoves(old, next.versions) : [];
  return [buildReport(app.name, { before: appliedBy(before, deployer), after, versions }, settings)];
}
