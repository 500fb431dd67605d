// The pull request APIs of GitHub and GitLab, as far as addonpin uses them, for the real gh and glab to talk to.
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { onTestFinished } from 'vitest';
import { writeFiles } from '../../fixtures/forge.mjs';

const HOST = 'forge.test';

/** Gives the sandbox a remote on HOST that is really a directory, and returns that directory. */
export function addRemote(box) {
  const bare = box.directory();
  box.git('init', '--quiet', '--bare', '--initial-branch=main', bare);
  box.git('remote', 'add', 'origin', `https://${HOST}/team/fleet.git`);
  box.git('config', `url.file://${bare}.insteadOf`, `https://${HOST}/team/fleet.git`);
  box.git('push', '--quiet', 'origin', 'main');
  return bare;
}

/** A shallow clone with no branch checked out, as CI makes. Returns its directory. */
export function ciClone(box, bare) {
  const dir = box.directory();
  box.git('clone', '--quiet', '--depth=1', `file://${bare}`, dir);
  box.git('-C', dir, 'checkout', '--quiet', '--detach');
  box.git('-C', dir, 'remote', 'set-url', 'origin', `https://${HOST}/team/fleet.git`);
  box.git('-C', dir, 'config', `url.file://${bare}.insteadOf`, `https://${HOST}/team/fleet.git`);
  return dir;
}

function asGitHub({ number, state, base, title, body, draft }) {
  return {
    number,
    node_id: `PR_${number}`,
    html_url: `https://${HOST}/team/fleet/pull/${number}`,
    state: state === 'open' ? 'open' : 'closed',
    merged_at: state === 'merged' ? '2026-01-01T00:00:00Z' : null,
    base: { ref: base },
    title,
    body,
    draft,
  };
}

function github(pulls, method, { pathname, searchParams }, sent) {
  if (pathname === '/api/graphql') {
    const [, mutation] = /(convertPullRequestToDraft|markPullRequestReadyForReview)\(/.exec(sent.query);
    pulls.find(({ number }) => `PR_${number}` === sent.variables.id).draft = mutation === 'convertPullRequestToDraft';
    return { data: { [mutation]: { clientMutationId: null } } };
  }
  const [isKnown, number] = /^\/api\/v3\/repos\/team\/fleet\/pulls(?:\/(\d+))?$/.exec(pathname) ?? [];
  if (!isKnown) return undefined;
  if (method === 'GET') return pulls.filter(({ head }) => `team:${head}` === searchParams.get('head')).map(asGitHub);
  if (method === 'PATCH') return asGitHub(Object.assign(pulls[number - 1], sent));
  pulls.push({ ...sent, number: pulls.length + 1, state: 'open' });
  return asGitHub(pulls.at(-1));
}

function asGitLab({ number, state, base, title, body, draft }) {
  return {
    iid: number,
    web_url: `https://${HOST}/team/fleet/-/merge_requests/${number}`,
    state: state === 'open' ? 'opened' : state,
    source_project_id: 1,
    target_project_id: 1,
    target_branch: base,
    title: draft ? `Draft: ${title}` : title,
    description: body,
  };
}

function gitlab(pulls, method, { pathname, searchParams }, sent) {
  const [isKnown, number] = /^\/api\/v4\/projects\/team%2Ffleet\/merge_requests(?:\/(\d+))?$/.exec(pathname) ?? [];
  if (!isKnown) return undefined;
  if (method === 'GET') return pulls.filter(({ head }) => head === searchParams.get('source_branch')).map(asGitLab);
  if (sent.state_event === 'close') {
    return asGitLab(Object.assign(pulls[number - 1], { state: 'closed', body: sent.description }));
  }
  const title = sent.title.replace(/^Draft: /, '');
  const content = { title, draft: title !== sent.title, body: sent.description };
  if (method === 'PUT') return asGitLab(Object.assign(pulls[number - 1], content));
  pulls.push({
    ...content,
    head: sent.source_branch,
    base: sent.target_branch,
    number: pulls.length + 1,
    state: 'open',
  });
  return asGitLab(pulls.at(-1));
}

/** Starts the API for `program`, and points the sandbox's `program` at it. `writes` lists each request that is no GET. */
export async function startPullRequests(box, program) {
  const api = { pulls: [], writes: [], refusesWrites: false, refusal: 'Not permitted' };
  const respond = async (request, response) => {
    const { method, url, headers } = request;
    const text = Buffer.concat(await request.toArray()).toString();
    api.authorization = headers.authorization;
    if (method !== 'GET') api.writes.push(`${method} ${url}`);
    const isAllowed =
      (headers.authorization ?? headers['private-token'])?.endsWith('test-token') &&
      (method === 'GET' || !api.refusesWrites);
    const answer =
      isAllowed &&
      { gh: github, glab: gitlab }[program](
        api.pulls,
        method,
        new URL(url, 'http://localhost'),
        text && JSON.parse(text),
      );
    response.writeHead(answer ? 200 : 403, { 'content-type': 'application/json' });
    response.end(JSON.stringify(answer || { message: api.refusal }));
  };
  const server = http.createServer((request, response) => void respond(request, response));
  onTestFinished(() => server.close());
  const config = box.directory();
  if (program === 'gh') {
    // gh speaks plain HTTP only over a socket.
    const socket = path.join(config, 'api');
    await once(server.listen(socket), 'listening');
    writeFiles(config, { 'config.yml': `version: "1"\nhttp_unix_socket: ${socket}\n` });
    Object.assign(box.env, { GH_CONFIG_DIR: config, GH_HOST: HOST, GH_ENTERPRISE_TOKEN: 'test-token' });
  } else {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const host = { api_host: `127.0.0.1:${server.address().port}`, api_protocol: 'http', token: 'test-token' };
    const settings = `check_update: false\ntelemetry: false\nhosts:\n  ${HOST}: ${JSON.stringify(host)}\n`;
    fs.writeFileSync(path.join(config, 'config.yml'), settings, { mode: 0o600 });
    Object.assign(box.env, { GLAB_CONFIG_DIR: config, GITLAB_HOST: HOST });
  }
  Object.assign(box.env, { DO_NOT_TRACK: '1', GH_TELEMETRY: 'false', GH_NO_UPDATE_NOTIFIER: '1' });
  return api;
}
