import { memoize, unique } from '../../base/collections.ts';
import { describeFailure, type Failure } from '../../base/failure.ts';
import { isSkipped, skippedFindings } from '../../formats/skipped.ts';
import { openView, targetsLoadedBy, targetsReached, waveTargets, withIgnoreHint } from '../../formats/targets.ts';
import { pathOfArgument } from '../../graph/names.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import { read, servesAny, type Reference, type Target } from '../../model/format.ts';
import { Project, requireOneProject, type View } from '../../project/project.ts';

/** The distinct references and read errors of some targets, each with the targets that it affects. */
export interface Survey {
  references: Map<Reference, string[]>;
  problems: Finding[];
}

/** Rules that mean a check could not be made, rather than that it failed. */
const UNDECIDED = new Set(['unreadable', 'unreachable', 'unauthorised']);

export function isUndecided({ rule }: Finding): boolean {
  return UNDECIDED.has(rule);
}

export function failureAsFinding({ cause, message, remedy, place }: Failure, targets?: string[]): Finding {
  return {
    rule: cause === 'other' ? 'unreadable' : cause,
    severity: 'error',
    message,
    remedy,
    ...(place && placeOf(place)),
    targets,
  };
}

export function survey(view: View, targets: readonly Target[]): Survey {
  const references = new Map<Reference, string[]>();
  const problems = new Map<string, Finding>();
  for (const target of targets) {
    const reading = read(view, target);
    for (const reference of reading.references) memoize(references, reference, () => []).push(target.path);
    for (const problem of isSkipped(view, target) ? [] : reading.problems) {
      // A missing file is only a warning, because a build step may generate it.
      const severity = problem.isMissing ? 'warning' : 'error';
      memoize(problems, describeFailure(problem), (): Finding => ({
        ...failureAsFinding(problem.isMissing ? problem : withIgnoreHint(problem, target), []),
        severity,
      })).targets?.push(target.path);
    }
  }
  return { references, problems: [...problems.values(), ...skippedFindings(view, targets)] };
}

function surveyWave(view: View, wave: string) {
  const members = waveTargets(view, wave);
  const own = members.map(({ target }) => target);
  const targets = unique([...own, ...targetsLoadedBy(view, own)]);
  const { references, problems } = survey(view, targets);
  for (const { target, applications } of members) {
    for (const reference of read(view, target).references) {
      if (!servesAny(reference, applications)) references.delete(reference);
    }
  }
  return { wave, targets, references, problems };
}

/** Surveys the targets that `argument` reaches, or the whole project. A path comes before a wave of the same name. */
export async function surveyPath(project: Project, argument: string | undefined, { oneProject = false } = {}) {
  const view = await openView(project.tree);
  const where = argument === undefined ? '.' : pathOfArgument(project, view, argument);
  if (oneProject) requireOneProject(view, where);
  const wave = view.config.waves.find(({ name }) => name === argument);
  if (wave && !view.tree.locate(where)) return { view, where, ...surveyWave(view, wave.name) };
  const targets = targetsReached(view, where);
  return { view, where, wave: undefined, targets, ...survey(view, targets) };
}
