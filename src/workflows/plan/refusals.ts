import { count, uniqueBy } from '../../base/collections.ts';
import { targetAt } from '../../formats/targets.ts';
import { exceptionsFor, hasExpired, rangesFor, violatedRange } from '../../project/policy.ts';
import type { Report } from '../../report/report.ts';
import { versionsOf } from '../diff/versions.ts';
import type { Plan } from './plan.ts';

function requirePolicy({ view, before, risks }: Plan, { path, versions, removed, added, changed }: Report): void {
  const { config, lock } = view;
  const target = config.ranges.length > 0 ? targetAt(view, path) : undefined;
  if (!target) return;
  const moved = versionsOf(view, target).filter(({ remote }) => versions.some(({ addon }) => addon === remote.addon));
  for (const { remote } of moved) {
    const release = lock.releaseOf(remote);
    const range = violatedRange(rangesFor(config, path, remote), release);
    const isExcepted = exceptionsFor(config, 'policy', path, remote).some(
      (exception) => !hasExpired(exception, new Date()),
    );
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

/** Throws if the reports show a risk that the user has not accepted. */
export function requireAcceptance(plan: Plan, reports: readonly Report[], allowDowngrade: boolean): void {
  for (const rule of [
    'build-broken',
    'data-loss',
    'unproven',
    ...(allowDowngrade ? [] : ['downgrade' as const]),
  ] as const) {
    const found = reports.flatMap(({ path, findings }) =>
      findings
        .filter(
          (finding) =>
            finding.rule === rule && !finding.allowedBy && (rule !== 'unproven' || finding.severity === 'error'),
        )
        .map(({ message }) => ({ path, message })),
    );
    // The report is printed with the refusal, and has the whole list.
    const [first, ...others] = uniqueBy(found, ({ message }) => message);
    const more = others.length > 0 ? ` The report has ${count(others.length, `more ${rule} finding`)}.` : '';
    if (first) plan.risks.require(rule, `${first.path}: ${first.message}${more}`);
  }
  for (const report of reports) requirePolicy(plan, report);
}
