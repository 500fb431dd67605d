import { count, unique, uniqueBy } from '../../base/collections.ts';
import { asFailure, describeFailure } from '../../base/failure.ts';
import { versionsOf } from '../../compare/versions.ts';
import { isDuplicateFailure } from '../../formats/kustomize/workarounds.ts';
import { targetAt } from '../../formats/targets.ts';
import { renderTarget } from '../../graph/targets.ts';
import type { Finding } from '../../kube/finding.ts';
import { BuildFailure } from '../../model/deployment.ts';
import type { Target } from '../../model/format.ts';
import { exceptionsFor, inForce, rangesFor, violatedRange } from '../../project/policy.ts';
import { pathsOfReport, type Report, type ReportFinding } from '../../report/report.ts';
import { releasesIfKnown } from '../../sources/remote.ts';
import { shellWord } from '../../system/process.ts';
import { dirname } from '../../tree/paths.ts';
import { familyOf, withoutPrereleases } from '../../versions/select.ts';
import { isDowngrade } from '../../versions/version.ts';
import type { Plan } from './plan.ts';
import { MOST_OVERLAYS_BUILT } from './proof.ts';
import type { VersionUse } from './uses.ts';

function requirePolicy(
  { view, before, risks }: Plan,
  path: string,
  { versions, removed, added, changed }: Report,
): void {
  const { config, lock } = view;
  const target = config.ranges.length > 0 ? targetAt(view, path) : undefined;
  if (!target) return;
  const moved = versionsOf(view, target).filter(({ remote }) => versions.some(({ addon }) => addon === remote.addon));
  for (const { remote } of moved) {
    const release = lock.releaseOf(remote);
    const range = violatedRange(rangesFor(config, path, remote), release);
    const isExcepted = inForce(exceptionsFor(config, 'policy', path, remote));
    // Freezing a floating branch changes no object, so it does not newly violate the range.
    const isFrozen =
      removed.length + added.length + changed.length === 0 &&
      versionsOf(before, target).some(
        (old) => old.remote.upstream === remote.upstream && before.lock.isFloating(old.remote),
      );
    if (!range || isExcepted || isFrozen) continue;
    risks.require(
      'policy',
      `${path} would get ${remote.addon} ${release}, outside its range ${range} in .addonpinrc.`,
      { otherwise: 'Widen the range' },
    );
  }
}

/** The targets that get a finding if they do not build, even if the plan leaves them unchanged. */
export interface BuildChecks {
  paths: ReadonlySet<string>;
  /** A missing file may exist where the target is deployed, but duplicate resources fail everywhere. */
  refusesDuplicates: boolean;
}

/** Of a named directory, only the outermost kustomizations are built, and only as many as the proof would build. */
export function buildChecks({ view, notes }: Plan, uses: readonly VersionUse[], isTyped: boolean): BuildChecks {
  const pathsOf = (some: readonly VersionUse[]): string[] => unique(some.map(({ target }) => target.path));
  const named = pathsOf(uses.filter(({ scope }) => isTyped || scope === undefined));
  const overlays = pathsOf(uses.filter(({ target }) => target.format.layering?.isOutermost(view, target.path))).filter(
    (path) => !named.includes(path),
  );
  const areTooMany = overlays.length > MOST_OVERLAYS_BUILT;
  if (areTooMany) {
    const message = `Of ${count(overlays.length, 'overlay')}, those that this pin does not change were not built.`;
    notes.push({ rule: 'partial-render', severity: 'note', message });
  }
  return { paths: new Set([...named, ...(areTooMany ? [] : overlays)]), refusesDuplicates: isTyped };
}

/** Says that the target does not build after the plan, unless its report has rendered it and says so already. */
export async function stillUnbuilt(
  { view, fetcher }: Plan,
  target: Target,
  { refusesDuplicates }: BuildChecks,
  isRendered: boolean,
): Promise<Finding[]> {
  if (target.format.layering?.isComponent(view, target.path) ?? isRendered) return [];
  const failure = await renderTarget(view, target, fetcher).catch(asFailure);
  if (!(failure instanceof BuildFailure) || failure.lacksRenderer) return [];
  const message = `It does not build at this version: ${describeFailure(failure)}`;
  if (refusesDuplicates && isDuplicateFailure(failure)) {
    return [{ rule: 'build-broken', severity: 'error', message, remedy: 'List each object only once.' }];
  }
  const remedy = 'Correct what the error names before you deploy it.';
  return isRendered ? [] : [{ rule: 'unproven', severity: 'warning', message, remedy }];
}

/** Throws if the reports show a risk that the user has not accepted. */
export function requireAcceptance(plan: Plan, reports: readonly Report[], allowDowngrade: boolean): void {
  for (const rule of [
    'build-broken',
    'data-loss',
    'unproven',
    ...(allowDowngrade ? [] : ['downgrade' as const]),
  ] as const) {
    const found = reports.flatMap(({ path, cluster, findings }) =>
      findings
        .filter(
          (finding) =>
            finding.rule === rule && !finding.allowedBy && (rule !== 'unproven' || finding.severity === 'error'),
        )
        .map(({ message }) => ({
          path: cluster && cluster !== path && cluster !== dirname(path) ? `${path} in ${cluster}` : path,
          message,
        })),
    );
    // The report is printed with the refusal, and has the whole list.
    const [first, ...others] = uniqueBy(found, ({ message }) => message);
    const more = others.length > 0 ? ` The report has ${count(others.length, `more ${rule} finding`)}.` : '';
    if (first) plan.risks.require(rule, `${first.path}: ${first.message}${more}`);
  }
  for (const report of reports) {
    for (const path of pathsOfReport(report)) requirePolicy(plan, path, report);
  }
}

/** Points to `upgrade-path` where a move that is refused for its content passes over other releases. */
export async function pathHint({ before }: Plan, reports: readonly Report[]): Promise<string[]> {
  const isRefused = ({ rule, allowedBy }: ReportFinding): boolean =>
    !allowedBy && (rule === 'build-broken' || rule === 'data-loss');
  for (const { path, versions } of reports.filter(({ findings }) => findings.some(isRefused))) {
    const target = targetAt(before, path);
    for (const { remote, release } of target ? versionsOf(before, target) : []) {
      const { to } = versions.find(({ upstream }) => upstream === remote.upstream) ?? {};
      const all = isDowngrade(to, release) ? ((await releasesIfKnown(remote)) ?? []) : [];
      const stable = withoutPrereleases(familyOf(all, release), release);
      if (!stable.some(({ name }) => isDowngrade(name, release) && isDowngrade(to, name))) continue;
      const words = ['--addon', remote.addon, path].map(shellWord).join(' ');
      return [`An earlier release may avoid this: see \`addonpin upgrade-path ${words}\`.`];
    }
  }
  return [];
}
