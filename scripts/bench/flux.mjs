// The rows on Flux repositories.
import fs from 'node:fs';
import { stringify } from 'yaml';
import { git, writeFiles } from '../../fixtures/forge.mjs';
import { generateAddon } from './addon.mjs';
import { madeUpChart, publishChart, traefikChart } from './charts.mjs';
import { commit, medians, names } from './stage.mjs';

const ORIGIN = 'https://forge.example/harbour/fleet.git';

const object = (apiVersion, kind, name, namespace, spec) =>
  stringify(
    { apiVersion, kind, metadata: { name, namespace }, spec: { interval: '1h', ...spec } },
    { aliasDuplicateObjects: false },
  );

const source = (kind, name, spec) => object('source.toolkit.fluxcd.io/v1', kind, name, 'flux-system', spec);

const fluxKustomization = (name, path) =>
  object('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', name, 'flux-system', {
    path,
    prune: true,
    sourceRef: { kind: 'GitRepository', name: 'flux-system' },
  });

function helmRelease(app, { name, values }, version) {
  const sourceRef = { kind: 'HelmRepository', name: 'charts', namespace: 'flux-system' };
  return object('helm.toolkit.fluxcd.io/v2', 'HelmRelease', app, app, {
    chart: { spec: { chart: name, version, sourceRef } },
    values,
  });
}

/** One cluster, with a Flux Kustomization and a HelmRelease of the chart's older version for each app. */
function fleet(stage, chart, apps, more = {}) {
  const filesOf = (app) => [
    [`clusters/prod/${app}.yaml`, fluxKustomization(app, `./apps/${app}`)],
    [`apps/${app}/kustomization.yaml`, 'resources:\n- release.yaml\n'],
    [`apps/${app}/release.yaml`, helmRelease(app, chart, chart.releases[0].version)],
  ];
  const dir = stage.repository({
    'clusters/prod/flux-system.yaml': [
      source('GitRepository', 'flux-system', { url: ORIGIN, ref: { branch: 'main' } }),
      source('HelmRepository', 'charts', { url: publishChart(stage, chart) }),
      fluxKustomization('flux-system', './clusters/prod'),
    ].join('---\n'),
    ...Object.fromEntries(apps.flatMap(filesOf)),
    ...more,
  });
  git(dir, 'remote', 'add', 'origin', ORIGIN);
  return dir;
}

export async function chart(stage, { runs }) {
  const used = traefikChart() ?? madeUpChart(stage, 40);
  const dir = stage.directory();
  writeFiles(dir, { 'values.yaml': stringify(used.values) });
  const script = used.releases.map(({ file }) => `helm template edge '${file}' --values values.yaml --include-crds`);
  const line = `pin --version ${used.releases[1].version} --accept data-loss apps/edge/release.yaml`;
  const [work, baseline] = await medians(
    runs,
    () => stage.addonpin(fleet(stage, used, ['edge']), line),
    () => stage.shell(dir, script.join('\n')),
  );
  const name = `pin of ${used.name === 'traefik' ? 'Traefik' : 'a made-up chart'}, 40 values`;
  return [{ name, work, baseline, against: 'two helm template', goal: 5 }];
}

export async function apps(stage, { runs }) {
  const used = madeUpChart(stage, 5);
  const measures = [];
  for (const count of [300, 30]) {
    const dir = fleet(stage, used, names(count));
    await stage.addonpin(dir, 'sync');
    commit(dir);
    fs.writeFileSync(`${dir}/apps/i7/release.yaml`, helmRelease('i7', used, used.releases[1].version));
    measures.push(() => stage.addonpin(dir, 'diff --base HEAD'));
  }
  const [work, baseline] = await medians(runs, ...measures);
  return [{ name: 'diff --base, 300 Flux apps', work, baseline, against: 'among 30', goal: 2 }];
}

/** A repository of 1,000 apps that share a chart, and of ten vendored addons with large CRDs. */
export async function large(stage, { runs }) {
  const [used, all] = [madeUpChart(stage, 20), names(1000)];
  const vendored = names(10).flatMap((name) => [
    [`clusters/prod/vendor-${name}.yaml`, fluxKustomization(`vendor-${name}`, `./vendor/${name}`)],
    [`vendor/${name}/install.yaml`, generateAddon(1).replaceAll('harbour.example', `${name}.example`)],
  ]);
  const gateAfter = (moved, cache, more = {}) => {
    const dir = fleet(stage, used, all, { ...Object.fromEntries(vendored), 'README.md': 'The fleet.\n' });
    const bumped = all
      .slice(0, moved)
      .map((app) => [`apps/${app}/release.yaml`, helmRelease(app, used, used.releases[1].version)]);
    writeFiles(dir, { ...Object.fromEntries(bumped), ...more });
    return () => stage.addonpin(dir, 'diff --base HEAD', cache);
  };
  const dir = stage.directory();
  const script = used.releases.map(({ file }) => `helm template app '${file}'`).join('\n');
  const warm = gateAfter(30, stage.directory());
  await warm();
  const [pair, readme, one, many, again] = await medians(
    runs,
    () => stage.shell(dir, script),
    gateAfter(0, undefined, { 'README.md': 'Our fleet.\n' }),
    gateAfter(1),
    gateAfter(30),
    warm,
  );
  return [
    { name: 'large repository, README.md', work: readme, baseline: one, against: 'for one release', goal: 0.25 },
    { name: 'large repository, one release', work: one, baseline: pair, against: 'two helm template', goal: 10 },
    { name: 'large repository, 30 releases', work: many, baseline: 30 * pair, against: '60 helm template', goal: 1 },
    { name: 'the same, warm cache', work: again, baseline: many, against: 'cold', goal: 0.25 },
  ];
}
