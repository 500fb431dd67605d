// Quotes the upgrade notes that name a setting of the user's or announce a breaking change, and points to the rest.
import { setTimeout as sleep } from 'node:timers/promises';
import { groupBy, truncate, unique, uniqueBy } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { LIMITS } from '../../base/limits.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import type { Deployment } from '../../model/deployment.ts';
import { read, type States, type Target } from '../../model/format.ts';
import type { Step, VersionMove } from '../../report/compare/comparison.ts';
import { oneLine } from '../../system/terminal.ts';
import { compareVersions, parseVersion } from '../../versions/version.ts';
import { breakingChangeIn } from './breaking.ts';
import {
  CHANGES_ANNOTATION,
  chartNotes,
  checkoutNotes,
  contentOf,
  fetchedNotes,
  repositoryOf,
  type Upgrade,
} from './gather.ts';
import { helmSettings } from './helm-settings.ts';
import { manifestSettings, type ObjectSetting } from './manifest-settings.ts';
import { isWarning, mentionsOf, type Mention, type Setting } from './match.ts';
import type { Passage } from './passages.ts';
import { demandedStops } from './stops.ts';

// A value that is dead and that the upgrade notes name gets one finding, with both facts.

export function withNotesFolded<T extends Finding>(findings: readonly T[]): T[] {
  const dead = findings.filter(({ rule }) => rule === 'dead-value');
  const covers = (deadValue: Finding, note: Finding, setting: string): boolean =>
    deadValue.file === note.file && deadValue.settings?.includes(setting) === true;
  const folded = findings.filter(
    (note) =>
      note.quote && note.settings?.every((setting) => dead.some((deadValue) => covers(deadValue, note, setting))),
  );
  return findings.flatMap((finding) => {
    if (folded.includes(finding)) return [];
    const notes = folded.filter((note) => note.settings?.some((setting) => covers(finding, note, setting)));
    const [first] = notes;
    if (!first || !dead.includes(finding)) return [finding];
    const message = [finding.message, ...notes.map(({ quote }) => quote)].join(' ');
    return [{ ...finding, message, remedy: first.remedy, links: first.links }];
  });
}

const LONGEST_QUOTE = 320;
const MOST_QUOTES = 3;
const MOST_MANIFESTS = 500;

type Deployments = () => Promise<Deployment[]>;

function upgradeOf({ after: view }: States, target: Target, upstream: string | undefined, step: Step): Upgrade[] {
  const [old, next] = [parseVersion(step.from), parseVersion(step.to)];
  if (!old || !next || old.family !== next.family || compareVersions(old, next) >= 0) return [];
  const references = read(view, target).references.filter(({ remote }) => remote.upstream === upstream);
  const reference = references.find(({ remote }) => view.lock.releaseOf(remote) === step.to) ?? references[0];
  return reference ? [{ reference, release: step.to, from: old.numbers, to: next.numbers }] : [];
}

function isPatchRelease({ from, to }: Upgrade): boolean {
  return from[0] === to[0] && from[1] === to[1];
}

/** The page's address on its git host, if that host's routes are known. */
function linkTo({ file, link }: Passage, { reference: { remote }, release }: Upgrade): string | undefined {
  if (remote.kind === 'chart') return link;
  const [host = ''] = remote.upstream.split('/');
  const route = /gitlab/.test(host)
    ? '-/blob'
    : /github/.test(host)
      ? 'blob'
      : /gitea|codeberg|forgejo/.test(host) && 'src/tag';
  return route ? encodeURI(`https://${remote.upstream}/${route}/${release}/${file}`) : undefined;
}

function linksTo(passages: readonly Passage[], upgrade: Upgrade): string[] | undefined {
  const links = unique(passages.flatMap((passage) => linkTo(passage, upgrade) ?? []));
  return links.length > 0 ? links : undefined;
}

function excerptOf(text: string, longest: number): string {
  return `"${text.length > longest ? `${text.slice(0, longest)}…` : text}"`;
}

function sourceOf(passage: Passage, upgrade: Upgrade): string {
  const { file, link } = passage;
  if (upgrade.reference.remote.kind !== 'chart' || link?.endsWith(`/${file}`)) return linkTo(passage, upgrade) ?? file;
  return `the chart's ${file}${link ? ` (see ${link})` : ''}`;
}

const byVersion = (a: Passage, b: Passage): number => a.version.localeCompare(b.version, 'en', { numeric: true });

