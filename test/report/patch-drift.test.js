import { expect, test } from 'vitest';
import { patchDrift } from '../../src/trace/drift.ts';
import { HitProbes } from '../../src/trace/hits.ts';
import { applyOperation } from '../../src/data/patch.ts';
import {
  application,
  configMap,
  documents,
  findingsOf,
  fleetBox,
  fluxKustomization,
  helmRelease,
  helmRepository,
  object,
} from '../support/flux.js';
import { renderTest, testWith } from '../support/tools.js';

const MAIN = '/spec/template/spec/containers/0';
const pods = (...containers) =>
  object('apps/v1', 'Deployment', 'kelp', { spec: { template: { spec: { containers } } } });
const main = (fields) => pods({ name: 'main', ...fields });
const args = (...words) => main({ args: words });
const env = (...items) => main({ env: items });
const operation = (op, path, value) => [{ op, path: MAIN + path, value }];
const config = (text) => configMap('kelp', { conf: text });
const side = { name: 'side' };

function hits(patch, body) {
  const probes = new HitProbes();
  const [probe] = probes.before(JSON.stringify(patch), { kind: body.kind }, () => ({ file: 'patch.yaml' }));
  const probed = JSON.parse(probe.patch).reduce(applyOperation, body);
  return probes.hitsIn({ text: Buffer.from(JSON.stringify(probed)) });
}

// prettier-ignore
test.for([
  ['an argument that moved', operation('replace', '/args/1', '--b=2'), args('--a', '--b=1'), args('--c', '--a', '--b=1'), /hits --a instead of --b.*args\/2/],
  ['an argument that stayed', operation('replace', '/args/1', '--b=2'), args('--a', '--b=1'), args('--a', '--b=3', '--c')],
  ['an argument that is gone', operation('remove', '/args/0'), args('--a'), args('--c'), /hits --c instead of --a.*is gone/],
  ['an equal value of another flag', operation('replace', '/args/1', '2'), args('--a', '1'), args('--b', '1', '--a', '1'), /the value of --b/],
  ['a container that moved', operation('add', '/args/-', '--x'), args('--a'), pods({ ...side, args: [] }, { name: 'main', args: [] }), /side instead of main.*containers\/1\/args\/-/],
  ['a container that was renamed', operation('add', '/tty', true), main(), pods(side)],
  ['an appended argument', operation('add', '/args/-', '--x'), args('--a'), args('--b', '--a')],
  ['an insertion after a flag', operation('add', '/args/1', '--x'), args('--a'), args('--b', '1', '--a'), /between --b and its value/],
  ['a new argument', args('--a', '--x'), args('--a'), args('--a', '--b=hush'), /upstream adds --b\./],
  ['a new argument that the patch has', args('--a', '--b=2'), args('--a'), args('--a', '--b=1')],
  ['a dropped argument', args('--a', '--x'), args('--a', '--b'), args('--b'), /drops --a/],
  ['a copied argument that changed', args('--a=1', '--x'), args('--a=1'), args('--a=2'), /changes --a/],
  ['a changed argument that the patch leaves out', args('--x'), args('--a=1'), args('--a=2')],
  ['an image and resources', operation('replace', '', { name: 'main', image: 'a:1', resources: {} }), main({ image: 'a:1' }), main({ image: 'a:2', resources: { limits: { cpu: 1 } } })],
  ['an edited copy of a file', config('a\nx'), config('a\nb'), config('a\nb\nc'), /data.conf, and so hides/],
  ["a file of the user's own", config('x\ny'), config('a\nb'), config('a\nb\nc')],
  ['a merged list', env({ name: 'X', value: '1' }), env({ name: 'A' }), env({ name: 'B' }, { name: 'A' })],
  ['a variable that is gone', env({ name: 'A', value: '1' }), env({ name: 'A' }), env({ name: 'B' }), /env\[A\], which upstream no longer has/],
  ['value beside valueFrom', env({ name: 'A', value: '1' }), env({ name: 'A', value: '0' }), env({ name: 'A', valueFrom: {} }), /now sets valueFrom/],
  ['a valueFrom that the patch removes', env({ name: 'A', value: '1', valueFrom: null }), env({ name: 'A', value: '0' }), env({ name: 'A', valueFrom: {} })],
  ['a command that moved', main({ command: ['kelp', '-x'] }), main({ command: ['kelp'] }), args('/bin/kelp'), /from command to args/],
  ['arguments that now hold the command', args('-x'), main({ command: ['kelp'] }), args('/bin/kelp'), /none of them/],
  ['a whole command line', main({ command: ['kelp'], args: ['-x'] }), main({ command: ['kelp'] }), args('/bin/kelp')],
])('patch-drift for %s', ([, patch, before, after, pattern]) => {
  const warnings = patchDrift(hits(patch, before), hits(patch, after)).filter(({ severity }) => severity === 'warning');
  expect(warnings.map(({ message, remedy }) => `${message} ${remedy}`)).toEqual(pattern ? [expect.stringMatching(pattern)] : []);
});

