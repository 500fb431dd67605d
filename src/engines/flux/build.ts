// A directory as Flux's kustomize-controller builds it.
import ignore from 'ignore';
import { byText, truncate } from '../../base/collections.ts';
import type { Content, KustomizeSettings, Rendering } from '../../model/deployment.ts';
import { Fetcher } from '../../project/fetcher.ts';
import { draftOf, type View } from '../../project/project.ts';
import { join, relative } from '../../tree/paths.ts';
import { at, dumpYaml, listAt, mappingAt, textAt, type Mapping } from '../../yaml/data.ts';
import { renderKustomization } from '../kustomize/build/render.ts';
import { kustomizationFiles, listOf, newKustomizationFile, textOf, typeHeader } from '../kustomize/read/file.ts';
import { graphOf } from '../kustomize/read/graph.ts';
import { substituteObjects } from './substitute.ts';

/** The YAML files among those that the source controller leaves out of every artifact. */
const ALWAYS_IGNORED = `.git/ .github/ .circleci/ .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml
  codeship-services.yml codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml`.split(/\s+/);

type Flux = NonNullable<KustomizeSettings['flux']>;

/** What Flux lists in the kustomization that it generates: nested kustomizations, and all other YAML files. */
export function generatedResources({ view: { tree }, dir, root, fromRoot }: Content, flux: Flux): string[] {
  const own = ignore({ ignorecase: false }).add(flux.ignore || ALWAYS_IGNORED);
  const isIgnored = (path: string, suffix: string): boolean => {
    const segments = fromRoot(path).split('/');
    const byFiles = segments.some((_segment, depth) => {
      const rules = tree.read(join(root, ...segments.slice(0, depth), '.sourceignore'))?.toString();
      return (
        rules &&
        ignore({ ignorecase: false })
          .add(rules)
          .ignores(segments.slice(depth).join('/') + suffix)
      );
    });
    return byFiles || own.ignores(segments.join('/') + suffix);
  };
  const scan = (parent: string): string[] =>
    [...(tree.list(parent) ?? [])]
      .sort(([a], [b]) => byText(a, b))
      .flatMap(([name, type]) => {
        const path = join(parent, name);
        if (name === '.git' || isIgnored(path, type === 'directory' ? '/' : '')) return [];
        // Listing a submodule whose files are not available makes the build fail.
        if (type === 'submodule') return [path];
        if (type !== 'directory') return /\.ya?ml$/.test(name) ? [path] : [];
        return kustomizationFiles(tree, path).length > 0 ? [path] : scan(path);
      });
  return scan(dir);
}

/** Flux changes only the fields that an entry sets, where `kustomize edit` would replace the whole entry. */
function mergedImages(content: Content, overrides: Mapping): Mapping[] {
  const existing = listOf(graphOf(content.view).kustomization(content.dir)?.data, 'images');
  return listAt(overrides, 'images').map((image) => {
    const old = existing.find((one) => textOf(one, 'name') === textAt(image, 'name'));
    const kept = (at(image, 'newTag') ?? at(image, 'digest')) ? { newName: textOf(old, 'newName') } : mappingAt(old);
    return Object.fromEntries(Object.entries({ ...kept, ...mappingAt(image) }).filter(([, value]) => value));
  });
}

function withKustomization(content: Content, flux: Flux): View {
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
  flux: Flux,
  fetcher: Fetcher,
  exact = false,
): Promise<Rendering> {
  const images = overrides.images && mergedImages(content, overrides);
  const built = await renderKustomization(withKustomization(content, flux), content.dir, fetcher, {
    exact,
    overrides: { ...overrides, images },
  });
  if (!flux.variables || !built.text.includes('$')) return built;
  const unknown = new Set<string>();
  const text = substituteObjects(built.text, flux.variables, unknown);
  const names = truncate([...unknown].sort());
  const assumptions = names
    ? [`The repository does not hold the variables ${names}, so defaults or placeholders are used.`]
    : [];
  return { text, mayVary: built.mayVary, assumptions: [...(built.assumptions ?? []), ...assumptions] };
}
