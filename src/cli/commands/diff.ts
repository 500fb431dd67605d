import { uniqueBy } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { openView, prepared } from '../../formats/targets.ts';
import { readConfig } from '../../project/config.ts';
import { Fetcher } from '../../project/fetcher.ts';
import { readLock } from '../../project/lock.ts';
import { Project } from '../../project/project.ts';
import { buildReport, type Report } from '../../report/report.ts';
import { print, printJson } from '../../system/terminal.ts';
import { TreeAtRef } from '../../tree/tree-at-ref.ts';
import { reportChanges } from '../../workflows/diff/changes.ts';
import { readOperands } from '../../workflows/diff/operand.ts';
import { versionMoves } from '../../workflows/diff/versions.ts';
import { reportsAsJson } from '../views/json.ts';
import { failsGate, printReports, pruneFileChange, settingsFor, type ReportOptions } from './reporting.ts';

interface DiffOptions extends ReportOptions {
  base?: string;
}

async function betweenOperands(project: Project, args: readonly string[], options: DiffOptions): Promise<Report[]> {
  const [from, to, extra] = args;
  if (from === undefined || to === undefined || extra !== undefined) {
    throw new Failure('diff takes OLD and NEW, or --base REF.');
  }
  if (from === '-' && to === '-') throw new Failure('Only one side can come from standard input.');
  const [old, next] = await readOperands(project, from, to);
  if (next.objects.length === 0) {
    throw new Failure(`${next.label} holds no objects.`, { remedy: 'Check the command that made it.' });
  }
  const sides = {
    before: old.objects,
    after: next.objects,
    versions: (await versionMoves(old.versions, next.versions)).filter((move) => move.from && move.to),
  };
  const settings = settingsFor(options, readConfig(project.tree));

  return [
    buildReport(
      next.label,
      sides,
      settings,
      uniqueBy([...old.findings, ...next.findings], ({ message }) => message),
    ),
  ];
}

async function sinceRef(
  project: Project,
  base: string,
  args: readonly string[],
  options: DiffOptions,
): Promise<Report[]> {
  if (!project.checkout) throw new Failure('--base needs a git checkout.');
  const after = await openView(project.tree);
  const tree = await TreeAtRef.open(project.checkout, project.tree, base);
  const before = await prepared({ tree, config: after.config, lock: readLock(tree) });
  const scopes = args.map((argument) => project.pathOf(argument));
  const states = { before, after, fetcher: new Fetcher() };
  return reportChanges(states, tree.changes, scopes, settingsFor(options, after.config));
}

export async function run(args: readonly string[], options: DiffOptions): Promise<number> {
  const project = await Project.open({ exclusive: options.pruneFile !== undefined, named: args[0] });
  const reports = await (options.base === undefined
    ? betweenOperands(project, args, options)
    : sinceRef(project, options.base, args, options));
  project.apply(pruneFileChange(project, reports, options));
  if (options.json) printJson({ targets: reportsAsJson(reports) });
  else printReports(project, reports, options);
  if (reports.length === 0 && !options.json && (options.format ?? 'text') === 'text') {
    print(`No target renders differently from ${options.base}.`);
  }
  return Number(failsGate(reports, options));
}
