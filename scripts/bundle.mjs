// Bundles the CLI, for the npm package and for the standalone binary. One bundle starts several times faster than its
// modules do.
import { build } from 'esbuild';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import { kubernetesSchemas, SCHEMA_PACKAGES } from './kubernetes-schemas.mjs';

const require = createRequire(import.meta.url);

export const SETTINGS = { bundle: true, format: 'cjs', platform: 'node', target: 'node20', logLevel: 'warning' };

// The HCL grammar is only a development dependency, since its install script would compile native code.
export const WASM = [
  'node_modules/web-tree-sitter/web-tree-sitter.wasm',
  'node_modules/@tree-sitter-grammars/tree-sitter-hcl/tree-sitter-hcl.wasm',
];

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

/** An esbuild plugin that leaves the imports which match `filter` to a file beside the bundle. */
export function keptIn(file, filter) {
  return {
    name: file,
    setup: (bundler) => bundler.onResolve({ filter }, () => ({ path: `./${file}`, external: true })),
  };
}

function licences(files) {
  const packages = new Set(files.flatMap((file) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  return [...packages].sort().map((dir) => {
    const { name, version, license } = JSON.parse(fs.readFileSync(`${dir}/package.json`, 'utf8'));
    const file = fs.readdirSync(dir).find((entry) => /^licen[cs]e/i.test(entry));
    return `${name} ${version} (${license})\n\n${file ? fs.readFileSync(`${dir}/${file}`, 'utf8') : ''}`;
  });
}

export function writeLicences(dir, notices) {
  fs.writeFileSync(path.join(dir, 'THIRD-PARTY-LICENSES.txt'), notices.join(`\n${'-'.repeat(72)}\n\n`));
}

/**
 * Writes `program.js` and the files that it reads into `dir`, and returns the licence of each package in them.
 * `ownPath` is an expression for the program's path when it runs.
 */
export async function bundle(entry, dir, ownPath) {
  // In the bundle, the table would slow every start. Beside it, it is read only when an object is validated.
  const schemas = 'kubernetes-schemas.json';
  const { metafile } = await build({
    ...SETTINGS,
    outdir: dir,
    entryPoints: { program: entry },
    metafile: true,
    minifyWhitespace: true,
    lineLimit: 200,
    // With these notices in a file of their own, the bundle is ASCII, which V8 keeps in half the memory.
    legalComments: 'external',
    plugins: [lazyModules, keptIn(schemas, /^#kubernetes-schemas$/)],
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': 'programUrl' },
    banner: { js: `'use strict';const programUrl = require('node:url').pathToFileURL(${ownPath}).href;` },
    // cosmiconfig would bring a second copy of js-yaml, and loaders that run code. addonpin uses none of them.
    alias: {
      'js-yaml': './node_modules/js-yaml/dist/js-yaml.mjs',
      'web-tree-sitter': './node_modules/web-tree-sitter/web-tree-sitter.cjs',
    },
    external: ['typescript', 'import-fresh', 'parse-json'],
  });
  fs.writeFileSync(path.join(dir, 'package.json'), '{ "type": "commonjs" }\n');
  fs.writeFileSync(path.join(dir, schemas), JSON.stringify(kubernetesSchemas()));
  for (const file of WASM) fs.copyFileSync(file, path.join(dir, path.basename(file)));
  return licences([...Object.keys(metafile.inputs), ...WASM, ...SCHEMA_PACKAGES]);
}
