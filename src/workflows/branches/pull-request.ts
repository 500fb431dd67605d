// The pull request of one step.
import { Failure } from '../../base/failure.ts';
import type { Content, PullRequest } from '../../git/forges/forge.ts';
import type { GitRemote } from '../../git/remotes.ts';
import { headRef, type Advertised, type Repository } from '../../git/repository.ts';
import { redact } from '../../system/secrets.ts';
import { proposalOf, titleOf, type Step } from './steps.ts';

/** The first line of a body. It tells a later run, in any clone, what was proposed and whether it was blocked. */
const MARKER = /^<!-- addonpin: (\w+)( blocked)? -->/;

export function contentOf(step: Step, markdown: string, isBlocked: boolean): Content {
  // GitLab runs a line that starts with a slash as a command, such as /merge.
  const text = redact(markdown).replace(/^\//gm, '\u200B/');
  const marker = `<!-- addonpin: ${proposalOf(step)}${isBlocked ? ' blocked' : ''} -->`;
  return { title: titleOf(step), body: `${marker}\n${text}`.trimEnd(), isDraft: isBlocked };
}

export function isDeclined(step: Step, { state, body }: PullRequest): boolean {
  return state === 'closed' && MARKER.exec(body)?.[1] === proposalOf(step);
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
): Promise<string> {
  const current = await repository.currentBranch();
  // A CI job often checks out a commit and no branch.
  const atHead = [...refs].flatMap(([ref, id]) => (id === head && ref.startsWith(headRef('')) ? [ref] : []));
  const ref = current ?? (atHead.length === 1 ? atHead[0] : defaultBranch) ?? '';
  const tip = refs.get(ref);
  if (tip) await repository.fetch(remote, new Map([[ref, tip]]));
  if (tip && (await repository.isAncestor(head, tip))) return ref.slice(headRef('').length);
  throw new Failure(
    `The commit that is checked out is not on ${remote.name}'s ${ref.slice(headRef('').length) || 'default branch'}.`,
    {
      remedy: 'Push it first, or check out the branch that the pull requests should go to.',
    },
  );
}
