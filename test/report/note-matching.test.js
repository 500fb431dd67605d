import { expect, test } from 'vitest';
import { mentionsOf } from '../../src/compare/notes/match.ts';
import { isNotesFile, passagesIn } from '../../src/compare/notes/passages.ts';

const SPAN = { from: [1, 2, 0], to: [3, 0, 0] };
const versionsIn = async (file, text) => (await passagesIn(file, text, SPAN)).map(({ version }) => version);

test.each([
  ['UPGRADING.md', true],
  ['docs/manual/upgrading/1.2-1.3.md', true],
  ['docs/manual/upgrading/1.1-1.2.md', false],
  ['docs/manual/upgrading/3.0-3.1.md', false],
  ['changelog/helm-chart-2.0.0.md', true],
  ['docs/migration-v2.md', true],
  ['docs/install.md', false],
  ['charts/redis/CHANGELOG.md', false],
  ['vendor/library/CHANGELOG.md', false],
])('%s holds notes on the upgrade: %s', (file, wanted) => {
  expect(isNotesFile(file, SPAN)).toBe(wanted);
});

test.each([
  ['To 2.0', ['2.0']],
  ['From 1.x to 2.x', ['2.x']],
  ['Upgrading to v3', ['3']],
  ['[2.1.0] - 2024-01-01', ['2.1.0']],
  ['To 1.2.0', []],
  ['To 3.0.1', []],
  ['From 2.0', []],
  ['2. Back up', []],
  ['Migrating to Helm 3', []],
  ['Kubernetes 1.25', []],
])('the heading "%s" is about %j', async (heading, wanted) => {
  expect(await versionsIn('README.md', `\uFEFF## Upgrading\r\n\r\n### ${heading}\r\n\r\nText.\r\n`)).toEqual(wanted);
});

test("a README's section ends at the next heading, and a changelog's at the next release", async () => {
  const text = '## Upgrading to 2.0\n\nOne.\n\n```sh\n# 9.0\nTwo.\n```\n\n## Breaking changes\n\nThree.\n';
  expect(await versionsIn('README.md', text)).toEqual(['2.0']);
  expect(await versionsIn('CHANGELOG.md', text)).toEqual(['2.0', '2.0']);
});

async function matches(name, text, file) {
  const kind = name.startsWith('--') ? 'flag' : 'value';
  return mentionsOf([{ kind, name }], await passagesIn(file, `## 2.0.0\n\n${text}\n`, SPAN)).length > 0;
}

test.each([
  ['tide.depth', '`tide.depth` is now in fathoms.', true],
  ['tide.depth', 'We removed\n`.Values.tide.depth`.', true],
  ['files.tide.yml.jobs', '`files."tide.yml".jobs` has moved.', true],
  ['tide.gauge.depth', '`tide.gauge` is renamed to `gauge`.', true],
  ['--tide-depth', 'The flag --tide-depth=3 is no longer read.', true],
  ['tide.depth', 'If you use `tide.depth`, you must convert it.', true],
  ['tide.depth', 'If you set one of these, you have to convert it:\n\n- `tide.sway`\n- `tide.depth`', true],
  ['tide.gauge.depth', 'These are removed:\n- `tide.gauge`', true],
  ['tide.depth', 'The gauge is removed. Use these instead:\n\n- `tide.depth`', false],
  ['tide.depth', 'These are removed:\n\n### Values\n\n- `tide.depth`', false],
  ['tide.gauge.depth', 'Remove the buoys from `tide.gauge`.', false],
  ['tide.depth', '`tide.depthLimit` is removed.', false],
  ['tide.depth', '`old.tide.depth` is removed.', false],
  ['tide.depth', '`tide.level` is renamed to `tide.depth`.', false],
  ['tide.depth', 'You can now set `tide.depth`.', false],
  ['tide.depth', '`tide.depth` is not affected by this change.', false],
  ['tide.depth', 'The gauge is removed. See `tide.depth`.', false],
  ['tide.depth', "Those who don't set `tide.depth` are affected.", false],
  ['image', 'The `image` is removed.', false],
  ['image.tag', 'The `image` is removed.', false],
])('%s in the upgrade page "%s": %s', async (name, text, wanted) => {
  expect(await matches(name, text, 'UPGRADING.md')).toBe(wanted);
});

test.each([
  ['* Remove `tide.depth`', true],
  ['* fix(tide)!: read tide.depth as fathoms', true],
  ['* feat: add `tide.depth` to drop shallow readings', false],
  ['* fix: `tide.depth` is no longer ignored', false],
  ['* chore(deps): replace tide.depth with v2', false],
  ['* `tide.depth` is now documented', false],
])('the changelog entry "%s" is a warning: %s', async (text, wanted) => {
  expect(await matches('tide.depth', text, 'CHANGELOG.md')).toBe(wanted);
});
