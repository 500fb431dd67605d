// The body of the job in gitlab-ci.yml.
import { apiClient, findInPages, keepComment, reasonOf } from './comment.mjs';
import { git, mergeBaseWith } from './merge-base.mjs';
import { review } from './review.mjs';

const { env } = process;

/** A merged results pipeline builds on the target's tip. Only a plain one builds on the base of the diff. */
function findBase() {
  const base =
    env.CI_MERGE_REQUEST_TARGET_BRANCH_SHA ||
    env.CI_MERGE_REQUEST_DIFF_BASE_SHA ||
    env.CI_MERGE_REQUEST_TARGET_BRANCH_NAME;
  if (!base) throw new Error('This job needs a merge request pipeline.');
  return mergeBaseWith(base);
}

function mergeRequestThread() {
  const call = apiClient(env.CI_API_V4_URL, env.ADDONPIN_COMMENT_TOKEN);
  const notes = `/projects/${env.CI_MERGE_REQUEST_PROJECT_ID}/merge_requests/${env.CI_MERGE_REQUEST_IID}/notes`;
  return {
    async find(marker) {
      const self = await call('GET', '/user');
      const isReport = ({ author, body }) => author?.id === self.id && body?.startsWith(marker);
      return findInPages(call, `${notes}?sort=asc`, isReport);
    },
    create: (body) => call('POST', notes, { body }),
    update: ({ id }, body) => call('PUT', `${notes}/${id}`, { body }),
  };
}

const pageLink = `The whole diff is in [one HTML page](${env.CI_JOB_URL}/artifacts/file/addonpin-report.html).`;
const result = review({ findBase, format: 'text', directory: env.CI_PROJECT_DIR, pageLink });
const withoutComment = (reason) => console.error(`The report is in the job's artifacts only: ${reason}.`);
if (env.ADDONPIN_COMMENT_TOKEN) {
  const key = env.ADDONPIN_COMMENT_KEY || (git('rev-parse', '--show-prefix') ?? '');
  await keepComment(mergeRequestThread(), key, result).catch((error) => withoutComment(reasonOf(error)));
} else {
  withoutComment('ADDONPIN_COMMENT_TOKEN is not set, or is a protected variable, which this pipeline does not get');
}
process.exitCode = result.status;
