import * as v from 'valibot';
import { callApi, type Address, type Client, type Content, type Forge, type PullRequest } from './forge.ts';

/** A merge request is a draft for as long as its title starts like this. */
const DRAFT_PREFIX = /^(?:draft:|\[draft\]|\(draft\))\s*/i;
const STATES = { opened: 'open', locked: 'open', closed: 'closed', merged: 'merged' } as const;

const requestSchema = v.object({
  iid: v.number(),
  web_url: v.string(),
  state: v.picklist(['opened', 'locked', 'closed', 'merged']),
  target_branch: v.string(),
  source_project_id: v.nullable(v.number()),
  target_project_id: v.number(),
  title: v.string(),
  description: v.nullish(v.string(), ''),
});

function toPullRequest(request: v.InferOutput<typeof requestSchema>): PullRequest {
  return {
    number: request.iid,
    url: request.web_url,
    state: STATES[request.state],
    base: request.target_branch,
    title: request.title.replace(DRAFT_PREFIX, ''),
    body: request.description,
    isDraft: DRAFT_PREFIX.test(request.title),
  };
}

function fieldsOf({ title, body, isDraft }: Content): object {
  return { title: isDraft ? `Draft: ${title}` : title, description: body };
}

export function gitlab({ host, path }: Address): Forge {
  const remedyFor = () => 'Check that `glab auth status` shows a login that may write merge requests.';
  const client: Client = { program: 'glab', host, remedyFor };
  const requests = `projects/${encodeURIComponent(path)}/merge_requests`;
  return {
    async list(branch) {
      const query = new URLSearchParams({ source_branch: branch, state: 'all', per_page: '100' });
      const all = await callApi(client, { endpoint: `${requests}?${query.toString()}` }, v.array(requestSchema));
      // A fork may have a branch of the same name.
      return all.filter((request) => request.source_project_id === request.target_project_id).map(toPullRequest);
    },

    async create(branch, base, content) {
      const body = { source_branch: branch, target_branch: base, remove_source_branch: true, ...fieldsOf(content) };
      return toPullRequest(await callApi(client, { endpoint: requests, method: 'POST', body }, requestSchema));
    },

    async close({ number }, description) {
      const call = { endpoint: `${requests}/${number}`, method: 'PUT', body: { state_event: 'close', description } };
      await callApi(client, call, v.unknown());
    },

    async update({ number }, content) {
      const call = { endpoint: `${requests}/${number}`, method: 'PUT', body: fieldsOf(content) };
      await callApi(client, call, v.unknown());
    },
  };
}
