// Builds the npm package's commands into dist/.
import { build } from 'esbuild';
import fs from 'node:fs';
import path from 'node:path';
import { bundle, keptIn, SETTINGS, writeLicences } from './bundle.mjs';

process.chdir(path.join(import.meta.dirname, '..'));
fs.rmSync('dist', { recursive: true, force: true });

writeLicences('dist', await bundle('src/cli/main.ts', 'dist', '__filename'));
await build({
  ...SETTINGS,
  outdir: 'dist',
  entryPoints: ['src/bin/addonpin.ts', 'src/bin/pin.ts'],
  plugins: [keptIn('program.js', /\/cli\/main\.ts$/)],
});
