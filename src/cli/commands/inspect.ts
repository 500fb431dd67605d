// The commands that only read references.
import { count } from '../../base/collections.ts';
import { bySeverity, type Finding } from '../../kube/finding.ts';
import { readConfig } from '../../project/config.ts';
import { Project } from '../../project/project.ts';
import { log, print, printJson, printVerbatim, type JsonError } from '../../system/terminal.ts';
import { downloadedCopies } from '../../workflows/check/downloaded-copies.ts';
import type { OutdatedOptions } from '../../workflows/check/outdated.ts';
import { skewOf } from '../../workflows/check/skew.ts';
import { isUndecided, surveyPath } from '../../workflows/check/survey.ts';
import { findingAsText, findingsAsParagraphs } from '../views/findings.ts';
import { findingAsAnnotation } from '../views/github.ts';
import { copiesAsText } from '../views/list-summary.ts';
import { referenceAsJson, referencesAsText } from '../views/list.ts';
import { outdatedAsText } from '../views/outdated.ts';
import type { OutputOptions } from '../views/reports.ts';

/** The `error` of a JSON document, from the findings that kept the command from doing its job. */
function errorOf(causes: readonly Finding[]): { error?: JsonError } {
  const [first, ...more] = causes;
  if (!first) return {};
  const { message, remedy, file, line } = first;
  return {
    error: { message: more.length > 0 ? `${message} (${more.length} more in findings)` : message, remedy, file, line },
  };
}

export async function list([path]: string[], options: OutputOptions): Promise<number> {
  const { view, where, targets, references, problems } = await surveyPath(await Project.open({ named: path }), path);
  const copies = downloadedCopies(view, where);
  if (options.json) {
    const listed = [...references].map(([reference, reached]) => referenceAsJson(view, reference, reached));
    printJson({
      references: listed,
      skew: skewOf(view, references),
      findings: [...problems, ...copies],
      ...errorOf(problems.filter(isUndecided)),
    });
  } else {
    print(referencesAsText(view, references, targets, options.verbose));
    if (copies.length > 0) print(`\n${copiesAsText(copies, options.verbose)}`);
  }
  for (const paragraph of findingsAsParagraphs(problems)) log(paragraph);
  return problems.some(isUndecided) ? 2 : 0;
}

export async function status([path]: string[], options: OutputOptions & { htmlFile?: string }): Promise<number> {
  const { json, format, verbose, htmlFile } = options;
  const { statusOf } = await import('../../workflows/status/status.ts');
  const { statusAsMarkdown, statusAsText } = await import('../views/status.ts');
  const project = await Project.open({ named: path });
  const result = await statusOf(project, path);
  const errors = result.findings.filter(({ severity }) => severity === 'error');
  if (json) printJson({ ...result, ...errorOf(errors) });
  else if (format === 'markdown') printVerbatim(`${statusAsMarkdown(result, verbose)}\n`);
  else print(statusAsText(result, verbose));
  for (const paragraph of findingsAsParagraphs(result.findings)) log(paragraph);
  if (htmlFile !== undefined) {
    const { statusAsHtml } = await import('../views/html-status.ts');
    const { writeReportFile } = await import('../views/report-files.ts');
    writeReportFile(htmlFile, statusAsHtml(result, readConfig(project.tree).waves));
  }
  return errors.length > 0 ? 2 : 0;
}

export async function check(
  [path]: string[],
  options: OutputOptions & { offline?: boolean; images?: boolean; kubeVersion?: number },
): Promise<number> {
  const { checkProject } = await import('../../workflows/check/check.ts');
  const project = await Project.open({ named: path });
  const { references, targets, ...checked } = await checkProject(project, path, options);
  const ofImages = options.images
    ? await (await import('../../workflows/check/images.ts')).checkImages(project, path)
    : undefined;
  const { kubeVersion } = options;
  const ofKubernetes =
    kubeVersion === undefined
      ? []
      : await (await import('../../workflows/upgrade/next-kubernetes.ts')).checkKubeVersion(project, path, kubeVersion);
  const findings = [...checked.findings, ...ofKubernetes, ...(ofImages?.findings ?? [])].sort(bySeverity);
  const images = ofImages ? ` and ${count(ofImages.images, 'image')}` : '';
  const errors = findings.filter(({ severity }) => severity === 'error');
  const scope = `${count(references, 'reference')}${images} in ${count(targets, 'target')}${options.offline ? ', offline' : ''}${kubeVersion === undefined ? '' : `, for Kubernetes 1.${kubeVersion}`}`;
  const summary = `Checked ${scope}: ${errors.length === 0 ? 'no errors' : count(errors.length, 'error')}.`;
  if (options.json) printJson({ findings, ...errorOf(errors.filter(isUndecided)) });
  else if (options.format !== 'github') print([...findingsAsParagraphs(findings), summary].join('\n\n'));
  else printVerbatim(findings.map((finding) => findingAsAnnotation(finding, project.top)).join(''));
  return errors.some(isUndecided) ? 2 : Number(errors.length > 0);
}

export async function outdated([path]: string[], options: OutputOptions & OutdatedOptions): Promise<number> {
  const { findOutdated } = await import('../../workflows/check/outdated.ts');
  const { rows, findings } = await findOutdated(await Project.open({ named: path }), path, options);
  const errors = findings.filter(({ severity }) => severity === 'error');
  const hasFailed = errors.length > 0;
  const isComplete = !hasFailed && findings.every(({ rule }) => rule !== 'unmanaged');
  if (options.json) printJson({ addons: rows, findings, ...errorOf(errors) });
  else if (!hasFailed || rows.length > 0) print(outdatedAsText(rows, isComplete));
  for (const finding of findings) if (!options.json || finding.severity === 'error') log(findingAsText(finding));
  return hasFailed ? 2 : 0;
}
