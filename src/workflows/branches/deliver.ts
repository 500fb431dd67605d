// Puts one step on its branch, and with a forge, into its pull request.
import { asFailure, Failure } from '../../base/failure.ts';
import type { Content, Forge, PullRequest } from '../../git/forges/forge.ts';
import type { GitRemote } from '../../git/remotes.ts';
import { headRef, type Refs, type Repository } from '../../git/repository.ts';
import { isSealed, writeSealed } from '../../git/sealed-commit.ts';
import { commitOf } from './commit.ts';
import { declinedIn, refreshed } from './pull-request.ts';
import { proposalOf, type Step } from './steps.ts';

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
  const wanted = await commitOf(repository, { head, top, message: content.title }, step.result);
  const commit = await writeSealed(repository, wanted, existing);
  if (!isDryRun && local.get(ref) !== commit) await repository.moveRef(ref, commit, local.get(ref));
  const old = (review ? published : local).get(ref);
  return {
    action: old === commit ? 'unchanged' : old ? 'updated' : 'created',
    commit: isDryRun ? undefined : commit,
    ...(await publish(site, branch, commit, content, open)),
  };
}
