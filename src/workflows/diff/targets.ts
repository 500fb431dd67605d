// The report for one target between two states of a project.
import { asFailure, Failure } from '../../base/failure.ts';
import type { Finding } from '../../kube/finding.ts';
import { BuildFailure, type Rendering, type Target } from '../../model/format.ts';
import type { Fetcher } from '../../project/fetcher.ts';
import type { View } from '../../project/project.ts';
import type { ReportSettings } from '../../report/compare/comparison.ts';
import { buildReport, type Report } from '../../report/report.ts';
import type { Mapping } from '../../yaml/data.ts';
import { deployedBy } from './deployed.ts';
import { caveatFindings, objectsOf, renderSide, tryRender, type States } from './rendering.ts';
import { versionMoves, versionsOf } from './versions.ts';

async function outline(
  view: View,
  { format, path }: Target,
  fetcher: Fetcher,
  against: View,
): Promise<Mapping[] | undefined> {
  try {
    return await format.outline?.(view, path, fetcher, against);
  } catch (error) {
    if (error instanceof BuildFailure || asFailure(error).isMissing) return undefined;
    throw error;
  }
}

function notRendered(before: Rendering | Failure, after: Rendering | Failure, hasOutline: boolean): Finding {
  const basis = hasOutline
    ? 'This report compares the listed manifests, without your patches, names and generators.'
    : 'With nothing to compare, removed objects are unknown.';
  const unproven = (message: string): Finding => ({ rule: 'unproven', severity: 'warning', message, remedy: basis });
  if (before instanceof Failure) {
    return unproven(
      after instanceof Failure
        ? `It cannot be rendered: ${after.message}`
        : `The old version cannot be rendered: ${before.message}`,
    );
  }
  if (after instanceof BuildFailure && after.lacksRenderer) return unproven(`It cannot be rendered: ${after.message}`);
  const message = `It no longer builds: ${after instanceof Failure ? after.message : ''}`;
  return {
    rule: 'build-broken',
    severity: 'error',
    message,
    remedy: `Mend what refers to something that is gone. ${basis}`,
  };
}

async function compared(
  states: States,
  path: string,
  renders: readonly [Rendering, Rendering],
  settings: ReportSettings,
) {
  const [before, after] = renders;
  const own = {
    before: objectsOf(before, path),
    after: objectsOf(after, path),
    findings: caveatFindings(renders.flatMap(({ caveats = [] }) => caveats)),
    serverSide: after.serverSide,
  };
  const parts = [own, ...(after.objects ? [] : await deployedBy(states, path, own))];
  return {
    sides: { before: parts.flatMap((part) => part.before), after: parts.flatMap((part) => part.after) },
    settings: { ...settings, serverSide: settings.serverSide || parts.some((part) => part.serverSide) },
    findings: parts.flatMap((part) => part.findings),
  };
}

/** A target can be sound by itself, and still break or lose data under the overrides of what deploys it. */
async function underDeployments(
  states: States,
  { format, path }: Target,
  settings: ReportSettings,
): Promise<Finding[]> {
  const { before, after, fetcher } = states;
  const found = (format.deployments?.(after, path) ?? []).map(async ({ name, render }): Promise<Finding[]> => {
    const [old, next] = await Promise.all([tryRender(render(before, fetcher)), tryRender(render(after, fetcher))]);
    if (old instanceof Failure) return [];
    if (next instanceof Failure) {
      const message = `${name} no longer builds: ${next.message}`;
      return [{ rule: 'build-broken', severity: 'error', message, remedy: 'Mend its overrides.' }];
    }
    const whole = await compared(states, path, [old, next], settings);
    return buildReport(path, whole.sides, whole.settings)
      .findings.filter(({ rule }) => rule === 'data-loss')
      .map((finding) => ({ ...finding, message: `Under ${name}: ${finding.message}` }));
  });
  return (await Promise.all(found)).flat();
}

export async function reportTarget(
  states: States,
  target: Target,
  settings: ReportSettings,
  noted: readonly Finding[] = [],
): Promise<Report> {
  const { fetcher } = states;
  const { format, path } = target;
  const views = [states.before, states.after];
  const isKept = views.every((view) => format.isTarget(view, path));
  const rendering = Promise.all([
    renderSide(states.before, target, fetcher, states.after),
    renderSide(states.after, target, fetcher, states.before),
  ]);
  const [versions, [before, after], reviewed = []] = await Promise.all([
    versionMoves(versionsOf(states.before, target), versionsOf(states.after, target)),
    rendering,
    isKept
      ? format.review?.(
          states,
          path,
          fetcher,
          rendering.then(
            (sides) => !sides.some((side) => side instanceof Failure),
            () => false,
          ),
        )
      : undefined,
  ]);
  const isRendered = !(before instanceof Failure || after instanceof Failure);
  const findings = [...noted, ...reviewed];

  if (!isRendered) {
    const [old, next] = await Promise.all([
      outline(states.before, target, fetcher, states.after),
      outline(states.after, target, fetcher, states.before),
    ]);
    const sides = old && next ? { before: old, after: next, versions } : { before: [], after: [], versions };
    return {
      ...buildReport(path, sides, settings, [notRendered(before, after, Boolean(old && next)), ...findings]),
      isRendered,
    };
  }
  const whole = await compared(states, path, [before, after], settings);
  const report = buildReport(path, { ...whole.sides, versions }, whole.settings, [...findings, ...whole.findings]);
  const isNew = ({ rule, object }: Finding): boolean =>
    !object ||
    !report.findings.some(
      (own) => own.rule === rule && own.object?.kind === object.kind && object.name.includes(own.object.name),
    );
  const more = isKept ? (await underDeployments(states, target, settings)).filter(isNew) : [];
  return { ...report, findings: [...more, ...report.findings] };
}
