import { ignoreMissing } from '../base/failure.ts';
import type { Fetcher } from '../project/fetcher.ts';
import type { Remote } from '../sources/remote.ts';
import type { Destination } from '../model/format.ts';
import type { Lock } from '../project/lock.ts';
import { bareVersion, isHash, isShortCommit, parseVersion, respell, shortVersion } from '../versions/version.ts';

/** The commit or manifest digest that upstream has under the tag now. Undefined if it has no such tag. */
export async function hashOfTag(remote: Remote, tag: string, fetcher: Fetcher): Promise<string | undefined> {
  if (remote.kind !== 'git') return (await fetcher.current(remote.at(tag)).catch(ignoreMissing))?.digest;
  return (await remote.releases())?.find(({ name, isBranch }) => name === tag && !isBranch)?.commit;
}

const VERSION_WORD = /[\w./@-]*?v?\d+\.\d+[\w.+-]*\w|v?\d+\.\d/g;

/** Finds the version in a comment: the locked release, else a number that leads the comment, else any x.y.z. */
function versionIn(comment: string, from: Remote, release: string | undefined): RegExpExecArray | undefined {
  const words = [...comment.matchAll(VERSION_WORD)];
  const leadsComment = ({ index }: RegExpExecArray): boolean =>
    ['', 'version', 'tag', 'release', from.addon].includes(
      comment
        .slice(0, index)
        .replace(/^\W+|\W+$/g, '')
        .toLowerCase(),
    );
  return (
    words.find(([word]) => bareVersion(word) === bareVersion(release ?? '')) ??
    words.find(leadsComment) ??
    words.find(([word]) => (parseVersion(word)?.numbers.length ?? 0) > 2)
  );
}

/** Returns a function that updates the version in the comment beside a commit or digest, when that hash changes. */
export function keepCommentTrue(lock: Lock, from: Remote, to: Destination): ((comment: string) => string) | undefined {
  if (!(isHash(from.version) || isShortCommit(from.version ?? '')) || from.version === to.remote.version) {
    return undefined;
  }
  return (comment) => {
    const { 0: word, index = 0 } = versionIn(comment, from, lock.releaseOf(from)) ?? {};
    if (!word) return comment;
    const next =
      to.release && parseVersion(word) ? respell(to.release, word) : (to.release ?? shortVersion(to.remote.version));
    return comment.slice(0, index) + next + comment.slice(index + word.length);
  };
}
