// Each group of rows measures its work and its baseline in turn, and gives the medians.
import fs from 'node:fs';
import { writeFiles } from '../../fixtures/forge.mjs';
import { generateAddon } from './addon.mjs';
import { apps, chart, large } from './flux.mjs';
import { formats } from './formats.mjs';
import { commit, medians, names } from './stage.mjs';

async function pin({ project, addonpin, shell }, { runs }) {
  const fresh = () => project('v1.0.0', ['dev', 'prod']);
  const script = `kustomize build overlays/dev > old.yaml; sed -i.bak s/v1.0.0/v2.0.0/ base/kustomization.yaml
    kustomize build overlays/dev > new.yaml; diff old.yaml new.yaml || test $? = 1`;
  const [work, baseline] = await medians(
    runs,
    () => addonpin(fresh(), 'pin --version 2.0.0 --accept data-loss overlays/dev'),
    () => shell(fresh(), script),
  );
  return [{ name: 'pin, cold cache', work, baseline, against: 'build, sed, build, diff', goal: 0.5 }];
}

async function overlays({ project, addonpin }, { runs }) {
  const pinAmong = (count) => () =>
    addonpin(project('v1.0.0', names(count)), 'pin --version 2.0.0 --accept data-loss overlays/i0');
  const [work, baseline] = await medians(runs, pinAmong(50), pinAmong(2));
  return [{ name: 'pin among 50 overlays', work, baseline, against: 'among 2', goal: 2 }];
}

async function diff({ directory, addonpin, shell }, { runs, old, next }) {
  const dir = directory();
  writeFiles(dir, { 'old.yaml': old, 'new.yaml': next, 'kustomization.yaml': 'resources: [new.yaml]\n' });
  const [work, baseline] = await medians(
    runs,
    () => addonpin(dir, 'diff old.yaml new.yaml'),
    () => shell(dir, 'kustomize build .'),
  );
  return [{ name: 'diff of two files', work, baseline, against: 'one build', goal: 0.25 }];
}

async function check({ project, addonpin, time, memoryOf }, { runs }) {
  const [small, large] = [1000, 10_000].map((count) => project('v2.0.0', names(count)));
  for (const dir of [small, large]) await addonpin(dir, 'sync');
  const line = 'check --offline';
  const [node, few, many] = await medians(
    runs,
    () => time(small, [process.execPath, '-e', '0']),
    () => addonpin(small, line),
    () => addonpin(large, line),
  );
  return [
    { name: 'check --offline, 1,000', work: few, baseline: node, against: 'node -e 0', goal: 3 },
    {
      name: 'check --offline, 10,000',
      work: many,
      baseline: few,
      against: 'on 1,000',
      goal: 10,
      megabytes: await memoryOf(large, line),
    },
  ];
}

/** A locked project whose overlays are hydrated to six branches. */
async function hydratable({ project, addonpin }, count) {
  const hydrate = names(count).map((name, index) => ({
    name,
    source: `overlays/${name}`,
    branch: `env/wave-${index % 6}`,
  }));
  const dir = project('v2.0.0', names(count), { '.addonpinrc': JSON.stringify({ hydrate }) });
  await addonpin(dir, 'sync');
  commit(dir);
  return dir;
}

/** Once only: its baseline is fifty builds. */
async function hydrate(stage) {
  const { directory, addonpin, shell } = stage;
  const [dir, cache] = [await hydratable(stage, 50), directory()];
  const { seconds: baseline } = await shell(dir, 'for overlay in overlays/*; do kustomize build $overlay; done');
  const first = await addonpin(dir, 'hydrate', cache);
  fs.appendFileSync(`${dir}/overlays/i7/kustomization.yaml`, 'labels:\n- pairs: { changed: once }\n');
  commit(dir);
  const again = await addonpin(dir, 'hydrate', cache);
  return [
    { name: 'first hydrate, 50 instances', work: first.seconds, baseline, against: '50 builds', goal: 0.15 },
    { name: 'hydrate after one change', work: again.seconds, baseline, against: '50 builds', goal: 0.05 },
  ];
}

async function memory(stage) {
  const megabytes = await stage.memoryOf(await hydratable(stage, 200), 'hydrate');
  return [{ name: 'peak memory of hydrate, 200', megabytes, goal: 400 }];
}

/** Always on generated input, which can be made at any size. */
async function growth({ directory, addonpin, memoryOf }, { runs }) {
  const [usual, tenfold] = [1, 10].map((scale) => {
    const dir = directory();
    writeFiles(dir, { 'old.yaml': generateAddon(1, scale), 'new.yaml': generateAddon(2, scale) });
    return dir;
  });
  const line = 'diff old.yaml new.yaml';
  const [work, baseline] = await medians(
    runs,
    () => addonpin(tenfold, line),
    () => addonpin(usual, line),
  );
  const against = `at the usual size (${Math.round(await memoryOf(usual, line))} MB)`;
  return [
    { name: 'diff at ten times the size', work, baseline, against, goal: 10, megabytes: await memoryOf(tenfold, line) },
  ];
}

export const GROUPS = { pin, overlays, diff, check, chart, apps, large, hydrate, memory, growth, formats };
