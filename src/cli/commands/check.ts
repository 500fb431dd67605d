import { count, groupBy, unique } from '../../base/collections.ts';
import { openView, targetsReached } from '../../formats/targets.ts';
import { bySeverity, placeOf, type Finding } from '../../kube/finding.ts';
import { Fetcher } from '../../project/fetcher.ts';
import { Project, requireOneProject } from '../../project/project.ts';
import { print, printJson, printVerbatim } from '../../system/terminal.ts';
import { applyExceptions } from '../../workflows/check/exceptions.ts';
import { OFFLINE_RULES, unusedRanges } from '../../workflows/check/offline.ts';
import { compareWithUpstream } from '../../workflows/check/online.ts';
import { isUndecided, survey } from '../../workflows/check/survey.ts';
import { findingAsText } from '../views/findings.ts';
import { findingAsAnnotation } from '../views/github.ts';

interface CheckOptions {
  offline?: boolean;
  json?: boolean;
  format?: 'text' | 'github';
}

/** The same finding, reached from several targets or references, is said once. */
function merge(findings: readonly Finding[]): Finding[] {
  const groups = groupBy(findings, ({ rule, file, line, message }) => `${rule}\n${file}\n${line}\n${message}`);
  return [...groups.values()]
    .map((group) => ({ ...group[0], targets: unique(group.flatMap(({ targets }) => targets ?? [])) }))
    .sort(bySeverity);
}

export async function run([argument]: readonly string[], options: CheckOptions): Promise<number> {
  const project = await Project.open({ named: argument });
  const view = await openView(project.tree);
  const where = argument === undefined ? '.' : project.pathOf(argument);
  requireOneProject(view, where);
  const targets = targetsReached(view, where);
  const { references, problems } = survey(view, targets);
  const fetcher = new Fetcher();
  const now = new Date();

  const ofReferences = await Promise.all(
    [...references].map(async ([reference, affected]) => {
      const offline = OFFLINE_RULES.flatMap((rule) => rule(view, reference, affected));
      const online = options.offline ? [] : await compareWithUpstream(view, fetcher, reference);
      const placed = [...offline, ...online].map((finding) => ({
        ...finding,
        ...(finding.file ? {} : placeOf(reference)),
        targets: finding.targets ?? affected,
      }));
      return placed.flatMap((finding) => applyExceptions(view.config, finding, reference.remote, now));
    }),
  );
  const checking = [...groupBy(targets, ({ format }) => format)].map(async ([format, own]) => {
    const paths = own.map(({ path }) => path);
    const found = format.checks.map(async (check) => check(view, paths, options.offline ? undefined : fetcher));
    return (await Promise.all(found)).flat();
  });
  const ofFormats = (await Promise.all(checking)).flat();
  const findings = merge([
    ...problems,
    ...ofReferences.flat(),
    ...(where === '.' ? unusedRanges(view, references) : []),
    ...ofFormats.flatMap((finding) => applyExceptions(view.config, finding, undefined, now)),
  ]);

  const errors = findings.filter(({ severity }) => severity === 'error');
  const scope = `${count(references.size, 'reference')} in ${count(targets.length, 'target')}${options.offline ? ', offline' : ''}`;
  if (options.json) printJson({ findings });
  else if (options.format === 'github') {
    printVerbatim(findings.map((one) => findingAsAnnotation(one, project.top)).join(''));
  } else {
    print(
      [
        ...findings.map(findingAsText),
        `Checked ${scope}: ${errors.length === 0 ? 'no errors' : count(errors.length, 'error')}.`,
      ].join('\n\n'),
    );
  }
  return errors.some(isUndecided) ? 2 : Number(errors.length > 0);
}
