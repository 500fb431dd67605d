// Renders a directory as Argo CD would for an Application: with kustomize, with helm, or as plain manifests.
import { Failure } from '../../base/failure.ts';
import { helmTemplate } from '../../engines/helm/run.ts';
import { renderKustomization } from '../../engines/kustomize/build/render.ts';
import { kustomizationFiles } from '../../engines/kustomize/read/file.ts';
import { BuildFailure, type Rendering, type RenderOptions } from '../../model/format.ts';
import type { Fetcher } from '../../project/fetcher.ts';
import type { View } from '../../project/project.ts';
import type { Snapshot } from '../../sources/remote.ts';
import { join, leavesTree } from '../../tree/paths.ts';
import { at, isMapping, mappingAt, textAt, textsAt, type Mapping } from '../../yaml/data.ts';
import { renderDirectory } from './directory-source.ts';
import { chartFiles, helmInputs, type Dependency, type FindFile } from './helm-source.ts';
import { sourceWithOverrideFiles } from './source-files.ts';

const TOOLS = ['kustomize', 'helm', 'directory', 'plugin'] as const;

/** One source of an Application, with its directory found. */
export interface Source {
  view: View;
  dir: string;
  /** The tree's path of the top of the repository. */
  top: string;
  /** The repository's path of a path in the tree. */
  fromTop: (path: string) => string;
  tool: (typeof TOOLS)[number];
  /** The settings for that tool. */
  settings: Mapping;
  application: Mapping;
}

function substitute(value: unknown, variables: ReadonlyMap<string, string>): unknown {
  if (typeof value === 'string') {
    return value.replace(/\$(?:\$|(\w+)|\{(\w+)\})/g, (_whole, bare?: string, braced?: string) =>
      (bare ?? braced) ? (variables.get(bare ?? braced ?? '') ?? '') : '$',
    );
  }
  if (Array.isArray(value)) return value.map((item) => substitute(item, variables));
  return isMapping(value)
    ? Object.fromEntries(Object.entries(value).map(([key, child]) => [key, substitute(child, variables)]))
    : value;
}

/** Argo CD fills in its build environment in these settings, and never the process's own. */
function withVariables(settings: Mapping, source: Mapping, application: Mapping, revision: string): Mapping {
  const values = {
    NAME: textAt(application, 'metadata', 'name'),
    NAMESPACE: textAt(application, 'spec', 'destination', 'namespace'),
    PROJECT_NAME: textAt(application, 'spec', 'project'),
    REVISION: revision,
    REVISION_SHORT: revision.slice(0, 7),
    REVISION_SHORT_8: revision.slice(0, 8),
    SOURCE_PATH: textAt(source, 'path'),
    SOURCE_REPO_URL: textAt(source, 'repoURL'),
    SOURCE_TARGET_REVISION: textAt(source, 'targetRevision'),
  };
  const variables = new Map(Object.entries(values).map(([name, value = '']) => [`ARGOCD_APP_${name}`, value]));
  const keys = [
    'images',
    'commonLabels',
    'parameters',
    'fileParameters',
    ...(settings.commonAnnotationsEnvsubst === true ? ['commonAnnotations'] : []),
  ];
  // At the start of a values file, another `$name` stands for a source.
  const valueFiles = textsAt(settings, 'valueFiles').map((file) =>
    /^\$(?!\{?ARGOCD_)/.test(file) ? file : substitute(file, variables),
  );
  return {
    ...settings,
    ...(valueFiles.length > 0 && { valueFiles }),
    ...Object.fromEntries(
      keys.filter((key) => settings[key]).map((key) => [key, substitute(settings[key], variables)]),
    ),
  };
}

/** Settings under `automatic` are for whichever tool the directory turns out to need. */
export function openSource(
  place: Pick<Source, 'view' | 'dir' | 'top' | 'fromTop'>,
  written: Mapping,
  application: Mapping,
  revision: string,
): Source {
  const {
    view: { tree },
    dir,
  } = place;
  const source = sourceWithOverrideFiles(tree, dir, written, application);
  const [named, second] = TOOLS.filter((tool) => isMapping(source[tool]));
  if (second) throw new Failure(`Its source sets both ${named} and ${second}, which Argo CD refuses.`);
  const found = tree.locate(join(dir, 'Chart.yaml'))
    ? 'helm'
    : kustomizationFiles(tree, dir).length > 0
      ? 'kustomize'
      : 'directory';
  const tool = named ?? found;
  return {
    ...place,
    tool,
    application,
    settings: withVariables(mappingAt(source[tool] ?? at(source, 'automatic', tool)), source, application, revision),
  };
}

export interface SourceOptions extends RenderOptions {
  /** A chart dependency that the repository does not hold. */
  fetchDependency(dependency: Dependency): Promise<Snapshot>;
  /** For `$name/path`, a file of another source. */
  findShared?: FindFile;
}

export interface RenderedSource extends Rendering {
  /** The flags that helm was given. */
  flags: string[];
}

export function releaseName({ settings, application }: Source): string {
  return textAt(settings, 'releaseName') || (textAt(application, 'metadata', 'name') ?? 'release');
}

async function renderChart(source: Source, options: SourceOptions): Promise<RenderedSource> {
  const {
    view: { tree },
    dir,
    top,
    fromTop,
    settings,
    application,
  } = source;
  const { files, lacking } = chartFiles(tree, dir, 'chart');
  for (const dependency of lacking) {
    const fetched = await options.fetchDependency(dependency);
    const inner = chartFiles(fetched.tree, fetched.entry, join(dependency.dir, 'charts', `dependency-${files.size}`));
    for (const [file, bytes] of inner.files) files.set(file, bytes);
  }
  const findFile: FindFile = async (name) => {
    if (name.includes('://')) throw new BuildFailure(`The values file ${name} is a URL, whose content no lock holds.`);
    if (name.startsWith('$')) return options.findShared?.(name);
    const found = tree.locate(join(name.startsWith('/') ? top : dir, `./${name}`));
    const bytes = found && !leavesTree(fromTop(found.path)) ? tree.read(found.path) : undefined;
    return bytes && { path: join('repository', fromTop(found?.path ?? '')), bytes };
  };
  const inputs = await helmInputs(settings, textAt(application, 'spec', 'destination', 'namespace'), findFile);
  const text = await helmTemplate({
    files: new Map([...files, ...inputs.files]),
    chart: 'chart',
    release: releaseName(source),
    flags: inputs.flags,
  });
  return { text, flags: inputs.flags, mayVary: true };
}

export async function renderSource(source: Source, fetcher: Fetcher, options: SourceOptions): Promise<RenderedSource> {
  const { view, dir, tool, settings } = source;
  if (tool === 'plugin') {
    throw new BuildFailure('Its source is a config management plugin, which addonpin does not run.');
  }
  if (tool === 'helm') return renderChart(source, options);
  if (tool === 'directory') return { text: renderDirectory(view.tree, dir, settings), flags: [] };
  return {
    ...(await renderKustomization(view, dir, fetcher, { exact: options.exact, overrides: settings })),
    flags: [],
  };
}
