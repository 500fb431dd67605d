import { count } from '../../base/collections.ts';
import { Project } from '../../project/project.ts';
import { oneLine, paint, print, printJson } from '../../system/terminal.ts';
import { findingsOfStep, findUpgradePath, type PathOptions, type UpgradeStep } from '../../workflows/upgrade/path.ts';
import { findingAsText } from '../views/findings.ts';
import { writeReportFiles } from '../views/report-files.ts';
import type { OutputOptions } from '../views/reports.ts';
import { verdictOfRun } from '../views/run.ts';
import { reportsAsText, risksAsText, verdictAsText } from '../views/text.ts';

function stepAsText(step: UpgradeStep, index: number, verbose: boolean | undefined): string {
  const { version, migrations, command, notes, reports, failure } = step;
  // The lists of objects would bury the steps, and each pin prints them anyway.
  const details = verbose ? [reportsAsText(reports, verbose)] : risksAsText(reports);
  const lines = [
    ...notes.map(findingAsText),
    ...details,
    ...(failure ? [oneLine(`The pin is refused: ${failure}`)] : []),
    ...[...migrations, command].map((line) => paint('bold', `$ ${oneLine(line)}`)),
  ];
  const heading = paint('bold', `Step ${index + 1}: ${oneLine(version)}.`);
  return `${heading} ${verdictAsText(step)}\n${lines.join('\n').replace(/^(?=.)/gm, '  ')}`;
}

export async function upgradePath([target = '.']: string[], options: OutputOptions & PathOptions): Promise<number> {
  const { steps, ...path } = await findUpgradePath(await Project.open({ named: target }), target, options);
  const { addon, from, to, clearUpTo } = path;
  const held = path.held.map((reason) => oneLine(`Passed over: ${reason}`));
  const last = steps.at(-1);
  const isComplete = last ? last.version === to && last.next !== undefined : from === to;
  if (options.json) {
    const asJson = (step: UpgradeStep) => {
      const { version, migrations, command, failure: refusal } = step;
      return { version, verdict: verdictOfRun(step), findings: findingsOfStep(step), migrations, command, refusal };
    };
    printJson({ ...path, complete: isComplete, steps: steps.map(asJson) });
  } else if (from === to) {
    print([oneLine(`${addon} is at ${to} already.`), ...held].join('\n'));
  } else {
    const free = clearUpTo ? `You can go to ${clearUpTo} with no work.` : 'Even the next release needs a look.';
    const rest = `The path ends at ${last?.version ?? from}. Resolve its errors and take that step, then run this command again.`;
    const parts = [
      oneLine(`${addon} ${from} to ${to}: ${count(steps.length, 'step')}${isComplete ? '' : ' so far'}. ${free}`),
      ...held,
      ...steps.map((step, index) => stepAsText(step, index, options.verbose)),
      isComplete ? 'Deploy each step before you take the next. No file was changed.' : oneLine(rest),
    ];
    print(parts.join('\n\n'));
  }
  const [reports, notes] = [steps.flatMap((step) => step.reports), steps.flatMap((step) => step.notes)];
  await writeReportFiles({ reports, notes, failure: steps.find((step) => step.failure)?.failure }, options);
  return Number(!isComplete);
}
