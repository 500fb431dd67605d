import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { pipeline } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { configMap, manifests } from '../support/addons.js';
import { sandbox } from '../support/sandbox.js';
import { testWith } from '../support/tools.js';

const PIN = 'pin --version 2.0.0 --vendor app';
const V2 = manifests('buoy', 'v2.0.0');
const VENDORED = 'app/vendor/buoy/v2.0.0/install.yaml';

async function serving(handler) {
  const box = await sandbox('buoy');
  box.route(box.raw('buoy', 'v2.0.0'), handler);
  return box.write({ 'app/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n` });
}

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return server.address().port;
}

test.for([
  ['a web page', (response) => response.end('\n<html><body>Sign in</body></html>'), /web page/],
  ['only comments', (response) => response.end('# nothing\n'), /no objects/],
  ['an error as JSON', (response) => response.end('{"message": "moved"}'), /not a Kubernetes object/],
  [
    'a chunked body that stops',
    (response) => response.write(configMap('half'), () => response.destroy()),
    /Could not download/,
  ],
  [
    'a cut gzip stream',
    (response) => response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(V2).subarray(0, -20)),
    /Could not download/,
  ],
  ['a redirect loop', (response) => response.writeHead(302, { location: 'install.yaml' }).end(), /more than 9 times/],
  ['a long Retry-After', (response) => response.writeHead(429, { 'retry-after': '3600' }).end(), /429[^]*3600 s/],
  ['a refusal', (response) => response.writeHead(403).end(), /403[^]*ADDONPIN_TOKEN_127_0_0_1_PORT_/],
  [
    'a size past the limit',
    (response) => response.writeHead(200, { 'content-length': 2 ** 30 }).write('a'),
    /limit of 128 MB/,
  ],
  ['silence', () => {}, /sent nothing for 2 s/],
])('%s is an error, and changes nothing', async ([, reply, message]) => {
  const box = await serving((_request, response) => reply(response));
  await box.refuses(PIN, message, { env: { ADDONPIN_TIMEOUT: '2' } });
});

test('gzip is decoded', async () => {
  const box = await serving((_request, response) =>
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(V2)),
  );
  await box.ok(PIN);
  expect(box.read(VENDORED)).toBe(V2);
});

test('an interrupted download starts over, and never joins two versions of a file', async () => {
  const ranges = [];
  const box = await serving((request, response, normally) => {
    if (ranges.push(request.headers.range) > 1) return normally();
    return response
      .writeHead(200, { 'content-length': 5000, 'accept-ranges': 'bytes' })
      .write(configMap('old'), () => response.destroy());
  });
  await box.ok(PIN);
  expect([box.read(VENDORED), ranges]).toEqual([V2, [undefined, undefined]]);
});

test('locked content comes from the cache, and a damaged entry is fetched again', async () => {
  const box = await serving((_request, _response, normally) => normally());
  await box.ok(PIN);
  box.remove(VENDORED);
  await box.offline(() => box.ok('sync'));
  const cache = `${box.env.HOME}/.cache/addonpin/content`;
  for (const name of fs.readdirSync(cache)) fs.truncateSync(`${cache}/${name}`, 100);
  box.remove(VENDORED);
  await box.ok('sync');
  expect(box.read(VENDORED)).toBe(V2);
});

test('a proxy with no scheme is used, and NO_PROXY bypasses it', async () => {
  const box = await sandbox();
  const url = `${box.forge.url}/files/1.0.0/install.yaml`;
  box.route(url, (_request, response) => response.end(V2));
  const asked = [];
  const proxy = http.createServer((request, response) => {
    asked.push(request.url);
    response.end(V2);
  });
  const env = { HTTP_PROXY: `127.0.0.1:${await listen(proxy)}` };
  box.write({ 'app/kustomization.yaml': `resources:\n- ${url}\n` });
  await box.ok('sync', { env: { ...env, NO_PROXY: '127.0.0.1' } });
  expect(asked).toEqual([]);
  await box.ok('check', { env });
  expect(asked).toEqual([url]);
});

testWith('openssl')(
  "a private CA is trusted through SSL_CERT_FILE and not without, also in a proxy's tunnel",
  async () => {
    const box = await sandbox();
    const dir = box.directory();
    const flags =
      '-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
    execFileSync('openssl', ['req', ...flags.split(' '), '-keyout', 'key', '-out', 'cert'], {
      cwd: dir,
      stdio: 'pipe',
    });
    const [key, cert] = ['key', 'cert'].map((name) => fs.readFileSync(`${dir}/${name}`));
    const port = await listen(https.createServer({ key, cert }, (_request, response) => response.end(V2)));
    box.write({ 'app/kustomization.yaml': `resources:\n- https://127.0.0.1:${port}/buoy/2.0.0/install.yaml\n` });
    await box.refuses('sync', /SSL_CERT_FILE/);
    await box.ok('sync', { env: { SSL_CERT_FILE: `${dir}/cert` } });
    await box.ok('check', { env: { NODE_EXTRA_CA_CERTS: `${dir}/cert` } });

    const tunnels = [];
    const proxy = http.createServer().on('connect', (request, socket) => {
      tunnels.push(request.url);
      const upstream = net.connect(port, '127.0.0.1', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
      pipeline(socket, upstream, socket, () => {});
    });
    await box.ok('check', { env: { SSL_CERT_FILE: `${dir}/cert`, HTTPS_PROXY: `127.0.0.1:${await listen(proxy)}` } });
    expect(tunnels).toEqual([`127.0.0.1:${port}`]);
  },
);
