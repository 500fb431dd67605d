// What runs where, since when, and what the next step of each rollout waits for. The result is plain data.
import { byText, unique, uniqueBy } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import type { Finding } from '../../kube/finding.ts';
import { describeHold, holdOn, holdsOn, rangesFor, violatedRange } from '../../project/policy.ts';
import type { Project, View } from '../../project/project.ts';
import { shellWord } from '../../system/process.ts';
import { isWithin } from '../../tree/paths.ts';
import { isDowngrade, isHash, shortVersion } from '../../versions/version.ts';
import { failureAsFinding, surveyPath } from '../check/survey.ts';
import type { VersionUse } from '../plan/uses.ts';
import { historyOf } from '../rollout/history.ts';
import { whyStopped } from '../rollout/holds.ts';
import { oncePerRelease, wavesOf, type Wave } from '../rollout/membership.ts';
import { deployedUses, floats, releasesOf } from '../rollout/overlays.ts';
import { soakingUntil } from '../rollout/soak.ts';
import { renderedOf } from '../rollout/synced.ts';

export interface TargetStatus {
  path: string;
  /** Set where a wave lists Applications of an ApplicationSet by name. */
  applications?: string[] | undefined;
  /** The version in the source. */
  version: string;
  /** When that version was committed. Null if it is not, or if a shallow clone does not reach back that far. */
  since: string | null;
  /** Absent where the target has no such branch, and null where that branch lacks the addon. */
  staged?: string | null;
  synced?: string | null;
  syncedSince?: string | null;
  /** The synced branches that do not have the source's version. */
  unsynced?: string[];
}

export interface WaveStatus {
  /** Absent for the targets that no wave lists. */
  name?: string | undefined;
  /** Whole sentences. */
  waiting?: string | undefined;
  /** The release that `update` would give it now. */
  next?: string | undefined;
  targets: TargetStatus[];
}

export interface Status {
  addons: { addon: string; upstream: string; waves: WaveStatus[] }[];
  findings: Finding[];
}

interface Inquiry {
  project: Project;
  view: View;
  findings: Finding[];
}

function asText(releases: readonly (string | undefined)[]): string {
  return unique(releases.map(shortVersion)).join(' and ');
}

/** Ends the text as a sentence. A hold's reason is written by the user, so its punctuation varies. */
function sentence(text: string): string {
  return /[.!?]$/.test(text) ? text : `${text}.`;
}

async function committedSince({ project, view }: Inquiry, use: VersionUse): Promise<Date | undefined> {
  const history = historyOf(project, view);
  if (!(await history.isShallow())) return history.since([use]);
  // The oldest period of a shallow clone may have begun at any time before.
  const periods = history.periods([use]);
  const [now, earlier] = [await periods.next(), await periods.next()];
  return now.done || earlier.done ? undefined : now.value.since;
}

async function targetStatus(inquiry: Inquiry, use: VersionUse): Promise<TargetStatus> {
  const { project, view, findings } = inquiry;
  const releases = releasesOf(view, [use]).sort();
  const source = {
    path: use.target.path,
    applications:
      use.applications &&
      unique(use.references.flatMap(({ applications = [] }) => applications)).filter(
        (name) => name && use.applications?.includes(name),
      ),
    version: asText(releases),
    since: (await committedSince(inquiry, use))?.toISOString() ?? null,
  };
  const apps = await renderedOf(project, view, use).catch(asFailure);
  if (apps instanceof Failure) findings.push(failureAsFinding(apps));
  if (apps instanceof Failure || apps.length === 0) return source;
  const staging = apps.flatMap(({ staged }) => (staged ? [staged] : []));
  const dates = apps.flatMap(({ since }) => since?.toISOString() ?? []);
  return {
    ...source,
    ...(staging[0] && { staged: asText(staging.flat()) || null }),
    synced: asText(apps.flatMap(({ synced }) => synced)) || null,
    syncedSince: dates.sort().at(-1) ?? null,
    unsynced: unique(apps.flatMap(({ branch, synced }) => (synced.join() === releases.join() ? [] : branch))),
  };
}

/** What stands between a wave's sources and its synced branches. */
function waitingForSync(targets: readonly TargetStatus[]): string[] {
  const behind = targets.filter(({ unsynced }) => unsynced?.[0]);
  const [first, second] = unique(behind.flatMap(({ unsynced = [] }) => unsynced));
  if (!first) return [];
  // Waves with many branches get the same sentence, so that a view can give it once.
  const [where, argument] = second ? ['every branch', 'WAVE'] : [first, shellWord(first)];
  const step = behind.every(({ staged, version }) => staged === version)
    ? `\`addonpin promote --branch ${argument}\``
    : `${behind.some(({ since }) => since === null) ? 'a commit and ' : ''}\`addonpin hydrate --push\``;
  return [`${asText(behind.map(({ version }) => version))} is not synced to ${where}, and waits for ${step}.`];
}

