import { Failure } from '../../base/failure.ts';
import { withoutCredentials } from '../../secrets/urls.ts';
import { readCache, sha256, writeCache } from '../../system/cache.ts';
import { progress } from '../../system/terminal.ts';
import { ANY_VERSION_OR_PRERELEASE, selectPublished, type Resolver } from '../../versions/select.ts';
import { isExactVersion } from '../../versions/version.ts';
import { archiveSnapshot } from '../archive.ts';
import { downloadFromRepository } from '../login.ts';
import { ociRemote } from '../oci/remote.ts';
import { unsupportedRemote, type Remote, type Snapshot } from '../remote.ts';
import { SKIP } from '../skip-reasons.ts';
import { archiveUrl, readIndex } from './index.ts';

export interface ChartOptions {
  /** Helm, if absent. */
  resolver?: Resolver;
  /** Helm's `--devel`: with no version, the newest is taken even if it is a pre-release. */
  devel?: boolean;
}

interface Chart {
  repository: string;
  chart: string;
  wanted: string | undefined;
  resolver: Resolver;
}

async function fetchChart({ repository, chart, wanted, resolver }: Chart, url: string): Promise<Snapshot> {
  const entries = await readIndex(repository, chart);
  const versions = entries.map((entry) => entry.version);
  const release = selectPublished(versions, wanted, resolver);
  const entry = entries.find((entry) => entry.version === release);
  if (!entry?.url) throw new Failure(`${url} is not in the index.`, { cause: 'missing-version' });
  const [, inRegistry, tag] = /^oci:\/\/(.+):([^:/]+)$/.exec(entry.url) ?? [];
  if (inRegistry) {
    const stored = ociRemote({ repository: inRegistry, version: tag, isChart: true, field: 'tag' });
    return { ...(await stored.fetch()), release };
  }

  progress(`Downloading ${url}`);
  const address = archiveUrl(repository, entry.url);
  const { body, neededToken } = await downloadFromRepository(repository, address, { isArchive: true });
  const id = `sha256:${sha256(body)}`;
  // Helm does not verify the digest in the index, but a mismatch must not be locked.
  if (entry.digest && entry.digest.toLowerCase().replace(/^(sha256:)?/, 'sha256:') !== id) {
    throw new Failure(`The archive of ${url} does not have the digest that the index gives.`, {
      cause: 'unreadable',
      remedy: 'Report this to the maintainers of the Helm repository.',
    });
  }
  const snapshot = await archiveSnapshot(id, body, url, true);
  writeCache(id, body);
  return { ...snapshot, release, neededToken };
}

/** A chart in a Helm repository, or in a registry where `repository` has no HTTP scheme. No version means the newest. */
export function chartRemote(
  repository: string,
  chart: string,
  version: string | undefined,
  options: ChartOptions = {},
): Remote {
  const { resolver = 'helm', devel = false } = options;
  const address = `${repository.replace(/\/+$/, '')}/${chart}`;
  if (!/^[a-z\d+]+:\/\//i.test(repository) || repository.startsWith('oci://')) {
    return ociRemote({ repository: address, version, isChart: true, resolver, devel });
  }
  const text = version ? `${address}@${version}` : address;
  if (!/^https?:/i.test(repository) || !URL.canParse(repository)) {
    return unsupportedRemote(text, SKIP.helmPlugin, chart);
  }
  const url = withoutCredentials(repository).replace(/\/+$/, '') + text.slice(address.length - chart.length - 1);
  const wanted = version || (devel ? ANY_VERSION_OR_PRERELEASE : undefined);
  return {
    kind: 'chart',
    text,
    variant: isExactVersion(version) ? undefined : `${resolver} ${wanted}`,
    url,
    upstream: `${withoutCredentials(repository).replace(/^https?:\/\/|\/+$/gi, '')}/${chart}`,
    addon: chart,
    path: 'chart',
    version,
    ref: version,
    floating: !isExactVersion(version),
    at: (next) => chartRemote(repository, chart, next, options),
    releases: async () =>
      (await readIndex(repository, chart)).map(({ version: name, kubeVersion, isDeprecated }) => ({
        name,
        kubeVersion,
        isDeprecated,
      })),
    fetch: () => fetchChart({ repository, chart, wanted, resolver }, url),
    async fetchById(id) {
      const bytes = readCache(id);
      return bytes && archiveSnapshot(id, bytes, url, true);
    },
    async releaseDate(release) {
      const entry = (await readIndex(repository, chart)).find((candidate) => candidate.version === release);
      const time = Date.parse(entry?.created ?? '');
      return Number.isNaN(time) ? undefined : new Date(time);
    },
  };
}
