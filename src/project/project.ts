import fs from 'node:fs';
import path from 'node:path';
import { memoize } from '../base/collections.ts';
import { currentContext, fromWorkingDirectory } from '../base/context.ts';
import { errorCode, errorMessage, Failure } from '../base/failure.ts';
import { cacheDirectory, cacheHome, sha256 } from '../system/cache.ts';
import { tryGitSync } from '../system/git.ts';
import { log, progress } from '../system/terminal.ts';
import { CheckoutTree } from '../tree/checkout-tree.ts';
import { DiskTree, toTreePath } from '../tree/disk-tree.ts';
import { Draft, type Change } from '../tree/draft.ts';
import { basename, dirname, isWithin, leavesTree } from '../tree/paths.ts';
import { acquireRunLock } from '../tree/run-lock.ts';
import { applyChanges, hasUnfinishedPlan, recover, type Recovery } from '../tree/transaction.ts';
import type { Tree } from '../tree/tree.ts';
import type { Config } from './config-schema.ts';
import { CONFIG_NAMES, findConfigDirectory, findUp, readConfig } from './config.ts';
import { LOCK_FILE, readLock, type Lock } from './lock.ts';
import { isIgnored } from './policy.ts';

/** One state of a project: on disk, at a commit, or as a plan would leave it. */
export interface View {
  readonly tree: Tree;
  readonly config: Config;
  readonly lock: Lock;
}

export interface DraftView extends View {
  readonly tree: Draft;
}

export function viewOf(tree: Tree): View {
  return { tree, config: readConfig(tree), lock: readLock(tree) };
}

export function draftOf({ tree, config, lock }: View): DraftView {
  return { tree: new Draft(tree), config, lock: lock.clone() };
}

/** Memoizes `derive` for each view, until the view's tree changes. */
export function perView<T>(derive: (view: View) => T): (view: View) => T {
  const known = new WeakMap<View, { revision: number; value: T }>();
  return (view) => {
    let entry = known.get(view);
    if (entry?.revision !== view.tree.revision) {
      known.set(view, (entry = { revision: view.tree.revision, value: derive(view) }));
    }
    return entry.value;
  };
}

/** Like `perView`, for a result that also depends on a key, such as a file's path. */
export function perViewAndKey<K, T>(derive: (view: View, key: K) => T): (view: View, key: K) => T {
  const known = perView(() => new Map<K, T>());
  return (view, key) => memoize(known(view), key, () => derive(view, key));
}

const PROJECT_FILES = new Set([LOCK_FILE, ...CONFIG_NAMES]);
const innerProjects = perView(({ tree, config }) =>
  tree
    .files()
    .filter((file) => file.includes('addonpin') && file.includes('/') && PROJECT_FILES.has(basename(file)))
    .filter((file) => !isIgnored(config, file)),
);

/** Refuses a scope that overlaps a nested project, which has its own lock and policy. */
export function requireOneProject(view: View, scope: string): void {
  const file = innerProjects(view).find((project) => isWithin(project, scope) || isWithin(scope, dirname(project)));
  if (!file) return;
  throw new Failure(`${dirname(file)} is a project of its own.`, {
    place: { file },
    remedy: 'Run the command on that directory by itself. To skip it here, list it under ignore in .addonpinrc.',
  });
}

function describeRecovery({ hasMovedOn, leftovers }: Recovery): string {
  if (!hasMovedOn) return 'An earlier run was interrupted; cleaning up after it.';
  return [
    'An earlier run was interrupted, and the checkout has changed since, so no file was touched. Check `git status`.',
    ...leftovers.map((file) => `It left ${file}. Delete that once you no longer need it.`),
  ].join('\n');
}

export class Project {
  readonly root: string;
  readonly tree: DiskTree;
  /** The top of the git checkout, if there is one. */
  readonly checkout: string | undefined;
  readonly #cwd = fs.realpathSync(currentContext().cwd());

  private constructor(named: string | undefined) {
    const holds = (name: string) => (dir: string) => fs.existsSync(path.join(dir, name));
    const rootFrom = (start: string, stop: string): string | undefined =>
      findConfigDirectory(start, stop) ?? findUp(start, holds(LOCK_FILE), stop);
    this.checkout = findUp(this.#cwd, holds('.git'));
    const outer = rootFrom(this.#cwd, this.checkout ?? path.parse(this.#cwd).root) ?? this.checkout ?? this.#cwd;
    const target =
      named !== undefined && fs.existsSync(fromWorkingDirectory(named))
        ? fs.realpathSync(fromWorkingDirectory(named))
        : '';
    const isBelow = target.startsWith(outer + path.sep);
    const start = isBelow && !fs.statSync(target).isDirectory() ? path.dirname(target) : target;
    this.root = (isBelow ? rootFrom(start, outer) : undefined) ?? outer;
    this.tree = new (this.checkout ? CheckoutTree : DiskTree)(this.root, this.top);
  }

  /** If the path `named` is in a nested project, that one opens. `exclusive` locks out other writers until exit. */
  static async open({ exclusive = false, named }: { exclusive?: boolean; named?: string } = {}): Promise<Project> {
    const project = new Project(named);
    const stateDir = project.#stateDirectory(exclusive);
    if (!exclusive && !hasUnfinishedPlan(stateDir)) return project;
    try {
      const release = await acquireRunLock(stateDir, () => progress('Waiting for another addonpin run'));
      if (hasUnfinishedPlan(stateDir)) log(describeRecovery(recover(project.root, stateDir, project.#position())));
      if (!exclusive) release();
    } catch (error) {
      throw errorCode(error) ? new Failure(`Could not write: ${errorMessage(error)}.`) : error;
    }
    return project;
  }

  /** Holds the journal and run lock, outside the working tree so that a checkout cannot supply a journal to replay. */
  #stateDirectory(create: boolean): string {
    const name = sha256(this.checkout ? this.top : this.root).slice(0, 16);
    if (!this.checkout) return path.join(create ? cacheDirectory('runs') : path.join(cacheHome(), 'runs'), name);
    const dotGit = path.join(this.checkout, '.git');
    const pointer = fs.statSync(dotGit).isFile()
      ? /^gitdir: (.*)/.exec(fs.readFileSync(dotGit, 'utf8'))?.[1]
      : undefined;
    return path.join(path.resolve(this.checkout, pointer ?? '.git'), 'addonpin', name);
  }

  /** The commit and the branch that are checked out, and the length of the reflog, which a reset adds to. */
  #position(): string | undefined {
    if (!this.checkout) return undefined;
    const head = tryGitSync(['rev-parse', 'HEAD', '--symbolic-full-name', 'HEAD'], { cwd: this.checkout }).stdout;
    const reflog = fs.statSync(path.join(this.#stateDirectory(false), '../../logs/HEAD'), { throwIfNoEntry: false });
    return `${head.toString()}${reflog?.size ?? 0}`;
  }

  /** The project's directory, relative to the top of the checkout. */
  get top(): string {
    return toTreePath(this.checkout ?? this.root, this.root);
  }

  /** The tree path of something that the user named, which need not exist. */
  pathOf(argument: string): string {
    const spelled = toTreePath(this.root, path.resolve(this.#cwd, argument));
    const found = this.tree.locate(spelled)?.path ?? spelled;
    if (!leavesTree(found) && !path.isAbsolute(found)) return found;
    throw new Failure(`${argument} lies outside the project at ${this.root}.`, {
      remedy: 'Run addonpin from a directory that holds it.',
    });
  }

  apply(changes: readonly Change[]): void {
    if (changes.length > 0) applyChanges(this.root, this.#stateDirectory(true), changes, this.#position());
  }
}
