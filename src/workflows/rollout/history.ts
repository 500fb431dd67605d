// Which versions targets have had of an addon, and since when, by the git history of the checkout.
import { memoize, once, unique } from '../../base/collections.ts';
import { asFailure, attempt, Failure } from '../../base/failure.ts';
import { loadParsers } from '../../formats/targets.ts';
import { Repository } from '../../git/repository.ts';
import { exists, read } from '../../model/format.ts';
import { LOCK_FILE, readLock } from '../../project/lock.ts';
import type { Project, View } from '../../project/project.ts';
import { git, nulSeparated, tryGit } from '../../system/git.ts';
import { dirname, isWithin, relative } from '../../tree/paths.ts';
import { TreeAtRef } from '../../tree/tree-at-ref.ts';
import { bareVersion } from '../../versions/version.ts';
import type { VersionUse } from '../plan/uses.ts';
import { releasesOf, usesIn } from './overlays.ts';

type Subject = Pick<VersionUse, 'target' | 'upstream' | 'applications'>;

/** A stretch of time in which some targets had the same releases. */
export interface Period {
  /** Sorted. Empty where none of the targets had the addon, or could be read. */
  releases: (string | undefined)[];
  /** The committer date of its first commit. Undefined if it is not committed. */
  since: Date | undefined;
  /** The project at the end of the period, and the addon as the targets used it then. */
  view: View;
  uses: VersionUse[];
}

interface Commit {
  id: string;
  date: Date;
  /** Undefined for the oldest commit that the clone has. */
  parent: string | undefined;
  changes: { path: string; isDeleted: boolean }[];
}

const PAGE = 200;

/** Follows first parents only, so a version is dated from its merge into this branch. */
async function commitsFrom({ root: cwd, top }: Project, start: string): Promise<Commit[]> {
  const args = ['rev-list', '--first-parent', '--timestamp', '--parents', `--max-count=${PAGE}`, start, '--'];
  // This fails on a branch that has no commit yet.
  const lines = (await tryGit(args, { cwd })).stdout.toString().split('\n').filter(Boolean);
  const commits = lines.map((line): Commit => {
    const [seconds, id = '', parent] = line.split(' ');
    return { id, date: new Date(Number(seconds) * 1000), parent, changes: [] };
  });
  const input = commits.flatMap(({ id, parent }) => (parent ? `${id} ${parent}\n` : [])).join('');
  const diff = ['diff-tree', '--stdin', '-r', '-z', '--name-status', '--no-renames', '--ignore-submodules=none'];
  const fields = input ? nulSeparated(await git(diff, { cwd, input })) : [];
  let commit: Commit | undefined;
  for (let index = 0; index < fields.length; index++) {
    const field = fields[index] ?? '';
    if (field.length > 1) commit = commits.find(({ id }) => id === field);
    else commit?.changes.push({ path: relative(top, fields[++index] ?? ''), isDeleted: field === 'D' });
  }
  return commits;
}

/** The target no longer lists a deleted file, so that is matched by directory. A changed directory is a submodule. */
function touches({ changes, parent }: Commit, files: readonly string[]): boolean {
  return (
    !parent ||
    changes.some(({ path, isDeleted }) =>
      files.some((file) => isWithin(file, path) || (isDeleted && dirname(file) === dirname(path))),
    )
  );
}

/** The addon as these targets use it in another state of the project. */
export function sameUsesIn(view: View, subjects: readonly Subject[]): VersionUse[] {
  return subjects.flatMap(({ target, upstream, applications }) =>
    attempt(() => exists(view, target)) === true
      ? usesIn(view, target, applications).filter((use) => use.upstream === upstream)
      : [],
  );
}

function stateOf(view: View, subjects: readonly Subject[]) {
  const isAbsent = subjects.every(({ target }) => attempt(() => exists(view, target)) !== true);
  const uses = sameUsesIn(view, subjects);
  const files = unique(uses.flatMap(({ target }) => read(view, target).inputs()));
  return { view, uses, releases: releasesOf(view, uses).sort(), files, isAbsent };
}

