// The files of the project that rendering a deployment reads, found without rendering it.
import { memoize, unique } from '../base/collections.ts';
import { attempt, Failure } from '../base/failure.ts';
import { textsAt } from '../data/access.ts';
import {
  isLocal,
  type Content,
  type Deployment,
  type DirectorySettings,
  type KustomizeSettings,
} from '../model/deployment.ts';
import { perView, type View } from '../project/project.ts';
import { dirname, join } from '../tree/paths.ts';
import { Tree, type Listing, type Located } from '../tree/tree.ts';
import { jsonnetImports } from './directory/render.ts';
import { ignoreFilesOf } from './flux/artifact.ts';
import { generatedResources } from './flux/build.ts';
import { chartFiles } from './helm/chart-files.ts';
import { inArtifact, mergedDefaults } from './helm/flux-chart.ts';
import { kustomizationFiles } from './kustomize/read/file.ts';
import { graphOf } from './kustomize/read/graph.ts';
import { localContent, settingsOf } from './render.ts';

/** Notes each file and link that is read through it. */
class RecordingTree extends Tree {
  readonly paths = new Set<string>();
  readonly #base: Tree;

  constructor(base: Tree) {
    super(base.top, base.budget);
    this.#base = base;
  }

  list(dir: string): Listing | undefined {
    return this.#base.list(dir);
  }

  readEntry(path: string): Buffer {
    this.paths.add(path);
    return this.#base.readEntry(path);
  }

  files(): readonly string[] {
    return this.#base.files();
  }

  override locate(path: string, links?: number): Located | undefined {
    const found = super.locate(path, links);
    if (found?.type === 'submodule') this.paths.add(found.path);
    return found;
  }

  override outside(path: string): string | undefined {
    return this.#base.outside(path);
  }
}

function kustomizeInputs(content: Content, { overrides, flux }: KustomizeSettings): string[] {
  const { view, dir } = content;
  const graph = graphOf(view);
  const roots = flux && kustomizationFiles(view.tree, dir).length === 0 ? generatedResources(content, flux) : [dir];
  const files = [...roots, ...textsAt(overrides, 'components').map((path) => join(dir, path))].flatMap((path) => {
    const found = view.tree.locate(path);
    if (found?.type !== 'directory') return found?.path ?? [];
    return graph.reachable(found.path).flatMap((kustomization) => graph.filesOf(kustomization));
  });
  const rules = flux ? unique(files.map(dirname)).flatMap((folder) => ignoreFilesOf(content, folder)) : [];
  return [...files, ...rules];
}

function directoryInputs({ view: { tree }, dir }: Content, { recurse }: DirectorySettings): string[] {
  const below = (parent: string): string[] =>
    [...(tree.list(parent) ?? [])].flatMap(([name, type]) =>
      recurse && type === 'directory' && name !== '.git' ? below(join(parent, name)) : [join(parent, name)],
    );
  const files = below(dir)
    .flatMap((file) => [tree.locate(file) ?? []].flat())
    .flatMap(({ type, path }) => (type === 'file' || (recurse && type === 'submodule') ? [path] : []));
  return [...files, ...jsonnetImports(tree, files)];
}

/** If the deployment's settings cannot be worked out, every file in the directory is taken as an input. */
function contentInputs(deployment: Deployment, view: View): string[] {
  const { dir } = deployment.spec.content;
  const tree = new RecordingTree(view.tree);
  const found = attempt(() => {
    const recorded = localContent({ ...view, tree }, dir);
    const settings = settingsOf(deployment, recorded);
    if (settings.tool === 'manifests') return [];
    if (settings.tool === 'helm') {
      chartFiles(tree, dir);
      if (settings.fluxChart) {
        inArtifact(recorded, settings.fluxChart);
        mergedDefaults(recorded, settings.fluxChart);
      }
      return [];
    }
    const content = localContent(view, dir);
    return settings.tool === 'kustomize' ? kustomizeInputs(content, settings) : directoryInputs(content, settings);
  });
  return [...tree.paths, ...(found instanceof Failure ? view.tree.walk(dir) : found)];
}

const known = perView(() => new WeakMap<Deployment, ReadonlySet<string>>());

/** The files of the deployment's own directory, chart or kustomization. It has none if its content is remote. */
export function contentFiles(deployment: Deployment, view: View): ReadonlySet<string> {
  return memoize(known(view), deployment, () => new Set(isLocal(deployment) ? contentInputs(deployment, view) : []));
}

/** Every file of the project that the deployment is described in or rendered from. */
export function filesOfDeployment(deployment: Deployment, view: View): string[] {
  return [deployment.place.file, ...(deployment.inputs ?? []), ...contentFiles(deployment, view)];
}