/** What the wave gets from the one before it, or why it does not. */
async function stepInto(
  { project, view }: Inquiry,
  earlier: Wave,
  wave: Wave,
): Promise<{ next?: string; reason?: string }> {
  const releases = releasesOf(view, earlier.uses);
  const lags = (use: VersionUse, release: string | undefined): boolean =>
    releasesOf(view, [use]).some(
      (own) => isDowngrade(release, own) || (own !== release && isHash(own) && isHash(release)),
    );
  const behind = wave.uses.filter((use) => releases.some((release) => lags(use, release)));
  const [release] = releases;
  if (!behind[0]) return {};
  if (!release || releases.length > 1 || floats(view, earlier.uses)) {
    return { reason: `It waits for ${earlier.name} to have one fixed version, in place of ${asText(releases)}.` };
  }
  const stop = await whyStopped(project, view, behind[0], release);
  if (stop) return { reason: sentence(stop.message) };
  const next = shortVersion(release);
  const ranges = behind.map(({ target, references }) =>
    violatedRange(rangesFor(view.config, target.path, references[0].remote), release),
  );
  if (ranges.every(Boolean)) return { reason: `${next} lies outside its range ${ranges[0]}.` };
  const soaking = await soakingUntil({ project, before: view }, earlier.uses, release, earlier.soak);
  return soaking ? { reason: `${next} soaks in ${earlier.name}, so it waits ${soaking}.` } : { next };
}

/** The holds that keep new releases from the first wave, or else the release that one of its targets has just left. */
async function stopsOfFirst({ project, view }: Inquiry, uses: readonly VersionUse[]): Promise<string[]> {
  const isAhead = (release: string | undefined): boolean =>
    releasesOf(view, uses).some((own) => isDowngrade(release, own) || (isHash(own) && own !== release));
  const holds = uses.flatMap(({ references }) => holdsOn(view.config, references[0].remote));
  const stops = holds.filter(({ version }) => !version || isAhead(version)).map(describeHold);
  for (const use of uses) {
    if (stops.length > 0) break;
    const periods = historyOf(project, view).periods([use]);
    const [, earlier] = [await periods.next(), await periods.next()];
    const left = earlier.done ? undefined : earlier.value.releases.find(isAhead);
    const stop = left && (await whyStopped(project, view, use, left));
    if (stop) stops.push(stop.message);
  }
  return stops.map(sentence);
}

/** The releases that the wave still has, although they are held or an earlier wave has gone back from them. */
async function waitingForRollback({ project, view }: Inquiry, uses: readonly VersionUse[]): Promise<string[]> {
  const sentences: string[] = [];
  for (const use of uniqueBy(uses, (use) => releasesOf(view, [use]).join())) {
    const { remote } = use.references[0];
    // A hold without a version stops updates of the whole addon, and does not ask to roll back the running release.
    for (const release of holdOn(view.config, remote) ? [] : releasesOf(view, [use])) {
      const stop = release && (await whyStopped(project, view, use, release));
      if (!stop) continue;
      const remedy = `It still has ${shortVersion(release)}, and waits for \`addonpin rollback\` or a later release.`;
      sentences.push(sentence(stop.message), remedy);
    }
  }
  return sentences;
}

async function waveStatus(
  inquiry: Inquiry,
  waves: readonly Wave[],
  wave: Wave,
  shown: readonly VersionUse[],
): Promise<WaveStatus> {
  const earlier = waves[waves.indexOf(wave) - 1];
  const targets = await Promise.all(shown.map((use) => targetStatus(inquiry, use)));
  const { next, reason } = earlier ? await stepInto(inquiry, earlier, { ...wave, uses: [...shown] }) : {};
  const rendered = await Promise.all(
    shown.map((use) => renderedOf(inquiry.project, inquiry.view, use).catch(asFailure)),
  );
  const isUnread = rendered.some((apps) => apps instanceof Failure);
  const waiting = unique([
    ...waitingForSync(targets),
    ...(isUnread ? ['What is synced is not known, because the rendered branches could not be read.'] : []),
    ...(earlier ? [] : await stopsOfFirst(inquiry, shown)),
    ...(await waitingForRollback(inquiry, shown)),
    ...(reason ? [reason] : []),
  ]).join(' ');
  return { name: wave.id, waiting: waiting || undefined, next, targets };
}

export async function statusOf(project: Project, argument: string | undefined): Promise<Status> {
  const { view, where, wave: named, targets, problems } = await surveyPath(project, argument);
  const inquiry = { project, view, findings: [...problems] };
  const paths = new Set(targets.map(({ path }) => path));
  // Naming a base shows the targets that build on it, also those that have a version of their own.
  const isReached = ({ target, references }: VersionUse): boolean =>
    paths.has(target.path) ||
    [...references.map(({ file }) => file), ...(target.format.layering?.baseDirectories(view, target.path) ?? [])].some(
      (path) => isWithin(path, where),
    );
  const addons: Status['addons'] = [];
  for (const [upstream, deployed] of deployedUses(view)) {
    const listed = wavesOf(view, deployed);
    const all: Wave[] = listed[0]
      ? listed
      : [{ name: 'what is in no wave', soak: undefined, uses: oncePerRelease(view, deployed) }];
    const waves: WaveStatus[] = [];
    for (const wave of all) {
      const shown = wave.uses.filter((use) => (named ? wave.id === named : isReached(use)));
      if (shown[0]) waves.push(await waveStatus(inquiry, all, wave, shown));
    }
    if (waves[0]) addons.push({ addon: deployed[0].references[0].remote.addon, upstream, waves });
  }
  return {
    addons: addons.sort((a, b) => byText(a.addon, b.addon)),
    findings: uniqueBy(inquiry.findings, ({ message, file }) => `${file}\n${message}`),
  };
}
