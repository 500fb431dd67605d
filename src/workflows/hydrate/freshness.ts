// Keeps a slow job, or a run on a side branch, from putting the wrong commit or settings on an environment.
import { unique } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import type { BranchRefs } from '../../git/branch-refs.ts';
import { remoteFor, type GitRemote } from '../../git/remotes.ts';
import { headRef } from '../../git/repository.ts';
import { isCommit } from '../../versions/version.ts';
import { groupLike, remoteKey, type AppIndex, type Group } from './app-index.ts';
import type { App } from './apps.ts';

interface Branch {
  remote: GitRemote;
  ref: string;
  tip: string;
}

/** Resolves a revision to a branch of the remote. As in Argo CD, HEAD means the default branch. */
async function branchOf(
  appIndex: AppIndex,
  branchRefs: BranchRefs,
  remote: GitRemote | undefined,
  revision: string,
): Promise<Branch | undefined> {
  if (!remote) return undefined;
  const { refs, head } =
    remote === branchRefs.remote
      ? { refs: branchRefs.published, head: branchRefs.head }
      : await appIndex.advertisedBy(remote);
  const ref = revision === 'HEAD' ? head : headRef(revision);
  const tip = ref && refs.get(ref);
  return ref && tip ? { remote, ref, tip } : undefined;
}

async function holds({ repository }: AppIndex, { remote, ref, tip }: Branch, sha: string): Promise<boolean> {
  if (tip !== sha) await repository.fetch(remote, new Map([[ref, tip]]));
  if (await repository.isAncestor(sha, tip)) return true;
  await repository.deepen(remote, new Map([[ref, tip]]));
  return repository.isAncestor(sha, tip);
}

function notOn({ remote, ref }: Branch, what: string): Failure {
  return new Failure(`${what} is not on ${ref.replace('refs/heads/', '')} of ${remote.name}.`, {
    remedy: 'Merge and push it first, or leave out --push to see what it would give.',
  });
}

/** Returns a later dry commit than `sha` if another job has already hydrated the branch from it. */
export async function overtakenBy(
  appIndex: AppIndex,
  branchRefs: BranchRefs,
  app: App,
  sha: string,
): Promise<string | undefined> {
  const { repository } = appIndex;
  const remote = appIndex.dryRemote(app);
  // A job that only updates the note does not block another job's push, so the note may be on an older commit.
  const noted = [await branchRefs.drySha(app.branch), await branchRefs.noteOn(await branchRefs.lastNoted(app.branch))];
  for (const other of unique(noted)) {
    if (!other || !isCommit(other) || other === sha) continue;
    const branch = await branchOf(appIndex, branchRefs, remote, app.dryRevision);
    // A dry branch that was reset, or a revision that is a tag, may go back on purpose.
    if (branch ? branch.tip === sha : app.dryRevision !== 'HEAD') return undefined;
    if (remote) await repository.fetch(remote, new Map([[other, other]])).catch(asFailure);
    if (await repository.isAncestor(sha, other)) return other;
  }
  return undefined;
}

export async function requireOnDryBranch(
  appIndex: AppIndex,
  branchRefs: BranchRefs,
  app: App,
  sha: string,
): Promise<void> {
  const branch =
    sha === appIndex.head.sha && (await branchOf(appIndex, branchRefs, appIndex.dryRemote(app), app.dryRevision));
  if (branch && !(await holds(appIndex, branch, sha))) throw notOn(branch, `Commit ${sha.slice(0, 7)}`);
}

/**
 * If the dry commit is not the checked-out one, the apps' settings must match the default branch or the dry commit.
 * Returns false if a later commit has changed the settings, and throws if they were never merged.
 */
export async function hasCurrentSettings(
  appIndex: AppIndex,
  branchRefs: BranchRefs,
  group: Group,
  sha: string,
): Promise<boolean> {
  const { repository, head } = appIndex;
  const main = sha === head.sha ? undefined : await branchOf(appIndex, branchRefs, remoteFor(undefined), 'HEAD');
  if (!main || main.tip === head.sha) return true;
  await repository.fetch(main.remote, new Map([[main.ref, main.tip]]));
  const settings = (apps: Group | undefined): string => JSON.stringify(apps?.map((app) => ({ ...app, place: null })));
  const onMain = groupLike(await appIndex.groupsAt(main.tip), group[0]);
  if (settings(onMain) === settings(group)) return true;
  if (await holds(appIndex, main, head.sha)) return false;
  if (!onMain && settings(groupLike(await appIndex.groupsAt(sha), group[0])) === settings(group)) return true;
  if (await repository.isAncestor(head.sha, sha)) return false;
  throw notOn(main, `Commit ${head.sha.slice(0, 7)}, which has other settings for its apps,`);
}

/** The apps of `groups` that write one of the branches of `group`. */
function writersOf(groups: readonly Group[], group: Group): App[] {
  const branches = new Set(group.flatMap(({ branch, syncBranch }) => [branch, syncBranch]));
  const rivals = groups.flat().filter((app) => remoteKey(app) === remoteKey(group[0]));
  const direct = rivals.filter(({ branch }) => branch === group[0].branch);
  return direct.length > 0
    ? direct
    : rivals.filter(({ branch, syncBranch }) => branches.has(branch) || branches.has(syncBranch));
}

/** The branch that the apps followed when this environment was last hydrated. */
async function lastDryBranch(appIndex: AppIndex, branchRefs: BranchRefs, group: Group): Promise<Branch | undefined> {
  const [first] = group;
  const remote = appIndex.dryRemote(first);
  const sha = (await branchRefs.drySha(first.branch)) ?? (await branchRefs.drySha(first.syncBranch));
  if (!remote || !sha || !isCommit(sha)) return undefined;
  await appIndex.repository.fetch(remote, new Map([[sha, sha]])).catch(asFailure);
  // A dry branch that was rewritten may have lost the commit.
  const groups = await appIndex.groupsAt(sha).catch(asFailure);
  const [app] = groups instanceof Failure ? [] : writersOf(groups, group);
  return app && branchOf(appIndex, branchRefs, remote, app.dryRevision);
}

/**
 * The default branch says which revision an environment follows. If it has no app for the environment, the branch that
 * was last hydrated there does. Returns false if a later commit names another revision, and throws if this one is unmerged.
 */
export async function ownsBranch(appIndex: AppIndex, branchRefs: BranchRefs, group: Group): Promise<boolean> {
  const { repository, head } = appIndex;
  const followed = async (app: App): Promise<string> => {
    const remote = remoteFor(app.dryRepository);
    const branch = await branchOf(appIndex, branchRefs, remote, app.dryRevision);
    return `${remote?.name} ${branch?.ref ?? app.dryRevision}`;
  };
  const owners = [
    () => branchOf(appIndex, branchRefs, remoteFor(undefined), 'HEAD'),
    () => lastDryBranch(appIndex, branchRefs, group),
  ];
  for (const find of owners) {
    const owner = await find();
    if (!owner) continue;
    if (owner.tip === head.sha) return true;
    await repository.fetch(owner.remote, new Map([[owner.ref, owner.tip]]));
    const writers = writersOf(await appIndex.groupsAt(owner.tip), group);
    if (writers.length === 0) continue;
    if ((await Promise.all(writers.map(followed))).includes(await followed(group[0]))) return true;
    if (await holds(appIndex, owner, head.sha)) return false;
    const takeover = `which would make ${group[0].syncBranch} follow ${group[0].dryRevision} instead of ${writers[0]?.dryRevision}`;
    throw notOn(owner, `Commit ${head.sha.slice(0, 7)}, ${takeover},`);
  }
  return true;
}
