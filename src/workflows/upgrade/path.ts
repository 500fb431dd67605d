// `upgrade-path`: plans a series of pins in memory, each on the files that the one before it would leave.
import { memoize, truncate, unique } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { settingsFor } from '../../compare/options.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import { objectKey } from '../../kube/identity.ts';
import type { RuleName } from '../../kube/rules.ts';
import { takesUrl } from '../../model/format.ts';
import { Fetcher } from '../../project/fetcher.ts';
import { draftOf, viewOf, type Project, type View } from '../../project/project.ts';
import { hasRule, verdictOf, type Report } from '../../report/report.ts';
import type { Remote } from '../../sources/remote.ts';
import { parseRemote } from '../../sources/url/parse.ts';
import { shellWord } from '../../system/process.ts';
import { newerReleases } from '../../upstream/newer.ts';
import { destinationOf, firstAvailable, type References } from '../../upstream/resolve.ts';
import { lastPassing } from '../../versions/search.ts';
import { inRange, selectReleases, type Numbered } from '../../versions/select.ts';
import { compareVersions, isSameRelease, parseVersion } from '../../versions/version.ts';
import { planPin } from '../changes/pin.ts';
import { failureAsFinding } from '../check/survey.ts';
import { requirePinnable } from '../plan/destinations.ts';
import { Plan, type PlanOptions } from '../plan/plan.ts';
import { namedTargets, selectAddon, usesOf, type VersionUse } from '../plan/uses.ts';
import { whyStopped } from '../rollout/holds.ts';
import { withStoredVersions, type StoredVersions } from './stored-versions.ts';

export interface PathOptions extends PlanOptions {
  to?: string;
  prerelease?: boolean;
}

/** The files and the cluster between two steps. */
interface State {
  view: View;
  stored: StoredVersions;
}

export interface UpgradeStep {
  version: string;
  /** The commands that rewrite stored objects, to run before `command`. */
  migrations: string[];
  command: string;
  reports: Report[];
  /** Findings that are not about one target. */
  notes: Finding[];
  /** Why the command would be refused. */
  failure?: string | undefined;
  /** Absent where the step leaves nothing to judge another from. */
  next?: State | undefined;
}

interface Search {
  project: Project;
  target: string;
  options: PathOptions;
  fetcher: Fetcher;
}

/** How many releases after one that lacks the file are asked whether it comes back. */
const LONGEST_GAP = 3;

/** The path stops before a release that causes one of these findings. An extra stop avoids no other finding. */
const STOPS_FOR: Partial<Record<RuleName, Finding['severity']>> = {
  'crd-version-dropped': 'error',
  'api-removed': 'error',
  'build-broken': 'error',
  'missing-path': 'error',
  'dead-value': 'warning',
  'dead-override': 'warning',
};

const isFix = ({ rule }: Finding): boolean => rule === 'fixed';

export function findingsOfStep({ reports, notes }: Pick<UpgradeStep, 'reports' | 'notes'>): Finding[] {
  return [...notes, ...reports.flatMap(({ findings }) => findings)];
}

/** Names each reason to stop earlier in words that are the same for every release. */
function obstaclesOf(step: UpgradeStep): string[] {
  return findingsOfStep(step)
    .filter(
      ({ rule, severity, stopAt }) => stopAt ?? (STOPS_FOR[rule] && [STOPS_FOR[rule], 'error'].includes(severity)),
    )
    .flatMap(({ rule, object, settings, file, line }) =>
      (settings ?? [object ? objectKey(object) : `${file}:${line}`]).map((subject) => `${rule} ${subject}`),
    );
}

async function usesIn({ project, target, options }: Search, view: View): Promise<VersionUse[]> {
  const plan = await Plan.open(project, options, view);
  return selectAddon(usesOf(plan.view, namedTargets(plan, [target])), options.addon, [target], { single: true });
}

async function referencesIn(search: Search, view: View): Promise<References> {
  return (await usesIn(search, view)).flatMap(({ references }) => references) as unknown as References;
}

