// Runs kustomize or helm once for the same input: within one command, and from the cache in later ones.
import { byText, memoize } from '../../base/collections.ts';
import { perRun } from '../../base/context.ts';
import { knownSecretsIn } from '../../secrets/known.ts';
import { readCache, sha256, writeCache } from '../../system/cache.ts';
import { renderSlot } from '../../system/process.ts';

export interface Reuse {
  /**
   * A chart may print random values, and two samples of it show which. Renders of the same input and sample share their
   * output. Without a sample, the tool always runs.
   */
  sample?: string | undefined;
  /** Whether the output may go into the cache: it depends on nothing but its input, and no secret went into it. */
  isKept?: boolean | undefined;
}

const digests = new WeakMap<Buffer, string>();

export function digestOfFiles(files: Iterable<readonly [string, Buffer]>): string {
  const listing = [...files].sort(([a], [b]) => byText(a, b));
  return sha256(JSON.stringify(listing.map(([name, bytes]) => [name, memoize(digests, bytes, () => sha256(bytes))])));
}

const SECRET_VALUES = /^(?:stringData|"stringData"):|^data:(?! *(?:\{\}|null))/m;

/** Caches get uploaded and shared, so secrets stay out of them. */
function holdsSecrets(render: string): boolean {
  const isSecret = (document: string) =>
    /^kind: *["']?Secret["']? *\r?$/m.test(document) && SECRET_VALUES.test(document);
  const mayHoldOne = /\bSecret\b/.test(render);
  const isInlined =
    mayHoldOne &&
    /^[ -]+kind: *["']?Secret["']? *\r?\n(?:.*\n){0,12}? +(?:stringData|data):|"kind": *"Secret"|\{[^\n]*kind: *Secret\b/m.test(
      render,
    );
  return (
    isInlined || (mayHoldOne && render.split(/^---/m).some(isSecret)) || knownSecretsIn(render, 'value').length > 0
  );
}

const outputs = perRun(() => ({ byKey: new Map<string, Promise<Buffer>>(), bytes: 0 }));
/** Beyond this many bytes of output, a finished render is left to the cache on disk. */
const KEPT_IN_MEMORY = 8_000_000;

/** `input` holds all that decides the output: the tool's version, its flags, and a digest of the files. */
export function reuseRender(input: unknown, { sample, isKept }: Reuse, run: () => Promise<Buffer>): Promise<Buffer> {
  if (sample === undefined) return renderSlot(run);
  const key = `render:${sha256(JSON.stringify([sample, input]))}`;
  const known = outputs();
  return memoize(known.byKey, key, async () => {
    const cached = isKept ? readCache(key) : undefined;
    const output = cached ?? (await renderSlot(run));
    const isStored = cached !== undefined || (isKept && !holdsSecrets(output.toString()));
    if (isStored && !cached) writeCache(key, output);
    known.bytes += output.length;
    if (sample === ONLY_SAMPLE && known.bytes > KEPT_IN_MEMORY) known.byKey.delete(key);
    return output;
  });
}

const ONLY_SAMPLE = 'only';

/** For a render whose input alone decides its output. */
export const REPEATABLE: Reuse = { sample: ONLY_SAMPLE, isKept: true };
