// The charts in a chart's charts/ directory.
import { gunzipSync } from 'node:zlib';
import { Parser } from 'tar/parse';
import { memoize } from '../../base/collections.ts';
import { attempt } from '../../base/failure.ts';
import { LIMITS } from '../../base/limits.ts';
import { textAt } from '../../data/access.ts';
import { dirname, join, leavesTree } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';
import { parseLoose } from '../../yaml/data.ts';

/** Helm knows a subchart by its Chart.yaml, whatever its archive or directory is called. */
export interface Subchart {
  path: string;
  isArchive: boolean;
  name: string;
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

export function subchartsOf(tree: Tree, dir: string): Subchart[] {
  const home = join(dir, 'charts');
  const entries = [...(tree.list(tree.locate(home)?.path ?? home)?.keys() ?? [])];
  return entries.flatMap((entry): Subchart[] => {
    const [path, isArchive] = [join(home, entry), entry.endsWith('.tgz')];
    const bytes = /^[._]/.test(entry) ? undefined : tree.read(isArchive ? path : join(path, 'Chart.yaml'));
    if (!bytes) return [];
    const text = isArchive ? metadataIn(bytes) : tree.text(join(path, 'Chart.yaml'));
    const metadata = attempt(() => parseLoose(text, path)[0]);
    // An archive that cannot be read, such as a pointer of Git LFS, is known by its file name.
    const [, name = '', version = ''] = /^(.+?)-(v?\d+\.\d+\.\d.*)\.tgz$/.exec(entry) ?? [];
    return [
      { path, isArchive, name: textAt(metadata, 'name') ?? name, version: textAt(metadata, 'version') ?? version },
    ];
  });
}

const listed = new WeakMap<readonly string[], ReadonlySet<string>>();

/** False for a subchart that git ignores. */
export function isCommitted(tree: Tree, { path, isArchive }: Subchart): boolean {
  const file = tree.locate(isArchive ? path : join(path, 'Chart.yaml'))?.path ?? path;
  if (leavesTree(file)) return true;
  const all = tree.files();
  const files = memoize(listed, all, () => new Set(all));
  // Git lists a submodule as one path.
  for (let step = file; step !== '.'; step = dirname(step)) if (files.has(step)) return true;
  return false;
}
