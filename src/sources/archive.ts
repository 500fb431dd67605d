import { gunzipSync } from 'node:zlib';
import { errorCode, errorMessage, Failure } from '../base/failure.ts';
import { LIMITS, megabytes } from '../base/limits.ts';
import { MemoryTree } from '../tree/memory-tree.ts';
import { join, leavesTree } from '../tree/paths.ts';
import type { Snapshot } from './remote.ts';

function gunzip(bytes: Buffer, url: string): Buffer {
  try {
    return gunzipSync(bytes, { maxOutputLength: LIMITS.unpackedBytes });
  } catch (error) {
    const isTooLarge = errorCode(error) === 'ERR_BUFFER_TOO_LARGE';
    const why = isTooLarge
      ? `unpacks to more than the limit of ${megabytes(LIMITS.unpackedBytes)}`
      : `is not a gzip archive (${errorMessage(error)})`;
    throw new Failure(`${url} ${why}.`, { cause: 'unreadable' });
  }
}

/** The plain files of a .tgz, in memory. Links are left out, and a path that leads outside is refused. */
export async function unpack(bytes: Buffer, url: string): Promise<Map<string, Buffer>> {
  const { Parser } = await import('tar/parse');
  const archive = gunzip(bytes, url);
  const files = new Map<string, Buffer>();
  return new Promise((resolve, reject) => {
    const refuse = (why: string): void => reject(new Failure(`${url} ${why}.`, { cause: 'unreadable' }));
    // The tar parser would decompress a second gzip layer itself, which would bypass the size limit.
    if (archive.toString('latin1', 257, 262) !== 'ustar' || archive[0] === 0x1f) return refuse('holds no tar archive');
    const parser = new Parser({ strict: true, brotli: false, zstd: false });
    parser.on('entry', (entry: import('tar').ReadEntry) => {
      const path = join(entry.path.replaceAll('\\', '/'));
      const chunks: Buffer[] = [];
      if (leavesTree(path) || /(^|\/)\.git(\/|$)/i.test(path)) {
        refuse(`holds the path ${entry.path}, which leads outside it`);
      }
      if (files.size >= LIMITS.unpackedFiles) refuse(`holds more than ${LIMITS.unpackedFiles} files`);
      entry
        .on('data', (chunk) => chunks.push(chunk))
        .on('end', () => entry.type === 'File' && files.set(path, Buffer.concat(chunks)));
    });
    parser
      .on('error', (error) => refuse(`is a damaged archive (${errorMessage(error)})`))
      .on('end', () => resolve(files));
    parser.end(archive);
  });
}

/** The entry of a chart archive is its top directory. The entry of any other archive is its root. */
export async function archiveSnapshot(id: string, bytes: Buffer, url: string, isChart: boolean): Promise<Snapshot> {
  const files = await unpack(bytes, url);
  const chart = [...files.keys()].find((file) => /^[^/]+\/Chart\.yaml$/.test(file))?.split('/')[0];
  if (isChart && !chart) throw new Failure(`${url} holds no chart.`, { cause: 'unreadable' });
  const isOnlyChart = chart && [...files.keys()].every((file) => file.startsWith(`${chart}/`));
  return { id, tree: new MemoryTree(files), entry: isChart || isOnlyChart ? (chart ?? '.') : '.' };
}
