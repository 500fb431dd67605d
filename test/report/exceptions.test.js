import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { exceptionsAsYaml } from '../../src/cli/views/exceptions.ts';
import { withExceptions } from '../../src/compare/exceptions.ts';
import { appliedBy } from '../../src/kube/deployer.ts';
import { buildReport, verdictOf } from '../../src/report/report.ts';
import { exceptionsToCommit } from '../../src/workflows/plan/result.ts';
import { configMap } from '../support/addons.js';
import { sandbox } from '../support/sandbox.js';

const claim = (name) => ({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name, namespace: 'sea' } });
const move = (addon) => ({ addon, upstream: `example.test/harbour/${addon}`, from: '1', to: '2' });
const loss = ({ path = 'dev', name = 'store', addons = ['buoy'] } = {}) =>
  buildReport(path, { before: appliedBy([claim(name)]), after: [], versions: addons.map(move) }, {});
const verdictWith = (exceptions, report) => verdictOf(withExceptions(report, { config: { exceptions } }).findings);

describe('an exception for data-loss', () => {
  test.for([
    [{}, 'clear'],
    [{ path: 'prod' }, 'blocked'],
    [{ expires: '2020-01-01' }, 'blocked'],
    [{ object: 'PersistentVolumeClaim/store' }, 'clear'],
    [{ object: 'PersistentVolumeClaim/sea/st*' }, 'clear'],
    [{ object: 'PersistentVolumeClaim/bay/store' }, 'blocked'],
    [{ addon: 'harbour/*' }, 'clear'],
    [{ addon: 'reef' }, 'blocked'],
  ])('with %j gives %s', ([scope, verdict]) => {
    expect(verdictWith([{ rule: 'data-loss', reason: 'It is empty.', ...scope }], loss())).toBe(verdict);
  });

  test('for one of two addons that move must name the object', () => {
    const exception = { rule: 'data-loss', reason: 'It is empty.', addon: 'buoy' };
    const report = loss({ addons: ['buoy', 'reef'] });
    expect(verdictWith([exception], report)).toBe('blocked');
    expect(verdictWith([{ ...exception, object: '*/store' }], report)).toBe('clear');
  });
});

test('the printed exception allows the accepted finding and no other, whatever its names hold', () => {
  const scope = { path: 'sites/[eu]: #1', name: 'a*' };
  const accepted = withExceptions(loss(scope), { config: { exceptions: [] }, accept: ['data-loss'] });
  const { exceptions } = parse(exceptionsAsYaml(exceptionsToCommit([accepted], new Date()), false));
  expect(verdictWith(exceptions, loss(scope))).toBe('clear');
  expect(verdictWith(exceptions, loss({ ...scope, name: 'ab' }))).toBe('blocked');
  expect(verdictWith(exceptions, loss({ ...scope, path: 'sites/e: #1' }))).toBe('blocked');
});

test('many printed exceptions share one item, which still allows only what was accepted', () => {
  const names = Array.from({ length: 30 }, (_item, index) => `store-of-tides-${index}`);
  const losses = ['sites/dev', 'sites/prod'].flatMap((path) => names.map((name) => loss({ path, name })));
  const accepted = losses.map((report) =>
    withExceptions(report, { config: { exceptions: [] }, accept: ['data-loss'] }),
  );
  const text = exceptionsAsYaml(exceptionsToCommit(accepted, new Date()), false);
  expect(text.split('\n').length).toBeLessThan(15);
  expect(text).not.toMatch(/.{121}/);
  const { exceptions } = parse(text);
  expect(new Set(losses.map((report) => verdictWith(exceptions, report)))).toEqual(new Set(['clear']));
  expect(verdictWith(exceptions, loss({ path: 'sites/dev', name: 'store-of-tides-30' }))).toBe('blocked');
  expect(verdictWith(exceptions, loss({ path: 'sites/test', name: names[0] }))).toBe('blocked');
});

test('an accepted warning needs an exception only if the gate fails on warnings', () => {
  const findings = [{ rule: 'downgrade', severity: 'warning', message: 'It goes back.' }];
  const report = buildReport('dev', { before: [], after: [] }, {}, findings);
  const accepted = withExceptions(report, { config: { exceptions: [] }, accept: ['downgrade'] });
  expect(exceptionsToCommit([accepted], new Date())).toEqual([]);
  expect(exceptionsToCommit([accepted], new Date(), 'warning')).toMatchObject([{ rule: 'downgrade' }]);
});

test('a loss that pin has accepted passes the gate with --accept, or with the exception that pin prints', async () => {
  const box = await sandbox();
  const claims = ['store', 'logs'].map((name) => JSON.stringify(claim(name)));
  box.publish('buoy', {
    'v1.0.0': { 'install.yaml': [configMap('buoy'), ...claims].join('\n---\n') },
    'v2.0.0': { 'install.yaml': configMap('buoy') },
  });
  box.write({ 'app/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n` }).commit();
  const refused = await box.exits(2, 'pin --version 2.0.0 app');
  expect((refused.stdout + refused.stderr).match(/sea\/store/g)).toHaveLength(1);

  const printed = await box.ok('pin --version 2.0.0 --accept data-loss --fail-on warning app');
  await box.exits(1, 'diff --base HEAD --fail-on error');
  await box.ok('diff --base HEAD --fail-on warning --accept data-loss');
  box.write({ '.addonpinrc': /^# To let[^]*?\n\n/m.exec(printed)[0] });
  expect(await box.ok('diff --base HEAD --fail-on warning')).toContain('Verdict: clear. Allowed: data-loss');
});
