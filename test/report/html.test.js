import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { expect, test } from 'vitest';
import { markup } from '../../src/cli/views/html-page.ts';
import { runAsHtml } from '../../src/cli/views/html.ts';
import { fleet } from '../support/addons.js';
import { configMap, documents, object } from '../support/flux.js';
import { sandbox } from '../support/sandbox.js';
import { renderTest } from '../support/tools.js';

const HOSTILE = `"'><img src=x onerror=alert(1)></script></pre><!--&amp;`;
const bodyOf = (page) => /<main>(.*)<\/main>/s.exec(page)[1];
const textOf = (page) =>
  bodyOf(page)
    .replace(/<[^>]*>/g, '')
    .replace(/&#(\d+);/g, (_entity, code) => String.fromCharCode(code));

async function pageOf(before, after, flags = '') {
  const box = (await sandbox()).write({ 'old.yaml': documents(...before), 'new.yaml': documents(...after) });
  await box.ok(`diff old.yaml new.yaml --html-file page.html ${flags}`.trim());
  return fs.readFileSync(`${box.root}/page.html`, 'utf8');
}

/** A report in which every text is `text`. */
function reportOf(text, more) {
  const id = { group: '', kind: text, namespace: text, name: text };
  const finding = { rule: 'upgrade-note', severity: 'warning', message: text, remedy: text, file: text, links: [text] };
  return {
    path: text,
    deployment: text,
    cluster: text,
    versions: [{ addon: text, from: text, to: text }],
    removed: [{ id, hint: text }],
    added: [id],
    changed: [{ id, fields: [{ path: text }], sides: () => [{ [text]: 'low' }, { [text]: text }] }],
    bodyOf: () => ({ [text]: text }),
    restarts: [id],
    present: [id],
    images: [{ name: text, before: [text], after: [text] }],
    findings: [finding],
    isRendered: true,
    ...more,
  };
}

test('a value in a template is escaped unless it is markup itself', () => {
  expect(markup`<p title="${'"<&'}">${[markup`<b>`, "'>", 0, false, undefined]}`.source).toBe(
    '<p title="&#34;&#60;&#38;"><b>&#39;&#62;0',
  );
});

test('no text of a report adds a tag, an attribute or a link', () => {
  const pageWith = (text) => runAsHtml({ reports: [reportOf(text), reportOf(text)], unchanged: [text], failure: text });
  const skeletonOf = (page) =>
    bodyOf(page)
      .replace(/<\/?mark>|(?<=data-group=")[^"<>]*/g, '')
      .match(/<[^>]*>/g);
  for (const text of [HOSTILE, 'javascript:alert(1)']) {
    expect(skeletonOf(pageWith(text))).toEqual(skeletonOf(pageWith('plain')));
    expect(textOf(pageWith(text))).toContain(text);
  }
  expect(pageWith('left\u202Eright\u001b')).toContain('left\\u202eright\\u001b');
});

test("only addonpin's own addresses become links", () => {
  const [own, other] = ['https://forge.example/NOTES.md', 'https://other.example/a'];
  const findings = [{ rule: 'upgrade-note', severity: 'warning', message: `See ${own} or ${other}.`, links: [own] }];
  expect(runAsHtml({ reports: [reportOf('plain', { findings })] }).match(/href="[^"]*"/g)).toEqual([`href="${own}"`]);
});

test('each cluster lists its objects, and a diff that repeats is written once', () => {
  const page = runAsHtml({ reports: ['east', 'west'].map((cluster) => reportOf('plain', { cluster })) });
  const [east, west] = bodyOf(page).split('<h3>').slice(1);
  expect([east, west].map((part) => part.match(/data-item/g).length)).toEqual([3, 3]);
  expect(west).toMatch(/^Cluster west/);
  expect(west.match(/(?<=href="#)diff-\d/g)).toEqual(east.match(/(?<=id=")diff-\d/g));
  expect(west).not.toContain('<pre>');
});

test('one cause is one finding, and each of its statements names the deployments that it is true of', () => {
  const reports = Object.entries({ east: ['Low', 'Calm'], west: ['Low'] }).map(([cluster, messages]) => {
    const findings = messages.map((message) => ({ rule: 'exposed', severity: 'warning', message, remedy: 'Wait.' }));
    return reportOf('tide', { cluster, findings });
  });
  const cards = runAsHtml({ reports }).match(/<article.*?<\/article>/gs);
  expect(cards.map((card) => card.replace(/(<[^>]*>|\s)+/g, ' ').trim())).toEqual([
    'warning exposed Low In tide in east , tide in west Calm In tide in east Wait.',
  ]);
});

test('the policy allows the one style and the one script of the page, and nothing else', async () => {
  const page = await pageOf([configMap('tide', {})], [configMap('tide', { note: HOSTILE })]);
  const [style, script] = ['style', 'script'].map((tag) => {
    const blocks = [...page.matchAll(new RegExp(`<${tag}>(.*?)</${tag}>`, 'gs'))];
    expect(blocks).toHaveLength(1);
    return createHash('sha256').update(blocks[0][1]).digest('base64');
  });
  expect(page).toContain(`content="default-src 'none'; style-src 'sha256-${style}'; script-src 'sha256-${script}';`);
  expect(page).not.toMatch(/<img|<link|url\(|@import/);
});

test('findings come first, then removed, added and changed objects without their secrets', async () => {
  const secret = (word) => object('v1', 'Secret', 'login', { stringData: { word } });
  const claim = object('v1', 'PersistentVolumeClaim', 'shells', { spec: { storageClassName: 'sand' } });
  const page = await pageOf(
    [claim, secret('first-s3cret'), configMap('tide', { depth: 'very low', password: 'third-s3cret' })],
    [
      secret('second-s3cret'),
      configMap('tide', { depth: 'very high', password: 'fourth-s3cret' }),
      configMap('kelp', { colour: 'green', password: 'fifth-s3cret' }),
    ],
  );
  expect(textOf(page)).toMatch(/^Verdict: blocked.*data-loss.*Changes.*- +storageClassName: sand.*\+ +colour: green/s);
  expect(page).toContain('<ins>+  depth: very <mark>high</mark></ins>');
  expect(textOf(page)).toContain('-  password: (hidden)');
  expect(textOf(page)).toContain('Its content is secret');
  expect(textOf(page)).not.toMatch(/s3cret|[\uE000\uE001]/);
});

test("--verbose adds the diff of a CRD's schema", async () => {
  const crd = (description) => {
    const versions = [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { description } } }];
    const spec = { group: 'sea.example', names: { kind: 'Buoy', plural: 'buoys' }, scope: 'Cluster', versions };
    return [object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'buoys.sea.example', { spec })];
  };
  expect(textOf(await pageOf(crd('floats'), crd('sinks')))).toContain('Its schema differs');
  expect(textOf(await pageOf(crd('floats'), crd('sinks'), '--verbose'))).toMatch(/\+ +description: sinks/);
});

renderTest('the commands that change files write the page too, and change nothing if they cannot', async () => {
  const box = await sandbox('buoy');
  await box.write(fleet(`resources:\n- ${box.raw('buoy', 'v1.0.0')}\n`)).ok('sync');
  box.commit();
  const out = box.directory();
  await box.refuses(`pin --version 1.1.0 base --html-file ${out}/missing/a.html`, 'The report could not be written');
  expect(box.git('status', '--short')).toBe('');
  for (const line of ['pin --version 1.1.0 base --dry-run --json', 'upgrade-path --to 1.1.0 base']) {
    await box.run(`${line} --html-file ${out}/a.html`);
    expect(textOf(fs.readFileSync(`${out}/a.html`, 'utf8')), line).toMatch(/buoy v?1\.0\.0 \S+ v?1\.1\.0/);
    fs.rmSync(`${out}/a.html`);
  }
});

test('a command in backticks is set as code, and other backticks stay text', () => {
  const page = runAsHtml({ reports: [reportOf('Run `addonpin sync`, not `<b>`.')] });
  expect(page).toContain('Run <code>addonpin sync</code>, not `&#60;b&#62;`.');
});
