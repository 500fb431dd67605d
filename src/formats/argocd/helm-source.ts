// An Application's `helm` settings as flags and files for `helm template`.
import { chartPaths } from '../../engines/helm/chart-paths.ts';
import { BuildFailure } from '../../model/format.ts';
import { basename, dirname, isWithin, join, leavesTree, relative } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';
import { at, dumpYaml, isMapping, listAt, parseLoose, textAt, textsAt, type Mapping } from '../../yaml/data.ts';

export interface HelmInputs {
  files: Map<string, Buffer>;
  flags: string[];
}

/** Finds a file that the settings name, with the path under which to show it. */
export type FindFile = (name: string) => Promise<{ path: string; bytes: Buffer } | undefined>;

const SWITCHES = { skipTests: '--skip-tests', skipSchemaValidation: '--skip-schema-validation' };

export async function helmInputs(
  helm: Mapping,
  namespace: string | undefined,
  findFile: FindFile,
): Promise<HelmInputs> {
  const files = new Map<string, Buffer>();
  const place = async (name: string, isOptional = false): Promise<string | undefined> => {
    const found = await findFile(name);
    if (!found && /[*?[]/.test(name)) throw new BuildFailure(`${name} is a pattern; name each file in its place.`);
    if (!found && !isOptional) throw new BuildFailure(`The file ${name} of its helm settings does not exist.`);
    if (found) files.set(found.path, found.bytes);
    return found && `./${found.path}`;
  };
  const flags = [
    ...[textAt(helm, 'namespace') || namespace || []].flat().map((name) => `--namespace=${name}`),
    ...[textAt(helm, 'kubeVersion') || []].flat().map((version) => `--kube-version=${version}`),
    ...textsAt(helm, 'apiVersions').map((version) => `--api-versions=${version}`),
    ...Object.entries(SWITCHES).flatMap(([key, flag]) => (helm[key] === true ? [flag] : [])),
    ...(helm.skipCrds === true ? [] : ['--include-crds']),
  ];
  for (const name of textsAt(helm, 'valueFiles')) {
    const path = await place(name, helm.ignoreMissingValueFiles === true);
    // Helm reads this flag as a line of CSV.
    if (path) flags.push(`--values=${/[",]/.test(path) ? `"${path.replaceAll('"', '""')}"` : path}`);
  }
  const inline = isMapping(helm.valuesObject) ? dumpYaml(helm.valuesObject) : textAt(helm, 'values');
  if (inline) {
    files.set('inline-values.yaml', Buffer.from(inline));
    flags.push('--values=inline-values.yaml');
  }
  for (const parameter of listAt(helm, 'parameters')) {
    const value = textAt(parameter, 'value') ?? JSON.stringify(at(parameter, 'value') ?? undefined) ?? '';
    const escaped = /^\{.*\}$/s.test(value) ? value : value.replace(/(?<!\\),/g, '\\,');
    flags.push(
      `--set${at(parameter, 'forceString') === true ? '-string' : ''}=${textAt(parameter, 'name')}=${escaped}`,
    );
  }
  for (const parameter of listAt(helm, 'fileParameters')) {
    const name = textAt(parameter, 'name') ?? '';
    // A comma would start another pair, which could name any file of this machine.
    const pair = `${name}=${await place(textAt(parameter, 'path') ?? '')}`;
    if (pair.includes(',') || name.includes('=')) {
      throw new BuildFailure(`The file parameter ${name} holds a comma or an equals sign.`);
    }
    flags.push(`--set-file=${pair}`);
  }
  return { files, flags };
}

export interface Dependency {
  name: string;
  version: string;
  repository: string;
  /** The chart that needs it. */
  dir: string;
}

/** A chart directory with its `file://` dependencies put in place, and the remote ones that it still lacks. */
export function chartFiles(
  tree: Tree,
  dir: string,
  to: string,
  chain: readonly string[] = [],
): { files: Map<string, Buffer>; lacking: Dependency[] } {
  if (chain.includes(dir) || leavesTree(to)) {
    throw new BuildFailure(`The chart ${dir} depends on itself or lies outside the project.`);
  }
  const paths = chartPaths(tree, dir);
  tree.prefetch(paths);
  const files = new Map(paths.map((file) => [join(to, relative(dir, file)), tree.read(file) ?? Buffer.alloc(0)]));
  const listIn = (...names: string[]): unknown[] =>
    names.flatMap((name) =>
      listAt(parseLoose(tree.read(join(dir, name))?.toString() ?? '', join(dir, name))[0], 'dependencies'),
    );
  const present = [...files.keys()]
    .filter((file) => isWithin(file, join(to, 'charts')))
    .map((file) => (file.endsWith('.tgz') ? basename(file) : basename(dirname(file))));
  const lacking: Dependency[] = [];
  for (const dependency of listIn('Chart.yaml', 'requirements.yaml')) {
    const [name = '', repository = '', range = ''] = ['name', 'repository', 'version'].map((key) =>
      textAt(dependency, key),
    );
    if (
      repository === '' ||
      present.some((one) => one === name || (one.startsWith(`${name}-`) && /^v?\d/.test(one.slice(name.length + 1))))
    ) {
      continue;
    }
    const local = repository.startsWith('file://')
      ? tree.locate(join(dir, repository.slice('file://'.length)))
      : undefined;
    const inner = local && chartFiles(tree, local.path, join(to, 'charts', basename(name)), [...chain, dir]);
    for (const [file, bytes] of inner?.files ?? []) files.set(file, bytes);
    const locked = listIn('Chart.lock', 'requirements.lock').find((one) => textAt(one, 'name') === name);
    lacking.push(...(inner?.lacking ?? [{ name, repository, version: textAt(locked, 'version') ?? range, dir: to }]));
  }
  return { files, lacking };
}
