// A directory as Flux's kustomize-controller builds it.
import { byText, truncate } from '../../base/collections.ts';
import { at, listAt, mappingAt, textAt, type Mapping } from '../../data/access.ts';
import { BuildFailure, type Content, type FluxSettings, type Rendering } from '../../model/deployment.ts';
import { Fetcher } from '../../project/fetcher.ts';
import { draftOf, type View } from '../../project/project.ts';
import { join, relative } from '../../tree/paths.ts';
import { dumpYaml } from '../../yaml/data.ts';
import { renderKustomization, type BuildOptions } from '../kustomize/build/render.ts';
import { kustomizationFiles, listOf, newKustomizationFile, textOf, typeHeader } from '../kustomize/read/file.ts';
import { graphOf } from '../kustomize/read/graph.ts';
import { isLeftOut } from './artifact.ts';
import { substituteObjects } from './substitute.ts';

/** What Flux lists in the kustomization that it generates: nested kustomizations, and all other YAML files. */
export function generatedResources(content: Content, flux: FluxSettings): string[] {
  const { tree } = content.view;
  const isKept = (file: string): boolean => !isLeftOut(content, flux, file);
  const scan = (parent: string): string[] =>
    [...(tree.list(parent) ?? [])]
      .sort(([a], [b]) => byText(a, b))
      .flatMap(([name, type]) => {
        const path = join(parent, name);
        if (name === '.git') return [];
        // Listing a submodule whose files are not available makes the build fail.
        if (type === 'submodule') return isKept(join(path, 'any.yaml')) ? [path] : [];
        if (type !== 'directory') return /\.ya?ml$/.test(name) && isKept(path) ? [path] : [];
        return kustomizationFiles(tree, path).some(isKept) ? [path] : scan(path);
      });
  return scan(content.dir);
}

/** A path or a listed file that the artifact lacks stops the sync, and nothing is pruned. */
function requireInArtifact(content: Content, flux: FluxSettings, view: View): void {
  const graph = graphOf(view);
  const files = graph
    .reachable(content.dir)
    .flatMap((kustomization) => graph.filesOf(kustomization))
    .filter((file) => content.view.tree.locate(file));
  const lacksPath = files.length === 0 && isLeftOut(content, flux, join(content.dir, 'any'));
  const missing = lacksPath ? content.dir : files.find((file) => isLeftOut(content, flux, file));
  if (!missing) return;
  throw new BuildFailure(
    `The ignore rules or the sparseCheckout of its source leave out ${content.fromRoot(missing)}.`,
  );
}

/** Flux changes only the fields that an entry sets, where `kustomize edit` would replace the whole entry. */
function mergedImages(content: Content, overrides: Mapping): Mapping[] {
  const existing = listOf(graphOf(content.view).kustomization(content.dir)?.data, 'images');
  return listAt(overrides, 'images').map((image) => {
    const old = existing.find((entry) => textOf(entry, 'name') === textAt(image, 'name'));
    const kept = (at(image, 'newTag') ?? at(image, 'digest')) ? { newName: textOf(old, 'newName') } : mappingAt(old);
    return Object.fromEntries(Object.entries({ ...kept, ...mappingAt(image) }).filter(([, value]) => value));
  });
}

function withKustomization(content: Content, flux: FluxSettings): View {
  const { view, dir } = content;
  if (kustomizationFiles(view.tree, dir).length > 0) return view;
  const draft = draftOf(view);
  const resources = generatedResources(content, flux).map((path) => `./${relative(dir, path)}`);
  draft.tree.write(newKustomizationFile(dir), typeHeader(false) + dumpYaml({ resources }));
  return draft;
}

export async function buildAsFlux(
  content: Content,
  overrides: Mapping,
  flux: FluxSettings,
  fetcher: Fetcher,
  options: BuildOptions,
): Promise<Rendering> {
  const images = overrides.images && mergedImages(content, overrides);
  const view = withKustomization(content, flux);
  requireInArtifact(content, flux, view);
  const built = await renderKustomization(view, content.dir, fetcher, {
    ...options,
    overrides: { ...overrides, images },
  });
  if (!flux.variables || !built.text.includes('$')) return built;
  const [unknown, unset] = [new Set<string>(), new Set<string>()];
  const text = substituteObjects(built.text, flux.variables, unknown, unset);
  const names = truncate([...unknown].sort());
  const assumptions = names
    ? [`The repository does not hold the variables ${names}, so defaults or placeholders are used.`]
    : [];
  return {
    text,
    undefinedVariables: [...unset],
    mayVary: built.mayVary,
    assumptions: [...(built.assumptions ?? []), ...assumptions],
  };
}
