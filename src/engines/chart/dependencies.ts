// The dependencies of a chart, as its Chart.yaml, its Chart.lock and its charts/ directory give them.
import { LIMITS } from '../../base/limits.ts';
import { at, listAt, mappingAt, type Mapping } from '../../data/access.ts';
import { BuildFailure } from '../../model/deployment.ts';
import { chartRemote } from '../../sources/helm/remote.ts';
import { unsupportedRemote, type Remote } from '../../sources/remote.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { join, leavesTree, relative } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';
import { satisfiesHelmRange } from '../../versions/helm-range.ts';
import { isExactVersion } from '../../versions/version.ts';
import { firstDocument } from '../../yaml/data.ts';
import { parseTyped } from '../../yaml/typed.ts';
import { refuseLfsPointer } from '../lfs/pointer.ts';
import { isCommitted, subchartsOf, type Subchart } from './subcharts.ts';

const ALWAYS_READ = /(^|\/)((templates|crds)\/|charts\/[^/]+$|(Chart|requirements|values)\.(yaml|lock|schema\.json)$)/;

/** Another file, such as a logo, reaches the output only through `.Files`. */
function refusePointers(tree: Tree, dir: string, paths: readonly string[]): void {
  tree.prefetch(paths);
  const loaded = paths.filter((path) => ALWAYS_READ.test(relative(dir, path)));
  const readsFiles = loaded.some((path) => tree.read(path)?.includes('.Files'));
  for (const path of readsFiles ? paths : loaded) refuseLfsPointer(path, tree.read(path));
}

/** The files of a chart as helm finds them, through links to directories too. */
export function chartPaths(tree: Tree, dir: string): string[] {
  let count = 0;
  const below = (inner: string, chain: readonly string[]): string[] =>
    [...(tree.list(chain.at(-1) ?? dir)?.keys() ?? [])].flatMap((name) => {
      if (++count > LIMITS.unpackedFiles) throw new BuildFailure(`The chart ${dir} has too many files.`);
      const path = join(inner, name);
      const found = tree.locate(join(dir, path));
      const isOurs = found && (leavesTree(dir) || !leavesTree(found.path)) && !chain.includes(found.path);
      if (isOurs && found.type !== 'submodule') {
        return found.type === 'file' ? [join(dir, path)] : below(path, [...chain, found.path]);
      }
      if (!/^(templates|charts|crds)(\/|$)/.test(path) || name === '.git') return [];
      const what = isOurs ? 'a git submodule' : 'a link that leads nowhere, in a circle or out of the project';
      throw new BuildFailure(`${join(dir, path)} is ${what}, so its objects cannot be rendered.`);
    });
  const paths = below('.', [dir]);
  refusePointers(tree, dir, paths);
  return paths;
}

export interface Dependency {
  /** Its entry in the list of dependencies. */
  entry: unknown;
  name: string;
  repository: string;
  /** The version or range as it is written. */
  range: string;
  /** The version that is deployed: the written one, else the locked or committed one. Failing those, the range. */
  version: string;
  /** Its entry in Chart.lock. */
  locked: unknown;
  /** The committed subcharts of its name. Helm renders these whatever their versions are. */
  copies: Subchart[];
  /** The subcharts of its name that git ignores. An earlier build left them, and no deployer sees them. */
  leftovers: Subchart[];
}

export interface ChartFile {
  file: string;
  data: Mapping;
}

export interface Chart {
  dir: string;
  metadata: Mapping;
  /** The file that lists the dependencies. */
  file: string;
  lock: ChartFile | undefined;
  dependencies: Dependency[];
}

/** Helm takes a number or a boolean where it wants text, so `1.10` without quotes is `1.1`. */
export function fieldOf(value: unknown, key: string | number): string {
  const found = at(value, key);
  return ['string', 'number', 'bigint', 'boolean'].includes(typeof found) ? String(found) : '';
}

