import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { COMMANDS } from '../../src/cli/commands/table.ts';
import { createProgram } from '../../src/cli/program.ts';
import { RULE_NAMES } from '../../src/kube/rules.ts';
import { release } from '../support/addons.js';
import { publishCharts } from '../support/charts.js';
import { documents, helmRelease, helmRepository } from '../support/flux.js';
import { CLI, sandbox } from '../support/sandbox.js';
import { withModule } from '../support/terraform.js';
import { testWith } from '../support/tools.js';

const TOP = path.join(import.meta.dirname, '../..');
const read = (name) => fs.readFileSync(path.join(TOP, name), 'utf8');
const PAGES = ['README.md', 'CHANGELOG.md', ...fs.readdirSync(`${TOP}/docs`).map((name) => `docs/${name}`)].filter(
  (name) => name.endsWith('.md'),
);

const TUTORIAL = 'docs/tutorial.md';
const PRELUDE = `set -eo pipefail; addonpin() { node "${CLI}" "$@"; }; pin() { addonpin pin "$@"; }; kubectl() { grep -q kind:; }`;
const shellBlocks = (page) => [...read(page).matchAll(/^```(sh|console)\n([^]*?)^```/gm)];
const publishArgoCd = (box) =>
  box.publish(
    'argo-cd',
    Object.fromEntries(['v2.5.0', 'v2.6.2', 'v2.9.0'].map((tag) => [tag, release('argo-cd', tag)])),
  );

/** A project with the names that the docs use, whose upstreams are made up. */
async function exampleProject(page) {
  const { box } = await withModule();
  const repo = publishCharts(box, {
    'argo-cd': ['1.0.0'],
    'cert-manager': ['v1.19.1', 'v1.19.2'],
    'kuberay-operator': ['1.4.0', '1.4.2'],
  });
  await box.ok(`add kuberay-operator --pattern B --repo ${repo} --chart kuberay-operator --version 1.4.0`);
  publishArgoCd(box);
  const listing = (ref) => `resources:\n- ${box.raw('argo-cd', ref)}\n`;
  box.write({
    'base/kustomization.yaml': listing('v2.5.0'),
    'overlays/dev/kustomization.yaml': 'resources: [../../base]\n',
    'overlays/prod/kustomization.yaml': 'resources: [../../base]\n',
    'argocd/kustomization.yaml.tpl': listing('v${ARGOCD_VERSION}'),
    'infra/ray/terraform/blueprint.tfvars': 'enable_kuberay_operator = true\n',
    '.addonpinrc': 'hydrate: [{ name: prod, source: overlays/prod, branch: env/prod, stagingBranch: env/next }]\n',
  });
  const flux = (chart, version) => {
    const spec = { chart, version, sourceRef: { kind: 'HelmRepository', name: 'charts' } };
    return documents(helmRepository(repo), helmRelease(chart, version, { chart: { spec } }));
  };
  // A YAML block that starts with its path is a file of the example.
  for (const [, file, text] of read(page).matchAll(/^```yaml\n# (\S+\.yaml)\n([^]*?)^```/gm)) {
    box.write({ [file]: text.replace('https://charts.jetstack.io', repo) });
  }
  if (page === 'docs/flux.md') {
    box.write({
      'apps/base/kustomization.yaml': 'resources: [release.yaml]\n',
      'apps/base/release.yaml': flux('cert-manager', 'v1.19.1'),
      'apps/staging/kustomization.yaml': 'resources: [../base]\n',
      'apps/production/kustomization.yaml': 'resources: [../base]\n',
    });
  }
  // The Terraform module has a chart that is also called argo-cd, and this page has one addon of that name.
  if (page === 'docs/rollout.md') {
    box.write({ '.addonpinrc': `${/^```yaml\n([^]*?)^```/m.exec(read(page))[1]}ignore: [infra]\n` });
  }
  await box.ok('sync');
  box.git('update-ref', 'refs/remotes/origin/main', box.commit());
  if (page === 'docs/hydrate.md') {
    const remote = box.directory();
    box.git('init', '--quiet', '--bare', remote);
    box.git('remote', 'add', 'origin', remote);
    box.git('push', '--quiet', 'origin', 'main');
    await box.ok('hydrate --push');
  }
  return { box, repo };
}

