import * as v from 'valibot';
import { currentContext } from '../../base/context.ts';
import { callApi, type Address, type Client, type Forge, type PullRequest } from './forge.ts';

const pullSchema = v.pipe(
  v.object({
    number: v.number(),
    node_id: v.string(),
    html_url: v.string(),
    state: v.picklist(['open', 'closed']),
    merged_at: v.nullish(v.string()),
    base: v.object({ ref: v.string() }),
    title: v.string(),
    body: v.nullish(v.string(), ''),
    draft: v.optional(v.boolean(), false),
  }),
  v.transform((pull): PullRequest => ({
    number: pull.number,
    nodeId: pull.node_id,
    url: pull.html_url,
    state: pull.merged_at ? 'merged' : pull.state,
    base: pull.base.ref,
    title: pull.title,
    body: pull.body,
    isDraft: pull.draft,
  })),
);

function remedyFor(host: string, output: string): string {
  if (output.includes('GitHub Actions is not permitted to create')) {
    return 'Turn on "Allow GitHub Actions to create and approve pull requests" under Settings > Actions > General, in the repository and in its organization, or give the job a token of your own.';
  }
  if (output.includes('Resource not accessible by')) {
    return 'Let the token write pull requests. In a workflow, that is `pull-requests: write` under `permissions`.';
  }
  const variable = host === 'github.com' ? 'GH_TOKEN' : 'GH_ENTERPRISE_TOKEN';
  return `Check that \`gh auth status\` shows a login that may write pull requests on ${host}, or set ${variable}.`;
}

export function github({ host, path }: Address): Forge {
  // gh reads GH_TOKEN for a host under ghe.com, but addonpin sends that variable to github.com as well.
  const token = host.endsWith('.ghe.com') && currentContext().env.GH_ENTERPRISE_TOKEN;
  const env = token ? { GH_TOKEN: token } : {};
  const client: Client = { program: 'gh', host, env, remedyFor: (output) => remedyFor(host, output) };
  const pulls = `repos/${path}/pulls`;
  return {
    list(branch) {
      const query = new URLSearchParams({ head: `${path.split('/')[0]}:${branch}`, state: 'all', per_page: '100' });
      return callApi(client, { endpoint: `${pulls}?${query.toString()}` }, v.array(pullSchema));
    },

    create(head, base, { title, body, isDraft: draft }) {
      return callApi(client, { endpoint: pulls, method: 'POST', body: { head, base, title, body, draft } }, pullSchema);
    },

    async close({ number }, body) {
      const call = { endpoint: `${pulls}/${number}`, method: 'PATCH', body: { state: 'closed', body } };
      await callApi(client, call, v.unknown());
    },

    async update(request, { title, body, isDraft }) {
      if (isDraft !== request.isDraft) {
        // The REST API cannot change whether a pull request is a draft.
        const mutation = isDraft ? 'convertPullRequestToDraft' : 'markPullRequestReadyForReview';
        const query = `mutation($id: ID!) { ${mutation}(input: {pullRequestId: $id}) { clientMutationId } }`;
        const call = { endpoint: 'graphql', method: 'POST', body: { query, variables: { id: request.nodeId } } };
        await callApi(client, call, v.unknown());
      }
      if (title === request.title && body === request.body) return;
      const call = { endpoint: `${pulls}/${request.number}`, method: 'PATCH', body: { title, body } };
      await callApi(client, call, v.unknown());
    },
  };
}
