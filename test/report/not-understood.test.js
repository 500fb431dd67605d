import { expect, test } from 'vitest';
import { openView } from '../../src/formats/targets.ts';
import { MemoryTree } from '../../src/tree/memory-tree.ts';
import { notUnderstood } from '../../src/workflows/diff/unread-files.ts';

async function judge(file, old, next, more = {}) {
  const treeOf = (text) =>
    new MemoryTree(
      new Map(Object.entries({ [file]: text, ...more }).map(([name, content]) => [name, Buffer.from(content)])),
    );
  return notUnderstood(await openView(treeOf(old)), await openView(treeOf(next)), file);
}

const CHART = 'spec: { chart: kelp, repo: "https://charts.example", version: 1.0.0 }\n';
const APPLY =
  'steps:\n- run: kubectl apply -f https://user:hunter2@forge.example/kelp/v1.0.0/install.yaml?token=hunter2\n';
const bumped = (text) => text.replace('1.0.0', '2.0.0');

test.for([
  ['k3s.yaml', CHART],
  ['template.yaml', `{{- if .wanted }}\n${CHART}{{- end }}\n`],
  ['release.yaml', 'chart: { name: kelp, repository: "https://charts.example", version: 1.0.0 }\n'],
  ['provider.yaml', 'spec: { package: "registry.example/sea/kelp:v1.0.0" }\n'],
  ['tasks.yaml', APPLY],
  ['main.tf', 'module "kelp" {\n  source = "./addon"\n  chart = "kelp"\n  chart_version = "1.0.0"\n}\n'],
  ['main.tf', 'module "addons" {\n  source = "sea/cluster-addons/aws"\n  version = "1.0.0"\n}\n'],
])('a new version in %s is an error, and another edit is a warning', async ([file, text]) => {
  const finding = await judge(file, text, bumped(text));
  expect(finding).toMatchObject({
    rule: 'unproven',
    severity: 'error',
    file,
    remedy: expect.stringContaining('ignore'),
  });
  expect(finding.message).not.toMatch('hunter2');
  expect(await judge(file, text, `${text}# Edited.\n`)).toMatchObject({ severity: 'warning' });
  expect(await judge(file, text, bumped(text), { '.addonpinrc': `ignore: [${file}]\n` })).toBeUndefined();
});

test.for([
  ['.github/workflows/ci.yaml', APPLY],
  ['.gitlab-ci.yml', APPLY],
  ['.pre-commit-config.yaml', 'repos:\n- { repo: "https://forge.example/lint", rev: v1.0.0 }\n'],
  ['docker-compose.yml', 'version: "3"\nservices: { db: { image: "db:1.0.0" } }\n'],
  ['web/pnpm-lock.yaml', CHART],
  ['notes.yaml', `# ${CHART}a: 1\n`],
  ['labels.yaml', 'metadata: { labels: { chart: kelp, version: 1.0.0 } }\n'],
  [
    'main.tf',
    'terraform {\n  required_providers {\n    helm = { source = "hashicorp/helm", version = "1.0.0" }\n  }\n}\n',
  ],
  ['main.tf', 'module "vpc" {\n  source = "sea/vpc/aws"\n  version = "1.0.0"\n}\n'],
])('a new version in %s is no alarm', async ([file, text]) => {
  expect(await judge(file, text, bumped(text))).toBeUndefined();
});
