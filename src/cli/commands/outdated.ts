import { groupBy, truncate, unique, uniqueBy } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { openView, targetsReached } from '../../formats/targets.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import type { RuleName } from '../../kube/rules.ts';
import { suggestion } from '../../project/config.ts';
import { Fetcher } from '../../project/fetcher.ts';
import { matchesAddon } from '../../project/policy.ts';
import { Project, type View } from '../../project/project.ts';
import { log, oneLine, paint, print, printJson, table } from '../../system/terminal.ts';
import { atLevel, newerReleases } from '../../upstream/newer.ts';
import { firstAvailable, type References } from '../../upstream/resolve.ts';
import { LEVELS, shortVersion, type Level } from '../../versions/version.ts';
import { failureAsFinding, survey } from '../../workflows/check/survey.ts';
import { findingAsText } from '../views/findings.ts';

interface OutdatedOptions {
  addon?: string;
  prerelease?: boolean;
  json?: boolean;
}

interface Row extends Record<Level, string | null> {
  addon: string;
  path: string;
  current: string | null;
  /** The release notes of each tag in the row. */
  links: Record<string, string>;
}

async function rowOf(
  view: View,
  fetcher: Fetcher,
  references: References,
  prereleases: boolean | undefined,
): Promise<{ row?: Row; findings: Finding[] }> {
  const [first] = references;
  const { remote, owner } = first;
  const note = (rule: RuleName, message: string, remedy?: string): Finding => ({
    rule,
    severity: 'note',
    message,
    remedy,
    ...placeOf(first),
  });
  const newer =
    first.unpinnable && !remote.version ? undefined : await newerReleases(references, view.lock, prereleases);
  const row: Row = {
    addon: remote.addon,
    path: owner,
    current: newer?.current ?? null,
    patch: null,
    minor: null,
    latest: null,
    links: {},
  };
  if (!newer?.releases || (!newer.version && newer.releases.length === 0)) {
    const remedy =
      remote.kind === 'file' && !newer?.releases ? 'Describe the host under upstreams in .addonpinrc.' : undefined;
    return {
      row,
      findings: [
        note(
          'unmanaged',
          `The versions of ${remote.addon} are unknown: ${first.unpinnable ?? (newer?.releases ? 'no tag reads as one' : 'its host has no list of them')}.`,
          remedy,
        ),
      ],
    };
  }

  const findings: Finding[] = [];
  for (const level of LEVELS) {
    const candidates = atLevel(newer, level);
    const [newest] = candidates;
    if (!newest) continue;
    const found = await firstAvailable(references, candidates, fetcher);
    // Where no recent release has the file it has moved, and there is an update all the same.
    const tag = found ? (candidates[found.skipped.length]?.name ?? newest.name) : newest.name;
    const lacking = found?.skipped ?? [tag];
    const remedy = found ? undefined : `\`addonpin pin --version ${tag}\` says where it may be now.`;
    if (lacking.length > 0) {
      findings.push(
        note('passed-over', `${remote.addon} ${truncate(lacking)} lacks a file that is used here.`, remedy),
      );
    }
    row[level] = tag;
    const link = remote.releaseNotes?.(tag);
    if (link) row.links[tag] = link;
  }
  return { row, findings: uniqueBy(findings, ({ message }) => message) };
}

function asText(rows: readonly Row[], isComplete: boolean): string {
  const behind = rows.filter(({ latest }) => latest);
  if (behind.length === 0) {
    if (!isComplete) return 'No newer release is known.';
    return `No newer release of ${rows.length === 0 ? 'anything' : truncate(unique(rows.map(({ addon }) => addon)))}.`;
  }
  const header = ['ADDON', 'PATH', 'CURRENT', 'PATCH', 'MINOR', 'LATEST', 'RELEASE NOTES'].map((title) =>
    paint('bold', title),
  );
  const cells = (row: Row): string[] => [
    row.addon,
    row.path,
    shortVersion(row.current ?? undefined),
    ...LEVELS.map((level) => row[level] ?? '-'),
    row.links[row.latest ?? ''] ?? '',
  ];
  return table([header, ...behind.map((row) => cells(row).map(oneLine))]);
}

export async function run([argument]: readonly string[], options: OutdatedOptions): Promise<number> {
  const project = await Project.open({ named: argument });
  const view = await openView(project.tree);
  const fetcher = new Fetcher();
  const { references, problems } = survey(
    view,
    targetsReached(view, argument === undefined ? '.' : project.pathOf(argument)),
  );
  const wanted = [...references.keys()].filter(({ remote }) => matchesAddon(options.addon, remote));
  if (options.addon !== undefined && wanted.length === 0) {
    const known = unique([...references.keys()].map(({ remote }) => remote.addon));
    throw new Failure(`Nothing here uses an addon ${options.addon}.`, { remedy: suggestion(options.addon, known) });
  }
  const groups = groupBy(wanted, ({ owner, remote }) => `${owner}\n${remote.upstream}\n${remote.version}`);
  const results = await Promise.all(
    [...groups.values()].map((group) =>
      rowOf(view, fetcher, group, options.prerelease).catch((error) => ({
        row: undefined,
        findings: [failureAsFinding(asFailure(error).at(group[0]))],
      })),
    ),
  );
  const rows = results.flatMap(({ row }) => row ?? []);
  const findings = [...problems, ...results.flatMap((result) => result.findings)];
  const hasFailed = findings.some(({ severity }) => severity === 'error');
  if (options.json) printJson({ addons: rows, findings });
  else if (!hasFailed || rows.length > 0) {
    print(asText(rows, !hasFailed && findings.every(({ rule }) => rule !== 'unmanaged')));
  }
  for (const finding of findings) if (!options.json || finding.severity === 'error') log(findingAsText(finding));
  return hasFailed ? 2 : 0;
}
