// Puts one step on its branch, and with a forge, into its pull request.
import { asFailure, Failure } from '../../base/failure.ts';
import { now, type NewCommit } from '../../git/fast-import.ts';
import type { Content, Forge, PullRequest } from '../../git/forges/forge.ts';
import type { GitRemote } from '../../git/remotes.ts';
import { headRef, type Refs, type Repository } from '../../git/repository.ts';
import { isSealed, writeSealed } from '../../git/sealed-commit.ts';
import { join, leavesTree } from '../../tree/paths.ts';
import { vendoredDirectoryOf } from '../../upstream/vendor.ts';
import type { PlanResult } from '../plan/result.ts';
import { declinedIn, refreshed } from './pull-request.ts';
import { proposalOf, type Step } from './steps.ts';

// Turns a plan into a commit that holds what writing the plan and `git add` would.

/** `top` is the project's directory in the repository. */
async function commitOf(
  repository: Repository,
  { head, top, message }: { head: string; top: string; message: string },
  { changes, vendored }: PlanResult,
): Promise<NewCommit> {
  const committed = await repository.entriesOf(head);
  const submodules = [...committed].flatMap(([path, { mode }]) => (mode === '160000' ? [`${path}/`] : []));
  const files: NonNullable<NewCommit['files']> = [];
  const blobs = { paths: [] as string[], entries: new Map<string, { mode: string; id: string }>() };
  for (const change of changes) {
    const { before, after, origin } = change;
    const path = join(top, change.path);
    if (leavesTree(path) || submodules.some((dir) => path.startsWith(dir))) {
      throw new Failure(`${change.path} would change, and lies outside this repository or in a submodule.`);
    }
    const source = origin === undefined ? before && path : join(top, origin);
    const isVendored = vendoredDirectoryOf(vendored, change.path) !== undefined;
    const entry = source === undefined ? undefined : committed.get(source);
    const isPlanned = !before && changes.some((other) => other.path === origin && !other.before);
    // A file that exists but is not committed is one that git ignores, and may hold a secret.
    if (source !== undefined && !entry && !isPlanned) continue;
    if (!after) {
      blobs.paths.push(path);
      continue;
    }
    // Where the checkout differs from the blob, a filter such as git-crypt or a line-end conversion is at work.
    const isVerbatim = isVendored || (before && (await repository.read(head, path))?.equals(before));
    const isExecutable = entry?.mode === '100755';
    if (isVerbatim) {
      files.push({ path, content: after, isExecutable });
      continue;
    }
    const isRawCopy = entry && (await repository.read(head, source ?? path))?.equals(after);
    const id = isRawCopy ? entry.id : await repository.storeFiltered(path, after);
    blobs.paths.push(path);
    blobs.entries.set(path, { mode: isExecutable ? '100755' : '100644', id });
  }
  return { parents: [head], message, date: now(), files, blobs };
}

export interface Site {
  repository: Repository;
  head: string;
  /** The project's directory in the repository. */
  top: string;
  local: Refs;
  /** The remote's branches, with the commits of addonpin's fetched. */
  published: Refs;
  /** Set with --pr. `tip` is the commit of `base` on the remote. */
  review: { forge: Forge; remote: GitRemote; base: string; tip: string } | undefined;
  isDryRun: boolean;
  /** The reason that --urgent gives. */
  urgent: string | undefined;
}

type Action = 'created' | 'updated' | 'unchanged';

export interface Delivery {
  action: Action | 'left-alone';
  /** Why the branch is left alone, as a clause that can follow "because". */
  reason?: string;
  commit?: string;
  pullRequest?: { action: Action; url: string | undefined; isDraft: boolean };
  /** Why the branch is on the remote without a current pull request. */
  failure?: Failure;
}

async function reasonToLeave({ repository, head, local, published }: Site, ref: string): Promise<string | undefined> {
  if (await repository.isCheckedOut(ref)) return 'it is checked out';
  for (const [where, tip] of [
    ['here', local.get(ref)],
    ['on the remote', published.get(ref)],
  ]) {
    // Replacing a branch that has been merged loses nothing.
    if (!tip || (await isSealed(repository, tip)) || (await repository.isAncestor(tip, head))) continue;
    return `someone has committed to it ${where}; delete it to start again`;
  }
  return undefined;
}

async function publish(
  site: Site,
  branch: string,
  commit: string,
  content: Content,
  open: PullRequest | undefined,
): Promise<Pick<Delivery, 'pullRequest' | 'failure'>> {
  const { repository, published, review, isDryRun } = site;
  if (!review) return {};
  const { forge, remote, base } = review;
  const [ref, change] = [headRef(branch), open && refreshed(open, content)];
  const action: Action = open ? (change ? 'updated' : 'unchanged') : 'created';
  const pullRequest = { action, url: open?.url, isDraft: (change ?? open ?? content).isDraft };
  if (isDryRun) return { pullRequest };
  // It becomes a draft before the push, so that auto-merge never sees a blocked commit in a ready pull request.
  const current = open && change?.isDraft ? { ...open, isDraft: true } : open;
  if (open && current && current.isDraft !== open.isDraft) await forge.update(open, current);
  if (published.get(ref) !== commit) {
    const refused = await repository.push(remote, new Map([[ref, commit]]), new Map([[ref, published.get(ref) ?? '']]));
    if (refused.has(ref)) throw new Failure(`The push of ${branch} was refused: ${refused.get(ref)}`);
  }
  try {
    if (!current) return { pullRequest: { ...pullRequest, url: (await forge.create(branch, base, content)).url } };
    if (change) await forge.update(current, change);
    return { pullRequest };
  } catch (error) {
    const { message, remedy } = asFailure(error);
    const state = `${branch} is on ${remote.name}, but its pull request was not ${current ? 'updated' : 'opened'}`;
    return { failure: new Failure(`${state}. ${message}`, { remedy }) };
  }
}

export async function deliver(
  site: Site,
  step: Step,
  branch: string,
  content: Content,
  requests: readonly PullRequest[],
): Promise<Delivery> {
  const { repository, head, top, local, published, review, isDryRun } = site;
  const ref = headRef(branch);
  const leftAlone = (reason: string): Delivery => ({ action: 'left-alone', reason });
  const reason = await reasonToLeave(site, ref);
  if (reason) return leftAlone(reason);

  const open = requests.find(({ state }) => state === 'open');
  if (open && open.base !== review?.base) return leftAlone(`${open.url} proposes it for ${open.base}`);
  const declined = open ? undefined : declinedIn(requests, review?.base).get(proposalOf(step));
  if (declined) return leftAlone(`${declined.url} was closed for the same version`);

  const existing = [published.get(ref) ?? [], local.get(ref) ?? []].flat();
  const message = site.urgent ? `${content.title}\n\nUrgent: ${site.urgent}` : content.title;
  const wanted = await commitOf(repository, { head, top, message }, step.result);
  const commit = await writeSealed(repository, wanted, existing);
  if (!isDryRun && local.get(ref) !== commit) await repository.moveRef(ref, commit, local.get(ref));
  const old = (review ? published : local).get(ref);
  return {
    action: old === commit ? 'unchanged' : old ? 'updated' : 'created',
    commit: isDryRun ? undefined : commit,
    ...(await publish(site, branch, commit, content, open)),
  };
}
