import { groupBy, unique } from '../../base/collections.ts';
import { strandedFindings } from '../../formats/kustomize/split/stranded.ts';
import { bySeverity, placeOf, type Finding } from '../../kube/finding.ts';
import { Fetcher } from '../../project/fetcher.ts';
import { Project } from '../../project/project.ts';
import { applyExceptions } from './exceptions.ts';
import { emptyWaves, OFFLINE_RULES, unusedRanges } from './offline.ts';
import { compareWithUpstream } from './online.ts';
import { waveOrderFindings } from './skew.ts';
import { surveyPath } from './survey.ts';

/** Merges equal findings from several targets or references into one. */
function merge(findings: readonly Finding[]): Finding[] {
  const groups = groupBy(findings, ({ rule, file, line, message }) => `${rule}\n${file}\n${line}\n${message}`);
  return [...groups.values()]
    .map((group) => ({ ...group[0], targets: unique(group.flatMap(({ targets }) => targets ?? [])) }))
    .sort(bySeverity);
}

export async function checkProject(project: Project, argument: string | undefined, options: { offline?: boolean }) {
  const { view, where, targets, references, problems } = await surveyPath(project, argument, { oneProject: true });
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
  const ofFormats = [
    ...strandedFindings(view, targets),
    ...waveOrderFindings(view, references),
    ...(await Promise.all(checking)).flat(),
  ];
  const findings = merge([
    ...problems,
    ...ofReferences.flat(),
    ...(where === '.' ? [...unusedRanges(view, references), ...emptyWaves(view)] : []),
    ...ofFormats.flatMap((finding) => applyExceptions(view.config, finding, undefined, now)),
  ]);

  return { findings, references: references.size, targets: targets.length };
}