export function readChartFile(tree: Tree, file: string): ChartFile | undefined {
  if (!tree.read(file)) return undefined;
  return { file, data: mappingAt(parseTyped(firstDocument(tree.text(file)), file, 'exact')[0]) };
}

/** Helm's ranges ignore build metadata, but another build is another archive. */
export function allows(range: string, version: string): boolean {
  const build = isExactVersion(range) ? /\+.*/.exec(range)?.[0] : undefined;
  return range === version || (satisfiesHelmRange(version, range || '*') && version.endsWith(build ?? ''));
}

function isAlias(repository: string): boolean {
  return repository !== '' && !repository.includes('://');
}

/** Helm writes one entry for each dependency, in order. Once the list has been edited, the names have to decide. */
function lockEntry(entries: readonly unknown[], index: number, entry: unknown): unknown {
  const repository = fieldOf(entry, 'repository');
  const same = [entries[index], ...entries].filter(
    (candidate) =>
      fieldOf(candidate, 'name') === fieldOf(entry, 'name') &&
      (isAlias(repository) || fieldOf(candidate, 'repository') === repository),
  );
  return same.find((candidate) => allows(fieldOf(entry, 'version'), fieldOf(candidate, 'version'))) ?? same[0];
}

/** Undefined where the directory holds no chart. As in Helm, requirements.yaml and its lock win over the newer files. */
export function readChart(tree: Tree, dir: string): Chart | undefined {
  const open = (name: string): ChartFile | undefined => readChartFile(tree, join(dir, name));
  const chart = open('Chart.yaml');
  if (!chart) return undefined;
  const requirements = open('requirements.yaml');
  const { file, data } = requirements?.data.dependencies ? requirements : chart;
  const entries = listAt(data, 'dependencies');
  const lock = entries.length > 0 ? (open('requirements.lock') ?? open('Chart.lock')) : undefined;
  const present = entries.length > 0 ? subchartsOf(tree, dir) : [];
  const dependencies = entries.map((entry, index): Dependency => {
    const [name = '', repository = '', range = ''] = ['name', 'repository', 'version'].map((key) =>
      fieldOf(entry, key),
    );
    const subcharts = present.filter((subchart) => subchart.name === name);
    const copies = subcharts.filter((subchart) => isCommitted(tree, subchart));
    const locked = lockEntry(listAt(lock?.data, 'dependencies'), index, entry);
    const known = isExactVersion(range) ? [] : [fieldOf(locked, 'version'), ...copies.map((copy) => copy.version)];
    const version = known.find((candidate) => candidate && allows(range, candidate)) ?? range;
    const leftovers = subcharts.filter((subchart) => !copies.includes(subchart));
    return { entry, name, repository, range, version, locked, copies, leftovers };
  });
  return { dir, metadata: chart.data, file, lock, dependencies };
}

/** The directory that a `file://` dependency names, whether or not it exists. */
export function localDirectory(tree: Tree, dir: string, { repository }: Dependency): string | undefined {
  if (!repository.startsWith('file://')) return undefined;
  const written = repository.slice('file://'.length);
  const path = written.startsWith('/') ? written : join(tree.locate(dir)?.path ?? dir, written);
  return tree.locate(path)?.path ?? path;
}

/** Undefined for a dependency that is in the repository. */
export function remoteOf({ name, repository, version }: Dependency): Remote | undefined {
  if (repository === '' || repository.startsWith('file://')) return undefined;
  return isAlias(repository)
    ? unsupportedRemote(`${repository}/${name}`, SKIP.helmAlias, name)
    : chartRemote(repository, name, version || undefined);
}

export function hasCopy({ version, copies }: Dependency): boolean {
  return copies.some((copy) => allows(version, copy.version));
}

/** The committed subcharts of a dependency's name, but of a version that no dependency asks for. */
export function staleCopies({ dependencies }: Chart, { name, copies }: Dependency): Subchart[] {
  return copies.filter(
    (copy) => !dependencies.some((dependency) => dependency.name === name && allows(dependency.version, copy.version)),
  );
}
