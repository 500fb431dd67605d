import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Failure } from '../../src/base/failure.ts';
import { Lock, readLock } from '../../src/project/lock.ts';
import { MemoryTree } from '../../src/tree/memory-tree.ts';
import { parseGitUrl, withRef } from '../../src/sources/git/url.ts';
import { ociRemote } from '../../src/sources/oci/remote.ts';
import { parseRemote } from '../../src/sources/url/parse.ts';

const COMMIT = '0123456789abcdef0123456789abcdef01234567';
const SEEDED = { seed: 137, numRuns: 2000 };

test.for([
  ['github.com/o/r/a/b?ref=v1', 'https://github.com/o/r', 'a/b', 'v1'],
  ['ssh://git@github.com:22/o/r.git//a?version=v1', 'git@github.com:o/r.git', 'a', 'v1'],
  ['git::https://git.example/g/sub/r.git/a/../b?ref=a%2Fb+c', 'https://git.example/g/sub/r.git', 'b', 'a/b c'],
  ['https://git.example/g/sub/r/a', 'https://git.example/g/sub', 'r/a', ''],
  ['https://git.example/o/p/_git/r/a?ref=&version=v2', 'https://git.example/o/p/_git/r', 'a', 'v2'],
  ['https://github.com/o/o.github.io/a', 'https://github.com/o/o.git', 'hub.io/a', ''],
  ['robot@git.example:r.git?ref=v1;timeout=1', 'robot@git.example:r.git', '', ''],
  ['file:///srv/r/a?ref=v1', 'file:///srv/r/a', '', 'v1'],
])('kustomize splits %s into repository, path and ref', ([text, cloneUrl, path, ref]) => {
  expect(parseGitUrl(text)).toEqual({ cloneUrl, path, ref });
});

test.for(['../base', 'gitlab.com/g/r', 'git.example:g/r.git', 'a_b@git.example:g/r', 'github.com/o', 'name@v2/base'])(
  '%s is a local path',
  (text) => {
    expect(parseRemote(text, 'either')).toBeUndefined();
  },
);