test("a new default under the user's own value is a note, unless it is the replicas", () => {
  const severities = (key) => {
    const [own, old, next] = [5, 1, 2].map((value) =>
      object('apps/v1', 'Deployment', 'kelp', { spec: { [key]: value } }),
    );
    return patchDrift(hits(own, old), hits(own, next)).map(({ severity }) => severity);
  };
  expect([severities('minReadySeconds'), severities('replicas')]).toEqual([['note'], []]);
});

test('a patch that is edited along with the upgrade is left alone', () => {
  const old = hits(operation('replace', '/args/0', '--a=2'), args('--a=1'));
  expect(patchDrift(old, hits(operation('replace', '/args/1', '--a=2'), args('--b', '--a=1')))).toEqual([]);
});

const BY_POSITION = `- {op: replace, path: ${MAIN}/args/0, value: --a=2}\n`;
const TARGET = { kind: 'Deployment', name: 'kelp' };
const patches = [{ target: TARGET, patch: BY_POSITION }];

/** The line that each warning points at, after `file` has gone from release 1.0.0 to `version`. */
async function warnedLines(box, file, version) {
  const text = box.read(file);
  box.write({ [file]: text.replace('1.0.0', version) });
  const findings = findingsOf(await box.json('diff --base HEAD'));
  box.write({ [file]: text });
  expect(findings.filter(({ rule }) => rule === 'partial-render')).toEqual([]);
  return findings
    .filter(({ rule, severity }) => rule === 'patch-drift' && severity === 'warning')
    .map(({ file: holder, line }) => `${holder}: ${box.read(holder).split('\n')[line - 1].trim()}`);
}

async function start(files) {
  const { box } = await fleetBox();
  const release = (...words) => ({ 'install.yaml': documents(main({ image: 'kelp:1', args: words })) });
  box.publish('kelp', { 'v1.0.0': release('--a=1'), 'v1.0.1': release('--a=3'), 'v1.1.0': release('--b', '--a=1') });
  box.write({
    'app/kustomization.yaml': `resources:\n- ${box.raw('kelp', 'v1.0.0')}\n${files.more ?? ''}`,
    ...files.own,
  });
  box.commit();
  return box;
}

const MERGE = `apiVersion: apps/v1
kind: Deployment
metadata: {name: kelp}
spec:
  template:
    spec:
      containers:
      - name: main
        args: [--a=2]
`;

const SPELLINGS = [
  [
    'an inline patch',
    { more: `patches:\n- target: {name: kelp}\n  patch: |\n    ${BY_POSITION}` },
    /^app.kustomization.yaml: - .op/,
  ],
  [
    'patchesStrategicMerge',
    { more: 'patchesStrategicMerge: [own.yaml]\n', own: { 'app/own.yaml': MERGE } },
    /^app.own.yaml: args/,
  ],
  [
    'patchesJson6902',
    {
      more: 'namePrefix: my-\npatchesJson6902: [{target: {kind: Deployment, name: kelp}, path: own.yaml}]\n',
      own: { 'app/own.yaml': BY_POSITION },
    },
    /^app.own.yaml: - .op/,
  ],
  [
    'a component',
    {
      more: 'components: [../part]\n',
      own: { 'part/kustomization.yaml': 'kind: Component\npatches: [{path: own.yaml}]\n', 'part/own.yaml': MERGE },
    },
    /^part.own.yaml: args/,
  ],
  [
    'a Flux Kustomization',
    { own: { 'sync.yaml': documents(fluxKustomization('app', { path: './app', targetNamespace: 'sea', patches })) } },
    /^sync.yaml: .*op: replace/,
  ],
  [
    'an Application',
    { own: { 'sync.yaml': documents(application('app', { path: 'app', kustomize: { patches } })) } },
    /^sync.yaml: .*op: replace/,
  ],
];

for (const [name, files, line] of SPELLINGS) {
  renderTest(`patch-drift points at the line of ${name}`, async () => {
    const box = await start(files);
    expect(await warnedLines(box, 'app/kustomization.yaml', '1.0.1')).toEqual([]);
    expect(await warnedLines(box, 'app/kustomization.yaml', '1.1.0')).toEqual([expect.stringMatching(line)]);
  });
}

testWith('helm', 'kustomize')("patch-drift covers a HelmRelease's post-renderers", async () => {
  const template = `{{ if hasPrefix "1." .Chart.Version }}\n${documents(args('--a=1'))}{{ else }}\n${documents(args('--b', '--a=1'))}{{ end }}\n`;
  const { box, charts } = await fleetBox({ 'templates/kelp.yaml': template });
  const release = helmRelease('buoy', '1.0.0', { postRenderers: [{ kustomize: { patches } }] });
  box.write({ 'release.yaml': documents(helmRepository(charts), release) });
  box.commit();
  expect(await warnedLines(box, 'release.yaml', '2.0.0')).toEqual([
    expect.stringMatching(/^release.yaml: .*op: replace/),
  ]);
});
