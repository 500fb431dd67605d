// A CRD version that is no longer served can hold stored objects only if the cluster once ran an earlier release.
import { bySeverity } from '../kube/finding.ts';
import type { Report } from '../report/report.ts';
import { nulSeparated, tryGit } from '../system/git.ts';

/** A history with more commits than this is not searched, because that would be too slow for a mere warning. */
const LONGEST_HISTORY = 2000;

/** Whether the whole history shows the addon arriving in one commit, in files that nothing has changed since. */
async function hasNeverMoved(addon: string): Promise<boolean> {
  const ask = async (...args: string[]) => String((await tryGit(['--literal-pathspecs', ...args])).stdout).trim();
  const length = Number(await ask('rev-list', '--count', `--max-count=${LONGEST_HISTORY}`, 'HEAD'));
  if (length === LONGEST_HISTORY || (await ask('rev-parse', '--is-shallow-repository')) !== 'false') return false;
  const mentions = ['log', '-2', '--no-textconv', `-G${addon.replace(/[^\w-]/g, '.')}`];
  const commits = await ask(...mentions, '--format=%H');
  if (!/^\w+$/.test(commits)) return false;
  const [top, names] = [
    await ask('rev-parse', '--show-toplevel'),
    await ask(...mentions, '--format=', '--name-only', '-z'),
  ];
  return (await ask('-C', top, 'log', '-2', '--format=%H', '--', ...nulSeparated(names))) === commits;
}

/** Lowers crd-version-dropped warnings to notes if the repository's history shows that it ran no earlier release. */
export async function withEarlierSteps(report: Report): Promise<Report> {
  const isDoubt = ({ rule, severity }: Report['findings'][number]) =>
    rule === 'crd-version-dropped' && severity === 'warning';
  if (report.versions.length === 0 || !report.findings.some(isDoubt)) return report;
  const areFirst = await Promise.all(report.versions.map(({ addon }) => hasNeverMoved(addon)));
  if (areFirst.includes(false)) return report;
  const findings = report.findings.map((finding) =>
    isDoubt(finding)
      ? {
          ...finding,
          severity: 'note' as const,
          message: `${finding.message} This repository has had no earlier release.`,
        }
      : finding,
  );
  return { ...report, findings: findings.sort(bySeverity) };
}
