// pull_request_target checks out the default branch, so the Action has to get the pull request's files itself.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { git, isCommitId, mergeBaseWith, tipOf } from './merge-base.mjs';

const { env } = process;

/** Holds for every git that this process or addonpin starts. */
function overrideGitSetting(key, value) {
  const index = Number(env.GIT_CONFIG_COUNT ?? 0);
  env[`GIT_CONFIG_KEY_${index}`] = key;
  env[`GIT_CONFIG_VALUE_${index}`] = value;
  env.GIT_CONFIG_COUNT = String(index + 1);
}

/** A hook may be a relative path, which would then name a program of the pull request. */
function disableHooks() {
  overrideGitSetting('core.hooksPath', os.devNull);
  overrideGitSetting('core.fsmonitor', 'false');
}

/** The pull request's .gitattributes chooses the filters, and a filter may be a relative path too. */
function disableFilters() {
  const filters = git('config', '--name-only', '--get-regexp', '^filter\\..*\\.(clean|smudge|process|required)$');
  for (const key of filters?.split('\n') ?? []) overrideGitSetting(key, key.endsWith('.required') ? 'false' : '');
}

/** The workspace stays as it is, because later steps of the job trust its files. */
function enterWorktree(commit) {
  const [workspace, prefix] = [process.cwd(), git('rev-parse', '--show-prefix')];
  const top = fs.realpathSync(fs.mkdtempSync(path.join(env.RUNNER_TEMP, 'addonpin-head-')));
  disableFilters();
  if (git('worktree', 'add', '--quiet', '--detach', top, commit) === undefined) {
    throw new Error(`The pull request's head ${commit} could not be checked out.`);
  }
  process.on('exit', () => {
    process.chdir(workspace);
    git('worktree', 'remove', '--force', top);
  });
  const project = path.resolve(top, prefix);
  if (!fs.existsSync(project) || fs.realpathSync(project) !== project || !fs.statSync(project).isDirectory()) {
    throw new Error(`The working directory ${prefix} is not a directory in the pull request.`);
  }
  process.chdir(project);
}

/** Whether the job has checked out the head, or its merge into the base, perhaps with submodules. */
function isCheckedOut(head, base) {
  if (git('rev-parse', 'HEAD') === head) return true;
  // A shallow checkout hides the parents from rev-parse.
  const [, first, second] = /^tree \w+\nparent (\w+)\nparent (\w+)/.exec(git('cat-file', 'commit', 'HEAD')) ?? [];
  return Boolean(base) && second === head && first === mergeBaseWith(base);
}

/** Changes to a directory that holds the pull request's files. Returns their merge base with `base`, if one is given. */
export function enterPullRequest(pullRequest, base) {
  const head = pullRequest?.head?.sha;
  if (!isCommitId(head)) throw new Error("The event does not name the pull request's head commit.");
  disableHooks();
  if (!tipOf(head)) {
    throw new Error(`The pull request's head ${head} is not in the checkout, and could not be fetched from origin.`);
  }
  // Where the job has checked out a fork, origin's branch of this name is not the base.
  const target = (base && base === pullRequest.base?.ref && pullRequest.base.sha) || base;
  const mergeBase = target ? mergeBaseWith(target, head) : undefined;
  if (mergeBase === head) {
    throw new Error(`${base} already contains the pull request's head, so there is nothing to compare.`);
  }
  if (isCheckedOut(head, target)) return target && mergeBaseWith(target);
  enterWorktree(head);
  return mergeBase;
}
