import { uniqueBy } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { prepared } from '../../formats/targets.ts';
import { readConfig } from '../../project/config.ts';
import { Fetcher } from '../../project/fetcher.ts';
import { readLock } from '../../project/lock.ts';
import { Project, viewOf } from '../../project/project.ts';
import { buildReport, type Report } from '../../report/report.ts';
import { TreeAtRef } from '../../tree/tree-at-ref.ts';
import { reportChanges } from './changes.ts';
import { withExceptions } from './exceptions.ts';
import { readOperands } from './operand.ts';
import { pruneFileChange } from './prune.ts';
import { settingsFor, withCluster, type ReportOptions } from './report-options.ts';
import { versionMoves } from './versions.ts';

export async function diffOperands(
  project: Project,
  args: readonly string[],
  options: ReportOptions,
): Promise<Report[]> {
  const [from, to, extra] = args;
  if (from === undefined || to === undefined || extra !== undefined) {
    throw new Failure('diff takes OLD and NEW, or --base REF.');
  }
  if (from === '-' && to === '-') throw new Failure('Only one side can come from standard input.');
  const [old, next] = await readOperands(project, from, to, options);
  if (next.objects.length === 0) {
    throw new Failure(`${next.label} holds no objects.`, { remedy: 'Check the command that made it.' });
  }
  const sides = {
    before: old.objects,
    after: next.objects,
    versions: (await versionMoves(old.versions, next.versions)).filter((move) => move.from && move.to),
  };
  const config = readConfig(project.tree);
  const settings = settingsFor(options, config);

  const findings = uniqueBy([...old.findings, ...next.findings], ({ message }) => message);
  const reports = [buildReport(next.label, sides, settings, findings)];
  project.apply(await pruneFileChange(project, reports, options));
  return reports.map((report) => withExceptions(report, { config, accept: options.accept }));
}

export async function diffSinceRef(
  project: Project,
  base: string,
  args: readonly string[],
  options: ReportOptions,
): Promise<Report[]> {
  if (!project.checkout) throw new Failure('--base needs a git checkout.');
  const tree = await TreeAtRef.open(project.checkout, project.tree, base);
  const current = withCluster(viewOf(project.tree), options);
  // A change must not be able to hide itself by adding its own path to `ignore`.
  const earlier = attempt(() => readConfig(tree));
  const ignore = current.config.ignore.filter((one) => earlier instanceof Failure || earlier.ignore.includes(one));
  const after = await prepared({ ...current, config: { ...current.config, ignore } });
  const before = await prepared({ tree, config: after.config, lock: readLock(tree) });
  const scopes = args.map((argument) => project.pathOf(argument));
  const states = { before, after, fetcher: new Fetcher() };
  const reports = await reportChanges(states, tree.changes, scopes, settingsFor(options, after.config));
  project.apply(await pruneFileChange(project, reports, options, states));
  // The working tree's exceptions count, since they are committed with the change that needs them.
  return reports.map((report) => withExceptions(report, { config: after.config, accept: options.accept }));
}
