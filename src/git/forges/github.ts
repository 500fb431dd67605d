import * as v from 'valibot';
import { callApi, type Address, type Forge, type PullRequest } from './forge.ts';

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

export function github({ host, path }: Address): Forge {
  const pulls = `repos/${path}/pulls`;
  return {
    list(branch) {
      const query = new URLSearchParams({ head: `${path.split('/')[0]}:${branch}`, state: 'all', per_page: '100' });
      return callApi('gh', host, { endpoint: `${pulls}?${query.toString()}` }, v.array(pullSchema));
    },

    create(head, base, { title, body, isDraft: draft }) {
      return callApi(
        'gh',
        host,
        { endpoint: pulls, method: 'POST', body: { head, base, title, body, draft } },
        pullSchema,
      );
    },

    async close({ number }, body) {
      const call = { endpoint: `${pulls}/${number}`, method: 'PATCH', body: { state: 'closed', body } };
      await callApi('gh', host, call, v.unknown());
    },

    async update(request, { title, body, isDraft }) {
      if (isDraft !== request.isDraft) {
        // The REST API cannot change whether a pull request is a draft.
        const mutation = isDraft ? 'convertPullRequestToDraft' : 'markPullRequestReadyForReview';
        const query = `mutation($id: ID!) { ${mutation}(input: {pullRequestId: $id}) { clientMutationId } }`;
        const call = { endpoint: 'graphql', method: 'POST', body: { query, variables: { id: request.nodeId } } };
        await callApi('gh', host, call, v.unknown());
      }
      if (title === request.title && body === request.body) return;
      const call = { endpoint: `${pulls}/${request.number}`, method: 'PATCH', body: { title, body } };
      await callApi('gh', host, call, v.unknown());
    },
  };
}
