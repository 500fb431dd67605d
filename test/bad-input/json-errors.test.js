import { expect, test } from 'vitest';
import { configMap } from '../support/addons.js';
import { sandbox } from '../support/sandbox.js';

const CLAIM = 'apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\n';

test('a --json run that cannot do its job prints one document with the error', async () => {
  const box = await sandbox();
  box.publish('buoy', { 'v1.0.0': { 'install.yaml': CLAIM }, 'v2.0.0': { 'install.yaml': configMap('a') } });
  box.write({ 'app/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n` });
  expect(await box.json('pin --no-such-flag app', 2)).toEqual({
    error: { message: "unknown option '--no-such-flag'" },
  });
  expect((await box.json('pin --version 9.0.0 app', 2)).error.message).toContain('9.0.0');
  expect(await box.json('pin --version 2.0.0 app', 2)).toMatchObject({
    error: { remedy: expect.stringContaining('--accept data-loss') },
    targets: [{ removed: [{ name: 'data' }] }],
    written: false,
  });
  expect(await box.json('list')).not.toHaveProperty('error');
  box.write({ 'bad/kustomization.yaml': 'resources: [\n' });
  expect(await box.json('list', 2)).toMatchObject({
    error: { file: 'bad/kustomization.yaml' },
    references: [{ addon: 'buoy' }],
  });
});