async function judgeStep(search: Search, state: State, version: string, url?: string): Promise<UpgradeStep> {
  const { project, target, options, fetcher } = search;
  const flags = Object.entries({ addon: options.addon, version, url });
  const words = flags.flatMap(([flag, value]) => (value ? [`--${flag}`, value] : []));
  const commandWith = (...more: string[]) => `addonpin pin ${[...words, ...more, target].map(shellWord).join(' ')}`;
  const step = { version, command: commandWith(), migrations: [], reports: [] };
  const subset = { fetcher, view: state.view, found: new Map(), leavesOut: () => false };
  const result = await planPin(project, [target], { ...options, subset, version, url, fix: true }).catch(asFailure);
  if (result instanceof Failure) {
    // A network or login failure says nothing about this release, so the search ends.
    if (result.cause === 'unreachable' || result.cause === 'unauthorised') throw result;
    return { ...step, notes: [failureAsFinding(result)] };
  }
  const { tree } = draftOf(state.view);
  for (const { path, after } of result.changes) {
    if (after) tree.write(path, after);
    else tree.remove(path);
  }
  const { stored, ...judged } = withStoredVersions(result.reports, state.stored);
  const isBuilt = !result.reports.some((report) => hasRule(report, 'build-broken'));
  const { notes, refusal } = result;
  return {
    ...step,
    ...judged,
    ...(findingsOfStep(result).some(isFix) && { command: commandWith('--fix') }),
    notes,
    failure: refusal && `${refusal.message} ${refusal.remedy?.replace(/^Nothing was changed\. |\n.*/g, '') ?? ''}`,
    next: isBuilt ? { view: viewOf(tree), stored } : undefined,
  };
}

const lacksFile = ({ notes }: UpgradeStep): boolean => notes.some(({ rule }) => rule === 'missing-path');

/** Of the files that resemble a missing one, the one whose objects and images are closest to what is deployed. */
async function newAddress(search: Search, state: State, references: References, release: Numbered) {
  const found = references.filter(takesUrl).map(async (reference) => {
    if (await firstAvailable([reference], [release], search.fetcher)) return [];
    return (await destinationOf(reference.remote, release).remote.lookalikes?.()) ?? [];
  });
  const tried = [];
  for (const url of unique((await Promise.all(found)).flat())) {
    const { reports, next } = await judgeStep(search, state, release.name, url);
    const total = (of: (report: Report) => unknown[]): number => reports.flatMap(of).length;
    const newImages = total(({ images }) => images.filter(({ before }) => before.length === 0));
    const [lost, gained] = [total(({ removed }) => removed), total(({ added }) => added) + newImages];
    const kept = total(({ present }) => present) - total(({ added }) => added);
    if (next && kept > 0) tried.push({ url, view: next.view, lost, gained });
  }
  const [best, ...others] = tried.sort((a, b) => a.lost - b.lost || a.gained - b.gained);
  if (!best) return undefined;
  const finding: Finding = {
    rule: 'missing-path',
    severity: 'warning',
    ...placeOf(references[0]),
    message: `The file has moved in ${release.name}. ${best.url} is the most like it.`,
    remedy: `Check that it is the one you want${others.length > 0 ? `, and not ${truncate(others.map(({ url }) => url))}` : ''}.`,
  };
  return { ...best, finding };
}

/** Judges steps from one state, each once. It gives undefined for a release that lacks a file which later ones have. */
function stepsFrom(search: Search, state: State, references: References, ahead: readonly Numbered[], moved?: Remote) {
  const known = new Map<Numbered, Promise<UpgradeStep | undefined>>();
  return (release: Numbered) =>
    memoize(known, release, async () => {
      const step = await judgeStep(search, state, release.name, moved?.at(release.name).url);
      const later = lacksFile(step) ? ahead.slice(ahead.indexOf(release) + 1) : [];
      const asked = unique([...later.slice(-1), ...later.slice(0, LONGEST_GAP)]);
      return (await firstAvailable(references, asked, search.fetcher)) ? undefined : step;
    });
}

type Judge = ReturnType<typeof stepsFrom>;

/** The longest step without obstacles. Failing that, the longest whose obstacles the very next release has too. */
async function longestStep(judge: Judge, ahead: readonly Numbered[]): Promise<UpgradeStep | undefined> {
  const furthest = async (releases: readonly Numbered[], unavoidable: readonly string[]) => {
    const release = await lastPassing(releases, async (candidate) => {
      const step = await judge(candidate);
      return step && obstaclesOf(step).every((obstacle) => unavoidable.includes(obstacle));
    });
    return release && judge(release);
  };
  // The notes of the last release tell of all the stops that upstream demands on the way.
  const last = ahead.at(-1);
  const whole = last && (await judge(last));
  const ends = (whole ? findingsOfStep(whole) : [])
    .map(({ stopAt }) => (stopAt ? ahead.findLastIndex(({ version }) => inRange(version, stopAt)) : -1))
    .filter((index) => index >= 0);
  const within = ahead.slice(0, Math.min(ahead.length, ...ends) + 1);
  const free = await furthest(within, []);
  if (free) return free;
  for (const release of within) {
    const first = await judge(release);
    if (first) return first.next ? furthest(within, obstaclesOf(first)) : first;
  }
  return whole;
}