/** Reads only as many commits as a question needs, and each of them once. */
export class History {
  readonly #project: Project;
  readonly #now: View;
  readonly #tip: string;
  readonly #pages = new Map<string, Promise<Commit[]>>();
  readonly #views = new Map<string, Promise<View | Failure>>();
  readonly #mentions = new Map<string, Promise<string | undefined>>();

  /** `now` is the project as it is, with any uncommitted edits, or as it was at the commit `tip`. */
  constructor(project: Project, now: View, tip = 'HEAD') {
    this.#tip = tip;
    this.#project = project;
    this.#now = now;
  }

  /** Whether older commits are missing, so that the oldest period may have begun earlier than it says. */
  readonly isShallow = once(async (): Promise<boolean> => {
    const { checkout } = this.#project;
    return checkout !== undefined && new Repository(checkout).isShallow();
  });

  async *#commits(): AsyncGenerator<Commit> {
    for (let start = this.#project.checkout && this.#tip; start;) {
      const from: string = start;
      const page = await memoize(this.#pages, from, () => commitsFrom(this.#project, from));
      yield* page;
      start = page.at(-1)?.parent;
    }
  }

  #viewAt(commit: string): Promise<View | Failure> {
    const open = async (): Promise<View> => {
      const tree = await TreeAtRef.open(this.#project.checkout ?? '', this.#project.tree, commit);
      return loadParsers({ tree, config: this.#now.config, lock: readLock(tree) });
    };
    return memoize(this.#views, commit, () => open().catch(asFailure));
  }

  /**
   * The files as they are, and then each committed state of the targets' files, newest first, whether or not the
   * version differs. It ends where none of the targets existed, or with the state before the commit `oldest`.
   */
  async *states(subjects: readonly Subject[], oldest?: string): AsyncGenerator<Period> {
    let state = stateOf(this.#now, subjects);
    let { files } = state;
    yield { ...state, since: undefined };
    let [isStale, isPastOldest] = [true, false];
    for await (const commit of this.#commits()) {
      if (isStale) {
        const view = await this.#viewAt(commit.id);
        state = view instanceof Failure ? { ...state, uses: [], releases: [] } : stateOf(view, subjects);
        if (state.isAbsent) return;
        if (state.uses.length > 0) ({ files } = state);
      }
      isStale = touches(commit, files);
      if (isStale || isPastOldest) yield { ...state, since: commit.date };
      if (isPastOldest) return;
      isPastOldest = commit.id === oldest;
    }
  }

  /** What the targets have now, and then each earlier set of releases, newest first. */
  async *periods(subjects: readonly Subject[], oldest?: string): AsyncGenerator<Period> {
    let period: Period | undefined;
    for await (const state of this.states(subjects, oldest)) {
      const isSame = period?.releases.join() === state.releases.join();
      if (period && !isSame) yield period;
      period = period && isSame ? { ...period, since: state.since } : state;
    }
    if (period) yield period;
  }

  /** Since when the targets have had the releases that they have now. Undefined if those are not committed. */
  async since(subjects: readonly Subject[]): Promise<Date | undefined> {
    for await (const { since } of this.periods(subjects)) return since;
    return undefined;
  }

  /** The oldest commit that names the release in the lock or near the targets' files. No target had it earlier. */
  firstMention(subjects: readonly Subject[], release: string): Promise<string | undefined> {
    const { checkout, root: cwd } = this.#project;
    const paths = unique([LOCK_FILE, ...stateOf(this.#now, subjects).files.map(dirname)]);
    const input = [this.#tip, '--', ...paths.map((path) => `:(literal)${path}`), ''].join('\n');
    const search = async (): Promise<string | undefined> => {
      const flags = ['--first-parent', '-m', '--root', '--no-patch', '--no-textconv', '--no-show-signature'];
      const args = ['log', ...flags, '--no-renames', '--format=%H', `-S${bareVersion(release)}`, '--stdin'];
      const { stdout } = await tryGit(args, { cwd, input });
      return stdout.toString().split('\n').findLast(Boolean);
    };
    return memoize(this.#mentions, `${release}\n${input}`, async () => checkout && search());
  }
}

const histories = new WeakMap<View, History>();

export function historyOf(project: Project, now: View): History {
  return memoize(histories, now, () => new History(project, now));
}
