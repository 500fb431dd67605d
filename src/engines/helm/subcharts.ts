// The charts in a chart's charts/ directory, and the dependencies that they must match.
import { gunzipSync } from 'node:zlib';
import { Parser } from 'tar/parse';
import { memoize } from '../../base/collections.ts';
import { LIMITS } from '../../base/limits.ts';
import { join, relative } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';
import { inRange } from '../../versions/range.ts';
import { parseVersion } from '../../versions/version.ts';
import { listAt, parseLoose, textAt } from '../../yaml/data.ts';

/** Helm knows a subchart by its Chart.yaml, whatever its archive or directory is called. */
export interface Subchart {
  path: string;
  /** The archive, or the Chart.yaml of the directory. */
  file: string;
  name: string;
  version: string;
}

export interface Requirement {
  name: string;
  alias: string | undefined;
  repository: string;
  /** The version in Chart.lock, or the range in Chart.yaml if the lock has none within it. */
  version: string;
}

const packedMetadata = new WeakMap<Buffer, string>();

/** Empty for a damaged archive, which is reported when the render unpacks it. */
function metadataIn(archive: Buffer): string {
  return memoize(packedMetadata, archive, () => {
    const chunks: Buffer[] = [];
    try {
      const tar = gunzipSync(archive, { maxOutputLength: LIMITS.unpackedBytes });
      // The parser would decompress a second gzip layer itself, without the size limit.
      if (tar[0] === 0x1f) return '';
      const parser = new Parser({ brotli: false, zstd: false, filter: (path) => /^[^/]+\/Chart\.yaml$/.test(path) });
      parser.on('entry', (entry: import('tar').ReadEntry) => entry.on('data', (chunk) => chunks.push(chunk)));
      parser.end(tar);
    } catch {
      return '';
    }
    return Buffer.concat(chunks).toString();
  });
}

/** `paths` are the files of the chart in `dir`. */
export function subchartsOf(tree: Tree, dir: string, paths: readonly string[]): Subchart[] {
  return paths.flatMap((file) => {
    const [, archive, directory] =
      /^charts\/(?:([^/_.][^/]*\.tgz)|([^/_.][^/]*)\/Chart\.yaml)$/.exec(relative(dir, file)) ?? [];
    const entry = archive ?? directory;
    const bytes = entry && tree.read(file);
    if (!entry || !bytes) return [];
    const [metadata] = parseLoose(archive ? metadataIn(bytes) : bytes.toString(), file);
    const [name = '', version = ''] = ['name', 'version'].map((key) => textAt(metadata, key));
    return [{ path: join(dir, 'charts', entry), file, name, version }];
  });
}

function allows(range: string, version: string): boolean {
  const parsed = parseVersion(version);
  return range === '' || range === version || Boolean(parsed && inRange(parsed, range, { prereleases: true }));
}

export function satisfies({ name, version }: Subchart, wanted: Requirement): boolean {
  return name === wanted.name && allows(wanted.version, version);
}

export function requirementsOf(tree: Tree, dir: string): Requirement[] {
  const listIn = (...names: string[]): Requirement[] =>
    names
      .map((name) => join(dir, name))
      .flatMap((file) => listAt(parseLoose(tree.read(file)?.toString() ?? '', file)[0], 'dependencies'))
      .map((one) => {
        const [name = '', repository = '', version = ''] = ['name', 'repository', 'version'].map((key) =>
          textAt(one, key),
        );
        return { name, repository, version, alias: textAt(one, 'alias') };
      });
  const locked = listIn('Chart.lock', 'requirements.lock');
  return listIn('Chart.yaml', 'requirements.yaml').map((wanted, index) => {
    // The lock has no aliases, but keeps the order of the dependencies.
    const entry = [...locked.slice(index, index + 1), ...locked].find(
      ({ name, version }) => name === wanted.name && allows(wanted.version, version),
    );
    return { ...wanted, version: entry?.version ?? wanted.version };
  });
}