for (const page of PAGES.filter((name) => name !== TUTORIAL)) {
  const blocks = shellBlocks(page).map(([, , block]) => block.match(/(?<=^|^\$ )(addonpin|pin) .*/gm) ?? []);
  blocks.forEach((lines, index) => {
    if (lines.length === 0) return;
    testWith('kustomize', 'helm')(`example ${index + 1} of ${page} runs`, async () => {
      const { box, repo } = await exampleProject(page);
      const script = [PRELUDE, ...lines].join('\n').replace('https://charts.jetstack.io', repo);
      const { code, stdout, stderr } = await box.exec('bash', ['-c', script], { env: { ARGOCD_VERSION: '2.9.0' } });
      expect(code, stdout + stderr).toBe(0);
      for (const move of shellBlocks(page)[index][2].match(/^\S+: \S+ \S+ -> \S+$/gm) ?? []) {
        expect(stdout).toContain(move);
      }
      if (lines.some((line) => line.includes(' rollback '))) {
        expect(box.read('.addonpinrc')).toContain('version: v2.9.0');
        expect(await box.build('overlays/dev')).not.toContain('v2.9.0');
      } else if (page === 'docs/rollout.md') {
        expect(box.git('status', '--short', 'overlays')).toBe('');
        expect(box.read('base/kustomization.yaml')).not.toContain('v2.5.0');
      }
    });
  });
}

testWith('kustomize', 'bash')('the tutorial runs from an empty directory, and prints what it shows', async () => {
  const box = await sandbox();
  publishArgoCd(box);
  const commands = [];
  const shown = [];
  for (const [, language, block] of shellBlocks(TUTORIAL)) {
    for (const line of block.trimEnd().split('\n')) {
      if (language === 'sh' || line.startsWith('$ ')) commands.push(line.replace(/^\$ /, ''));
      else if (line !== '…') shown.push(line);
    }
  }
  const script = [PRELUDE, ...commands].join('\n').replace(/https:\S+install\.yaml/, box.raw('argo-cd', 'v2.5.0'));
  const { code, stdout, stderr } = await box.exec('bash', ['-c', script], { cwd: box.directory() });
  expect(code, stdout + stderr).toBe(0);
  const printed = stdout.split('\n');
  let position = 0;
  for (const line of shown) {
    position = printed.indexOf(line, position) + 1;
    expect(position, `${line}\nis not next in\n${stdout}`).toBeGreaterThan(0);
  }
});

test('--help lists every command once, under its task', async () => {
  const help = await (await sandbox()).ok('--help');
  expect(help).toMatch(/^Change versions:\n {2}pin /m);
  expect(help).not.toMatch(/^Commands:/m);
  for (const { usage } of COMMANDS) {
    expect(help.match(new RegExp(`^ {2}${usage.split(' ')[0]} `, 'gm')), usage).toHaveLength(1);
  }
});

test('every example in --help is a valid command line', () => {
  for (const line of COMMANDS.flatMap(({ examples }) => Object.keys(examples))) {
    const [name, ...words] = line.replace(/ >>.*/, '').split(' ');
    const command = createProgram().commands.find((one) => one.name() === name);
    expect(command.parseOptions(words).unknown, line).toEqual([]);
  }
});

test('every link between the pages leads somewhere', () => {
  const anchorsOf = (page) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  for (const page of PAGES) {
    for (const [, file, anchor] of read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)) {
      const target = file ? path.join(path.dirname(page), file) : page;
      expect(fs.existsSync(path.join(TOP, target)), `${page}: ${file}`).toBe(true);
      if (anchor) expect(anchorsOf(target), page).toContain(anchor);
    }
  }
});

test('docs/rules.md explains every rule of the catalogue, and no other', () => {
  const firstCells = read('docs/rules.md').match(/^\| `[^|]*/gm);
  expect(
    firstCells
      .join()
      .match(/(?<=`)[\w-]+(?=`)/g)
      .sort(),
  ).toEqual(RULE_NAMES.toSorted());
});

testWith('bash')('bash completes commands, options and their values', async () => {
  const box = await sandbox();
  const script = await box.ok('completion bash');
  const complete = async (line) => {
    const words = line.split(' ');
    const call = `COMP_WORDS=(${words.join(' ')}); COMP_CWORD=${words.length - 1}; _addonpin; echo "\${COMPREPLY[*]}"`;
    return (await box.exec('bash', ['-c', `${script}\n${call}`])).stdout.trim();
  };
  const lines = ['addonpin p', 'addonpin check --of', 'addonpin update --level m', 'pin --ven', 'addonpin pin over'];
  expect(await Promise.all(lines.map(complete))).toEqual(['pin promote', '--offline', 'minor', '--vendor', '']);
});
