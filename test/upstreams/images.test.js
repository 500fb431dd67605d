import { spawn } from 'node:child_process';
import fs from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { isValidImage, parseImage } from '../../src/kube/images.ts';
import { sha256 } from '../support/charts.js';
import { application, documents, fleetBox, object } from '../support/flux.js';
import { rulesOf, sandbox } from '../support/sandbox.js';
import { freePort, renderTest, testWith } from '../support/tools.js';

const DIGEST = `sha256:${'a'.repeat(64)}`;

test.for([
  ['redis', 'docker.io library/redis latest'],
  ['sea/buoy:1', 'docker.io sea/buoy 1'],
  ['index.docker.io/redis:7', 'docker.io library/redis 7'],
  ['localhost/buoy', 'localhost buoy latest'],
  [`mirror.example:5000/a/b:1@${DIGEST}`, `mirror.example:5000 a/b ${DIGEST}`],
])('the image %s is read as a container runtime reads it', ([image, parts]) => {
  expect(Object.values(parseImage(image)).join(' ')).toBe(parts);
  expect(isValidImage(parseImage(image))).toBe(true);
});

test.for(['sea/Buoy:1', 'sea.example/../buoy', 'sea.example//buoy', 'buoy:', 'buoy:1?a'])(
  '%s is no image name',
  (image) => {
    expect(isValidImage(parseImage(image))).toBe(false);
  },
);

const pods = (...images) =>
  documents(
    ...images.map((image, index) => object('v1', 'Pod', `p${index}`, { spec: { containers: [{ name: 'a', image }] } })),
  );
const running = (...images) => ({
  'app/kustomization.yaml': 'resources: [pods.yaml]\n',
  'app/pods.yaml': pods(...images),
});

/** A real registry that holds `sea/buoy:1`, as an OCI image with no layers. */
async function startRegistry(box) {
  const [host, dir] = [`127.0.0.1:${await freePort()}`, box.directory()];
  const settings = { version: '0.1', storage: { filesystem: { rootdirectory: dir } }, http: { addr: host } };
  fs.writeFileSync(`${dir}/config.yml`, JSON.stringify(settings));
  const registry = spawn('docker-registry', ['serve', `${dir}/config.yml`], { stdio: 'ignore' });
  onTestFinished(() => void registry.kill());
  await vi.waitFor(() => fetch(`http://${host}/v2/`), { timeout: 30_000 });

  const base = `http://${host}/v2/sea/buoy`;
  const config = { mediaType: 'application/vnd.oci.image.config.v1+json', digest: `sha256:${sha256('{}')}`, size: 2 };
  const upload = (await fetch(`${base}/blobs/uploads/`, { method: 'POST' })).headers.get('location');
  await fetch(`${upload}&digest=${config.digest}`, { method: 'PUT', body: Buffer.from('{}') });
  const mediaType = 'application/vnd.oci.image.manifest.v1+json';
  const body = JSON.stringify({ schemaVersion: 2, mediaType, config, layers: [] });
  const reply = await fetch(`${base}/manifests/1`, { method: 'PUT', headers: { 'content-type': mediaType }, body });
  expect(reply.status).toBe(201);
  return { host, digest: `sha256:${sha256(body)}` };
}

testWith('docker-registry', 'kustomize')(
  'check --images names the tags, digests and repositories that are gone',
  async () => {
    const { box } = await fleetBox();
    const { host, digest } = await startRegistry(box);
    box.write({
      ...running(`${host}/sea/buoy:0`, `${host}/sea/buoy:9@${digest}`),
      'prod/kustomization.yaml': `resources: [../app]\nimages: [{ name: "${host}/sea/buoy", newTag: "1" }]\n`,
    });
    expect(await box.ok('check --images')).toMatch(/and 1 image in .*no errors/);

    const gone = [`${host}/sea/buoy:2`, `${host}/sea/buoy:1@${DIGEST}`, `${host}/sea/other:1`];
    box.write({
      'app.yaml': documents(application('plain', { path: 'plain' })),
      'plain/pods.yaml': pods(...gone, `${host}/sea/buoy:9@${digest}`),
    });
    await box.ok('check');
    expect((await box.json('check --images', 1)).findings).toMatchObject(
      gone.map((image) => ({ rule: 'image-missing', message: expect.stringContaining(image) })),
    );
    await box.ok('check --images prod');
  },
);

renderTest("a refusal is not a missing image, and Docker's login is used", async () => {
  const box = await sandbox();
  const { host } = new URL(box.forge.url);
  const auth = Buffer.from('sailor:high-water').toString('base64');
  box.route(`${box.forge.url}/v2/private/manifests/1`, (request, response) =>
    response
      .writeHead(request.headers.authorization === `Basic ${auth}` ? 200 : 401, {
        'www-authenticate': 'Basic realm="sea"',
      })
      .end(),
  );
  box.write(running(`${host}/private:1`));
  expect(rulesOf(await box.json('check --images', 2))).toEqual(['unauthorised']);
  const DOCKER_CONFIG = box.directory();
  fs.writeFileSync(`${DOCKER_CONFIG}/config.json`, JSON.stringify({ auths: { [host]: { auth } } }));
  await box.ok('check --images', { env: { DOCKER_CONFIG } });
});

renderTest('a registry that limits the rate gets one finding, and is not asked about the other images', async () => {
  const box = await sandbox();
  const tags = Array.from({ length: 12 }, (_, index) => index);
  const asked = [];
  for (const tag of tags) {
    box.route(`${box.forge.url}/v2/busy/manifests/${tag}`, (request, response) => {
      asked.push(request.method);
      response.writeHead(429, { 'retry-after': '3600' }).end();
    });
  }
  box.write(running(...tags.map((tag) => `${new URL(box.forge.url).host}/busy:${tag}`)));
  const { findings } = await box.json('check --images', 2);
  expect(findings).toMatchObject([{ rule: 'unreachable', message: expect.stringMatching(/^12 images .*429/) }]);
  expect(asked).toEqual(['HEAD', 'HEAD', 'HEAD', 'HEAD']);
});

renderTest('what does not render, or has no name yet, is said to be unchecked', async () => {
  const box = await sandbox();
  box.write({
    ...running('${REGISTRY}/buoy:1'),
    'broken/kustomization.yaml': 'resources: [a.yaml]\n',
    'broken/a.yaml': 'a: b\n',
  });
  expect((await box.json('check --images', 2)).findings).toMatchObject([
    { rule: 'unreadable', targets: ['broken'] },
    { rule: 'unmanaged', severity: 'note', targets: ['app'] },
  ]);
});
