// Flux deploys a commit or digest and ignores the tag beside it, so an edit of the tag alone upgrades nothing.
import { asFailure, Failure } from '../../base/failure.ts';
import { at } from '../../data/access.ts';
import { baseOfPatch, completed, consumersOf, fluxObjects } from '../../gitops/flux/objects.ts';
import { REF_FIELDS, remoteOfObject } from '../../gitops/flux/remotes.ts';
import type { FluxObject } from '../../gitops/flux/schema.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import type { Fetcher } from '../../project/fetcher.ts';
import type { Lock } from '../../project/lock.ts';
import type { View } from '../../project/project.ts';
import type { Remote } from '../../sources/remote.ts';
import { hashOfTag } from '../../upstream/version-comment.ts';
import { parseVersion, shortVersion } from '../../versions/version.ts';
import { lazyPlace } from '../../yaml/source.ts';

/** A commit often has several tags, such as a release and its last candidate, so only the numbers are compared. */
function lockDisagrees(lock: Lock, remote: Remote, tag: string): boolean {
  const [ofHash, ofTag] = [lock.get(remote), lock.get(remote.at(tag))];
  if (ofHash && ofTag) return ofHash.content !== ofTag.content;
  const [locked, written] = [parseVersion(ofHash?.release), parseVersion(tag)];
  return locked !== undefined && locked.family === written?.family && locked.numbers.join() !== written.numbers.join();
}

function mismatch(lock: Lock, remote: Remote, tag: string): Finding {
  const field = remote.kind === 'git' ? 'commit' : 'digest';
  const release = lock.get(remote)?.release;
  const deployed = shortVersion(remote.version) + (release && release !== tag ? ` (${release})` : '');
  return {
    rule: 'tag-mismatch',
    severity: 'error',
    message: `The tag ${tag} of ${remote.addon} does not name the ${field} beside it. Flux deploys the ${field}, ${deployed}.`,
    remedy: `Run \`addonpin pin --version ${tag}\` on this file to move the ${field}, or correct the tag.`,
  };
}

async function judge(lock: Lock, remote: Remote, fetcher: Fetcher | undefined): Promise<Finding | undefined> {
  const { tagBeside: tag } = remote;
  if (!tag || remote.unpinnable) return undefined;
  // If the hash itself cannot be fetched, the rules for every reference report that.
  const isReachable = fetcher && !((await fetcher.current(remote).catch(asFailure)) instanceof Failure);
  if (!isReachable) return lockDisagrees(lock, remote, tag) ? mismatch(lock, remote, tag) : undefined;
  const hash = await hashOfTag(remote, tag, fetcher).catch(asFailure);
  if (!(hash instanceof Failure)) return hash === remote.version ? undefined : mismatch(lock, remote, tag);
  const rule = hash.cause === 'other' ? 'unreadable' : hash.cause;
  return { rule, severity: 'error', message: hash.message, remedy: hash.remedy };
}

/** A patch that sets only the tag holds no version and is no target, so it is judged with the source that it patches. */
function targetsUsing(view: View, object: FluxObject, targets: readonly string[]): string[] {
  const users = [object, baseOfPatch(view, object) ?? object, ...consumersOf(view, object)];
  return targets.filter((target) => users.some(({ file }) => file === target));
}

export async function tagMismatches(view: View, targets: readonly string[], fetcher?: Fetcher): Promise<Finding[]> {
  const sources = fluxObjects(view).all.filter(({ kind, body }) => REF_FIELDS.has(kind) && at(body, 'spec', 'ref'));
  const found = sources.map(async (object): Promise<Finding[]> => {
    const remote = remoteOfObject(view, completed(view, object));
    const affected = remote?.tagBeside ? targetsUsing(view, object, targets) : [];
    const finding = remote && affected.length > 0 ? await judge(view.lock, remote, fetcher) : undefined;
    if (!finding) return [];
    const place = lazyPlace(view.tree, object.file, [...object.path, 'spec', 'ref', 'tag']);
    return [{ ...finding, ...placeOf(place), targets: affected }];
  });
  return (await Promise.all(found)).flat();
}
