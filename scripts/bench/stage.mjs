// What the rows share: a forge with the two releases, projects that use it, and a stopwatch.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { git, GIT_ENV, startForge, writeFiles } from '../../fixtures/forge.mjs';
import { binaryName, HOST } from '../binary/runtimes.mjs';

const TOP = path.join(import.meta.dirname, '../..');
const REPORT_MEMORY = 'process.on("exit", () => console.error("peak", process.resourceUsage().maxRSS));';

/** The binary, or else the npm package under Node, which can save a CPU profile of each run. */
function commandFor({ node, profile }) {
  if (!node && !profile) return [path.join(TOP, 'release', binaryName(HOST))];
  const flags = profile ? ['--cpu-prof', `--cpu-prof-dir=${profile}`] : [];
  return [process.execPath, ...flags, path.join(TOP, 'dist/addonpin.js')];
}

export async function openStage({ old, next, ...options }) {
  const command = commandFor(options);
  const top = fs.mkdtempSync(path.join(os.tmpdir(), 'addonpin-bench-'));
  process.on('exit', () => fs.rmSync(top, { recursive: true, force: true }));
  process.on('SIGINT', () => process.exit(130));
  const directory = () => fs.mkdtempSync(path.join(top, 'd'));
  const forge = await startForge(directory());
  forge.publish('harbour/addon', { 'v1.0.0': { 'install.yaml': old }, 'v2.0.0': { 'install.yaml': next } });
  const url = (tag) => `${forge.url}/harbour/addon/raw/${tag}/install.yaml`;
  // From memory, so that the server's time is in neither side.
  for (const [tag, text] of [
    ['v1.0.0', old],
    ['v2.0.0', next],
  ]) {
    forge.routes.set(new URL(url(tag)).pathname, (_request, response) => response.end(text));
  }

  /** Runs a program to its end. Any exit code but 0 ends the benchmark. */
  async function time(cwd, [program, ...args], cache = directory(), more = {}) {
    const env = { PATH: process.env.PATH, HOME: cache, ...GIT_ENV, ...more };
    const start = performance.now();
    const child = spawn(program, args, { cwd, env, stdio: ['ignore', 'ignore', 'pipe'] });
    const [said, [code]] = await Promise.all([child.stderr.toArray(), once(child, 'close')]);
    const stderr = Buffer.concat(said).toString();
    if (code !== 0) throw new Error(`${program} ${args.join(' ')} exited with ${code}\n${stderr}`);
    return { seconds: (performance.now() - start) / 1000, megabytes: /^peak (\d+)/m.exec(stderr)?.[1] / 1024 };
  }

  function repository(files) {
    const dir = directory();
    writeFiles(dir, files);
    git(dir, 'init', '--quiet', '--initial-branch=main');
    commit(dir);
    return dir;
  }

  /** A committed project whose base lists the release, with a patch of its own and one in each overlay. */
  function project(tag, overlays, more = {}) {
    const patch = (kind, field, value) =>
      `patches:\n- target: { kind: ${kind} }\n  patch: |\n    - { op: add, path: ${field}, value: ${value} }\n`;
    const overlay = (name, index) => [
      `overlays/${name}/kustomization.yaml`,
      `resources:\n- ../../base\ncommonAnnotations:\n  instance: ${name}\n${patch('Deployment', '/spec/replicas', 1 + (index % 3))}`,
    ];
    const base = `namespace: addon\nresources:\n- ${url(tag)}\n${patch('Deployment', '/spec/revisionHistoryLimit', 3)}`;
    return repository({ 'base/kustomization.yaml': base, ...Object.fromEntries(overlays.map(overlay)), ...more });
  }

  const meter = path.join(directory(), 'meter.cjs');
  fs.writeFileSync(meter, REPORT_MEMORY);
  const metered =
    command[0] === process.execPath ? { NODE_OPTIONS: `--require=${meter}` } : { BUN_OPTIONS: `--preload=${meter}` };

  /** The peak resident memory of addonpin itself, without the programs that it runs. */
  async function memoryOf(cwd, line) {
    const { megabytes } = await time(cwd, [...command, ...line.split(' ')], directory(), metered);
    if (!megabytes) throw new Error(`addonpin ${line} did not report its memory.`);
    return megabytes;
  }

  return {
    forge,
    directory,
    project,
    repository,
    time,
    memoryOf,
    addonpin: (cwd, line, cache) => time(cwd, [...command, ...line.split(' ')], cache),
    shell: (cwd, script) => time(cwd, ['sh', '-ec', script]),
    close: () => forge.close(),
  };
}

export function commit(dir) {
  git(dir, 'add', '--all');
  git(dir, 'commit', '--quiet', '--message=Change');
}

/** Takes the measures in turn, so that a busy moment slows them alike. */
export async function medians(runs, ...measures) {
  const samples = measures.map(() => []);
  for (let run = 0; run < runs; run++) {
    for (const [index, measure] of measures.entries()) samples[index].push((await measure()).seconds);
  }
  return samples.map((list) => list.toSorted((a, b) => a - b)[list.length >> 1]);
}

export const names = (count) => Array.from({ length: count }, (_, index) => `i${index}`);