/** One warning for the whole upgrade, which quotes the first breaking change of a few versions. */
function breakingWarning(breaking: readonly Passage[], upgrade: Upgrade): Finding[] {
  const firsts = uniqueBy(breaking.toSorted(byVersion), ({ version }) => version.replace(/(\.[0x])+$/, ''));
  if (firsts.length === 0) return [];
  const quoted = firsts.slice(0, MOST_QUOTES);
  const quotes = quoted.map(
    (passage) =>
      `${passage.version}: ${excerptOf(breakingChangeIn(passage) ?? '', LONGEST_QUOTE / Math.min(quoted.length, 2))}`,
  );
  const rest = firsts.slice(MOST_QUOTES).map(({ version }) => version);
  const more = rest.length > 0 ? `, and in ${truncate(rest)}` : '';
  const sources = unique(firsts.map((passage) => sourceOf(passage, upgrade)));
  return [
    {
      rule: 'upgrade-note',
      severity: 'warning',
      message: oneLine(
        `${upgrade.reference.remote.addon} announces breaking changes in ${quotes.join(', in ')}${more}`,
      ),
      remedy: oneLine(`Check whether they affect you, in ${truncate(sources, 6)}.`),
      links: linksTo(firsts, upgrade),
    },
  ];
}

function warningsOf(mentions: readonly Mention[], upgrade: Upgrade): Finding[] {
  const { addon } = upgrade.reference.remote;
  return [...groupBy(mentions, ({ sentence }) => sentence).values()].map((group) => {
    const [{ setting, passage, sentence }] = group;
    const settings = unique(group.map((mention) => mention.setting.name));
    const quote = oneLine(`The notes of ${addon} ${passage.version} say: ${excerptOf(sentence, LONGEST_QUOTE)}`);
    return {
      rule: 'upgrade-note',
      severity: 'warning',
      ...placeOf(setting.place),
      message: oneLine(`You set ${truncate(settings, 3)}. ${quote}`),
      remedy: oneLine(`Read the rest in ${sourceOf(passage, upgrade)}.`),
      settings,
      quote,
      links: linksTo([passage], upgrade),
    };
  });
}

function stopWarnings(passages: readonly Passage[], upgrade: Upgrade): Finding[] {
  const { addon } = upgrade.reference.remote;
  return uniqueBy(demandedStops(passages, upgrade), ({ range }) => range).map(({ range, sentence, passage }) => ({
    rule: 'upgrade-note',
    severity: 'warning',
    message: oneLine(
      `The notes of ${addon} ${passage.version} demand a stop on the way: ${excerptOf(sentence, LONGEST_QUOTE)}`,
    ),
    remedy: '`addonpin upgrade-path` gives the steps.',
    stopAt: range,
  }));
}

/** A note that links the pages which no warning quotes. A changelog is linked only if it has a breaking change. */
function pointerTo(passages: readonly Passage[], quoted: readonly Passage[], upgrade: Upgrade): Finding[] {
  const isQuoted = ({ file, version }: Passage): boolean =>
    quoted.some((passage) => passage.file === file && passage.version === version);
  const telling = passages.filter((passage) => passage.isGuidance || isWarning(passage.text, false));
  // The annotation repeats the changelog, where a chart has both.
  const isRepeated = ({ file, version }: Passage): boolean =>
    file === CHANGES_ANNOTATION && telling.some((other) => other.file !== file && other.version === version);
  const rest = telling.filter((passage) => !isQuoted(passage) && !isRepeated(passage));
  if (rest.length === 0) return [];
  const ordered = rest.toSorted(byVersion);
  const { addon, kind } = upgrade.reference.remote;
  const versions = truncate(unique(ordered.map(({ version }) => version)), 8);
  const pages = truncate(unique(ordered.map((passage) => sourceOf(passage, upgrade))), 6);
  const where = kind === 'chart' ? ` in ${pages}.` : `: ${pages}`;
  const message = oneLine(`${addon} has upgrade notes for ${versions}${where}`);
  return [{ rule: 'upgrade-note', severity: 'note', message, links: linksTo(ordered, upgrade) }];
}

/** Leaves out what is set on the user's own objects, or on those of another addon. */
async function onUpstreamObjects(states: States, target: Target, upgrade: Upgrade, settings: readonly ObjectSetting[]) {
  if (settings.length === 0) return [];
  const { upstream } = upgrade.reference.remote;
  const references = read(states.after, target).references.filter(({ remote }) => remote.upstream === upstream);
  const texts = references.map(async (reference) => {
    const { tree, entry } = await contentOf(states, reference);
    if (tree.locate(entry)?.type === 'file') return [tree.read(entry)];
    // A git base usually includes its neighbours.
    const top = reference.vendored ?? entry.split('/')[0] ?? '.';
    const files = tree
      .walk(top)
      .filter((file) => /\.ya?ml$/.test(file))
      .slice(0, MOST_MANIFESTS);
    tree.prefetch(files);
    return files.map((file) => tree.read(file));
  });
  const manifests = (await Promise.all(texts)).flat();
  // A patch may select by a pattern, or by nothing.
  return settings.filter(
    ({ object }) => !object || /[^\w.-]/.test(object) || manifests.some((bytes) => bytes?.includes(object)),
  );
}

