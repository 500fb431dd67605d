import { isDeepStrictEqual } from 'node:util';
import { expect, test } from 'vitest';
import {
  labelledOutcomes,
  predictOutcomes,
  publishUpgrades,
  RUNNERS,
  upgradesUnder,
} from '../support/helm-upgrades.js';
import { sandbox } from '../support/sandbox.js';
import { startApiServer } from './api-server.js';

const HOLDERS = ['CustomResourceDefinition', 'PersistentVolumeClaim'];

/** The objects of one case that are in the cluster, and are not being deleted. */
async function liveObjects(kubectl, name) {
  const get = async (what) => {
    const { code, stdout, stderr } = await kubectl(`get ${what} --namespace=${name} --ignore-not-found --output=json`);
    expect(code, stderr).toBe(0);
    const found = JSON.parse(stdout || '{"items": []}');
    return (found.items ?? [found]).filter(({ metadata }) => !metadata.deletionTimestamp);
  };
  const crds = await get(`crd/tides.${name}.example`);
  const custom = crds.length > 0 ? `,tides.${name}.example` : '';
  return [...crds, ...(await get(`configmaps,persistentvolumeclaims,deployments,jobs${custom}`))];
}

function outcomeOf(before, after) {
  const kinds = (objects) => objects.map(({ kind }) => kind);
  const twin = (objects, { kind }) => objects.find((other) => other.kind === kind);
  const differs = (one, other) => other && !isDeepStrictEqual([one.spec, one.data], [other.spec, other.data]);
  return {
    added: kinds(after.filter((one) => !twin(before, one))),
    changed: kinds(after.filter((one) => differs(one, twin(before, one)))),
    lost: kinds(
      before.filter((one) => HOLDERS.includes(one.kind) && twin(after, one)?.metadata.uid !== one.metadata.uid),
    ),
  };
}

test.for(Object.keys(RUNNERS))(
  'helm upgrade does what is predicted, as run by %s',
  { timeout: 600_000 },
  async (runner) => {
    const box = await sandbox();
    const kubectl = await startApiServer(box);
    const url = publishUpgrades(box);
    const { flags, upgradeFlags = [] } = RUNNERS[runner];
    const helm = (command, name, version, ...more) =>
      box.exec('helm', [
        command,
        name,
        `${url}/${name}-${version}.tgz`,
        `--namespace=${name}`,
        '--timeout=30s',
        ...flags,
        ...more,
      ]);

    const observed = {};
    for (const { title, name } of upgradesUnder(runner)) {
      const installed = await helm('install', name, '1.0.0', '--create-namespace');
      expect(installed.code, `${title}: ${installed.stderr}`).toBe(0);
      const before = await liveObjects(kubectl, name);
      const { code } = await helm('upgrade', name, '2.0.0', ...upgradeFlags);
      observed[title] = code === 0 ? outcomeOf(before, await liveObjects(kubectl, name)) : { fails: true };
    }
    expect(labelledOutcomes(runner)).toEqual(observed);
    expect(await predictOutcomes(box, runner, url)).toEqual(observed);
  },
);
