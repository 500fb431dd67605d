import { groupBy, truncate, unique, uniqueBy } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { deprecationOf, runnableReleases } from '../../engines/chart/fitness.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import type { RuleName } from '../../kube/rules.ts';
import { suggestion } from '../../project/config.ts';
import { Fetcher } from '../../project/fetcher.ts';
import { matchesAddon } from '../../project/policy.ts';
import { Project, type View } from '../../project/project.ts';
import { atLevel, newerReleases, tipOfUntagged } from '../../upstream/newer.ts';
import { firstAvailable, type References } from '../../upstream/resolve.ts';
import { LEVELS, type Level } from '../../versions/select.ts';
import { failureAsFinding, surveyPath } from './survey.ts';

export interface OutdatedOptions {
  addon?: string;
  prerelease?: boolean;
}

export interface OutdatedRow extends Record<Level, string | null> {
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
): Promise<{ row?: OutdatedRow; findings: Finding[] }> {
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
  const current = newer?.current ?? null;
  const row: OutdatedRow = {
    addon: remote.addon,
    path: owner,
    current,
    patch: null,
    minor: null,
    latest: null,
    links: {},
  };
  const tip = newer?.releases && (await tipOfUntagged(references, view.lock));
  if (tip) {
    const isBehind = !tip.commit.startsWith(remote.version ?? '');
    return { row: { ...row, latest: isBehind ? tip.commit : null }, findings: [] };
  }
  if (!newer?.releases || (!newer.version && newer.releases.length === 0)) {
    const remedy =
      remote.kind === 'file' && !newer?.releases ? 'Describe the host under upstreams in .addonpinrc.' : undefined;
    const reason =
      first.unpinnable ?? (newer?.releases ? 'none of its tags is a version number' : 'its host does not list them');
    return { row, findings: [note('unmanaged', `The versions of ${remote.addon} are unknown: ${reason}.`, remedy)] };
  }

  const findings: Finding[] = [];
  for (const level of LEVELS) {
    const { kubeVersion } = view.config.cluster;
    const { runnable: candidates, notice } = await runnableReleases(
      remote,
      atLevel(newer, level),
      kubeVersion,
      fetcher,
    );
    if (notice) findings.push(note('passed-over', notice));
    const [newest] = candidates;
    if (!newest) continue;
    const found = await firstAvailable(references, candidates, fetcher);
    // If no recent release has the file, it has probably moved. The newest release is still listed as an update.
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
  const deprecation = await deprecationOf(remote, newer.newest, row.latest ?? undefined, fetcher);
  if (deprecation) findings.push(note('deprecated', deprecation));
  return { row, findings: uniqueBy(findings, ({ message }) => message) };
}

export async function findOutdated(project: Project, argument: string | undefined, options: OutdatedOptions) {
  const { view, references, problems } = await surveyPath(project, argument);
  const fetcher = new Fetcher();
  const wanted = [...references.keys()].filter(({ remote }) => matchesAddon(options.addon, remote));
  if (options.addon !== undefined && wanted.length === 0) {
    const known = unique([...references.keys()].map(({ remote }) => remote.addon));
    throw new Failure(`No target here uses an addon called ${options.addon}.`, {
      remedy: suggestion(options.addon, known),
    });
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
  return { rows, findings: [...problems, ...results.flatMap((result) => result.findings)] };
}
