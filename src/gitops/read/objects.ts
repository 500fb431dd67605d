// The one reader of Argo CD and Flux objects, whether they are written in a file or come out of a render.
import { perView, type View } from '../../project/project.ts';
import { dirname, join, relative } from '../../tree/paths.ts';
import type { Located } from '../../tree/tree.ts';
import { vendoredDirectoryOf } from '../../upstream/vendor.ts';
import { memoize, once } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { at, listAt, mappingAt, textAt, type KeyPath, type Mapping } from '../../data/access.ts';
import { parseLoose } from '../../yaml/data.ts';
import { holdsNumber, numbersAsText, parseTyped } from '../../yaml/typed.ts';
import { withoutPlaceholders } from './placeholders.ts';

const candidates = perView(({ tree, lock }) => {
  const vendored = lock.vendored();
  const charts = new Set(
    tree
      .files()
      .filter((file) => /(^|\/)Chart\.yaml$/.test(file))
      .map(dirname),
  );
  const isTemplate = (file: string): boolean =>
    [...file.matchAll(/(^|\/)templates\//g)].some(({ index }) => charts.has(file.slice(0, index) || '.'));
  const files = tree.files().filter((file) => /\.(ya?ml|json)$/.test(file) && !vendoredDirectoryOf(vendored, file));
  tree.prefetch(files);
  const templates = new Set(charts.size > 0 ? files.filter(isTemplate) : []);
  return { manifests: files.filter((file) => !templates.has(file)), templates: [...templates] };
});

export function chartTemplates(view: View): string[] {
  return candidates(view).templates;
}

export function isManifestFile({ tree }: View, file: string): boolean {
  return /\.(ya?ml|json)$/.test(file) && tree.locate(file)?.type === 'file';
}

export function manifestFiles(view: View): string[] {
  return candidates(view).manifests;
}

/** The tree's path of a path that a deployer names, whether or not it exists. */
export function pathInProject({ tree }: View, path: string): string {
  const spelled = relative(tree.top, join(`./${path}`));
  return tree.locate(spelled)?.path ?? spelled;
}

export function locateInRepository(view: View, path: string): Located | undefined {
  return view.tree.locate(pathInProject(view, path));
}

export interface GitopsObject {
  tool: 'argocd' | 'flux';
  kind: string;
  name: string;
  namespace: string | undefined;
  /** Outside Helm values and list elements, every number is its source text, so that `1.10` is not read as 1.1. */
  body: Mapping;
  file: string;
  /** Where it is in the file, starting with the number of its document. */
  path: KeyPath;
}

export interface GitopsFile {
  objects: GitopsObject[];
  /** Whether the file is valid YAML only once its `${…}` placeholders are filled in. */
  isTemplate?: boolean;
  problem?: Failure;
}

function toolOf(body: unknown): GitopsObject['tool'] | undefined {
  const [group = ''] = textAt(body, 'apiVersion')?.split('/') ?? [];
  if (group.endsWith('.fluxcd.io')) return 'flux';
  return group === 'argoproj.io' && /^Application(Set)?$/.test(textAt(body, 'kind') ?? '') ? 'argocd' : undefined;
}

export function isGitopsObject(body: unknown): boolean {
  return toolOf(body) !== undefined;
}

/** `source` gives the same documents with every scalar as text. */
export function objectsAmong(documents: readonly unknown[], file: string, source = once((): unknown => [])) {
  const find = (document: unknown, path: KeyPath): GitopsObject[] => {
    const [kind = '', tool] = [textAt(document, 'kind'), toolOf(document)];
    if (kind.endsWith('List')) {
      // The items of a typed list, as the API server gives it, name no kind.
      const type = { apiVersion: at(document, 'apiVersion'), kind: kind.slice(0, -'List'.length) };
      return listAt(document, 'items').flatMap((item, index) =>
        find({ ...type, ...mappingAt(item) }, [...path, 'items', index]),
      );
    }
    if (!tool) return [];
    // Few objects hold a number. The others need no second parse, and no copy.
    const body = mappingAt(holdsNumber(document) ? numbersAsText(document, at(source(), ...path)) : document);
    const [name = '', namespace] = ['name', 'namespace'].map((key) => textAt(body, 'metadata', key));
    return [{ tool, kind, name, namespace, body, file, path }];
  };
  return documents.flatMap((document, index) => find(document, [index]));
}

export function parseObjects(text: string, file: string): GitopsObject[] {
  return objectsAmong(
    parseTyped(text, file),
    file,
    once(() => parseLoose(text, file)),
  );
}

/** An escape can spell an API group in other letters, so a file that has one is parsed too. */
const MAY_HOLD_OBJECTS = /argoproj|fluxcd|\\[xuU\r\n]/;
/** Whether a file that does not parse was meant to hold such objects. */
const LOOKS_MEANT =
  /argoproj\.io[^]*kind\W+Application(Set)?\b|kind\W+Application(Set)?\b[^]*argoproj\.io|apiVersion\W+\w+\.toolkit\.fluxcd\.io/;

/** Two states of a project share the bytes of each file that is the same in both. */
const byContent = new WeakMap<Buffer, Map<string, GitopsFile>>();

function readFile(view: View, file: string): GitopsFile {
  const bytes = attempt(() => (isManifestFile(view, file) ? view.tree.read(file) : undefined));
  if (!(bytes instanceof Buffer)) return { objects: [] };
  const raw = view.tree.searchText(file);
  if (!MAY_HOLD_OBJECTS.test(raw)) return { objects: [] };
  const known = memoize(byContent, bytes, () => new Map<string, GitopsFile>());
  return memoize(known, file, () => parseFile(view, file, raw));
}

function parseFile(view: View, file: string, raw: string): GitopsFile {
  const objects = attempt(() => parseObjects(view.tree.text(file), file));
  if (!(objects instanceof Failure)) return { objects };
  const filled = attempt(() => parseObjects(withoutPlaceholders(view.tree.text(file)), file));
  if (!(filled instanceof Failure)) return { objects: filled, isTemplate: true };
  return { objects: [], problem: LOOKS_MEANT.test(raw) ? objects : undefined };
}

const files = perView(() => new Map<string, GitopsFile>());

export function gitopsFile(view: View, file: string): GitopsFile {
  return memoize(files(view), file, () => readFile(view, file));
}

/** The files of the project that hold such objects, or were meant to. */
export const gitopsFiles = perView((view) =>
  manifestFiles(view).filter((file) => gitopsFile(view, file).problem ?? gitopsFile(view, file).objects[0]),
);

export const writtenObjects = perView((view) => gitopsFiles(view).flatMap((file) => gitopsFile(view, file).objects));