async function releasesAhead(search: Search, references: References, view: View) {
  const [{ lock }, { to, prerelease }] = [view, search.options];
  const [place] = references;
  const { addon } = place.remote;
  requirePinnable(references);
  const versions = unique(references.map(({ remote }) => lock.releaseOf(remote) ?? 'no version'));
  if (versions.length > 1) {
    throw new Failure(`${addon} is at ${truncate(versions)} here.`, { remedy: 'Name a target that has one version.' });
  }
  const { current, version, releases } = await newerReleases(references, lock, prerelease);
  if (!releases) throw new Failure(`The host of ${addon} does not list its versions.`, { place });
  if (!version || (lock.isFloating(place.remote) && !place.vendored)) {
    throw new Failure(`${addon} is not at a release.`, { place, remedy: 'Freeze it first, with `addonpin pin`.' });
  }
  const uses = await usesIn(search, view);
  // A hold on the whole addon is left out: it ends some day, and says nothing against a release.
  const ofReleases = { ...view, config: { ...view.config, holds: view.config.holds.filter((hold) => hold.version) } };
  const passingOverHolds = async (newestFirst: readonly Numbered[], ...named: Numbered[]) => {
    const reasons = new Map<Numbered, string>();
    for (const release of newestFirst) {
      for (const use of uses) {
        const stop = await whyStopped(search.project, ofReleases, use, release.name);
        if (stop) reasons.set(release, stop.message);
      }
    }
    const ahead = [...newestFirst.filter((release) => !reasons.has(release)).reverse(), ...named];
    return { current, ahead, held: [...reasons.values()] };
  };
  if (to === undefined) return passingOverHolds(releases);
  const [end] = selectReleases((await place.remote.releases()) ?? [], { wanted: to, current, prereleases: prerelease });
  const last = parseVersion(end?.name);
  if (!end || !last) throw new Failure(`${addon} has no release ${to}.`, { cause: 'missing-version', place });
  const order = compareVersions(last, version);
  if (order < 0) throw new Failure(`${addon} is at ${current}, which is past ${end.name}.`, { place });
  const between = releases.filter((release) => compareVersions(release.version, last) < 0);
  if (order === 0) return passingOverHolds([]);
  const final = { ...end, version: last };
  // A held release is a stop only where the user names it in full.
  return isSameRelease(to, end.name) ? passingOverHolds(between, final) : passingOverHolds([final, ...between]);
}

export async function findUpgradePath(project: Project, target: string, options: PathOptions) {
  const search = { project, target, options, fetcher: new Fetcher() };
  const view = viewOf(project.tree);
  const inCluster = settingsFor(options, view.config).live?.storedVersions();
  if (inCluster instanceof Failure) throw inCluster;
  const start = await referencesIn(search, view);
  const { current, ahead: all, held } = await releasesAhead(search, start, view);

  const steps: UpgradeStep[] = [];
  let clearUpTo: Numbered | undefined;
  let state: State | undefined = { view, stored: inCluster ?? new Map() };
  for (let ahead = all; state && ahead.length > 0;) {
    const references = await referencesIn(search, state.view);
    const judge = stepsFrom(search, state, references, ahead);
    let step = await longestStep(judge, ahead);
    if (!step) break;
    const index = ahead.findIndex(({ name }) => name === step?.version);
    if (steps.length === 0) {
      clearUpTo = await lastPassing(ahead.slice(0, index + 1), async (release) => {
        const tried = await judge(release);
        const findings = tried ? findingsOfStep(tried) : [];
        return tried && !tried.failure && !findings.some(isFix) && verdictOf(findings) === 'clear';
      });
    }
    const moved: Awaited<ReturnType<typeof newAddress>> | false =
      lacksFile(step) && ahead[index] && (await newAddress(search, state, references, ahead[index]));
    if (moved) {
      const rest = ahead.slice(index);
      const there = stepsFrom(
        search,
        state,
        await referencesIn(search, moved.view),
        rest,
        parseRemote(moved.url, 'either', view.config.upstreams),
      );
      step = (await longestStep(there, rest)) ?? step;
      step = { ...step, notes: [moved.finding, ...step.notes] };
    }
    steps.push(step);
    state = step.next;
    ahead = ahead.slice(ahead.findIndex(({ name }) => name === step.version) + 1);
  }
  const to = all.at(-1)?.name ?? current;
  return { addon: start[0].remote.addon, from: current, to, clearUpTo: clearUpTo?.name ?? null, held, steps };
}
