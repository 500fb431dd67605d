// A throwaway etcd and kube-apiserver on loopback. No controllers run.
import { spawn } from 'node:child_process';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { writeFiles } from '../../fixtures/forge.mjs';
import { freePort } from '../support/tools.js';

/** Makes the server the sandbox's cluster, and returns a function that runs kubectl against it. */
export async function startApiServer(box) {
  const cwd = box.directory();
  const [client, peer, port] = [await freePort(), await freePort(), await freePort()];
  const token = randomUUID();
  const key = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ type: 'pkcs1', format: 'pem' });
  writeFiles(cwd, { key, tokens: `${token},admin,admin,system:masters\n` });

  const etcd = `http://127.0.0.1:${client}`;
  const commands = [
    `etcd --data-dir=etcd --listen-client-urls=${etcd} --advertise-client-urls=${etcd} --listen-peer-urls=http://127.0.0.1:${peer}`,
    `kube-apiserver --etcd-servers=${etcd} --cert-dir=certs --secure-port=${port} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
      --endpoint-reconciler-type=none --service-account-key-file=key --service-account-signing-key-file=key --service-account-issuer=https://127.0.0.1
      --authorization-mode=RBAC --token-auth-file=tokens --service-cluster-ip-range=10.96.0.0/16 --disable-admission-plugins=ServiceAccount,ResourceQuota,StorageObjectInUseProtection`,
  ];
  for (const [command, ...args] of commands.map((line) => line.split(/\s+/))) {
    const child = spawn(command, args, { cwd, stdio: 'ignore' });
    await once(child, 'spawn');
    onTestFinished(() => (child.kill('SIGKILL') ? once(child, 'exit').then(() => {}) : undefined));
  }

  const cluster = { server: `https://127.0.0.1:${port}`, 'certificate-authority': `${cwd}/certs/apiserver.crt` };
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'test',
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user: { token } }],
  };
  writeFiles(box.env.HOME, { '.kube/config': JSON.stringify(config) });
  const kubectl = (line, input) => box.exec('kubectl', line.split(' '), { input });
  for (let tries = 0; tries < 120; tries++) {
    if ((await kubectl('get --raw /readyz')).code === 0 && (await kubectl('get namespace default')).code === 0) {
      return kubectl;
    }
    await sleep(500);
  }
  throw new Error('kube-apiserver did not become ready');
}
