// For `rollback`: takes back the edits of values and patches that were committed together with a version.
// Such a commit may hold anything else too, so its hunks are tried in a draft, and kept by what they do to the settings.
import { isDeepStrictEqual } from 'node:util';
import { diffArrays } from 'diff';
import { truncate, unique } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { dotted } from '../../compare/values/paths.ts';
import { textOf } from '../../compare/values/settings.ts';
import { read } from '../../model/format.ts';
import { draftOf, type View } from '../../project/project.ts';
import type { Plan, TextEdit } from '../plan/plan.ts';
import type { VersionUse } from '../plan/uses.ts';
import { editForTarget } from './own-file.ts';
import { identityOf, patchesOf } from './patches.ts';
import { releasesOf } from './values.ts';

/** The project just before and just after a change of a target's version. */
export type VersionStep = readonly [earlier: View, later: View];

/** The values of each release, the patches and the versions of one target, each by a key that all states share. */
type Settings = Map<string, { entries: Map<string, unknown>; files: string[]; chart?: string | undefined }>;

const [PATCHES, VERSIONS] = ['patches', 'versions'];
const MARK = '# addonpin:';

/** Gives `removed` lines of the later text, from `start`, the lines that the earlier text had there. */
interface Hunk {
  file: string;
  later: string[];
  start: number;
  removed: number;
  lines: string[];
}

type SameLine = (a: string, b: string) => boolean;

const linesOf = (text: string): string[] => text.split(/(?<=\n)/);

async function settingsIn(plan: Plan, view: View, { target, references }: VersionUse): Promise<Settings> {
  const setOf = (names: string[]) => new Map(names.map((name) => [name, true]));
  const { references: all, problems } = read(view, target);
  const settings: Settings = new Map();
  const versions = [...all.map(({ remote }) => remote.text), ...problems.map(({ message }) => message)];
  settings.set(VERSIONS, { entries: setOf(versions), files: [] });
  if (target.format.layering && references[0].canVendor) {
    const patches = patchesOf(view, target).filter(({ text }) => !text.startsWith(MARK));
    const files = patches.flatMap(({ file, kustomization }) => [file, kustomization.file]);
    settings.set(PATCHES, { entries: setOf(patches.map(identityOf)), files });
  }
  for (const [key, { values, files, release, given }] of await releasesOf(plan, view, [target])) {
    const chart = (release.entry?.reference ?? given.deployment.spec.content).remote?.text;
    settings.set(key, { entries: new Map(values.map(({ path, value }) => [dotted(path), value])), files, chart });
  }
  return settings;
}

function hunksOf(file: string, [earlier, after]: VersionStep, comparator: SameLine): Hunk[] {
  const later = linesOf(textOf(after, file));
  const hunks: Hunk[] = [];
  let [start, open]: [number, Hunk | undefined] = [0, undefined];
  for (const { added, removed, value } of diffArrays(later, linesOf(textOf(earlier, file)), { comparator })) {
    if (!added && !removed) open = undefined;
    else if (!open) hunks.push((open = { file, later, start, removed: 0, lines: [] }));
    if (open && added) open.lines.push(...value);
    if (open && removed) open.removed += value.length;
    if (!added) start += value.length;
  }
  // The overrides that addonpin has marked go back with the version itself.
  return hunks.filter(
    (hunk) => ![...hunk.lines, ...later.slice(hunk.start, hunk.start + hunk.removed)].join('').includes(MARK),
  );
}

/** Leaves out each hunk whose lines have been edited since. */
function reverting(hunks: readonly Hunk[], comparator: SameLine): TextEdit {
  return (text) => {
    const now = linesOf(text);
    const placed = hunks.flatMap(({ later, start, removed, lines }) => {
      let position = 0;
      const positions = diffArrays(later, now, { comparator }).flatMap((part) => {
        const first = position;
        if (!part.removed) position += part.count;
        return part.added ? [] : part.value.map((_line, index) => (part.removed ? NaN : first + index));
      });
      // An insertion has no lines of its own, so it needs both its neighbours.
      const own = [-1, ...positions, now.length].slice(start + Number(removed > 0), start + 1 + (removed || 1));
      const [first = NaN] = own;
      const isIntact = own.every((line, index) => line === first + index);
      return isIntact ? { start: removed > 0 ? first : first + 1, removed, lines } : [];
    });
    for (const { start, removed, lines } of placed.sort((a, b) => b.start - a.start)) {
      now.splice(start, removed, ...lines);
    }
    return now.join('');
  };
}

