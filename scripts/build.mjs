// Bundles the CLI into dist/. One bundle starts several times faster than its modules do.
import { build } from 'esbuild';
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import os from 'node:os';
import path from 'node:path';
import { kubernetesSchemas, SCHEMA_PACKAGES } from './kubernetes-schemas.mjs';

const require = createRequire(import.meta.url);
process.chdir(path.join(import.meta.dirname, '..'));
fs.rmSync('dist', { recursive: true, force: true });

const SETTINGS = {
  bundle: true,
  outdir: 'dist',
  format: 'cjs',
  platform: 'node',
  target: 'node20',
  logLevel: 'warning',
};

// Many runs need none of these, so each stands behind getters which load it on first use.
const lazyModules = {
  name: 'lazy-modules',
  setup(bundler) {
    bundler.onResolve({ filter: /^(yaml|node:crypto|node:zlib)$/, namespace: 'file' }, ({ path: name, importer }) =>
      importer.includes('node_modules', process.cwd().length) ? undefined : { path: name, namespace: 'lazy' },
    );
    bundler.onLoad({ filter: /./, namespace: 'lazy' }, ({ path: name }) => {
      const getters = Object.keys(require(name)).map((key) => `get ${key}() { return require('${name}').${key}; }`);
      return { contents: `module.exports = { ${getters.join()} };`, resolveDir: '.' };
    });
  },
};

// In the bundle, the table would slow every start. Beside it, it is read only when an object is validated.
const SCHEMAS = 'kubernetes-schemas.json';
const externalSchemas = {
  name: 'external-schemas',
  setup(bundler) {
    bundler.onResolve({ filter: /^#kubernetes-schemas$/ }, () => ({ path: `./${SCHEMAS}`, external: true }));
  },
};

const { metafile } = await build({
  ...SETTINGS,
  entryPoints: { program: 'src/cli/main.ts' },
  metafile: true,
  minifyWhitespace: true,
  lineLimit: 200,
  // With these notices in a file of their own, the bundle is ASCII, which V8 keeps in half the memory.
  legalComments: 'external',
  plugins: [lazyModules, externalSchemas],
  supported: { 'dynamic-import': false },
  define: { 'import.meta.url': 'programUrl' },
  // The launcher calls the program as a function.
  banner: {
    js: `(function (require, module, __dirname, __filename) {'use strict';const programUrl = require('node:url').pathToFileURL(__filename).href;`,
  },
  footer: { js: '})' },
  // cosmiconfig would bring a second copy of js-yaml, and loaders that run code. addonpin uses none of them.
  alias: {
    'js-yaml': './node_modules/js-yaml/dist/js-yaml.mjs',
    'web-tree-sitter': './node_modules/web-tree-sitter/web-tree-sitter.cjs',
  },
  external: ['typescript', 'import-fresh', 'parse-json'],
});
await build({ ...SETTINGS, entryPoints: ['src/bin/addonpin.ts', 'src/bin/pin.ts', 'src/bin/launch.ts'] });
fs.writeFileSync('dist/package.json', '{ "type": "commonjs" }\n');
fs.writeFileSync(`dist/${SCHEMAS}`, JSON.stringify(kubernetesSchemas()));

// V8 compiles a function when it is first called, so the bytecode is saved after a run.
const SAVE_BYTECODE = `const { BYTECODE, launch } = require(process.argv[1]);
const script = launch(['check', '--offline']);
process.on('exit', () => require('node:fs').writeFileSync(BYTECODE, script.createCachedData()));`;
const sample = fs.mkdtempSync(path.join(os.tmpdir(), 'addonpin-build-'));
fs.writeFileSync(`${sample}/kustomization.yaml`, 'resources:\n- https://github.com/o/r/raw/v1.0.0/a.yaml\n');
spawnSync(process.execPath, ['-e', SAVE_BYTECODE, path.resolve('dist/launch.js')], { cwd: sample });
fs.rmSync(sample, { recursive: true });

// The HCL grammar is only a development dependency, since its install script would compile native code.
const WASM = [
  'node_modules/web-tree-sitter/web-tree-sitter.wasm',
  'node_modules/@tree-sitter-grammars/tree-sitter-hcl/tree-sitter-hcl.wasm',
];
for (const file of WASM) fs.copyFileSync(file, path.join('dist', path.basename(file)));

const bundled = new Set(
  [...Object.keys(metafile.inputs), ...WASM, ...SCHEMA_PACKAGES].flatMap(
    (file) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? [],
  ),
);
const notices = [...bundled].sort().map((dir) => {
  const { name, version, license } = JSON.parse(fs.readFileSync(`${dir}/package.json`, 'utf8'));
  const file = fs.readdirSync(dir).find((entry) => /^licen[cs]e/i.test(entry));
  return `${name} ${version} (${license})\n\n${file ? fs.readFileSync(`${dir}/${file}`, 'utf8') : ''}`;
});
fs.writeFileSync('dist/THIRD-PARTY-LICENSES.txt', notices.join(`\n${'-'.repeat(72)}\n\n`));
