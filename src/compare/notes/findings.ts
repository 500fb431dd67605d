// Quotes the upgrade notes that name a setting of the user's, and points to the rest.
import { setTimeout as sleep } from 'node:timers/promises';
import { groupBy, truncate, unique, uniqueBy } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import type { Deployment } from '../../model/deployment.ts';
import { read, type States, type Target } from '../../model/format.ts';
import type { VersionMove } from '../../report/compare/comparison.ts';
import { oneLine } from '../../system/terminal.ts';
import { compareVersions, parseVersion } from '../../versions/version.ts';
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

// A value that is dead and that the upgrade notes name gets one finding, with both facts.

export function withNotesFolded<T extends Finding>(findings: readonly T[]): T[] {
  const dead = findings.filter(({ rule }) => rule === 'dead-value');
  const covers = (one: Finding, note: Finding, setting: string): boolean =>
    one.file === note.file && one.settings?.includes(setting) === true;
  const folded = findings.filter(
    (note) => note.quote && note.settings?.every((setting) => dead.some((one) => covers(one, note, setting))),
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

/** How long a finished report waits for notes. */
const WAIT_SECONDS = 5;
const LONGEST_QUOTE = 320;
const MOST_MANIFESTS = 500;

type Deployments = () => Promise<Deployment[]>;

function upgradeOf({ after: view }: States, target: Target, move: VersionMove): Upgrade[] {
  const { upstream, before = [], after = [] } = move;
  const sorted = (tags: readonly string[]) =>
    tags
      .flatMap((tag) => [parseVersion(tag) ?? []].flat().map((version) => ({ tag, ...version })))
      .sort(compareVersions);
  // A target may use two versions of an addon, and move only one.
  const [old] = sorted(before.filter((tag) => !after.includes(tag)));
  const next = sorted(after.filter((tag) => !before.includes(tag))).at(-1) ?? sorted(after).at(-1);
  if (!old || !next || old.family !== next.family || compareVersions(old, next) >= 0) return [];
  const references = read(view, target).references.filter(({ remote }) => remote.upstream === upstream);
  const reference = references.find(({ remote }) => view.lock.releaseOf(remote) === next.tag) ?? references[0];
  return reference ? [{ reference, release: next.tag, from: old.numbers, to: next.numbers }] : [];
}

function isPatchRelease({ from, to }: Upgrade): boolean {
  return from[0] === to[0] && from[1] === to[1];
}

/** The page's address on its git host, if that host's routes are known. */
function linkTo(file: string, { reference: { remote }, release }: Upgrade): string | undefined {
  if (remote.kind === 'chart') return undefined;
  const [host = ''] = remote.upstream.split('/');
  const route = /gitlab/.test(host)
    ? '-/blob'
    : /github/.test(host)
      ? 'blob'
      : /gitea|codeberg|forgejo/.test(host) && 'src/tag';
  return route ? encodeURI(`https://${remote.upstream}/${route}/${release}/${file}`) : undefined;
}

function linksTo(passages: readonly Passage[], upgrade: Upgrade): string[] | undefined {
  const links = unique(passages.flatMap(({ file }) => linkTo(file, upgrade) ?? []));
  return links.length > 0 ? links : undefined;
}

function warningsOf(mentions: readonly Mention[], upgrade: Upgrade): Finding[] {
  const { addon, kind } = upgrade.reference.remote;
  return [...groupBy(mentions, ({ sentence }) => sentence).values()].map((group) => {
    const [{ setting, passage, sentence }] = group;
    const settings = unique(group.map((one) => one.setting.name));
    const excerpt = sentence.length > LONGEST_QUOTE ? `${sentence.slice(0, LONGEST_QUOTE)}…` : sentence;
    const quote = oneLine(`The notes of ${addon} ${passage.version} say: "${excerpt}"`);
    const source = kind === 'chart' ? `the chart's ${passage.file}` : (linkTo(passage.file, upgrade) ?? passage.file);
    return {
      rule: 'upgrade-note',
      severity: 'warning',
      ...placeOf(setting.place),
      message: oneLine(`You set ${truncate(settings, 3)}. ${quote}`),
      remedy: oneLine(`Read the rest in ${source}.`),
      settings,
      quote,
      links: linksTo([passage], upgrade),
    };
  });
}

/** One note for the pages that no warning points to. A changelog counts only if it tells of a breaking change. */
function pointerTo(passages: readonly Passage[], quoted: readonly Mention[], upgrade: Upgrade): Finding[] {
  const isQuoted = ({ file, version }: Passage): boolean =>
    quoted.some(({ passage }) => passage.file === file && passage.version === version);
  const telling = passages.filter((passage) => passage.isGuidance || isWarning(passage.text, false));
  // The annotation repeats the changelog, where a chart has both.
  const isRepeated = ({ file, version }: Passage): boolean =>
    file === CHANGES_ANNOTATION && telling.some((other) => other.file !== file && other.version === version);
  const rest = telling.filter((one) => !isQuoted(one) && !isRepeated(one));
  if (rest.length === 0) return [];
  const ordered = rest.toSorted((a, b) => a.version.localeCompare(b.version, 'en', { numeric: true }));
  const { addon, kind } = upgrade.reference.remote;
  const versions = truncate(unique(ordered.map(({ version }) => version)), 8);
  const pages = truncate(unique(ordered.map(({ file }) => linkTo(file, upgrade) ?? file)), 6);
  const where = kind === 'chart' ? ` in the chart's ${pages}.` : `: ${pages}`;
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

async function findingsOf(states: States, target: Target, upgrade: Upgrade, deployments: Deployments) {
  const { reference } = upgrade;
  const { kind } = reference.remote;
  const isFetched = kind === 'file' || (kind === 'git' && reference.vendored !== undefined);
  if (kind !== 'chart' && (isPatchRelease(upgrade) || (kind !== 'git' && kind !== 'file'))) return [];
  const patched = kind === 'chart' ? [] : manifestSettings(states.after, target);
  const url = repositoryOf(reference);
  if (isFetched && (!url || patched.length === 0)) return [];
  const passages = await (isFetched && url
    ? fetchedNotes(states, url, upgrade)
    : (kind === 'chart' ? chartNotes : checkoutNotes)(states, upgrade));
  if (passages.length === 0) return [];

  // Where a deployment cannot be read, the report says so already.
  const orNone = <T>(work: Promise<T[]>): Promise<T[]> => work.catch((error) => (asFailure(error), []));
  const releases = isFetched ? [] : await orNone(deployments());
  const values = await Promise.all(releases.map((release) => orNone(helmSettings(states, release, reference.remote))));
  const named = new Set(mentionsOf(patched, passages).map(({ setting }) => setting));
  const own = await onUpstreamObjects(
    states,
    target,
    upgrade,
    patched.filter((one) => named.has(one)),
  );
  const settings: Setting[] = uniqueBy([...values.flat(), ...own], ({ name }) => name);
  const mentions = mentionsOf(settings, passages);
  return [...warningsOf(mentions, upgrade), ...(isPatchRelease(upgrade) ? [] : pointerTo(passages, mentions, upgrade))];
}

function notRead({ reference: { remote }, release }: Upgrade): Finding[] {
  // The render needs the same download, and reports its failure.
  if (remote.kind !== 'file') return [];
  const message = `The upgrade notes of ${remote.addon} ${release} could not be fetched, so your settings were not checked against them.`;
  return [{ rule: 'upgrade-note', severity: 'note', message }];
}

/** Starts to gather the notes, beside the render. The function that it returns gives the findings, by upstream. */
export function gatherUpgradeNotes(
  states: States,
  target: Target,
  moves: Promise<VersionMove[]>,
  deployments: Deployments,
): () => Promise<Map<string, Finding[]>> {
  const started = moves.then((all) =>
    all
      .flatMap((move) => upgradeOf(states, target, move))
      .map((upgrade) => ({
        upgrade,
        work: findingsOf(states, target, upgrade, deployments).catch((error: unknown) => ({ error })),
      })),
  );
  // The caller awaits `moves` too, and gets its failure from there.
  started.catch(() => undefined);
  return async () => {
    const timeout = sleep(WAIT_SECONDS * 1000, { error: new Failure('The notes took too long.') }, { ref: false });
    const findings = (await started).map(async ({ upgrade, work }) => {
      const result = await Promise.race([work, timeout]);
      if (!Array.isArray(result)) asFailure(result.error);
      return [upgrade.reference.remote.upstream, Array.isArray(result) ? result : notRead(upgrade)] as const;
    });
    return new Map(await Promise.all(findings));
  };
}
