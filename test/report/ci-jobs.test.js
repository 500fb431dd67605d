// The GitHub Action and the GitLab job, run as their runners would run them, against a mock API on loopback.
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { json } from 'node:stream/consumers';
import { describe, expect, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { git, writeFiles } from '../../fixtures/forge.mjs';
import { sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

const TOP = path.join(import.meta.dirname, '../..');
const read = (...names) => fs.readFileSync(path.join(...names), 'utf8');
const ACTION = parse(read(TOP, 'action.yml'));
const JOB = parse(read(TOP, 'ci/gitlab-ci.yml')).addonpin;
const TOKEN = 'comment-token-for-tests';
const [BOT, PERSON] = [
  { id: 1, type: 'Bot' },
  { id: 2, type: 'User' },
];
const MAP = 'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: tide }\n';
const CLAIM = 'apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: { name: shells }\n';

/** The comment endpoints of GitHub's and GitLab's APIs. */
async function mockApi() {
  const api = { comments: [], isReadOnly: false };
  api.add = (user, body) => api.comments.push({ id: api.comments.length + 1, user, author: user, body });
  const answer = async (request) => {
    const { pathname, searchParams } = new URL(request.url, api.url);
    const line = `${request.method} ${pathname}`;
    if (request.headers.authorization !== `Bearer ${TOKEN}`) return [401];
    if (line === 'GET /user' || (request.method !== 'GET' && api.isReadOnly)) return [403];
    if (line === 'GET /api/v4/user') return [200, BOT];
    if (['/repos/o/r/issues/7/comments', '/api/v4/projects/3/merge_requests/7/notes'].includes(pathname)) {
      if (request.method === 'POST') return [201, { id: api.add(BOT, (await json(request)).body) }];
      const [size, page] = ['per_page', 'page'].map((name) => Number(searchParams.get(name)));
      return [200, api.comments.slice((page - 1) * size, page * size)];
    }
    const edit =
      /^(?:PATCH \/repos\/o\/r\/issues\/comments|PUT \/api\/v4\/projects\/3\/merge_requests\/7\/notes)\/(\d+)$/;
    const comment = api.comments[edit.exec(line)?.[1] - 1];
    return comment ? [200, Object.assign(comment, await json(request))] : [404];
  };
  const server = http.createServer((request, response) => {
    void answer(request).then(([status, body = {}]) => response.writeHead(status).end(JSON.stringify(body)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return Object.assign(api, { url: `http://127.0.0.1:${server.address().port}` });
}

/** The branch `change` drops a claim from `db`. Since it left, main has added one to `web`. */
async function pullRequest({ laterCommits = 0 } = {}) {
  const [box, api] = [await sandbox(), await mockApi()];
  for (const dir of ['db', 'web']) box.write({ [`${dir}/kustomization.yaml`]: 'resources: [all.yaml]\n' });
  box.write({ 'db/all.yaml': `${MAP}---\n${CLAIM}`, 'web/all.yaml': MAP });
  const forkPoint = box.commit();
  box.write({ 'web/all.yaml': `${MAP}---\n${CLAIM.replace('shells', 'pebbles')}` }).commit();
  for (let index = 0; index < laterCommits; index++) box.git('commit', '--quiet', '--allow-empty', '-m', 'Later');
  box.git('checkout', '--quiet', '-b', 'change', forkPoint);
  box.write({ 'db/all.yaml': MAP }).commit();
  box.git('checkout', '--quiet', '-b', 'merged', 'main');
  box.git('merge', '--quiet', '--no-edit', 'change');
  box.git('checkout', '--quiet', 'change');
  const checkOut = (branch) => {
    const cwd = box.directory();
    box.git('clone', '--quiet', '--depth=1', `--branch=${branch}`, `file://${box.root}`, cwd);
    return cwd;
  };
  return { box, api, forkPoint, checkOut };
}

async function runAction({ box, api, checkOut }, options = {}) {
  const { branch = 'change', event = 'pull_request', payload, cwd = checkOut(branch), ...given } = options;
  const temp = box.directory();
  const inputs = { base: 'main', token: TOKEN, ...given };
  const valueOf = (expression) => {
    const [, name] = /^\$\{\{ inputs\.([\w-]+) \}\}$/.exec(expression);
    return inputs[name] ?? ACTION.inputs[name].default;
  };
  const step = ACTION.runs.steps.find(({ id }) => id === 'run');
  const body = event === 'merge_group' ? { merge_group: {} } : { pull_request: { number: 7, ...payload } };
  writeFiles(temp, { event: JSON.stringify(body), summary: '', output: '' });
  const env = {
    ...Object.fromEntries(Object.entries(step.env).map(([name, value]) => [name, valueOf(value)])),
    GITHUB_ACTION_PATH: TOP,
    GITHUB_API_URL: api.url,
    GITHUB_SERVER_URL: 'https://forge.example',
    GITHUB_REPOSITORY: 'o/r',
    GITHUB_RUN_ID: '5',
    GITHUB_EVENT_NAME: event,
    GITHUB_EVENT_PATH: `${temp}/event`,
    GITHUB_STEP_SUMMARY: `${temp}/summary`,
    GITHUB_OUTPUT: `${temp}/output`,
    RUNNER_TEMP: temp,
  };
  const result = await box.exec('bash', ['-eo', 'pipefail', '-c', step.run], { cwd, env });
  const outputs = Object.fromEntries(
    read(temp, 'output')
      .split('\n')
      .map((line) => line.split('=')),
  );
  return { ...result, cwd, outputs, report: read(temp, 'summary') };
}

async function runJob({ box, api, checkOut, forkPoint }, { branch = 'change', ...settings } = {}) {
  const cwd = checkOut(branch);
  const variableOf = (name) => `ADDONPIN_${name.toUpperCase().replace('-', '_')}`;
  const env = {
    ...Object.fromEntries(Object.entries(settings).map(([name, value]) => [variableOf(name), value])),
    ADDONPIN_COMMENT_TOKEN: settings.token ?? TOKEN,
    CI_API_V4_URL: `${api.url}/api/v4`,
    CI_PROJECT_DIR: cwd,
    CI_JOB_URL: 'https://forge.example/o/r/-/jobs/5',
    CI_MERGE_REQUEST_PROJECT_ID: '3',
    CI_MERGE_REQUEST_IID: '7',
    CI_MERGE_REQUEST_DIFF_BASE_SHA: forkPoint,
    CI_MERGE_REQUEST_TARGET_BRANCH_SHA: branch === 'merged' ? box.git('rev-parse', 'main') : '',
    addonpin_dir: TOP,
  };
  const result = await box.exec('sh', ['-ec', JOB.script.join('\n')], { cwd, env });
  return { ...result, cwd, report: read(cwd, JOB.artifacts.paths[0]) };
}

describe.for([
  ['the Action', runAction],
  ['the GitLab job', runJob],
])('%s', ([, run]) => {
  renderTest("reports only the branch's own changes, from a shallow checkout of its head or of its merge", async () => {
    const request = await pullRequest({ laterCommits: 60 });
    for (const branch of ['change', 'merged']) {
      const { code, report, stderr } = await run(request, { branch });
      expect(code, stderr).toBe(1);
      expect(report).toContain('shells');
      expect(report).not.toContain('pebbles');
    }
  });

  renderTest('keeps one comment of its own up to date, on any page of comments', async () => {
    const request = await pullRequest();
    const { api, box } = request;
    await run(request);
    const [{ body }] = api.comments.splice(0);
    expect(body).toMatch(/Verdict: blocked[^]*shells/);
    for (let index = 0; index < 120; index++) api.add(PERSON, body);
    api.add(BOT, body);
    box.write({ 'db/all.yaml': `${MAP}---\n${CLAIM}` }).commit();
    expect((await run(request)).code).toBe(0);
    expect(api.comments.map((comment) => comment.body)).toEqual([
      ...Array(120).fill(body),
      expect.stringContaining('No target changes.'),
    ]);
    // With nothing to report, no comment is started.
    await run(request, { 'comment-key': 'other' });
    expect(api.comments).toHaveLength(121);
  });

  renderTest('passes with a token that cannot write, and with none', async () => {
    const request = await pullRequest();
    request.api.isReadOnly = true;
    const { code, stdout, stderr } = await run(request, { accept: 'data-loss' });
    expect(code, stderr).toBe(0);
    expect(stdout + stderr).toMatch(/The report is in .* only: POST .* answered HTTP 403/);
    expect(stdout + stderr).not.toContain(TOKEN);
    expect((await run(request, { accept: 'removed,\ndata-loss', token: '' })).code).toBe(0);
  });

  renderTest('passes on the cluster version and verbose', async () => {
    const request = await pullRequest();
    const keys = Array.from({ length: 40 }, (_unused, index) => `key${index}: a`);
    const budget = 'apiVersion: policy/v1beta1\nkind: PodDisruptionBudget\nmetadata: { name: tide }\n';
    request.box.write({ 'db/all.yaml': `${MAP}data: { ${keys.join(', ')} }\n---\n${CLAIM}---\n${budget}` }).commit();
    const plain = await run(request, { 'kube-version': '1.24' });
    const verbose = await run(request, { 'kube-version': '1.24', verbose: 'true' });
    expect([plain.code, verbose.code, (await run(request, { 'kube-version': '1.30' })).code]).toEqual([0, 0, 1]);
    expect(verbose.report.length).toBeGreaterThan(plain.report.length);
  });

  renderTest('takes a setting as text, and replaces a passing comment when no report can be made', async () => {
    const request = await pullRequest();
    await run(request, { accept: 'data-loss' });
    for (const name of ['accept', 'kube-version', 'verbose', 'fail-on']) {
      const { code, cwd } = await run(request, { [name]: '$(touch ran) --fail-on=none' });
      expect([code, fs.existsSync(`${cwd}/ran`)], name).toEqual([2, false]);
    }
    expect(request.api.comments).toMatchObject([{ body: expect.stringContaining('could not be made') }]);
  });
});

renderTest('the Action annotates, sets its outputs, and fails on what check finds', async () => {
  const request = await pullRequest();
  const { box, api } = request;
  // The Action passes --images, so the image is one that the forge answers for.
  const pod = `{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: "${new URL(box.forge.url).host}/gone:1"}]}}`;
  box.publish('buoy', { 'v1.0.0': { 'install.yaml': `${pod}\n` } });
  box.edit('db/kustomization.yaml', 'all.yaml', `all.yaml, "${box.raw('buoy', 'v1.0.0')}"`);
  box.commit();
  const { code, stdout, outputs, report } = await runAction(request, { 'fail-on': '', comment: 'false' });
  expect(code).toBe(1);
  expect(stdout).toMatch(/^::error file=db\/kustomization.yaml,line=1,title=unlocked[^]*^::error title=data-loss/m);
  expect(read(outputs.report)).toBe(report);
  expect(report).toContain('`addonpin check` failed');
  expect(report).toContain('image-missing');
  expect([outputs.verdict, JSON.parse(read(outputs.json)).verdict]).toEqual(['blocked', 'blocked']);
  expect(api.comments).toEqual([]);
  expect(await runAction(request, { base: '' })).toMatchObject({ code: 1, report: '' });
});

renderTest('both jobs attach the HTML page of a failing report, and link it from the comment', async () => {
  const request = await pullRequest();
  const { outputs } = await runAction(request);
  const upload = ACTION.runs.steps.find(({ uses }) => uses?.startsWith('actions/upload-artifact'));
  const outputOf = (expression) => outputs[/outputs\.(\w+)/.exec(expression)[1]];
  expect(upload.if).toContain('!cancelled()');
  expect(read(outputOf(upload.with.path))).toMatch(/^<!doctype html>[^]*shells/);
  expect(request.api.comments.pop().body).toContain(
    `[${outputOf(upload.with.name)}](https://forge.example/o/r/actions/runs/5#artifacts)`,
  );
  const { cwd } = await runJob(request);
  const [, name] = /\/jobs\/5\/artifacts\/file\/(.*)\)/.exec(request.api.comments.pop().body);
  expect(JOB.artifacts.paths).toContain(name);
  expect(read(cwd, name)).toMatch(/^<!doctype html>[^]*shells/);
});

renderTest('the Action fails where it has nothing to compare with', async () => {
  const request = await pullRequest();
  for (const [settings, message] of [
    [{ base: 'gone' }, 'could not be fetched'],
    [{ base: '--all' }, 'is not the name of a branch'],
    [{ branch: 'main', event: 'pull_request_target' }, "does not name the pull request's head"],
  ]) {
    expect(await runAction(request, settings)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  }
});

describe('under pull_request_target', () => {
  /** `change` is proposed for `production`, which has moved on since. As for a fork, only refs/pull/ holds its head. */
  async function intoProduction(files = {}) {
    const request = await pullRequest({ laterCommits: 3 });
    const { box, forkPoint } = request;
    box.write({ 'README.md': 'Tide\n', ...files });
    for (const name of Object.keys(files)) fs.chmodSync(path.join(box.root, name), 0o755);
    const head = box.commit();
    box.git('update-ref', 'refs/pull/7/head', head);
    box.git('checkout', '--quiet', '-b', 'production', forkPoint);
    const base = box
      .write({ 'web/all.yaml': `${MAP}---\n${CLAIM.replace('shells', 'pebbles')}`, 'a.txt': '' })
      .commit();
    box.git('branch', '--quiet', '-D', 'change');
    const payload = { head: { sha: head }, base: { ref: 'production', sha: base } };
    const settings = { event: 'pull_request_target', base: 'production', branch: 'main', payload };
    return { ...request, head, run: (more) => runAction(request, { ...settings, ...more }) };
  }

  renderTest("compares the pull request's own base and head, and leaves any checkout as it was", async () => {
    const { box, head, run } = await intoProduction();
    box.git('branch', 'head', head);
    for (const [name, start] of [
      ['into-base', 'production'],
      ['into-main', 'main'],
    ]) {
      box.git('checkout', '--quiet', '-b', name, start);
      box.git('merge', '--quiet', '--no-edit', head);
    }
    // This branch has taken the change and undone it.
    box.write({ 'db/all.yaml': `${MAP}---\n${CLAIM}` }).commit();
    for (const branch of ['main', 'production', 'head', 'into-base', 'into-main']) {
      const { code, report, stderr, cwd } = await run({ branch });
      expect(code, `${branch}: ${stderr}`).toBe(1);
      expect(report).toMatch(/data-loss[^]*shells/);
      expect(report).not.toContain('pebbles');
      expect([git(cwd, 'rev-parse', 'HEAD'), git(cwd, 'status', '--short')]).toEqual([
        box.git('rev-parse', branch),
        '',
      ]);
      expect(git(cwd, 'worktree', 'list').split('\n')).toHaveLength(1);
    }
  });

  renderTest('passes a harmless pull request, and checks its files where no base is given', async () => {
    const harmless = await intoProduction({ 'db/all.yaml': `${MAP}data: { depth: low }\n---\n${CLAIM}` });
    expect(await harmless.run()).toMatchObject({ code: 0, report: expect.stringContaining('depth') });
    const broken = await intoProduction({ '.addonpinrc': 'wavs: []\n' });
    expect(await broken.run({ base: '' })).toMatchObject({ code: 2, stderr: expect.stringContaining('wavs') });
  });

  renderTest("goes by the event's base commit where origin's branch is another", async () => {
    const { box, head, run } = await intoProduction();
    box.git('branch', 'real-base');
    box.git('reset', '--quiet', '--hard', `${head}^`);
    expect(await run()).toMatchObject({ code: 1, report: expect.stringContaining('shells') });
  });

  renderTest("runs no hook or filter from the pull request's files", async () => {
    const script = '#!/bin/sh\ntouch "$HOME/ran"\ncat\n';
    const hooks = ['post-checkout', 'post-index-change', 'reference-transaction'].map((name) => [
      `hooks/${name}`,
      script,
    ]);
    const files = { ...Object.fromEntries(hooks), '.filter': script, '.gitattributes': '*.yaml filter=own\n' };
    const { box, checkOut, head, run } = await intoProduction(files);
    const cwd = checkOut('main');
    git(cwd, 'config', 'core.hooksPath', 'hooks');
    for (const key of ['smudge', 'clean']) git(cwd, 'config', `filter.own.${key}`, './.filter');
    git(cwd, 'config', 'filter.own.required', 'true');
    const hasRun = () => fs.existsSync(`${box.env.HOME}/ran`);
    expect([(await run({ cwd })).code, hasRun()]).toEqual([1, false]);
    await box.exec('git', ['worktree', 'add', '--detach', box.directory(), head], { cwd });
    expect(hasRun()).toBe(true);
  });

  renderTest('does not render a file of the runner that the pull request links to or names', async () => {
    const { box, head, run } = await intoProduction();
    const outside = box.directory();
    writeFiles(outside, { 'notes.txt': 'only-on-the-runner' });
    box.git('checkout', '--quiet', '-b', 'reach', head);
    fs.symlinkSync(`${outside}/notes.txt`, `${box.root}/web/link.txt`);
    for (const file of ['link.txt', `${outside}/notes.txt`, `${'../'.repeat(12)}${outside.slice(1)}/notes.txt`]) {
      box.write({ 'web/kustomization.yaml': `configMapGenerator: [{ name: notes, files: ['${file}'] }]\n` });
      const { stdout, stderr, report } = await run({ verbose: 'true', payload: { head: { sha: box.commit() } } });
      expect(stdout + stderr, file).toMatch(/outside|link/);
      expect(stdout + stderr + report, file).not.toContain('only-on-the-runner');
    }
  });

  renderTest('runs from a subdirectory, which must be a directory in the pull request', async () => {
    const { box, checkOut, head, run } = await intoProduction();
    expect((await run({ cwd: `${checkOut('main')}/db` })).stdout).toMatch(/^::error .*data-loss/m);
    box.git('checkout', '--quiet', '-b', 'link', head);
    fs.rmSync(`${box.root}/db`, { recursive: true });
    fs.symlinkSync('web', `${box.root}/db`);
    const linked = await run({ cwd: `${checkOut('main')}/db`, payload: { head: { sha: box.commit() } } });
    expect(linked).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('is not a directory in the pull request'),
    });
  });

  renderTest('fails, and replaces a passing comment, where it cannot tell what to compare', async () => {
    const { api, forkPoint, head, run } = await intoProduction();
    expect((await run({ accept: 'data-loss' })).code).toBe(0);
    const unknown = 'a'.repeat(40);
    for (const [payload, message] of [
      [{ head: { sha: 'main' } }, 'does not name'],
      [{ head: { sha: unknown } }, 'could not be fetched'],
      [{ head: { sha: head }, base: { ref: 'production', sha: unknown } }, 'could not be fetched'],
      [{ head: { sha: forkPoint } }, 'nothing to compare'],
    ]) {
      const stderr = expect.stringContaining(message);
      expect(await run({ payload })).toMatchObject({ code: 2, stderr, outputs: { verdict: 'blocked' } });
    }
    expect((await run({ payload: {}, base: '' })).code).toBe(2);
    expect(api.comments).toMatchObject([{ body: expect.stringContaining('could not be made') }]);
  });
});

renderTest('the ten errors that GitHub shows hold each rule, and the log holds every error', async () => {
  const request = await pullRequest();
  const { box } = request;
  const names = Array.from({ length: 12 }, (_unused, index) => `buoy${index}`);
  for (const name of names) {
    box.publish(name, { 'v1.0.0': { 'install.yaml': MAP } });
    box.write({ [`${name}/kustomization.yaml`]: `resources: ["${box.raw(name, 'v1.0.0')}"]\n` });
  }
  box.commit();
  const errors = (await runAction(request)).stdout.match(/^::error .*/gm);
  const titles = errors.map((line) => /title=([\w-]+)/.exec(line)[1]);
  expect(titles).toEqual(['data-loss', ...Array(8).fill('unlocked'), 'addonpin', ...Array(4).fill('unlocked')]);
  expect(errors[9]).toContain('4 more errors');
});

renderTest('the sample workflow starts for a merge queue, where the Action reports and does not comment', async () => {
  expect(parse(read(TOP, 'ci/github-workflow.yml')).on).toHaveProperty('merge_group');
  const request = await pullRequest();
  const settings = { event: 'merge_group', branch: 'merged', base: request.box.git('rev-parse', 'main') };
  expect(await runAction(request, settings)).toMatchObject({ code: 1, report: expect.stringContaining('shells') });
  expect(request.api.comments).toEqual([]);
});

renderTest('the GitLab job names protection as a cause of a missing variable', async () => {
  const request = await pullRequest();
  expect((await runJob(request, { token: '' })).stderr).toMatch(/ADDONPIN_COMMENT_TOKEN .*protected variable/);
  const script = ['apk() { :; }', 'npm() { :; }', ...JOB.before_script].join('\n');
  const { code, stderr } = await request.box.exec('sh', ['-ec', script]);
  expect(code).not.toBe(0);
  expect(stderr).toMatch(/ADDONPIN_SOURCE.*protected variable/);
});

renderTest('the GitLab job builds the commit that ADDONPIN_SOURCE names', async () => {
  const { box, forkPoint } = await pullRequest();
  const script = ['apk() { :; }', 'npm() { pwd; }', ...JOB.before_script].join('\n');
  const builtFrom = async (source) => {
    const { stdout } = await box.exec('sh', ['-ec', script], { env: { ADDONPIN_SOURCE: source } });
    return git(stdout.trim(), 'rev-parse', 'HEAD');
  };
  expect(await builtFrom(`git+file://${box.root}#${forkPoint.slice(0, 8)}`)).toBe(forkPoint);
  expect(await builtFrom(`git+file://${box.root}`)).toBe(box.git('rev-parse', 'HEAD'));
});
