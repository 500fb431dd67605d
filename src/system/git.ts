import { currentContext } from '../base/context.ts';
import { Failure } from '../base/failure.ts';
import { LIMITS } from '../base/limits.ts';
import { run, runSync, type ProcessResult, type RunOptions, type StreamOptions } from './process.ts';

/** Git sets these when it runs a hook. They would point commands meant for a cached repository at the user's. */
const REPOSITORY_VARIABLES = {
  GIT_DIR: undefined,
  GIT_WORK_TREE: undefined,
  GIT_INDEX_FILE: undefined,
  GIT_COMMON_DIR: undefined,
  GIT_OBJECT_DIRECTORY: undefined,
  GIT_PREFIX: undefined,
};

function settings<T extends StreamOptions>(options: T): T {
  return { ...options, env: { ...REPOSITORY_VARIABLES, LC_ALL: 'C', ...options.env } };
}

function output(args: readonly string[], { status, stdout, stderr }: ProcessResult): Buffer {
  if (status !== 0) throw new Failure(`git ${args[0]} failed: ${stderr}`);
  return stdout;
}

export function tryGitSync(args: readonly string[], options: RunOptions = {}): ProcessResult {
  return runSync('git', args, settings(options));
}

export function gitSync(args: readonly string[], options: RunOptions = {}): Buffer {
  return output(args, tryGitSync(args, options));
}

export function tryGit(args: readonly string[], options: StreamOptions = {}): Promise<ProcessResult> {
  return run('git', args, settings(options));
}

export async function git(args: readonly string[], options: StreamOptions = {}): Promise<string> {
  return output(args, await tryGit(args, options))
    .toString()
    .trimEnd();
}

/** Runs git against a remote, with the user's credentials. It prompts only where someone can answer. */
export function tryRemoteGit(args: readonly string[], options: RunOptions = {}): Promise<ProcessResult> {
  const terminal = Boolean(currentContext().stdin.isTTY && currentContext().stderr.isTTY) && !currentContext().env.CI;
  const env = {
    GIT_HTTP_LOW_SPEED_LIMIT: currentContext().env.GIT_HTTP_LOW_SPEED_LIMIT ?? '1',
    GIT_HTTP_LOW_SPEED_TIME: currentContext().env.GIT_HTTP_LOW_SPEED_TIME ?? String(Math.ceil(LIMITS.stallSeconds)),
    ...(terminal ? {} : { GIT_TERMINAL_PROMPT: '0', GCM_INTERACTIVE: 'never', SSH_ASKPASS_REQUIRE: 'never' }),
    ...options.env,
  };
  const config = ['protocol.ext.allow=never', 'gc.auto=0', 'maintenance.auto=false'].flatMap((pair) => ['-c', pair]);
  return tryGit([...config, ...args], { ...options, env, terminal });
}

/** Splits what a git command printed under `-z`. */
export function nulSeparated(stdout: Buffer | string): string[] {
  return stdout.toString().split('\0').slice(0, -1);
}

/** Refuses text that git would read as an option or as a refspec. */
export function checkRef(ref: string): string {
  if (/^[-+]|[\s:*?[\\\p{Cc}]/u.test(ref) || ref === '') throw new Failure(`"${ref}" cannot be a git ref.`);
  return ref;
}

/** Ids by ref name, from `git ls-remote`. An annotated tag is listed again with its commit, and that line wins. */
export function parseRefs(listing: string): Map<string, string> {
  return new Map([...listing.matchAll(/^(\w+)\t(.+?)(?:\^\{\})?$/gm)].map(([, id = '', name = '']) => [name, id]));
}
