import fs from 'node:fs';
import { expect } from 'vitest';
import { configMap } from '../support/addons.js';
import { addRemote, ciClone, startPullRequests } from '../support/pull-requests.js';
import { sandbox } from '../support/sandbox.js';
import { renderTest, testWith } from '../support/tools.js';

const NAMESPACE = '---\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: tide\n';
const ODD_TEXT = '$(touch ran) `touch ran` {owner} :id';
const tide = (text, more = NAMESPACE) => ({ 'install.yaml': `${configMap('tide')}data:\n  text: '${text}'\n${more}` });

/** tide v2.0.0 drops a Namespace, which blocks it, and v3.0.0 has it again. The range says which one is proposed. */
async function project() {
  const box = await sandbox();
  box.publish('tide', {
    'v1.0.0': tide('one'),
    'v1.1.0': tide(ODD_TEXT),
    'v2.0.0': tide('two', ''),
    'v3.0.0': tide('three'),
  });
  box.write({ 'base/kustomization.yaml': `resources:\n- ${box.raw('tide', 'v1.0.0')}\n` }).commit();
  const bare = addRemote(box);
  const allow = (range) => {
    box.write({ '.addonpinrc': `ranges:\n- addon: tide\n  range: '${range}'\n` }).commit();
    box.git('push', '--quiet', 'origin', 'main');
  };
  return {
    box,
    bare,
    allow,
    published: () => box.git('-C', bare, 'for-each-ref', '--format=%(objectname) %(subject)', 'refs/heads/addonpin'),
  };
}

for (const program of ['gh', 'glab']) {
  const forgeTest = testWith('kustomize', program);

  forgeTest(`${program} opens one pull request and keeps it current, as a draft while it is blocked`, async () => {
    const { box, bare, allow, published } = await project();
    const { pulls, writes } = await startPullRequests(box, program);
    allow('1.x');
    await box.ok('update --pr --dry-run');
    expect([published(), writes]).toEqual(['', []]);
    await box.ok('update --pr');
    expect(pulls).toMatchObject([
      { head: 'addonpin/tide', base: 'main', title: 'Update tide to v1.1.0', draft: false },
    ]);
    expect(pulls[0].body).toContain((await box.ok('update --dry-run --format markdown')).trimEnd());
    expect(pulls[0].body).toContain(ODD_TEXT);

    const first = published();
    await box.ok('update --pr', { cwd: ciClone(box, bare) });
    expect([published(), writes.length]).toEqual([first, 1]);

    allow('2.x');
    await box.ok('update --pr', { cwd: ciClone(box, bare) });
    expect(pulls).toMatchObject([
      { title: 'Update tide to v2.0.0', draft: true, body: expect.stringContaining('data-loss') },
    ]);
    allow('3.x');
    await box.ok('update --pr');
    expect(pulls).toMatchObject([{ title: 'Update tide to v3.0.0', draft: false }]);
    expect(published()).toContain('v3.0.0');
  });

  forgeTest(`${program} closes a pull request whose step is no longer needed, and may open it again`, async () => {
    const { box, bare, allow, published } = await project();
    const { pulls } = await startPullRequests(box, program);
    allow('1.x');
    await box.ok('update --pr');
    allow('1.0.x');
    await box.ok('update --pr base');
    expect((await box.json('update --pr --dry-run')).withdrawn).toMatchObject([{ branch: 'addonpin/tide' }]);
    expect(pulls).toMatchObject([{ state: 'open' }]);
    await box.ok('update --pr', { cwd: ciClone(box, bare) });
    expect([pulls, published()]).toMatchObject([[{ state: 'closed', body: expect.stringContaining('no longer') }], '']);
    allow('1.x');
    await box.ok('update --pr');
    expect(pulls).toMatchObject([{ state: 'closed' }, { state: 'open', title: 'Update tide to v1.1.0' }]);
  });

  forgeTest(`${program} does not propose a closed version again, and recovers from a refusal`, async () => {
    const { box, allow, published } = await project();
    const api = await startPullRequests(box, program);
    allow('1.x');
    api.refusesWrites = true;
    await box.refuses('update --pr', /tide failed: .*Not permitted/s);
    api.refusesWrites = false;
    await box.ok('update --pr');
    api.pulls[0].state = 'closed';
    box.git('push', '--quiet', 'origin', ':addonpin/tide');
    expect(await box.ok('update --pr')).toContain('was closed for the same version');
    expect(published()).toBe('');
    allow('2.x');
    await box.ok('update --pr');
    expect(api.pulls).toMatchObject([{ state: 'closed' }, { state: 'open', draft: true }]);
  });
}