/** The settings of what has moved, less the changes of each step. `isPartial` says that some could not be followed. */
async function wantedSettings(plan: Plan, use: VersionUse, steps: readonly VersionStep[], now: Settings) {
  const start = await settingsIn(plan, plan.before, use);
  const wanted = new Map<string, Map<string, unknown>>();
  const files: string[] = [];
  let isPartial = false;
  for (const step of steps) {
    const [earlier, later] = await Promise.all(step.map((view) => settingsIn(plan, view, use).catch(asFailure)));
    const [from, to] = step.map((view) =>
      read(view, use.target).references.flatMap(({ remote }) => (remote.upstream === use.upstream ? [] : remote.text)),
    );
    for (const [key, { entries, chart }] of now) {
      const [was, became] = [earlier, later].map((state) => (state instanceof Failure ? undefined : state?.get(key)));
      // Where several addons moved at once, nothing tells which of them a patch or a wrapper's value was for.
      const isOwn = chart ? chart !== start.get(key)?.chart : key !== VERSIONS && isDeepStrictEqual(from, to);
      isPartial ||= isOwn && entries.size > 0 && !(was && became);
      if (!isOwn || !was || !became) continue;
      files.push(...was.files, ...became.files);
      const own = new Map(wanted.get(key) ?? entries);
      const isAs = (state: typeof was, name: string) => isDeepStrictEqual(own.get(name), state.entries.get(name));
      const edited = unique([...was.entries.keys(), ...became.entries.keys()]).filter(
        (name) => !isDeepStrictEqual(was.entries.get(name), became.entries.get(name)) && !isAs(was, name),
      );
      // A new key with an edited value has to move, and so must not be replaced by the old key with the old value.
      const isEditedAgain = !edited.every((name) => isAs(became, name));
      isPartial ||= isEditedAgain;
      for (const name of isEditedAgain ? [] : edited) {
        if (was.entries.has(name)) own.set(name, was.entries.get(name));
        else own.delete(name);
      }
      if (!isDeepStrictEqual(own, entries) || wanted.has(key)) wanted.set(key, own);
    }
  }
  return { wanted, files: unique(files), isPartial };
}

/** `steps` are those that the target goes back over, newest first. What is left of their edits gets a warning. */
export async function restoreSettings(plan: Plan, use: VersionUse, steps: readonly VersionStep[]): Promise<void> {
  const { view } = plan;
  const { target, references } = use;
  const { addon } = references[0].remote;
  const now = await settingsIn(plan, view, use);
  const { wanted, files, isPartial } = await wantedSettings(plan, use, steps, now);
  // The version has gone back already, so its line must not join a hunk or count as a later edit.
  const versionLines = new Set(
    [view, ...steps.flat()].flatMap((state) =>
      read(state, target).references.map(({ file, line = 0 }) => linesOf(textOf(state, file))[line - 1]),
    ),
  );
  const isSame: SameLine = (a, b) => a === b || (versionLines.has(a) && versionLines.has(b));
  const editsOf = (hunks: readonly Hunk[]) =>
    unique(hunks.map(({ file }) => file)).map((file) => {
      const own = hunks.filter((hunk) => hunk.file === file);
      return { file, line: (own[0]?.start ?? 0) + 1, edit: reverting(own, isSame) };
    });
  /** Undefined if the hunks leave the target unreadable. */
  const outcomeOf = async (hunks: readonly Hunk[]) => {
    const draft = draftOf(view);
    for (const { file, edit } of editsOf(hunks)) draft.tree.write(file, edit(textOf(view, file)) ?? '');
    const next = await settingsIn(plan, draft, use).catch(asFailure);
    if (next instanceof Failure || !isDeepStrictEqual(new Set(next.keys()), new Set(now.keys()))) return undefined;
    const differing = (from: (key: string) => unknown): string[] =>
      [...next].flatMap(([key, { entries }]) => (isDeepStrictEqual(entries, from(key)) ? [] : key));
    const changed = differing((key) => now.get(key)?.entries);
    return {
      isOwn: changed.length > 0 && changed.every((key) => wanted.has(key)),
      isWanted: differing((key) => wanted.get(key) ?? now.get(key)?.entries).length === 0,
    };
  };

  const left: string[] = [];
  if (wanted.size > 0) {
    const [own, unreadable]: [Hunk[], Hunk[]] = [[], []];
    for (const step of steps) {
      const kept = files.filter((file) => [view, ...step].every((state) => textOf(state, file)));
      for (const hunk of kept.flatMap((file) => hunksOf(file, step, isSame))) {
        const outcome = await outcomeOf([hunk]);
        if (!outcome || outcome.isOwn) (outcome ? own : unreadable).push(hunk);
      }
    }
    // Some hunks make sense only together, such as those with an opening and a closing brace.
    const hunks = (await outcomeOf(own))?.isWanted ? own : [...own, ...unreadable];
    const isProven = (await outcomeOf(hunks))?.isWanted;
    if (!isProven) left.push(target.path);
    for (const { file, line, edit } of isProven ? editsOf(hunks) : []) {
      const edited = await editForTarget(plan, target, file, edit);
      const message = `Took back the settings that came with the version of ${addon}.`;
      if (!edited) left.push(file);
      else {
        plan.notes.push({ rule: 'fixed', severity: 'note', message, file: edited, ...(edited === file && { line }) });
      }
    }
  }
  if (left.length === 0 && !isPartial) return;
  plan.note(target.path, {
    rule: 'rollout',
    severity: 'warning',
    message: `Settings in ${truncate(left.length > 0 ? left : [target.path])} came with the version of ${addon}, and could not be taken back as they were.`,
    remedy:
      'They were edited since, are shared, or could not be read. Compare them with the commit that brought the version.',
  });
}
