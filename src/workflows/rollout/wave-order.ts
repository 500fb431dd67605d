// Warns where a change gives a later wave a release that no earlier wave has run, whoever made the edit.
import { truncate, uniqueBy } from '../../base/collections.ts';
import { bySeverity, placeOf, type Finding } from '../../kube/finding.ts';
import type { States } from '../../model/format.ts';
import { pathsOfReport, type Report } from '../../report/report.ts';
import { bareVersion, isDowngrade, shortVersion } from '../../versions/version.ts';
import type { Compared } from '../diff/gate.ts';
import type { VersionUse } from '../plan/uses.ts';
import { History, sameUsesIn } from './history.ts';
import { wavesOf } from './membership.ts';
import { deployedUses, floats, releasesOf } from './overlays.ts';

/** Whether one of the targets has the release in the old state, or had it before. */
async function hasRun(history: History, uses: readonly VersionUse[], release: string): Promise<boolean> {
  const isIt = (other: string | undefined): boolean => bareVersion(other ?? '') === bareVersion(release);
  const oldest = await history.firstMention(uses, release);
  for await (const { releases } of history.states(uses, oldest)) {
    if (releases.some(isIt)) return true;
    // In a shallow history, a wave that is already on a newer release may have had this one earlier.
    if (releases.some((other) => isDowngrade(other, release)) && (await history.isShallow())) return true;
    if (!oldest) break;
  }
  return false;
}

async function jumps(history: History, { before, after }: States, addons: ReadonlySet<string>) {
  const found: { use: VersionUse; finding: Finding }[] = [];
  for (const deployed of deployedUses(after).values()) {
    const { addon } = deployed[0].references[0].remote;
    const waves = addons.has(addon) ? wavesOf(after, deployed) : [];
    for (const [index, wave] of waves.entries()) {
      // Pinning a floating reference is not a move, since it only names the version that already ran.
      const moved = wave.uses.filter((use) => index > 0 && !floats(before, sameUsesIn(before, [use])));
      const [earlier, had] = [waves.slice(0, index), releasesOf(before, sameUsesIn(before, wave.uses))];
      for (const release of releasesOf(after, moved)) {
        const soFar = [...earlier, wave].flatMap(({ uses }) => uses);
        if (!release || had.includes(release) || (await hasRun(history, soFar, release))) continue;
        const message = `This gives ${wave.name} ${addon} ${shortVersion(release)}, which has not run in ${truncate(earlier.map(({ id = '' }) => id))}.`;
        const remedy = 'Let `addonpin update` take it through the waves, one change for each.';
        for (const use of moved.filter((use) => releasesOf(after, [use]).includes(release))) {
          const finding: Finding = { rule: 'wave-order', severity: 'warning', message, remedy };
          found.push({ use, finding: { ...finding, ...placeOf(use.references[0]) } });
        }
      }
    }
  }
  return found;
}

export async function withWaveOrder({ project, base, states, reports, isScoped }: Compared): Promise<Report[]> {
  const addons = new Set(reports.flatMap(({ versions }) => versions.map(({ addon }) => addon)));
  if (states.after.config.waves.length === 0 || addons.size === 0) return reports;
  const found = await jumps(new History(project, states.before, base), states, addons);
  const placed = found.map(({ use: { target, references, applications }, finding }) => {
    const moving = reports.filter(({ versions }) => versions.some(({ addon }) => addon === references[0].remote.addon));
    const at = (path: string) => moving.filter((report) => pathsOfReport(report).includes(path));
    const own = [...at(target.path), ...(isScoped ? [] : [...at(references[0].owner), ...moving])];
    const named = own.find(({ deployment }) => applications?.some((name) => deployment?.endsWith(` ${name}`)));
    return { report: named ?? own[0], finding };
  });
  return reports.map((report) => {
    const more = placed.flatMap((item) => (item.report === report ? item.finding : []));
    return { ...report, findings: [...report.findings, ...uniqueBy(more, ({ message }) => message)].sort(bySeverity) };
  });
}
