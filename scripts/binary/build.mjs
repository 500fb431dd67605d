// npm run binary [-- --all]: compiles the standalone binary into release/, with checksums and licences.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { bundle, WASM, writeLicences } from '../bundle.mjs';
import { binaryName, BUN_NOTICE, HOST, PLATFORMS, runtimeFor } from './runtimes.mjs';

const { values } = parseArgs({ options: { all: { type: 'boolean' } } });
if (!Object.hasOwn(PLATFORMS, HOST)) {
  console.error(`The binary is built on ${Object.keys(PLATFORMS).join(', ')}. On ${HOST}, use the npm package.`);
  process.exit(2);
}

process.chdir(path.join(import.meta.dirname, '../..'));
const release = path.resolve('release');
fs.rmSync(release, { recursive: true, force: true });
fs.mkdirSync(release);
const staging = fs.mkdtempSync(path.join(os.tmpdir(), 'addonpin-binary-'));
process.on('exit', () => fs.rmSync(staging, { recursive: true, force: true }));

// Bun.main is in the binary's own file system, where the assets are too.
const notices = await bundle('src/bin/standalone.ts', staging, 'Bun.main');

const FLAGS = [
  '--compile',
  '--bytecode',
  // Bun would otherwise read these from the working directory, and a bunfig.toml can name code to run.
  ...['bunfig', 'dotenv', 'tsconfig', 'package-json'].map((file) => `--no-compile-autoload-${file}`),
  // Nor may a missing module be fetched from a registry.
  '--compile-exec-argv=--no-install',
  ...['typescript', 'import-fresh', 'parse-json'].map((name) => `--external=${name}`),
  ...WASM.map((file) => `--asset=${path.basename(file)}`),
];

for (const platform of values.all ? Object.keys(PLATFORMS) : [HOST]) {
  const target = [`--target=bun-${platform}`, `--compile-executable-path=${runtimeFor(platform)}`];
  const output = `--outfile=${path.join(release, binaryName(platform))}`;
  execFileSync(runtimeFor(HOST), ['build', ...FLAGS, ...target, output, 'program.js'], {
    cwd: staging,
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  console.log(`release/${binaryName(platform)}`);
}

fs.copyFileSync('LICENSE', 'release/LICENSE');
writeLicences(release, [BUN_NOTICE, ...notices]);
const sha256 = (name) =>
  createHash('sha256')
    .update(fs.readFileSync(`release/${name}`))
    .digest('hex');
const sums = fs
  .readdirSync(release)
  .sort()
  .map((name) => `${sha256(name)}  ${name}\n`);
fs.writeFileSync('release/SHA256SUMS', sums.join(''));