/** Whether the notes need a download of their own, beside that of the render. */
function isFetchedApart({ remote: { kind }, vendored }: Upgrade['reference']): boolean {
  return kind === 'file' || (kind === 'git' && vendored !== undefined);
}

async function findingsOf(states: States, target: Target, upgrade: Upgrade, deployments: Deployments) {
  const { reference } = upgrade;
  const { kind } = reference.remote;
  const isFetched = isFetchedApart(reference);
  if (kind !== 'chart' && (isPatchRelease(upgrade) || (kind !== 'git' && kind !== 'file'))) return [];
  const url = repositoryOf(reference);
  if (isFetched && !url) return [];
  const passages = await (isFetched && url
    ? fetchedNotes(states, url, upgrade)
    : (kind === 'chart' ? chartNotes : checkoutNotes)(states, upgrade));
  if (passages.length === 0) return [];

  // Failures are ignored here, because the report already names each deployment that cannot be read.
  const orNone = <T>(work: Promise<T[]>): Promise<T[]> => work.catch((error) => (asFailure(error), []));
  const deployed = await orNone(deployments());
  const releases = isFetched ? [] : deployed;
  const values = await Promise.all(releases.map((release) => orNone(helmSettings(states, release, reference.remote))));
  // An Application or a Flux Kustomization can hold patches too.
  const deployers = deployed.map(({ place }) => place.file);
  const patched = manifestSettings(states.after, target, deployers);
  const named = new Set(mentionsOf(patched, passages).map(({ setting }) => setting));
  const own = await onUpstreamObjects(
    states,
    target,
    upgrade,
    patched.filter((setting) => named.has(setting)),
  );
  const settings: Setting[] = uniqueBy([...values.flat(), ...own], ({ name }) => name);
  const mentions = mentionsOf(settings, passages);
  const quoted = mentions.map(({ passage }) => passage);
  const breaking = passages.filter((passage) => !quoted.includes(passage) && breakingChangeIn(passage));
  return [
    ...stopWarnings(passages, upgrade),
    ...warningsOf(mentions, upgrade),
    ...breakingWarning(breaking, upgrade),
    ...(isPatchRelease(upgrade) ? [] : pointerTo(passages, [...quoted, ...breaking], upgrade)),
  ];
}

/** A host that refuses does so every time. One that is slow or down must not decide the verdict by chance. */
function notRead({ reference, release }: Upgrade, { cause }: Failure): Finding[] {
  // The render needs the same download, and reports its failure.
  if (!isFetchedApart(reference)) return [];
  const message = `The upgrade notes of ${reference.remote.addon} ${release} could not be fetched, so they were not checked for breaking changes or your settings.`;
  if (cause !== 'unreachable') return [{ rule: 'upgrade-note', severity: 'note', message }];
  const remedy = 'Run this again, raise ADDONPIN_TIMEOUT if the git host is slow, or read the notes yourself.';
  return [{ rule: 'upgrade-note', severity: 'warning', message, remedy }];
}

export interface UpgradeNotes {
  upstream: string;
  step: Step;
  findings: Finding[];
}

/** The findings on these moves. Where releases of one chart take different steps, each gets the notes on its own. */
export function notesOn(moves: readonly VersionMove[], notes: readonly UpgradeNotes[]): Finding[] {
  return moves.flatMap(({ upstream, steps = [] }) =>
    notes
      .filter((note) => note.upstream === upstream)
      .filter(({ step }) => steps.length === 0 || steps.some(({ from, to }) => from === step.from && to === step.to))
      .flatMap(({ findings }) => findings),
  );
}

/** Starts to gather the notes, beside the render. The function that it returns gives the findings. */
export function gatherUpgradeNotes(
  states: States,
  target: Target,
  moves: Promise<VersionMove[]>,
  deployments: Deployments,
): () => Promise<UpgradeNotes[]> {
  const started = moves.then((all) =>
    all
      .flatMap(({ upstream, steps = [] }) =>
        steps.flatMap((step) => upgradeOf(states, target, upstream, step).map((upgrade) => ({ step, upgrade }))),
      )
      .map(({ step, upgrade }) => ({
        step,
        upgrade,
        work: findingsOf(states, target, upgrade, deployments).catch((error: unknown) => ({ error })),
      })),
  );
  // The caller awaits `moves` too, and gets its failure from there.
  started.catch(() => undefined);
  return async () => {
    const error = new Failure('The notes took too long.', { cause: 'unreachable' });
    const timeout = sleep(LIMITS.stallSeconds * 1000, { error }, { ref: false });
    const findings = (await started).map(async ({ step, upgrade, work }) => {
      const result = await (isFetchedApart(upgrade.reference) ? Promise.race([work, timeout]) : work);
      const { upstream } = upgrade.reference.remote;
      return { upstream, step, findings: Array.isArray(result) ? result : notRead(upgrade, asFailure(result.error)) };
    });
    return Promise.all(findings);
  };
}
