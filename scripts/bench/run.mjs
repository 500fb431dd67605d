// Times the standalone binary against baselines. docs/performance.md describes the rows and the options.
import fs from 'node:fs';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { generateAddon } from './addon.mjs';
import { GROUPS } from './rows.mjs';
import { openStage } from './stage.mjs';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    old: { type: 'string' },
    new: { type: 'string' },
    runs: { type: 'string', default: '7' },
    node: { type: 'boolean' },
    profile: { type: 'string' },
  },
});
if (!values.old !== !values.new || !(values.runs >= 1) || positionals.some((name) => !Object.hasOwn(GROUPS, name))) {
  const options = '[--old FILE --new FILE] [--runs N] [--node] [--profile DIR]';
  console.error(`Usage: npm run bench -- ${options} [${Object.keys(GROUPS).join('|')}]…`);
  process.exit(2);
}
const typedPath = (file) => path.resolve(process.env.INIT_CWD ?? '.', file);
const [old, next] = [values.old, values.new].map((file, index) =>
  file ? fs.readFileSync(typedPath(file), 'utf8') : generateAddon(index + 1),
);

function describe({ work, baseline, against, goal, megabytes }) {
  const memory = megabytes && `${Math.round(megabytes)} MB`;
  if (!baseline) return `${memory} (goal ${goal})`;
  const ratio = `ratio ${(work / baseline).toFixed(2)} (goal ${goal})`;
  return `${ratio.padEnd(24)}${work.toFixed(2)} s${memory ? `, ${memory}` : ''}; ${baseline.toFixed(2)} s ${against}`;
}

const stage = await openStage({ old, next, node: values.node, profile: values.profile && typedPath(values.profile) });
console.log(`Manifests of ${[old, next].map((text) => (text.length / 1e6).toFixed(1)).join(' and ')} MB`);
for (const group of positionals.length > 0 ? positionals : Object.keys(GROUPS)) {
  for (const row of await GROUPS[group](stage, { runs: Number(values.runs), old, next })) {
    console.log(row.name.padEnd(34) + describe(row));
  }
}
stage.close();
