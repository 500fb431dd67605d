import { Project } from '../../project/project.ts';
import { print, printJson } from '../../system/terminal.ts';
import { diffOperands, diffSinceRef } from '../../workflows/diff/diff.ts';
import { failsGate, type ReportOptions } from '../../workflows/diff/report-options.ts';
import { printReports, reportsAsJson, type OutputOptions } from '../views/reports.ts';

export async function diff(
  args: string[],
  options: ReportOptions & OutputOptions & { base?: string },
): Promise<number> {
  const { base, json, format = 'text', pruneFile } = options;
  const project = await Project.open({ exclusive: pruneFile !== undefined, named: args[0] });
  const reports = await (base === undefined
    ? diffOperands(project, args, options)
    : diffSinceRef(project, base, args, options));

  if (json) printJson({ targets: reportsAsJson(reports) });
  else if (reports.length === 0 && format === 'text') print(`No target renders differently from ${base}.`);
  else printReports(project, reports, options);
  return Number(failsGate(reports, options));
}
