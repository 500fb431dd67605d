import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import semver from 'semver';
import { test } from 'vitest';

export function which(program) {
  return process.env.PATH.split(path.delimiter)
    .map((dir) => path.join(dir, program))
    .find((file) => fs.existsSync(file));
}

export const RENDERER = which('kustomize') ? ['kustomize', 'build'] : which('kubectl') && ['kubectl', 'kustomize'];

/** The version of the renderer, which for kubectl is that of the kustomize built into it. */
export function kustomizeVersion() {
  if (RENDERER[0] === 'kustomize') return semver.coerce(execFileSync('kustomize', ['version']).toString());
  return semver.coerce(JSON.parse(execFileSync('kubectl', ['version', '--client', '--output=json'])).kustomizeVersion);
}

/** A `test` that is skipped, with the reason, where one of these programs is missing. */
export function testWith(...programs) {
  const missing = programs.filter((program) => !(program === 'kustomize' ? RENDERER : which(program)));
  return (name, body, timeout) =>
    test(
      name,
      (context) => (missing.length > 0 ? context.skip(`needs ${missing.join(' and ')}`) : body(context)),
      timeout,
    );
}

export const renderTest = testWith('kustomize');

export async function freePort() {
  const server = net.createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}
