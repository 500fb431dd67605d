// npm runs this when it installs from git. A global install, as pre-commit's is, comes without the build's dependencies.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';

const TOP = fs.realpathSync(path.join(import.meta.dirname, '..'));
const { npm_execpath: npm, npm_config_global: isGlobal, npm_config_global_prefix: prefix } = process.env;

function installDependencies() {
  const flags = [
    '--global=false',
    '--location=project',
    '--include=dev',
    '--ignore-scripts',
    '--prefer-offline',
    '--no-audit',
    '--no-fund',
  ];
  execFileSync(process.execPath, [npm, 'ci', `--prefix=${TOP}`, ...flags], { stdio: ['ignore', 'ignore', 'inherit'] });
}

/**
 * Without --install-links, npm links the global package to its temporary clone, unpacks the package through that link
 * and deletes the clone. A directory in place of the link keeps the files.
 */
function replaceLinkToClone() {
  // This variable marks the inner npm, which makes the link and needs it until it has finished.
  if (!path.basename(TOP).startsWith('git-clone') || process.env._PACOTE_NO_PREPARE_) return;
  const installed = path.join(prefix, process.platform === 'win32' ? '' : 'lib', 'node_modules', 'addonpin');
  if (!fs.existsSync(installed) || fs.realpathSync(installed) !== TOP) return;
  fs.unlinkSync(installed);
  fs.mkdirSync(installed);
}

if (!fs.existsSync(path.join(TOP, 'node_modules/esbuild'))) installDependencies();
if (isGlobal === 'true' && prefix) replaceLinkToClone();
await import('./build.mjs');
