// The committed project: its apps by branch, and its state at any dry commit.
import { memoize } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import type { Budget } from '../../base/limits.ts';
import type { Destination } from '../../git/branch-refs.ts';
import { ownRemotes, remoteFor, type GitRemote } from '../../git/remotes.ts';
import { headRef, Repository, type Advertised } from '../../git/repository.ts';
import { suggestion } from '../../project/config.ts';
import { Fetcher } from '../../project/fetcher.ts';
import { viewOf, type Project } from '../../project/project.ts';
import { repositoryName } from '../../sources/git/url.ts';
import { checkRef } from '../../system/git.ts';
import { GitTree } from '../../tree/git-tree.ts';
import { resolveCommit } from '../../tree/tree-at-ref.ts';
import { isCommit } from '../../versions/version.ts';
import { byBranch, findApps, type App } from './apps.ts';
import type { DryState } from './render-app.ts';

export type Group = [App, ...App[]];

async function readState(checkout: string, sha: string, top: string, budget: Budget): Promise<DryState> {
  return { sha, top, view: viewOf(await GitTree.open(checkout, sha, top, budget)) };
}

export function remoteKey({ repository }: App): string | undefined {
  return remoteFor(repository)?.name ?? repository;
}

function groupsIn({ view, top }: DryState): Group[] {
  return byBranch(findApps(view, top), remoteKey);
}

/** The group of `groups` that writes the same branch as `app`. */
export function groupLike(groups: readonly Group[], app: App): Group | undefined {
  return groups.find(([first]) => first.branch === app.branch && remoteKey(first) === remoteKey(app));
}

export class AppIndex {
  readonly repository: Repository;
  /** The checked-out commit, whose Applications define the apps. */
  readonly head: DryState;
  readonly groups: readonly Group[];
  readonly fetcher = new Fetcher();
  readonly #states = new Map<string, Promise<DryState>>();
  readonly #groups = new Map<string, Promise<Group[]>>();
  readonly #advertised = new Map<GitRemote, Promise<Advertised>>();

  private constructor(checkout: string, head: DryState) {
    this.repository = new Repository(checkout);
    this.head = head;
    this.groups = groupsIn(head);
    this.#states.set(head.sha, Promise.resolve(head));
  }

  static async open({ checkout, top, tree }: Project): Promise<AppIndex> {
    if (!checkout) throw new Failure('Rendered branches need a git checkout.');
    const appIndex = new AppIndex(
      checkout,
      await readState(checkout, await resolveCommit(checkout, 'HEAD'), top, tree.budget),
    );
    if (appIndex.groups.length > 0) return appIndex;
    throw new Failure('The commit at HEAD has no app to hydrate.', {
      remedy: 'Commit an Application with spec.sourceHydrator, or an entry under hydrate in .addonpinrc.',
    });
  }

  /** The group, and the other apps whose output reaches its synced branches. */
  neighboursOf(group: Group): App[] {
    const synced = new Set(group.map(({ syncBranch }) => syncBranch));
    return this.groups
      .flat()
      .filter((app) => group.includes(app) || (synced.has(app.syncBranch) && remoteKey(app) === remoteKey(group[0])));
  }