describe('each form', () => {
  const RAW = 'https://raw.githubusercontent.com/o/buoy';
  test.for([
    [
      `${RAW}/v1.2.3/k8s/v1beta1/stable-1-23/a.yaml`,
      'v1.2.3',
      false,
      'v2.4.0',
      `${RAW}/v2.4.0/k8s/v1beta1/stable-1-23/a.yaml`,
    ],
    [`${RAW}/v1.2.3/buoy-1.2.3/11.2.3.yaml`, 'v1.2.3', false, 'v2.4.0', `${RAW}/v2.4.0/buoy-2.4.0/11.2.3.yaml`],
    [`${RAW}/refs/heads/main/a.yaml`, 'main', true, 'v2.4.0', `${RAW}/refs/tags/v2.4.0/a.yaml`],
    [`${RAW}/refs/tags/v1.2.3/a.yaml`, 'v1.2.3', false, COMMIT, `${RAW}/${COMMIT}/a.yaml`],
    [`${RAW}/api/v1.2.3/a.yaml`, 'api/v1.2.3', false, 'api/v2.4.0', `${RAW}/api/v2.4.0/a.yaml`],
    [`${RAW}/release-1.2/all/buoy-1.2.3.yaml`, '1.2.3', true, 'v2.4.0', `${RAW}/release-2.4/all/buoy-2.4.0.yaml`],
    [`${RAW}/main/v1.2.3/a.yaml`, 'v1.2.3', true, 'v2.4.0', `${RAW}/main/v2.4.0/a.yaml`],
    [
      'https://git.example/g/sub/buoy/-/raw/main/a.yaml?ref_type=heads',
      'main',
      true,
      'v2.4.0',
      'https://git.example/g/sub/buoy/-/raw/v2.4.0/a.yaml?ref_type=tags',
    ],
    [
      'https://git.example/api/v4/projects/g%2Fbuoy/repository/files/a.yaml/raw?ref=v1.2.3',
      'v1.2.3',
      false,
      'v2.4.0',
      'https://git.example/api/v4/projects/g%2Fbuoy/repository/files/a.yaml/raw?ref=v2.4.0',
    ],
    [
      'https://git.example/g/buoy/-/releases/permalink/latest/downloads/a.yaml',
      'latest',
      true,
      'v2.4.0',
      'https://git.example/g/buoy/-/releases/v2.4.0/downloads/a.yaml',
    ],
    [
      'https://git.example/o/buoy/raw/branch/main/a.yaml',
      'main',
      true,
      'v2.4.0',
      'https://git.example/o/buoy/raw/tag/v2.4.0/a.yaml',
    ],
    [
      'https://git.example/o/buoy/releases/download/latest/a.yaml',
      'latest',
      true,
      'v2.4.0',
      'https://git.example/o/buoy/releases/download/v2.4.0/a.yaml',
    ],
    [
      'https://github.com/o/buoy/releases/download/1.2.3/buoy_1.2.3.yaml',
      '1.2.3',
      false,
      '2.4.0-rc.1',
      'https://github.com/o/buoy/releases/download/2.4.0-rc.1/buoy_2.4.0-rc.1.yaml',
    ],
    [
      'https://dl.example/v1/buoy/1.2.3/a.yaml?x=1.2.3',
      '1.2.3',
      false,
      'v2.4.0',
      'https://dl.example/v1/buoy/2.4.0/a.yaml?x=1.2.3',
    ],
    [
      'https://dl.example/downloads/buoy-v1.2.3.yaml',
      'v1.2.3',
      false,
      '2.4.0',
      'https://dl.example/downloads/buoy-v2.4.0.yaml',
    ],
    [
      'git@git.example:o/buoy.git//a?timeout=9&version=v1.2.3&z',
      'v1.2.3',
      false,
      'v2.4.0+b',
      'git@git.example:o/buoy.git//a?timeout=9&version=v2.4.0%2Bb&z',
    ],
    ['github.com/o/buoy/a?timeout=9', undefined, true, 'v2.4.0', 'github.com/o/buoy/a?timeout=9&ref=v2.4.0'],
  ])('%s', ([text, version, floating, next, expected]) => {
    const remote = parseRemote(text, 'either');
    expect(remote).toMatchObject({ addon: 'buoy', version, floating });
    expect(remote.at(next).text).toBe(expected);
  });
});

test('every address of one repository is one upstream', () => {
  const texts = [
    'github.com/O/Buoy/a',
    'git@github.com:o/buoy.git',
    'https://raw.githubusercontent.com/o/buoy/main/a.yaml',
    'https://u:p@github.com/o/buoy/releases/latest/download/a.yaml',
  ];
  expect(new Set(texts.map((text) => parseRemote(text, 'either').upstream))).toEqual(new Set(['github.com/o/buoy']));
});

test('a template describes a host with an unknown URL layout', () => {
  const templates = [
    {
      name: 'buoy',
      url: 'https://dl.example/{major}.{minor}/old/{version}/{file}',
      latest: 'https://dl.example/now/{file}',
      tags: 'https://git.example/o/buoy',
    },
  ];
  const remote = parseRemote('https://me:pw@dl.example/now/k8s/a.yaml', 'either', templates);
  expect(remote).toMatchObject({ addon: 'buoy', upstream: 'git.example/o/buoy', floating: true });
  expect(remote.at('v2.4.1')).toMatchObject({
    text: 'https://me:pw@dl.example/2.4/old/2.4.1/k8s/a.yaml',
    version: '2.4.1',
    floating: false,
  });
});

const PIECES = [
  'https://',
  'ssh://',
  'git::',
  'file://',
  'git@',
  'github.com',
  'raw.githubusercontent.com',
  'git.example',
  '/',
  '//',
  ':',
  '@',
  '?',
  '&',
  '%',
  '%2F',
  ';',
  '#',
  '..',
  '.git',
  '_git',
  'ref=',
  'raw',
  '-',
  'releases',
  'download',
  'latest',
  'refs/tags',
  'v1.2.3',
  'a.yaml',
  '$&',
  ' ',
  '\n',
];
const anyText = fc.oneof(
  fc.string({ unit: 'grapheme' }),
  fc.array(fc.constantFrom(...PIECES), { maxLength: 16, size: 'max' }).map((parts) => parts.join('')),
);
const urlLike = fc
  .tuple(fc.constantFrom('', 'https://github.com/o/r/', 'https://git.example/o/r/raw/'), anyText)
  .map((parts) => parts.join(''));

