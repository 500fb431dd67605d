// Finds the commit where the checkout left its base, and fetches the history that a shallow checkout lacks.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';

/** Git takes the last depth to mean all of history. */
const DEPTHS = [50, 1000, 2 ** 31 - 1];

/** What the command printed, or undefined if it failed. */
export function git(...args) {
  const env = { ...process.env, GIT_TERMINAL_PROMPT: '0' };
  const { status, stdout } = spawnSync('git', args, { encoding: 'utf8', env, maxBuffer: 2 ** 28 });
  return status === 0 ? stdout.trim() : undefined;
}

function commitOf(revision) {
  return git('rev-parse', '--verify', '--quiet', `${revision}^{commit}`);
}

/** The commits whose parents the checkout lacks. */
function shallowCommits() {
  const file = git('rev-parse', '--git-path', 'shallow');
  return new Set(file && fs.existsSync(file) ? fs.readFileSync(file, 'utf8').split('\n').filter(Boolean) : []);
}

function fetchRefs(depth, ...refs) {
  const limit = shallowCommits().size > 0 ? [`--depth=${depth}`] : [];
  return git('fetch', '--quiet', '--no-tags', '--no-recurse-submodules', ...limit, 'origin', ...refs) !== undefined;
}

export function isCommitId(text) {
  return /^[\da-f]{40,64}$/.test(text);
}

/** The remote is asked first, since a runner that reuses its checkout has stale branches. */
export function tipOf(base) {
  const fetched = (ref) => (fetchRefs(DEPTHS[0], ref) ? commitOf('FETCH_HEAD') : undefined);
  if (isCommitId(base)) return commitOf(base) ?? fetched(base);
  return fetched(`refs/heads/${base}`) ?? commitOf(base) ?? commitOf(`refs/remotes/origin/${base}`) ?? fetched(base);
}

/** Where history is cut off above a common ancestor, a nearer one may be hidden behind the cut. */
function certainMergeBase(head, tip) {
  const found = git('merge-base', head, tip);
  if (!found) return undefined;
  const shallow = shallowCommits();
  const since = git('rev-list', head, tip, `^${found}`)?.split('\n');
  return since?.every((commit) => !shallow.has(commit)) ? found : undefined;
}

/** `base` is a branch of origin, a tag or a commit. */
export function mergeBaseWith(base, revision = 'HEAD') {
  // Git would read such text as an option or as a refspec.
  if (/^[-+]|[\s:*]/.test(base)) throw new Error('The base is not the name of a branch, a tag or a commit.');
  const head = commitOf(revision);
  if (!head) throw new Error('The working directory is not a git checkout.');
  const tip = tipOf(base);
  if (!tip) throw new Error(`The base ${base} is not in the checkout, and could not be fetched from origin.`);
  let found = certainMergeBase(head, tip);
  for (const depth of DEPTHS) {
    if (found || shallowCommits().size === 0) break;
    // Origin does not have a commit that the job made itself.
    if (!fetchRefs(depth, tip, head)) fetchRefs(depth, tip);
    found = certainMergeBase(head, tip);
  }
  if (found) return found;
  throw new Error(`No merge base with ${base} was found. Check out the whole history, or let the job fetch it.`);
}
