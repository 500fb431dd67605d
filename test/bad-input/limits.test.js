// Each limit is met with the heap capped, so a refusal that came only after reading it all would crash instead.
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { applicationWith, publishCharts } from '../support/charts.js';
import { sandbox } from '../support/sandbox.js';

const CAPPED = { env: { NODE_OPTIONS: '--max-old-space-size=96' } };
const MB = 2 ** 20;
const OBJECT = 'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: a }\n';

/** Concatenated gzip members unpack as one stream. */
const bomb = (megabytes) => Buffer.concat(Array(megabytes).fill(gzipSync(Buffer.alloc(MB))));

function endless(_request, response) {
  const chunk = Buffer.alloc(MB, '#');
  const more = () => response.write(chunk, (error) => error || more());
  more();
}

const aliases = Array.from(
  { length: 12 },
  (_, level) => `a${level + 1}: &a${level + 1} [${Array(9).fill(`*a${level}`).join()}]\n`,
);

test.for([
  ['a download with no end', endless, /larger than the limit of 128 MB/],
  [
    'a declared size',
    (_request, response) => response.writeHead(200, { 'content-length': 2 ** 40 }).flushHeaders(),
    /larger than the limit/,
  ],
  [
    'a compressed answer',
    (_request, response) => response.writeHead(200, { 'content-encoding': 'gzip' }).end(bomb(4000)),
    /larger than the limit/,
  ],
  ['a stalled connection', (_request, response) => response.write('kind'), /sent nothing for 0.3 s/, '0.3'],
  ['a loop of redirects', (request, response) => response.writeHead(302, { location: request.url }).end(), /redirect/],
  ['aliases', (_request, response) => response.end(`${OBJECT}a0: &a0 x\n${aliases.join('')}`), /aliases expand/],
  [
    'aliases to a long text',
    (_request, response) => response.end(`${OBJECT}a: &a ${'x'.repeat(MB)}\nb: [${Array(500).fill('*a')}]\n`),
    /aliases expand/,
  ],
  ['nested brackets', (_request, response) => response.end(`${OBJECT}a: ${'['.repeat(MB)}`), /nesting|depth/i],
  [
    'nested blocks',
    (_request, response) =>
      response.end(OBJECT + Array.from({ length: 3000 }, (_, depth) => `${' '.repeat(depth)}a:\n`).join('')),
    /nesting|depth/i,
  ],
])('%s is refused', async ([_name, handler, message, timeout]) => {
  const box = await sandbox('buoy');
  box.write({ 'kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n` });
  box.route(box.raw('buoy', 'v2.0.0'), handler);
  await box.refuses('pin --version 2.0.0 .', message, { env: { ...CAPPED.env, ADDONPIN_TIMEOUT: timeout } });
});

test('a chart that unpacks to gigabytes is refused', async () => {
  const box = await sandbox();
  const repo = publishCharts(box, { buoy: ['1.0.0'] }, { change: ({ digest: _digest, ...entry }) => entry });
  box.route(`${repo}/archives/buoy-1.0.0.tgz`, (_request, response) => response.end(bomb(4000)));
  box.write({ 'app.yaml': applicationWith(`  source: { repoURL: "${repo}", chart: buoy, targetRevision: 1.0.0 }\n`) });
  await box.refuses('sync', /unpacks to more than the limit of 256 MB/, CAPPED);
});

test('of a 30 MB index, only the one chart is parsed', async () => {
  const box = await sandbox();
  const other = (index) =>
    `  other-${index}:\n${'  - { version: 1.0.0, urls: [a.tgz], keywords: [a, b, c] }\n'.repeat(100)}`;
  const others = Array.from({ length: 5200 }, (_, index) => other(index)).join('');
  const index = `entries:\n${others}  broken: [\n  buoy:\n  - { version: 1.1.0, urls: [a.tgz] }\n  - { version: 1.0.0, urls: [a.tgz] }\n`;
  expect(index.length).toBeGreaterThan(30e6);
  box.route(`${box.forge.url}/index.yaml`, (_request, response) => response.end(index));
  box.write({
    'app.yaml': applicationWith(`  source: { repoURL: "${box.forge.url}", chart: buoy, targetRevision: 1.0.0 }\n`),
  });
  expect((await box.json('outdated', 0, { env: { NODE_OPTIONS: CAPPED.env.NODE_OPTIONS } })).addons).toMatchObject([
    { latest: '1.1.0' },
  ]);
});

test('HCL that nests without end, or refers to itself, is refused', async () => {
  const box = await sandbox();
  const release =
    'resource "helm_release" "a" {\n  repository = "https://charts.example"\n  chart = "a"\n  version = local.a\n}\n';
  box.write({ 'main.tf': `${release}locals {\n  a = ${'('.repeat(100_000)}\n}\n` });
  await box.refuses('list', /nests more than 100 deep/, CAPPED);
  box.write({ 'main.tf': `${release}locals {\n  a = "x\${local.a}"\n}\n` });
  await box.refuses('list', /refers to itself/, CAPPED);
});