  /** The remote's refs, listed once for each run. */
  advertisedBy(remote: GitRemote): Promise<Advertised> {
    return memoize(this.#advertised, remote, () => this.repository.remoteRefs(remote));
  }

  stateAt(sha: string): Promise<DryState> {
    return memoize(this.#states, sha, () =>
      readState(this.repository.checkout, sha, this.head.top, this.head.view.tree.budget),
    );
  }

  groupsAt(sha: string): Promise<Group[]> {
    return memoize(this.#groups, sha, async () => groupsIn(await this.stateAt(sha)));
  }

  #remoteFor(url: string | undefined, role: string): GitRemote | undefined {
    const remote = remoteFor(url);
    if (remote || ownRemotes().length === 0) return remote;
    throw new Failure(`The app's ${role} is ${url}, which is not a remote of this repository.`, {
      remedy: 'Run addonpin in that repository, or add it with `git remote add`.',
    });
  }

  dryRemote(app: App): GitRemote | undefined {
    return this.#remoteFor(app.dryRepository, 'dry source');
  }

  destinationOf(app: App): Destination {
    const remote = this.#remoteFor(app.repository, 'sync source');
    const isOwn = remote === this.dryRemote(app);
    const [dry, sync] = [app.dryRepository, app.repository].map((url) => repositoryName(url ?? ''));
    if (remote && isOwn && dry !== sync) {
      throw new Failure(`The app's sync source is ${app.repository}, which is not a separate remote here.`, {
        remedy: 'Add it with `git remote add`.',
      });
    }
    return { repository: this.repository, remote, isOwn };
  }

  /** Whether the revision resolves to the checked-out commit. In a preview, the default branch does too. */
  async #isCheckedOut(revision: string, remote: GitRemote | undefined, isPreview: boolean): Promise<boolean> {
    const isNamed = revision === 'HEAD' || (await this.repository.currentBranch()) === headRef(revision);
    const isOrigin = remote === ownRemotes()[0];
    if (!remote || (isOrigin && (isNamed || !isPreview))) return isNamed;
    const { refs, head } = await this.advertisedBy(remote);
    if (isOrigin) return head === headRef(revision);
    // Another remote may be the upstream of this fork or an unrelated repository. Shared history tells which.
    const ref = revision === 'HEAD' ? revision : headRef(revision);
    const tip = isNamed ? refs.get(ref) : undefined;
    if (tip) await this.repository.fetch(remote, new Map([[ref, tip]]));
    return tip !== undefined && (await this.repository.mergeBase(tip, this.head.sha)) !== undefined;
  }

  async dryShaOf(app: App, isPreview: boolean): Promise<string> {
    const { repository } = this;
    const revision = checkRef(app.dryRevision);
    const remote = this.dryRemote(app);
    if (await this.#isCheckedOut(revision, remote, isPreview)) return this.head.sha;
    if (!remote) return resolveCommit(repository.checkout, revision);
    const { refs } = await this.advertisedBy(remote);
    const ref = [revision, `refs/tags/${revision}`, headRef(revision)].find((name) => refs.has(name)) ?? revision;
    const id = refs.get(ref) ?? (isCommit(revision) ? revision : undefined);
    if (id) await repository.fetch(remote, new Map([[ref, id]]));
    if (id || remote === ownRemotes()[0]) return id ?? resolveCommit(repository.checkout, revision);
    throw new Failure(`${app.dryRepository} has no revision ${revision}.`, { place: app.place });
  }

  /** What `read` finds at an earlier dry commit of the app, or undefined if that commit cannot be fetched. */
  async #atEarlier<T>(app: App, sha: string | undefined, read: (sha: string) => Promise<T>): Promise<T | undefined> {
    const { repository } = this;
    const remote = this.dryRemote(app);
    if (!sha || !isCommit(sha)) return undefined;
    try {
      const flags = (await repository.isShallow()) ? ['--depth=1'] : [];
      if (remote) await repository.fetch(remote, new Map([[sha, sha]]), flags);
      return await read(sha);
    } catch (error) {
      asFailure(error);
      return undefined;
    }
  }

  /** The project at a dry commit of the app, unless that commit cannot be fetched. */
  earlierState(app: App, sha: string | undefined): Promise<DryState | undefined> {
    return this.#atEarlier(app, sha, (found) => this.stateAt(found));
  }

  /** The app of the same name on the same branch, as an earlier dry commit defined it. */
  formerSelf(app: App, sha: string | undefined): Promise<App | undefined> {
    return this.#atEarlier(app, sha, async (found) =>
      groupLike(await this.groupsAt(found), app)?.find(({ name }) => name === app.name),
    );
  }
}

/** The branches of the named apps. A branch is always hydrated whole, because its git note covers all its apps. */
export function selectGroups(groups: readonly Group[], names: readonly string[]): Group[] {
  const known = groups.flat().map(({ name }) => name);
  const unknown = names.find((name) => !known.includes(name));
  if (unknown) throw new Failure(`The commit at HEAD has no app ${unknown}.`, { remedy: suggestion(unknown, known) });
  return groups.filter((group) => names.length === 0 || group.some(({ name }) => names.includes(name)));
}
