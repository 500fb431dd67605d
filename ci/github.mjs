// The body of action.yml.
import fs from 'node:fs';
import path from 'node:path';
import { printAnnotations } from './annotations.mjs';
import { apiClient, findInPages, keepComment, reasonOf } from './comment.mjs';
import { git, mergeBaseWith } from './merge-base.mjs';
import { enterPullRequest } from './pull-request-head.mjs';
import { check, orFailure, review } from './review.mjs';

const { env } = process;
const { pull_request: pullRequest } = JSON.parse(fs.readFileSync(env.GITHUB_EVENT_PATH, 'utf8'));

function findBase() {
  if (env.GITHUB_EVENT_NAME === 'pull_request_target') return enterPullRequest(pullRequest, env.ADDONPIN_BASE);
  return mergeBaseWith(env.ADDONPIN_BASE);
}

function checkOnly() {
  if (env.GITHUB_EVENT_NAME === 'pull_request_target') enterPullRequest(pullRequest);
  const checked = check('github');
  printAnnotations({ ofCheck: checked.output });
  return checked;
}

function pullRequestThread() {
  const headers = { accept: 'application/vnd.github+json' };
  const call = apiClient(env.GITHUB_API_URL, env.ADDONPIN_COMMENT_TOKEN, headers);
  const issues = `/repos/${env.GITHUB_REPOSITORY}/issues`;
  const comments = `${issues}/${pullRequest.number}/comments`;
  return {
    async find(marker) {
      // A workflow's or an app's token is refused here, and comments as a bot.
      const self = await call('GET', '/user').catch((error) => {
        if (error.status !== 403) throw error;
      });
      const isOwn = (user) => (self ? user?.id === self.id : user?.type === 'Bot');
      return findInPages(call, comments, ({ user, body }) => isOwn(user) && body?.startsWith(marker));
    },
    create: (body) => call('POST', comments, { body }),
    update: ({ id }, body) => call('PATCH', `${issues}/comments/${id}`, { body }),
  };
}

async function main() {
  if (!env.ADDONPIN_BASE) return orFailure(checkOnly).status;
  const directory = fs.mkdtempSync(path.join(env.RUNNER_TEMP, 'addonpin-'));
  // The jobs of one run cannot share an artifact's name. Its own address is known only after the upload.
  const artifact = path.basename(directory);
  const run = `${env.GITHUB_SERVER_URL}/${env.GITHUB_REPOSITORY}/actions/runs/${env.GITHUB_RUN_ID}`;
  const pageLink = `The whole diff is in the artifact [${artifact}](${run}#artifacts).`;
  const result = review({ findBase, format: 'github', directory, pageLink });
  const { files, verdict } = result;
  printAnnotations(result.annotations);
  fs.appendFileSync(env.GITHUB_STEP_SUMMARY, result.markdown);
  fs.appendFileSync(env.GITHUB_OUTPUT, `report=${files.markdown}\njson=${files.json}\nverdict=${verdict}\n`);
  if (result.hasPage) fs.appendFileSync(env.GITHUB_OUTPUT, `html=${files.html}\nartifact=${artifact}\n`);
  if (pullRequest && env.ADDONPIN_COMMENT_TOKEN && env.ADDONPIN_COMMENT?.toLowerCase() !== 'false') {
    const key = env.ADDONPIN_COMMENT_KEY || (git('rev-parse', '--show-prefix') ?? '');
    await keepComment(pullRequestThread(), key, result).catch((error) => {
      const hint = 'A comment needs pull-requests: write, which the token for a fork lacks.';
      console.log(`::warning::The report is in the job summary only: ${reasonOf(error)}. ${hint}`);
    });
  }
  return result.status;
}

process.exitCode = await main();
