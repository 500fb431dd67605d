// Chart.lock, and the digest by which `helm dependency build` knows that it belongs to the dependencies.
import { Failure } from '../../base/failure.ts';
import { at, listAt, withSortedKeys } from '../../data/access.ts';
import {
  allows,
  fieldOf,
  localDirectory,
  readChartFile,
  remoteOf,
  type Chart,
  type Dependency,
} from '../../engines/chart/dependencies.ts';
import type { PlanContext } from '../../model/format.ts';
import { sha256 } from '../../system/cache.ts';
import { escapeCharacter } from '../../system/terminal.ts';
import { join } from '../../tree/paths.ts';
import { dumpYaml } from '../../yaml/data.ts';
import { editFile, lineEnding } from '../../yaml/source.ts';

/** The fields of Helm's `chart.Dependency` in their order, without those that Go omits when they are empty. */
function asGoStruct(entry: unknown, repository = fieldOf(entry, 'repository')): unknown {
  const text = (key: string): string | undefined => fieldOf(entry, key).replace(/\s/g, ' ') || undefined;
  const tags = listAt(entry, 'tags').map(String);
  const imports = listAt(entry, 'import-values').map(withSortedKeys);
  return {
    name: text('name') ?? '',
    version: text('version'),
    repository,
    condition: text('condition'),
    tags: tags.length > 0 ? tags : undefined,
    enabled: at(entry, 'enabled') === true || undefined,
    'import-values': imports.length > 0 ? imports : undefined,
    alias: text('alias'),
  };
}

/** Go's JSON escapes the characters that are special in HTML, which ranges such as `>=1.0.0` hold. */
function digestOf(value: unknown): string {
  return `sha256:${sha256(JSON.stringify(value).replace(/[<>&\u2028\u2029]/g, escapeCharacter))}`;
}

/** Helm replaces `@name` with the repository's URL before it hashes, and only the lock shows that URL. */
function repositoryOf({ repository, locked }: Dependency): string {
  return fieldOf(locked, 'repository') || repository;
}

function lockDigest({ dependencies }: Chart, entries: readonly unknown[]): string {
  return digestOf([
    dependencies.map((dependency) => asGoStruct(dependency.entry, repositoryOf(dependency))),
    entries.map((entry) => asGoStruct(entry)),
  ]);
}

/** Whether `helm dependency build` would refuse the lock. For apiVersion v1, it also accepts the digest of Helm 2. */
export function hasStaleLock(chart: Chart): boolean {
  const { lock, metadata, dependencies } = chart;
  if (!lock) return false;
  const accepted = [lockDigest(chart, listAt(lock.data, 'dependencies'))];
  if (fieldOf(metadata, 'apiVersion') !== 'v2') {
    accepted.push(digestOf({ dependencies: dependencies.map(({ entry }) => asGoStruct(entry)) }));
  }
  return !accepted.includes(fieldOf(lock.data, 'digest'));
}

/** A locked version stays for as long as the dependency allows it. */
async function versionToLock({ view, fetcher }: PlanContext, chart: Chart, dependency: Dependency): Promise<string> {
  const { name, range, locked } = dependency;
  const [local, remote] = [localDirectory(view.tree, chart.dir, dependency), remoteOf(dependency)];
  if (!local && !remote) return range;
  if (locked && allows(range, fieldOf(locked, 'version'))) return fieldOf(locked, 'version');
  const version = remote
    ? remote.kind !== 'unsupported' && (await fetcher.current(remote)).release
    : fieldOf(readChartFile(view.tree, join(local ?? '', 'Chart.yaml'))?.data, 'version');
  if (version && allows(range, version)) return version;
  throw new Failure(
    `${chart.lock?.file} cannot be brought up to date: no version of ${name} is known to match ${range}.`,
    {
      place: { file: chart.file },
      remedy: 'Run `helm dependency update` on the chart first.',
    },
  );
}

/** Brings the chart's lock in line with its dependencies. The time in `generated` stays, so that the result is repeatable. */
export async function writeChartLock(context: PlanContext, chart: Chart): Promise<void> {
  if (!chart.lock || !hasStaleLock(chart)) return;
  const { tree } = context.view;
  const { file, data } = chart.lock;
  const entries = await Promise.all(
    chart.dependencies.map(async (dependency) => ({
      name: dependency.name,
      repository: repositoryOf(dependency),
      version: await versionToLock(context, chart, dependency),
    })),
  );
  const digest = lockDigest(chart, entries);
  const [text, old] = [tree.text(file), listAt(data, 'dependencies')];
  if (old.length !== entries.length || chart.dependencies.some(({ locked }, index) => locked !== old[index])) {
    const rewritten = dumpYaml({ ...data, dependencies: entries, digest }, { noArrayIndent: true });
    return tree.write(file, rewritten.replaceAll('\n', lineEnding(text)));
  }
  const edits = entries.flatMap(({ version }, index) =>
    version === fieldOf(old[index], 'version') ? [] : [{ path: [0, 'dependencies', index, 'version'], value: version }],
  );
  editFile(tree, file, [...edits, { path: [0, 'digest'], value: digest }]);
}