test('any text parses or is refused cleanly', () => {
  const property = fc.property(urlLike, fc.constantFrom('file', 'directory', 'either'), (text, accepts) => {
    const remote = parseRemote(text, accepts);
    if (!remote) return;
    expect(remote.text).toBe(text);
    const lock = new Lock();
    lock.set(remote, { content: `commit:${COMMIT}` });
    expect(
      readLock(new MemoryTree(new Map([['addonpin.lock', Buffer.from(lock.toText())]]))).get(remote),
    ).toBeDefined();
    if (remote.kind === 'unsupported') expect(() => remote.at('v2.0.0')).toThrow(Failure);
    else expect(remote.at('v2.0.0').url).toBeTypeOf('string');
  });
  fc.assert(property, SEEDED);
});

test('a new ref changes nothing else that kustomize reads from a git URL', () => {
  const property = fc.property(urlLike, fc.string({ minLength: 1 }), (text, ref) => {
    const remote = parseRemote(text, 'directory');
    if (remote?.kind !== 'git' || remote.unpinnable) return;
    expect(parseGitUrl(withRef(text, ref))).toEqual({ ...parseGitUrl(text), ref });
  });
  fc.assert(property, SEEDED);
});

test('a rewrite changes nothing but the version', () => {
  const version = fc
    .tuple(fc.nat(30), fc.nat(30), fc.nat(30), fc.constantFrom('', '-rc.1'))
    .map(([a, b, c, suffix]) => `v${a}.${b}.${c}${suffix}`);
  const path = fc
    .array(fc.constantFrom('deploy', 'v1beta1', 'stable-1-23', 'k8s', 'v2', 'my%20dir'), { minLength: 1, maxLength: 3 })
    .map((parts) => parts.join('/'));
  const form = fc.constantFrom(
    (tag, dir) => `https://raw.githubusercontent.com/o/r/${tag}/${dir}/r-${tag.slice(1)}.yaml`,
    (tag, dir) => `https://u:p@git.example:8443/g/s/r/-/raw/${tag}/${dir}/a.yaml?inline=false`,
    (tag, dir) => `https://git.example/o/r/raw/tag/${tag}/${dir}/a.yaml`,
    (tag) => `https://github.com/o/r/releases/download/${tag}/r_${tag}.yaml`,
    (tag, dir) => `https://dl.example/${dir}/${tag}/a.yaml`,
    (tag, dir) => `git::ssh://git@git.example:2222/o/r.git//${dir}/?submodules=0&ref=${tag}&timeout=1m`,
    (tag, dir) => `GitHub.com/o/r/${dir}?version=${tag}`,
  );
  fc.assert(
    fc.property(
      form,
      path,
      version,
      version,
      (spell, dir, from, to) => parseRemote(spell(from, dir), 'either').at(to).text === spell(to, dir),
    ),
    SEEDED,
  );
});

test('a directory that names the series moves with the version, and a feature branch has a slash', () => {
  const old = parseRemote('https://dl.example/t/1.2/t-1.2.3.yaml', 'file');
  expect(old.at('1.3.0')).toMatchObject({ text: 'https://dl.example/t/1.3/t-1.3.0.yaml', upstream: old.upstream });
  const raw = parseRemote('https://raw.githubusercontent.com/o/r/refs/heads/feature/x/a.yaml', 'file');
  expect(raw).toMatchObject({ version: 'feature/x', path: 'a.yaml' });
});

test('an artifact that is not a chart gets the tag that its registry has', () => {
  const at = (isChart) => ociRemote({ repository: 'r.example/a', version: '1.0.0', isChart }).at('1.3.0+b1').version;
  expect([at(true), at(false)]).toEqual(['1.3.0+b1', '1.3.0_b1']);
});
