// How an image tag spells the version or the commit of an addon.
import { isCommit, isShortCommit, respell } from '../../../versions/version.ts';

/** What a reference points at. A reference to a tagged commit has both. */
export interface Revision {
  /** The version without its prefix. Undefined for a branch or an untagged commit. */
  version: string | undefined;
  /** Set only where the reference is written as a commit. */
  commit: string | undefined;
}

/** A prefix with a digit may be a version or a date, which a new commit would not share. */
const COMMIT_TAG = /^((?:[a-z]+[-_.])*)([\da-f]{7,64})$/;

export function commitIn(ref: string | undefined): string | undefined {
  return isCommit(ref) || isShortCommit(ref ?? '') ? ref : undefined;
}

/** Whether the tag is the commit, in full or abbreviated, after a prefix such as `sha-`. */
export function repeatsCommit(tag: string | undefined, commit: string | undefined): boolean {
  const hash = COMMIT_TAG.exec(tag ?? '')?.[2];
  return Boolean(hash && commit && (commit.startsWith(hash) || hash.startsWith(commit)));
}

export function mentionsCommit(tag: string, commit: string | undefined): boolean {
  return commit !== undefined && tag.includes(commit.slice(0, 7));
}

/** The tag for `revision`, spelled like `model`. Undefined if the revision has nothing to spell that way. */
export function tagAt({ version, commit }: Revision, model: string): string | undefined {
  const [, prefix = '', hash] = COMMIT_TAG.exec(model) ?? [];
  if (!hash) return version && respell(version, model);
  return commit && commit.length >= hash.length ? prefix + commit.slice(0, hash.length) : undefined;
}
