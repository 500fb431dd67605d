// An image tag in the values that repeats the old version keeps the old program under the new chart.
import { at } from '../../data/access.ts';
import type { Leaf } from '../../data/walk.ts';
import { fieldOf } from '../../engines/chart/dependencies.ts';
import { parseValues } from './releases.ts';
import type { ReleaseState } from './side.ts';

function bare(version: string): string {
  return version.replace(/^v(?=\d)|@sha256:.*/g, '');
}

function isImageTag({ path }: Leaf): boolean {
  return /image\w*\.(\w+\.)?tag$|imagetag$/i.test(path.join('.'));
}

/** The version that the chart would give the image: the key's default, or else the `appVersion` of the (sub)chart. */
function versionFor({ files, reads }: ReleaseState, { path }: Leaf): string {
  const charts = [...files].flatMap(([file, bytes]) =>
    /^chart\/(charts\/[^/]+\/)*Chart\.yaml$/.test(file) ? [{ file, metadata: parseValues(bytes) }] : [],
  );
  const root = charts.find(({ file }) => file === 'chart/Chart.yaml')?.metadata;
  const aliased = [at(root, 'dependencies')].flat().find((one) => fieldOf(one, 'alias') === path[0]);
  const name = aliased ? fieldOf(aliased, 'name') : path[0];
  const subchart = charts.find(({ metadata }) => metadata !== root && fieldOf(metadata, 'name') === name)?.metadata;
  const fallback = fieldOf(at(reads().defaults, ...path.slice(0, -1)), path.at(-1) ?? '');
  return fallback || fieldOf(subchart ?? root, 'appVersion');
}

export interface StaleTag<T> {
  leaf: T;
  from: string;
  to: string;
}

/** `from` and `to` are the chart's own words, so a message can show them even if the values come from a Secret. */
export async function staleTags<T extends Leaf>(
  old: ReleaseState,
  next: ReleaseState,
  values: readonly T[],
): Promise<StaleTag<T>[]> {
  const stale = values.filter(isImageTag).flatMap((leaf) => {
    const [from, to] = [versionFor(old, leaf), versionFor(next, leaf)];
    const repeats = from !== '' && bare(String(leaf.value)) === bare(from);
    return repeats && to !== '' && bare(to) !== bare(from) ? [{ leaf, from, to }] : [];
  });
  const output = stale.length > 0 ? await next.probe().baseline() : undefined;
  return stale.filter(({ leaf }) => output?.includes(`:${String(leaf.value)}`));
}
