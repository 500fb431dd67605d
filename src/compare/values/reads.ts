// Which values a chart reads, as far as its text shows. This only chooses what to test: a render decides.
import { groupBy, memoize, unique } from '../../base/collections.ts';
import { at, listAt, mappingAt, type Mapping } from '../../data/access.ts';
import { mergeValues } from '../../data/patch.ts';
import { fieldOf } from '../../engines/chart/dependencies.ts';
import { actionsIn } from '../../engines/chart/source.ts';
import { startsWith, withValue, type ValuePath } from './paths.ts';
import { parseValues } from './releases.ts';

/** A chain of fields in a template, such as `.Values.service.type` or `$config.port`. */
interface Read {
  /** The key of the subchart that holds it. Empty for the chart itself. */
  scope: ValuePath;
  keys: ValuePath;
  /** Whether it starts at `.Values`. Any other chain may start anywhere in the values. */
  isRooted: boolean;
  /** The values tested by the enclosing template blocks. A test of `.Capabilities` is recorded as a guard too. */
  guards: ValuePath[];
}

export interface ChartReads {
  /** The chart's default values, including those of each subchart under its key. */
  defaults: Mapping;
  /** The template's reads of values, by the last key of the path that each reads. */
  reads: ReadonlyMap<string | undefined, Read[]>;
}

const CHAIN_OR_KEY = /((?:\.[A-Za-z_]\w*)+)|"([\w.-]+)"/g;

function chainsIn(code: string, scope: ValuePath): Omit<Read, 'guards'>[] {
  return [...code.matchAll(CHAIN_OR_KEY)].map(([, chain, key = '']) => {
    const fields = chain ? chain.slice(1).split('.') : [key];
    const root = fields.indexOf('Values');
    const keys = fields.slice(root + 1);
    return { scope: keys[0] === 'global' ? [] : scope, keys, isRooted: root >= 0 };
  });
}

