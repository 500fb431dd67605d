// Bun's runtime for each platform, from the npm packages of its makers. They are not dependencies, because each is an
// 80 MB download that only `npm run binary` needs.
import { execSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { extract } from 'tar';

const VERSION = '1.5.0';

/** `bun` is Bun's name for the platform. `npm view @oven/bun-NAME@VERSION dist.integrity` prints the checksum. */
export const PLATFORMS = {
  'linux-x64': {
    bun: 'linux-x64',
    integrity: 'sha512-D42dKQKqEJGGJ7ECSHkF8BV2M/nTP6ZJPr1p1ph3LHo79R4WPicLRDewd9O7yLRnExExNmr033YebWE8INHAPg==',
  },
  'linux-arm64': {
    bun: 'linux-aarch64',
    integrity: 'sha512-2wuCl4uzDRyEcce91YcO/znzgCJPHNQ4tWp8tA24hreFW0jVlOwochNZ4ikPQ7rLFuh13ZpnWj766m3JcrVYhQ==',
  },
  'darwin-x64': {
    bun: 'darwin-x64',
    integrity: 'sha512-89GflEv5byPV6J6z+Zxu0l6HOxoNp69bY1gDezNp9Cxjb1Oy+ZHf8+9XrOfEdPxgAItKGsQBzaJTGtHdFYEJRg==',
  },
  'darwin-arm64': {
    bun: 'darwin-aarch64',
    integrity: 'sha512-4TxAYZCfVYcbjWLSCJQHnSHy6MO+XcVeyntguKYiUZfuYsQAVb3M0urLb4e6GkUosL6r3hfbZUwvjKTiG3uNNQ==',
  },
  'windows-x64': {
    bun: 'windows-x64',
    integrity: 'sha512-9iCXtcNoh0fpbjttB6ee1m2nAJ2RNQSWbL4gW9DYW5NQfn61Twx/y3E3Ht5vlyD5eN3DKd5DaNJjkhy/IZ3+Fg==',
  },
};

export const HOST = `${process.platform === 'win32' ? 'windows' : process.platform}-${process.arch}`;

const extensionOf = (platform) => (platform.startsWith('windows') ? '.exe' : '');

export const binaryName = (platform) => `addonpin-${platform}${extensionOf(platform)}`;

/** Bun's packages hold no licence file. */
export const BUN_NOTICE = `Bun ${VERSION} (MIT)

The binary contains the Bun runtime, which statically links JavaScriptCore and TinyCC (LGPL) and other libraries.
Their licences, and the steps to relink Bun with a changed JavaScriptCore, are at
https://github.com/oven-sh/bun/blob/bun-v${VERSION}/LICENSE.md. \`npm run binary\` rebuilds addonpin from its source.
`;

/** The path of the platform's runtime, which is downloaded and verified on first use. */
export function runtimeFor(platform) {
  const { bun, integrity } = PLATFORMS[platform];
  const cache = path.resolve('node_modules/.cache/addonpin');
  const name = `bun${extensionOf(platform)}`;
  const runtime = path.join(cache, `${VERSION}-${platform}-${name}`);
  if (fs.existsSync(runtime)) return runtime;

  fs.mkdirSync(cache, { recursive: true });
  const dir = fs.mkdtempSync(path.join(cache, 'download-'));
  try {
    const spec = `@oven/bun-${bun}@${VERSION}`;
    // Through a shell, since npm is a batch file on Windows.
    execSync(`npm pack --loglevel=error ${spec}`, { cwd: dir, stdio: ['ignore', 'ignore', 'inherit'] });
    const archive = path.join(dir, `oven-bun-${bun}-${VERSION}.tgz`);
    const found = `sha512-${createHash('sha512').update(fs.readFileSync(archive)).digest('base64')}`;
    if (found !== integrity) throw new Error(`${spec} has the checksum ${found}, but ${integrity} was expected.`);
    extract({ file: archive, cwd: dir, sync: true });
    fs.renameSync(path.join(dir, 'package/bin', name), runtime);
    return runtime;
  } finally {
    fs.rmSync(dir, { recursive: true, force: true });
  }
}
