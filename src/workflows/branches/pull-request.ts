// The pull request of one step.
import { Failure } from '../../base/failure.ts';
import type { Content, PullRequest } from '../../git/forges/forge.ts';
import type { GitRemote } from '../../git/remotes.ts';
import { headRef, type Advertised, type Repository } from '../../git/repository.ts';
import { isSealed } from '../../git/sealed-commit.ts';
import { redact } from '../../secrets/known.ts';
import type { Site } from './deliver.ts';
import { proposalOf, titleOf, type Step } from './steps.ts';

// Removes the branch, and closes the pull request, of a step that is no longer needed.

export interface Withdrawal {
  branch: string;
  /** The address of the pull request that was closed. */
  closed: string | undefined;
}

/** A branch that was built on a later commit, or on another line of history, may still be needed there. */
async function isOutdated({ repository, head }: Site, tip: string, isAtBase: boolean): Promise<boolean> {
  if (!(await isSealed(repository, tip))) return false;
  const [, parent = ''] = /^parent (\w+)$/m.exec(await repository.rawCommit(tip)) ?? [];
  return isAtBase || repository.isAncestor(parent, head);
}

/** Undefined if the branch does not exist, or is not addonpin's to remove. */
export async function withdraw(site: Site, branch: string): Promise<Withdrawal | undefined> {
  const { repository, head, review, isDryRun } = site;
  const ref = headRef(branch);
  const [local, published] = [site.local.get(ref), review && site.published.get(ref)];
  if (!(local ?? published) || (await repository.isCheckedOut(ref))) return undefined;
  const open = published ? (await review?.forge.list(branch))?.find(({ state }) => state === 'open') : undefined;
  if (open && open.base !== review?.base) return undefined;
  // A shallow clone cannot show ancestry, but the tip of the pull request's own base is never behind it.
  const isAtBase = open !== undefined && review?.tip === head;
  for (const tip of [local, published]) if (tip && !(await isOutdated(site, tip, isAtBase))) return undefined;

  const outcome = { branch, closed: open?.url };
  if (isDryRun) return outcome;
  // Deleting the branch would close the pull request too, but would leave the marker that means "declined" in its body.
  if (open) await review?.forge.close(open, WITHDRAWN);
  if (review && published) {
    const refused = await repository.push(review.remote, new Map([[ref, '']]), new Map([[ref, published]]));
    if (refused.has(ref)) throw new Failure(`The deletion of ${branch} was refused: ${refused.get(ref)}`);
  }
  if (local) await repository.deleteRef(ref, local);
  return outcome;
}

/** The first line of a body. It tells a later run, in any clone, what was proposed and whether it was blocked. */
const MARKER = /^<!-- addonpin: (\w+)( blocked)? -->/;

/** The body of a pull request that addonpin has closed. It has no marker, so its version may be proposed again. */
const WITHDRAWN = 'addonpin closed this pull request, because the step that it proposed is no longer needed.';

export function contentOf(step: Step, markdown: string, isBlocked: boolean): Content {
  // GitLab runs a line that starts with a slash as a command, such as /merge.
  const text = redact(markdown).replace(/^\//gm, '\u200B/');
  const marker = `<!-- addonpin: ${proposalOf(step)}${isBlocked ? ' blocked' : ''} -->`;
  return { title: titleOf(step), body: `${marker}\n${text}`.trimEnd(), isDraft: isBlocked };
}

/** The proposals that someone has declined for this base, each with its closed pull request. */
export function declinedIn(requests: readonly PullRequest[], base: string | undefined): Map<string, PullRequest> {
  const closed = requests.filter((request) => request.state === 'closed' && request.base === base);
  return new Map(
    closed.flatMap(
      (request) =>
        MARKER.exec(request.body)
          ?.slice(1, 2)
          .map((id) => [id, request] as const) ?? [],
    ),
  );
}

/** What an open pull request should become, if anything. A person's choice of draft or ready holds until the report changes. */
export function refreshed(open: PullRequest, wanted: Content): Content | undefined {
  if (open.body.replaceAll('\r\n', '\n').trimEnd() === wanted.body) return undefined;
  const wasBlocked = MARKER.exec(open.body)?.[2] !== undefined;
  return { ...wanted, isDraft: wanted.isDraft || (open.isDraft && !wasBlocked) };
}

/** The branch that pull requests go to. It must hold `head`, or a push would publish commits that are only local. */
export async function baseBranch(
  repository: Repository,
  remote: GitRemote,
  { refs, head: defaultBranch }: Advertised,
  head: string,
): Promise<{ base: string; tip: string }> {
  const current = await repository.currentBranch();
  // A CI job often checks out a commit and no branch.
  const atHead = [...refs].flatMap(([ref, id]) => (id === head && ref.startsWith(headRef('')) ? [ref] : []));
  const ref = current ?? (atHead.length === 1 ? atHead[0] : defaultBranch) ?? '';
  const tip = refs.get(ref);
  if (tip) await repository.fetch(remote, new Map([[ref, tip]]));
  if (tip && (await repository.isAncestor(head, tip))) return { base: ref.slice(headRef('').length), tip };
  throw new Failure(
    `The commit that is checked out is not on ${remote.name}'s ${ref.slice(headRef('').length) || 'default branch'}.`,
    {
      remedy: 'Push it first, or check out the branch that the pull requests should go to.',
    },
  );
}
