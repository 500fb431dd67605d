// An image tag in the values that repeats the old version, or lies far behind, keeps the old program under the new chart.
import { at } from '../../data/access.ts';
import type { Leaf } from '../../data/walk.ts';
import { fieldOf } from '../../engines/chart/dependencies.ts';
import { parseVersion } from '../../versions/version.ts';
import { parseValues } from './releases.ts';
import type { ReleaseState } from './side.ts';

function bare(version: string): string {
  return version.replace(/^v(?=\d)|@sha256:.*/g, '');
}

function isImageTag({ path }: Leaf): boolean {
  return /image\w*\.(\w+\.)?tag$|imagetag$/i.test(path.join('.'));
}

/** The Chart.yaml of the chart itself, and of all charts in it. */
export function metadataOf({ files }: ReleaseState) {
  const charts = [...files].flatMap(([file, bytes]) =>
    /^chart\/(charts\/[^/]+\/)*Chart\.yaml$/.test(file) ? [{ file, metadata: parseValues(bytes) }] : [],
  );
  return { root: charts.find(({ file }) => file === 'chart/Chart.yaml')?.metadata, charts };
}

/** The version that the chart would give the image: the key's default, or else the `appVersion` of the (sub)chart. */
function versionFor(state: ReleaseState, { path }: Leaf): string {
  const { root, charts } = metadataOf(state);
  const aliased = [at(root, 'dependencies')].flat().find((dependency) => fieldOf(dependency, 'alias') === path[0]);
  const name = aliased ? fieldOf(aliased, 'name') : path[0];
  const subchart = charts.find(({ metadata }) => metadata !== root && fieldOf(metadata, 'name') === name)?.metadata;
  const fallback = fieldOf(at(state.reads().defaults, ...path.slice(0, -1)), path.at(-1) ?? '');
  return fallback || fieldOf(subchart ?? root, 'appVersion');
}

/** How far a tag lies behind a version: 0 for at most one minor version, 1 for more, and above that by major versions. */
function lagOf(tag: string, version: string): number {
  const [own, wanted] = [parseVersion(bare(tag)), parseVersion(bare(version))];
  if (!own || own.family !== wanted?.family) return 0;
  const [majors = 0, minors = 0] = wanted.numbers.map((number, place) => number - (own.numbers[place] ?? 0));
  return majors > 0 ? majors + 1 : Number(majors === 0 && minors > 1);
}

export interface StaleTag<T> {
  leaf: T;
  /** Where the tag keeps the image, as in "at 1.2.0". */
  kept: string;
  to: string;
}

/** `kept` and `to` hold only the chart's own words, so a message can show them even if the values come from a Secret. */
export async function staleTags<T extends Leaf>(
  old: ReleaseState,
  next: ReleaseState,
  values: readonly T[],
): Promise<StaleTag<T>[]> {
  const stale = values.filter(isImageTag).map(async (leaf) => {
    const [tag, from, to] = [String(leaf.value), versionFor(old, leaf), versionFor(next, leaf)];
    if (from === '' || to === '' || bare(to) === bare(from)) return [];
    const [repeats, lag] = [bare(tag) === bare(from), lagOf(tag, to)];
    if (!repeats && lag <= lagOf(tag, from)) return [];
    const output = (await next.probe().baseline()) ?? '';
    if (!output.includes(`:${tag}`)) return [];
    if (repeats) return [{ leaf, kept: `at ${from}`, to }];
    // The tag may be that of another program, to which the chart would not give its own version.
    const { text = '' } = await next.probe().try({ omit: [leaf] });
    const isOwn = text.split(bare(to)).length > output.split(bare(to)).length;
    return isOwn ? [{ leaf, kept: lag > 1 ? 'at an earlier major version' : 'several minor versions back', to }] : [];
  });
  return (await Promise.all(stale)).flat();
}
