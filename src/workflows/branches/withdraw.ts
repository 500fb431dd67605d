// Removes the branch, and closes the pull request, of a step that is no longer needed.
import { Failure } from '../../base/failure.ts';
import { headRef } from '../../git/repository.ts';
import { isSealed } from '../../git/sealed-commit.ts';
import type { Site } from './deliver.ts';
import { WITHDRAWN } from './pull-request.ts';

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
  // Deleting the branch would close it too, but with the mark by which a closed version counts as declined.
  if (open) await review?.forge.close(open, WITHDRAWN);
  if (review && published) {
    const refused = await repository.push(review.remote, new Map([[ref, '']]), new Map([[ref, published]]));
    if (refused.has(ref)) throw new Failure(`The deletion of ${branch} was refused: ${refused.get(ref)}`);
  }
  if (local) await repository.deleteRef(ref, local);
  return outcome;
}
