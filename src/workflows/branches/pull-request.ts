// The pull request of one step.
import { Failure } from '../../base/failure.ts';
import type { Content, PullRequest } from '../../git/forges/forge.ts';
import type { GitRemote } from '../../git/remotes.ts';
import { headRef, type Advertised, type Repository } from '../../git/repository.ts';
import { redact } from '../../secrets/known.ts';
import { proposalOf, titleOf, type Step } from './steps.ts';

/** The first line of a body. It tells a later run, in any clone, what was proposed and whether it was blocked. */
const MARKER = /^<!-- addonpin: (\w+)( blocked)? -->/;

/** The body of a pull request that addonpin has closed. It has no marker, so its version may be proposed again. */
export const WITHDRAWN = 'addonpin closed this pull request, because the step that it proposed is no longer needed.';

export function contentOf(step: Step, markdown: string, isBlocked: boolean): Content {
  // GitLab runs a line that starts with a slash as a command, such as /merge.
  const text = redact(markdown).replace(/^\//gm, '\u200B/');
  const marker = `<!-- addonpin: ${proposalOf(step)}${isBlocked ? ' blocked' : ''} -->`;
  return { title: titleOf(step), body: `${marker}\n${text}`.trimEnd(), isDraft: isBlocked };
}

/** The proposals that someone has declined for this base, each with its closed pull request. */
export function declinedIn(requests: readonly PullRequest[], base: string | undefined): Map<string, PullRequest> {
  const closed = requests.filter((one) => one.state === 'closed' && one.base === base);
  return new Map(
    closed.flatMap(
      (one) =>
        MARKER.exec(one.body)
          ?.slice(1, 2)
          .map((id) => [id, one] as const) ?? [],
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
