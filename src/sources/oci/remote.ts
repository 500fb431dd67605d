import { memoize } from '../../base/collections.ts';
import { perRun } from '../../base/context.ts';
import { Failure, ignoreMissing } from '../../base/failure.ts';
import { listAt, textAt } from '../../data/access.ts';
import { readCache, sha256, writeCache } from '../../system/cache.ts';
import { progress } from '../../system/terminal.ts';
import { basename, join } from '../../tree/paths.ts';
import { isDigest, isExactVersion } from '../../versions/version.ts';
import { parseJson } from '../../yaml/data.ts';
import { archiveSnapshot } from '../archive.ts';
import { unsupportedRemote, type Remote, type Snapshot } from '../remote.ts';
import { SKIP } from '../skip-reasons.ts';
import { selectLayer, selectTag, type Artifact } from './artifact.ts';
import { MANIFEST_TYPES, Registry } from './registry.ts';

const NAME = /^[\w.-]+(:\d{1,5})?(\/[a-z\d]+([._-]+[a-z\d]+)*)+$/;

const MAX_INDEX_ENTRIES = 32;

const tagLists = perRun(() => new Map<string, Promise<string[]>>());

/** A tag cannot hold `+`, so Helm stores it as `_`. */
async function versionsOf(name: string): Promise<string[]> {
  const tags = await memoize(tagLists(), name, () => new Registry(name).tags());
  return tags.map((tag) => (/^v?\d+\.\d+\.\d+/.test(tag) ? tag.replace('_', '+') : tag));
}

async function fetchManifest(name: string, reference: string, url: string) {
  const reply = await new Registry(name).get(`manifests/${reference}`, { accept: MANIFEST_TYPES }).catch(ignoreMissing);
  if (!reply) throw new Failure(`${url} does not exist.`, { cause: 'missing-version' });
  const digest = `sha256:${sha256(reply.body)}`;
  if (isDigest(reference) && digest !== reference) {
    throw new Failure(`The manifest of ${url} does not match its digest.`, { cause: 'unreadable' });
  }
  return { manifest: parseJson(reply.body), digest };
}

async function readManifest(artifact: Artifact, name: string, url: string) {
  const release = await selectTag(artifact, () => versionsOf(name));
  if (!release) throw new Failure(`${url} does not exist.`, { cause: 'missing-version' });
  const tag = isDigest(release) ? release : encodeURIComponent(release.replace('+', '_'));
  const { manifest, digest } = await fetchManifest(name, tag, url);
  // A tag may name an index. Helm then takes the manifest in it that holds a chart.
  const listed = listAt(manifest, 'manifests').flatMap((entry) => textAt(entry, 'digest') ?? []);
  for (const inner of listed.filter(isDigest).slice(0, MAX_INDEX_ENTRIES)) {
    const found = await fetchManifest(name, inner, url);
    if (selectLayer(artifact, found.manifest)) return { manifest: found.manifest, digest, release };
  }
  return { manifest, digest, release };
}

export function ociRemote(artifact: Artifact): Remote {
  const { version, isChart, path = '.', resolver, field, devel, layerType } = artifact;
  const name = artifact.repository.replace(/^oci:\/\/|\/+$/g, '');
  const url = `oci://${name}${version ? `${isDigest(version) ? '@' : ':'}${version}` : ''}`;
  if (!NAME.test(name) || !URL.canParse(`https://${name}`)) {
    return unsupportedRemote(url, SKIP.notRegistryName, basename(name));
  }

  // Helm converts `+` to `_` itself. For other artifacts, the tag must be written as the registry has it.
  const spelled = (tag: string): string => (isChart ? tag : tag.replace('+', '_'));

  async function snapshot(id: string, bytes: Buffer): Promise<Snapshot> {
    const whole = await archiveSnapshot(id, bytes, url, isChart);
    const found = whole.tree.locate(join(whole.entry, path));
    if (found?.type !== 'directory') throw new Failure(`${url} has no directory ${path}.`, { cause: 'missing-path' });
    return { ...whole, entry: found.path };
  }

  const layer = artifact.isLockedByLayer ? `#${layerType}` : '';
  return {
    kind: isChart ? 'chart' : 'artifact',
    text: (path === '.' ? url : `${url}//${path}`) + layer,
    variant: [resolver, field, devel, layerType].join(),
    url,
    upstream: name,
    addon: basename(name),
    path: isChart ? 'chart' : `${path}/${layer}`,
    version,
    ref: version,
    floating: !isDigest(version) && !isExactVersion(version),
    at: (next) => ociRemote({ ...artifact, version: spelled(next), field: 'tag' }),
    releases: async () => (await versionsOf(name)).map((tag) => ({ name: spelled(tag) })),
    async fetch() {
      progress(`Downloading ${url}`);
      const { manifest, digest, release } = await readManifest(artifact, name, url);
      const id = selectLayer(artifact, manifest);
      if (!id || !isDigest(id)) {
        const why = isChart ? 'is not a Helm chart' : `has no layer${layerType ? ` of the type ${layerType}` : ''}`;
        throw new Failure(`${url} ${why}.`, { cause: 'unreadable' });
      }
      // The manifest gives the layer's digest, so a cached copy is safe to use.
      const bytes = readCache(id) ?? (await new Registry(name).get(`blobs/${id}`, { isArchive: true })).body;
      if (`sha256:${sha256(bytes)}` !== id) {
        throw new Failure(`The layer of ${url} does not match its digest.`, { cause: 'unreadable' });
      }
      writeCache(id, bytes);
      return { ...(await snapshot(id, bytes)), release, digest };
    },
    async fetchById(id) {
      const bytes = readCache(id);
      return bytes && snapshot(id, bytes);
    },
  };
}
