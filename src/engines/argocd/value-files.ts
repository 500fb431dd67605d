// The files that an Application's helm settings name.
import { byText, uniqueBy } from '../../base/collections.ts';
import { listAt, textAt, textsAt } from '../../data/access.ts';
import { BuildFailure, type ArgoSettings, type Content, type HelmFile } from '../../model/deployment.ts';
import { basename, dirname, join, leavesTree, relative } from '../../tree/paths.ts';
import type { Located, Tree } from '../../tree/tree.ts';
import { doublestar } from './glob.ts';

/** A values file spelled `$ref/path` is in the source that has that `ref`. */
export function splitValuesFile(name: string): { ref?: string | undefined; path: string } {
  const [, ref, path = name] = /^\$(?!\{?ARGOCD_)([^/]+)\/(.*)$/.exec(name) ?? [];
  return { ref, path };
}

/** The names in a source's `valueFiles` and `fileParameters`. */
export function helmFileNames(source: unknown): string[] {
  const parameters = listAt(source, 'helm', 'fileParameters').flatMap((parameter) => textAt(parameter, 'path') ?? []);
  return [...textsAt(source, 'helm', 'valueFiles'), ...parameters];
}

export interface FileContext {
  content: Content;
  expand: (value?: string) => string;
  lent: ArgoSettings['lent'];
}

export function isGlob(name: string): boolean {
  return /[*?[]/.test(name);
}

function pathOf({ dir, root }: Content, name: string): string {
  return join(name.startsWith('/') ? root : dir, `./${name}`);
}

/** A file in a submodule that cannot be read must not pass as a missing one, which may be ignored. */
function locate(tree: Tree, path: string): Located | undefined {
  const found = tree.locate(path);
  if (found?.type === 'submodule') throw new BuildFailure(`${path} lies in a submodule whose files are not available.`);
  return found;
}

function readFile({ view: { tree }, fromRoot }: Content, path: string): HelmFile | undefined {
  const source = locate(tree, path)?.path;
  const bytes = source && !leavesTree(fromRoot(source)) ? tree.read(source) : undefined;
  return source && bytes ? { path: `./repository/${fromRoot(source)}`, bytes, source } : undefined;
}

function findFile({ content, expand, lent }: FileContext, spelled: string): HelmFile | undefined {
  if (splitValuesFile(spelled).ref) return lent.get(spelled);
  const name = expand(spelled);
  if (name.includes('://')) throw new BuildFailure(`The values file ${name} is a URL, whose content no lock holds.`);
  return readFile(content, pathOf(content, name));
}

/** In Argo CD's order: the files of a directory come before those of its subdirectories. */
function globFiles(content: Content, pattern: string): HelmFile[] {
  const segments = pattern.split('/');
  const fixed = segments.findIndex((segment) => /[*?[{]/.test(segment));
  const base = pathOf(
    content,
    segments
      .slice(0, fixed)
      .map((segment) => `${segment}/`)
      .join(''),
  );
  const found = locate(content.view.tree, base);
  if (found?.type !== 'directory' || leavesTree(content.fromRoot(found.path))) return [];
  const matches = doublestar(segments.slice(fixed).join('/'));
  const directoryOf = (name: string): string => dirname(`./${name}`).replaceAll('/', '\0');
  return content.view.tree
    .walk(found.path, (name) => name === '.git')
    .map((file) => relative(found.path, file))
    .filter((name) => matches(name))
    .sort((a, b) => byText(directoryOf(a), directoryOf(b)) || byText(basename(a), basename(b)))
    .flatMap((name) => readFile(content, join(found.path, name)) ?? []);
}

export function requiredFile(context: FileContext, name = ''): HelmFile {
  const file = findFile(context, name);
  if (!file) throw new BuildFailure(`The file ${name}, which its helm settings name, does not exist.`);
  return file;
}

/** Each file counts once: where it is first named, or else where a pattern first matches it. */
export function valueFiles(context: FileContext, names: readonly string[], ignoreMissing: boolean): HelmFile[] {
  const isPattern = (name: string): boolean =>
    !splitValuesFile(name).ref && isGlob(context.expand(name)) && !name.includes('://');
  const named = new Set(names.map((name) => (isPattern(name) ? undefined : findFile(context, name)?.path)));
  const files = names.flatMap((name) => {
    if (!isPattern(name)) return ignoreMissing ? (findFile(context, name) ?? []) : requiredFile(context, name);
    const matches = globFiles(context.content, context.expand(name));
    if (matches.length === 0 && !ignoreMissing) {
      throw new BuildFailure(`The pattern ${name}, which its helm settings name, matches no file.`);
    }
    return matches.filter(({ path }) => !named.has(path));
  });
  return uniqueBy(files, ({ path }) => path);
}
