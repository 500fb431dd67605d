// What only the standalone binary can get wrong. These tests run where ADDONPIN_BINARY names one.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { fleet } from '../support/addons.js';
import { BINARY, rulesOf, sandbox } from '../support/sandbox.js';
import { MODULE, withModule } from '../support/terraform.js';
import { testWith } from '../support/tools.js';

/** Files that Bun reads from the working directory unless it is told not to. */
function bunSettings(marker) {
  return {
    'planted.cjs': `require('node:fs').writeFileSync(${JSON.stringify(marker)}, '');`,
    'bunfig.toml': 'preload = ["./planted.cjs"]\n',
    ...Object.fromEntries(
      ['.env', '.env.local', '.env.development', '.env.production'].map((name) => [name, `XDG_CACHE_HOME=${marker}\n`]),
    ),
    'tsconfig.json': JSON.stringify({ compilerOptions: { baseUrl: '.', paths: { '*': ['planted.cjs'] } } }),
    'package.json': JSON.stringify({
      main: 'planted.cjs',
      imports: { '#*': './planted.cjs' },
      scripts: { pin: 'bun planted.cjs' },
    }),
    ...Object.fromEntries(
      ['typescript', 'import-fresh', 'parse-json', 'undici', 'supports-color'].map((name) => [
        `node_modules/${name}/index.js`,
        "require('../../planted.cjs');",
      ]),
    ),
  };
}

describe.runIf(BINARY)('the binary', () => {
  testWith('kustomize', 'helm')(
    "pins with no Node and no file beside it, and ignores the checkout's Bun settings",
    async () => {
      const { box } = await withModule();
      const alone = box.onlyWith('git', 'kustomize', 'helm');
      const copy = path.join(box.directory(), 'addonpin');
      fs.copyFileSync(BINARY, copy);
      const marker = path.join(box.directory(), 'marker');
      box.write({
        ...fleet(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`),
        ...bunSettings(marker),
        '.addonpinrc': '{}',
      });
      const run = async (line) => {
        const { code, stdout, stderr } = await box.exec(copy, line.split(' '), alone);
        expect(code, stdout + stderr).toBe(0);
        return stdout;
      };

      await run('pin --version 2.0.0 dev/eu');
      expect(await box.build('dev/eu')).toContain('buoy:v2.0.0');
      expect(await box.build('prod/eu')).toContain('buoy:v1.0.0');

      box.edit(`${MODULE}/argocd.tf`, 'chart      = "argo-cd"', 'chart      = "buoy"');
      await run(`pin --version 2.0.0 ${MODULE}`);
      expect(box.read(`${MODULE}/argocd.tf`)).toContain('version    = "2.0.0"');

      const service = (port) =>
        `apiVersion: v1\nkind: Service\nmetadata: { name: a }\nspec: { ports: [{ port: ${port} }] }\n`;
      box.write({ 'old.yaml': service(80), 'new.yaml': service('eighty') });
      expect(rulesOf(JSON.parse(await run('diff old.yaml new.yaml --json')).targets[0])).toContain('invalid-object');
      expect(fs.existsSync(marker)).toBe(false);
    },
  );

  test('is `addonpin pin` when it is called as pin', async () => {
    const box = await sandbox('buoy');
    const link = path.join(box.directory(), 'pin');
    fs.symlinkSync(BINARY, link);
    box.write({ 'app/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n` });
    const { code, stderr } = await box.exec(link, ['--version', '2.0.0', 'app']);
    expect(code, stderr).toBe(0);
    expect(box.read('app/kustomization.yaml')).toContain('/v2.0.0/');
  });

  test("does not take its arguments as Bun's", async () => {
    const box = await sandbox();
    const marker = path.join(box.directory(), 'marker');
    box.write(bunSettings(marker));
    await box.exits(2, '--preload ./planted.cjs list');
    await box.exits(2, 'run planted.cjs');
    expect(fs.existsSync(marker)).toBe(false);
  });

  test("prints no request, and so no token, under Bun's debugging variable", async () => {
    const box = await sandbox('buoy');
    box.write({ 'app/kustomization.yaml': `resources:\n- ${box.raw('buoy', 'v1.0.0')}\n` });
    const { stdout, stderr } = await box.exits(0, 'sync', { env: { BUN_CONFIG_VERBOSE_FETCH: 'curl' } });
    expect(box.forge.requests).not.toEqual([]);
    expect(stdout + stderr).not.toMatch(/user-agent/i);
  });

  test('comes with its checksum and the licences of what it contains', () => {
    const beside = (name) => fs.readFileSync(path.join(path.dirname(BINARY), name), 'utf8');
    const sum = createHash('sha256').update(fs.readFileSync(BINARY)).digest('hex');
    expect(beside('SHA256SUMS')).toContain(`${sum}  ${path.basename(BINARY)}\n`);
    for (const name of ['Bun', 'undici', 'web-tree-sitter', 'kubernetes-models']) {
      expect(beside('THIRD-PARTY-LICENSES.txt')).toMatch(new RegExp(`^${name} \\d`, 'm'));
    }
  });
});
