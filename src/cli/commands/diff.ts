import { failsGate, type ReportOptions } from '../../compare/options.ts';
import { Project } from '../../project/project.ts';
import { printJson } from '../../system/terminal.ts';
import { diffSinceRef } from '../../workflows/diff/gate.ts';
import { diffOperands } from '../../workflows/diff/operands.ts';
import { withWaveOrder } from '../../workflows/rollout/wave-order.ts';
import { writeReportFiles, type ReportFiles } from '../views/report-files.ts';
import { printRun, runAsJson, type OutputOptions } from '../views/reports.ts';

export async function diff(
  args: string[],
  options: ReportOptions & OutputOptions & ReportFiles & { base?: string },
): Promise<number> {
  const { base, json, format = 'text', pruneFile } = options;
  const project = await Project.open({ exclusive: pruneFile !== undefined, named: args[0] });
  const reports = await (base === undefined
    ? diffOperands(project, args, options)
    : diffSinceRef(project, base, args, options, withWaveOrder));

  const summary = reports.length === 0 && format === 'text' ? `No target renders differently from ${base}.` : undefined;
  if (json) printJson(runAsJson({ reports }));
  else printRun(project, { reports }, options, summary);
  await writeReportFiles({ reports }, options);
  return Number(failsGate(reports, options));
}
