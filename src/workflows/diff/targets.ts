// The report for one target between two states of a project.
import { asFailure, errorMessage, Failure } from '../../base/failure.ts';
import { outlineKustomization } from '../../engines/kustomize/build/render.ts';
import { manifestsOf, render } from '../../engines/render.ts';
import { kustomize } from '../../formats/kustomize/index.ts';
import { deploymentsOfDirectory } from '../../gitops/deployments.ts';
import { appliedBy } from '../../kube/deployer.ts';
import type { Finding } from '../../kube/finding.ts';
import { BuildFailure } from '../../model/deployment.ts';
import { exists, type States, type Target } from '../../model/format.ts';
import { Fetcher } from '../../project/fetcher.ts';
import type { View } from '../../project/project.ts';
import type { ReportSettings } from '../../report/compare/comparison.ts';
import { buildReport, type Report } from '../../report/report.ts';
import { manifestsIn, renderTarget, tryRender, unknownFindings, withNested, type Side } from './rendering.ts';
import { versionMoves, versionsOf } from './versions.ts';

async function outline(view: View, { format, path }: Target, fetcher: Fetcher, against: View) {
  try {
    return format === kustomize ? appliedBy(await outlineKustomization(view, path, fetcher, against)) : undefined;
  } catch (error) {
    if (error instanceof BuildFailure || asFailure(error).isMissing) return undefined;
    throw error;
  }
}

function notRendered(before: Side | BuildFailure, after: Side | BuildFailure, hasOutline: boolean): Finding {
  const basis = hasOutline
    ? 'This report compares the listed manifests, without your patches, names and generators.'
    : 'With nothing to compare, removed objects are unknown.';
  const unproven = (message: string): Finding => ({ rule: 'unproven', severity: 'warning', message, remedy: basis });
  if (!(after instanceof Failure)) return unproven(`The old version cannot be rendered: ${errorMessage(before)}`);
  if (before instanceof Failure || after.lacksRenderer) return unproven(`It cannot be rendered: ${after.message}`);
  const remedy = `Remove or change what refers to something that the new version lacks. ${basis}`;
  return { rule: 'build-broken', severity: 'error', message: `It no longer builds: ${after.message}`, remedy };
}

/** A kustomization can be sound by itself, and still break or lose data under the overrides of its deployer. */
async function underDeployers(states: States, path: string, settings: ReportSettings): Promise<Finding[]> {
  const { before, after, fetcher } = states;
  const found = deploymentsOfDirectory(after, path).map(async (deployment): Promise<Finding[]> => {
    const name = `${deployment.name} (${deployment.place.file})`;
    const [old, next] = await Promise.all([before, after].map((view) => tryRender(render(deployment, view, fetcher))));
    if (!old || !next || old instanceof Failure) return [];
    if (next instanceof Failure) {
      const message = `${name} no longer builds: ${next.message}`;
      return [{ rule: 'build-broken', severity: 'error', message, remedy: 'Fix its overrides.' }];
    }
    const sides = await withNested(states, path, { before: manifestsOf(old), after: manifestsOf(next) });
    return buildReport(path, sides, settings)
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
  const isKept = exists(states.before, target) && exists(states.after, target);
  const [versions, before, after, ...reviewed] = await Promise.all([
    versionMoves(versionsOf(states.before, target), versionsOf(states.after, target)),
    tryRender(renderTarget(states.before, target, fetcher, states.after)),
    tryRender(renderTarget(states.after, target, fetcher, states.before)),
    ...(isKept ? format.reviews.map((review) => review(states, path)) : []),
  ]);
  const findings = [...noted, ...reviewed.flat()];
  if (before instanceof Failure || after instanceof Failure) {
    const [old, next] = await Promise.all([
      outline(states.before, target, fetcher, states.after),
      outline(states.after, target, fetcher, states.before),
    ]);
    const sides = old && next ? { before: old, after: next, versions } : { before: [], after: [], versions };
    const report = buildReport(path, sides, settings, [notRendered(before, after, Boolean(old && next)), ...findings]);
    return { ...report, isRendered: false };
  }
  const own = { before: manifestsIn(before), after: manifestsIn(after), findings: unknownFindings(before, after) };
  const whole = format === kustomize ? await withNested(states, path, own) : own;
  const report = buildReport(path, { ...whole, versions }, settings, [...findings, ...whole.findings]);
  const isNew = ({ rule, object }: Finding): boolean =>
    !object ||
    !report.findings.some(
      (one) => one.rule === rule && one.object?.kind === object.kind && object.name.includes(one.object.name),
    );
  const more = isKept && format === kustomize ? (await underDeployers(states, path, settings)).filter(isNew) : [];
  return { ...report, findings: [...more, ...report.findings] };
}