function readsIn(template: string, scope: ValuePath, conditions: ValuePath[]): Read[] {
  const open = [conditions];
  return actionsIn([template]).flatMap((code) => {
    const keyword = /^-?\s*(if|range|with|define|block|else|end)\b/.exec(code)?.[1];
    const [chains, guards] = [chainsIn(code, scope), open.flat()];
    const tested = chains.filter(({ isRooted }) => isRooted).map((chain) => [...chain.scope, ...chain.keys]);
    if (code.includes('.Capabilities')) tested.push(['.Capabilities', ...(code.match(/"[^"]*"/g) ?? [])]);
    if (keyword === 'end') open.pop();
    else if (keyword === 'else') open.push([...(open.pop() ?? []), ...tested]);
    else if (keyword) open.push(tested);
    return chains.filter(({ keys }) => keys.length > 0).map((chain) => ({ ...chain, guards }));
  });
}

/** `files` are those of the chart in `dir`, with its subcharts unpacked. */
export function chartReads(
  files: ReadonlyMap<string, Buffer>,
  dir = 'chart',
  scope: ValuePath = [],
  conditions: ValuePath[] = [],
): ChartReads {
  const parse = (name: string): Mapping => parseValues(files.get(`${dir}/${name}`));
  const dependencies = ['Chart.yaml', 'requirements.yaml'].flatMap((name) => listAt(parse(name), 'dependencies'));
  const inside = [...files.keys()]
    .filter((file) => file.startsWith(`${dir}/`))
    .map((file) => file.slice(dir.length + 1));
  const reads = inside
    .filter((file) => file.startsWith('templates/') && !file.endsWith('NOTES.txt'))
    .flatMap((file) => readsIn(String(files.get(`${dir}/${file}`)), scope, conditions));
  let inherited: Mapping = {};
  for (const subchart of inside.flatMap((file) => /^(charts\/[^/]+)\/Chart\.yaml$/.exec(file)?.[1] ?? [])) {
    const name = fieldOf(parse(`${subchart}/Chart.yaml`), 'name');
    const entries = dependencies.filter((dependency) => fieldOf(dependency, 'name') === name);
    for (const entry of entries.length > 0 ? entries : [{}]) {
      const key = fieldOf(entry, 'alias') || name;
      const switches = [
        ...(fieldOf(entry, 'condition').match(/[^,\s]+/g) ?? []).map((condition) => condition.split('.')),
        ...listAt(entry, 'tags').map((tag) => ['tags', String(tag)]),
      ];
      const own = switches.map((keys) => [...scope, ...keys]);
      const inner = chartReads(files, `${dir}/${subchart}`, [...scope, key], [...conditions, ...own]);
      inherited = withValue(inherited, [key], inner.defaults);
      reads.push(
        ...switches.map((keys) => ({ scope, keys, isRooted: true, guards: conditions })),
        ...[...inner.reads.values()].flat(),
      );
    }
  }
  return { defaults: mergeValues(inherited, parse('values.yaml')), reads: groupBy(reads, ({ keys }) => keys.at(-1)) };
}

function concerns({ scope, keys, isRooted }: Read, path: ValuePath): boolean {
  if (!startsWith(path, scope)) return false;
  const own = path.slice(scope.length);
  return isRooted ? startsWith(own, keys) : own.some((_key, start) => startsWith(own.slice(start), keys));
}

/** The paths that the templates spell out from `.Values`. */
export function rootedPaths({ reads }: ChartReads): ValuePath[] {
  return [...reads.values()]
    .flat()
    .filter(({ isRooted }) => isRooted)
    .map(({ scope, keys }) => [...scope, ...keys]);
}

/** Whether a template names this very value. */
export function isNamedIn({ reads }: ChartReads, path: ValuePath): boolean {
  return (reads.get(path.at(-1)) ?? []).some(
    (read) => read.isRooted && read.scope.length + read.keys.length === path.length && concerns(read, path),
  );
}

/** Whether the value, or a mapping above it, has left the chart's values.yaml. */
export function leavesDefaults(old: ChartReads, next: ChartReads, path: ValuePath): boolean {
  return path.some((_key, index) => {
    const prefix = path.slice(0, index + 1);
    return at(old.defaults, ...prefix) !== undefined && at(next.defaults, ...prefix) === undefined;
  });
}

const described = new WeakMap<Read, string[]>();

/** Describes each guard together with its default, so that flipping the default makes it a different guard. */
function guardsOf(read: Read, { defaults }: ChartReads): string[] {
  return memoize(described, read, () =>
    read.guards.map((guard) => `${guard.join('.')}=${Boolean(at(defaults, ...guard))}`),
  );
}

/** Whether the old chart reads the value in a way that the new one does not, or only under further conditions. */
export function losesRead(old: ChartReads, next: ChartReads, path: ValuePath): boolean {
  const byChain = ({ reads }: ChartReads) =>
    groupBy(
      unique(path)
        .flatMap((key) => reads.get(key) ?? [])
        .filter((read) => concerns(read, path)),
      ({ scope, keys, isRooted }) => `${scope.join('.')} ${keys.join('.')} ${isRooted}`,
    );
  const kept = byChain(next);
  return [...byChain(old)].some(([chain, reads]) => {
    const after = (kept.get(chain) ?? []).map((read) => guardsOf(read, next));
    return reads
      .map((read) => guardsOf(read, old))
      .some((before) => !after.some((guards) => guards.every((guard) => before.includes(guard))));
  });
}

/**
 * Whether the path holds a key that the chart has no use for, whatever else is set. A mapping that a template takes
 * whole, or that is empty by default, may hold any key.
 */
export function isUnknownTo({ defaults, reads }: ChartReads, path: ValuePath): boolean {
  const all = [...reads.values()].flat();
  // A subchart's named template may be called with its parent's values, as those of a library are.
  const rooted = all.flatMap(({ scope, keys, isRooted }) => (isRooted ? [keys, [...scope, ...keys]] : []));
  const loose = all.flatMap(({ keys, isRooted }) => (isRooted ? [] : [keys]));
  for (const [index, key] of path.entries()) {
    const prefix = path.slice(0, index + 1);
    const preset = at(defaults, ...prefix);
    const below = rooted.filter((keys) => startsWith(keys, prefix));
    if (below.some((keys) => keys.length === prefix.length)) return false;
    if (Object.keys(mappingAt(preset)).length > 0) continue;
    if (preset !== undefined || loose.some((keys) => keys.at(-1) === key)) return false;
    if (below.length === 0 && !loose.some((keys) => keys.includes(key))) return true;
  }
  return false;
}