testWith('kustomize', 'gh')('a release that is declined for the first wave does not stop the others', async () => {
  const { box, bare } = await project();
  const { pulls } = await startPullRequests(box, 'gh');
  const overlay = 'resources:\n- ../base\n';
  const waves = 'waves:\n- {name: canary, targets: [dev], soak: 1d}\n- {name: live, targets: [prod]}\n';
  box.write({ 'dev/kustomization.yaml': overlay, 'prod/kustomization.yaml': overlay, '.addonpinrc': waves });
  const land = () => [box.commit(), box.git('push', '--quiet', 'origin', 'main')];
  await box.ok('pin --version 1.1.0 dev');
  land();
  await box.ok('update --pr');
  expect(pulls).toMatchObject([{ title: 'Update tide to v3.0.0 in canary' }]);
  pulls[0].state = 'closed';

  box.edit('.addonpinrc', ', soak: 1d', '');
  land();
  await box.ok('update --pr');
  expect(pulls[1]).toMatchObject({ title: 'Update tide to v1.1.0 in live' });
  box.git('merge', '--quiet', 'addonpin/tide');
  box.git('push', '--quiet', 'origin', 'main');
  pulls[1].state = 'merged';
  await box.ok('update --pr', { cwd: ciClone(box, bare) });
  expect(pulls[2]).toMatchObject({ title: 'Finish the rollout of tide' });
});

testWith('kustomize', 'gh')(
  'a pull request that GitHub refuses gets its remedy, and its branch is listed',
  async () => {
    const { box, allow, published } = await project();
    const api = await startPullRequests(box, 'gh');
    allow('1.x');
    api.refusesWrites = true;
    api.refusal = 'GitHub Actions is not permitted to create or approve pull requests.';
    const { code, stdout, stderr } = await box.run('update --pr');
    expect([code, published()]).toEqual([2, expect.stringContaining('v1.1.0')]);
    expect(stdout).toMatch(/addonpin\/tide +created/);
    expect(stderr).toMatch(
      /addonpin\/tide is on origin, but its pull request was not opened[^]*Turn on "Allow GitHub Actions/,
    );
    expect(stdout + stderr).not.toMatch(/No branch needs|auth status/);

    api.refusal = 'Resource not accessible by integration';
    const { branches, failures } = JSON.parse((await box.run('update --pr --json')).stdout);
    expect(branches).toMatchObject([{ branch: 'addonpin/tide', action: 'unchanged' }]);
    expect(branches[0]).not.toHaveProperty('pullRequest');
    expect(failures).toMatchObject([{ remedy: expect.stringContaining('pull-requests: write') }]);
  },
);

testWith('kustomize', 'gh')('GH_ENTERPRISE_TOKEN serves the host of a workflow outside github.com', async () => {
  const { box, bare, allow } = await project();
  const api = await startPullRequests(box, 'gh');
  allow('1.x');
  const env = { GH_HOST: '', GH_TOKEN: '', GITHUB_SERVER_URL: 'https://forge.test' };
  const { code, stdout, stderr } = await box.run('update --pr', { env: { ...env, GH_ENTERPRISE_TOKEN: '' } });
  expect([code, stderr]).toEqual([2, expect.stringContaining('or set GH_ENTERPRISE_TOKEN')]);
  expect(stdout).not.toContain('No branch needs');
  await box.ok('update --pr', { env });
  expect(api.pulls).toHaveLength(1);

  // The mock lacks the paths of ghe.com, so only the token that reaches it is judged.
  box.git('remote', 'set-url', 'origin', 'https://team.ghe.com/team/fleet.git');
  box.git('config', `url.file://${bare}.insteadOf`, 'https://team.ghe.com/team/fleet.git');
  api.authorization = undefined;
  await box.run('update --pr', { env: { ...env, GITHUB_SERVER_URL: 'https://team.ghe.com' } });
  expect(api.authorization).toBe('token test-token');
});

renderTest('--pr pushes neither local commits nor over a commit that arrives during the run', async () => {
  const { box, bare, published } = await project();
  const bin = box.directory();
  const race = `git -C ${bare} update-ref refs/heads/addonpin/tide main`;
  fs.writeFileSync(`${bin}/gh`, `#!/bin/sh\n${race}\necho '[]'\n`, { mode: 0o755 });
  const env = { PATH: `${bin}:${box.env.PATH}`, GH_HOST: 'forge.test' };
  box.commit('Local');
  await box.refuses('update --pr', /is not on origin's main/, { env });
  box.git('push', '--quiet', 'origin', 'main');
  await box.refuses('update --pr', /push of addonpin\/tide was refused: .*stale info/, { env });
  expect(published()).toMatch(/ Local$/);
});

testWith('actionlint')('actionlint passes the scheduled job', async () => {
  const workflow = fs.readFileSync(new URL('../../ci/update.yml', import.meta.url), 'utf8');
  const box = (await sandbox()).write({ '.github/workflows/update.yml': workflow });
  expect(await box.exec('actionlint', [])).toMatchObject({ code: 0, stdout: '' });
});
