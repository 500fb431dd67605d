import { byText } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { textAt } from '../../data/access.ts';
import { parseManifests } from '../../kube/parse.ts';
import { BuildFailure, type DirectorySettings } from '../../model/deployment.ts';
import { dirname, join, leavesTree, relative } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';
import { parseTyped } from '../../yaml/typed.ts';
import { gobwasGlob } from '../argocd/glob.ts';
import { refuseLfsPointer } from '../lfs/pointer.ts';

const IMPORT = /\bimport(?:str|bin)?\s*@?(["'])(.+?)\1/g;

/** The Jsonnet files among `files`, and all that they import. Any directory may be on Jsonnet's library path. */
export function jsonnetImports(tree: Tree, files: readonly string[]): string[] {
  const found = new Set(files.filter((file) => file.endsWith('.jsonnet')));
  for (const file of found) {
    for (const [, , name = ''] of String(tree.read(file) ?? '').matchAll(IMPORT)) {
      const beside = tree.locate(join(dirname(file), name));
      const named = beside ? [beside.path] : tree.files().filter((other) => `/${other}`.endsWith(`/${name}`));
      for (const other of named) found.add(other);
    }
  }
  return [...found];
}

const SKIP = '+argocd:skip-file-rendering';

/** The files that Argo CD takes from a plain directory, in its order. */
function directoryFiles(tree: Tree, dir: string, settings: DirectorySettings): string[] {
  const [includes, excludes] = [settings.include, settings.exclude].map((glob) =>
    glob ? gobwasGlob(glob) : undefined,
  );
  const below = (parent: string): string[] =>
    [...(tree.list(parent) ?? [])].flatMap(([name, type]) => {
      const path = join(parent, name);
      if (!settings.recurse || name === '.git') return [path];
      if (type === 'submodule' && excludes?.(`${relative(dir, path)}/any.yaml`) !== true) {
        throw new BuildFailure(`${path} is a git submodule, so its objects cannot be rendered.`);
      }
      return type === 'directory' ? below(path) : [path];
    });
  return below(dir)
    .filter(
      (file) => tree.locate(file)?.type === 'file' && (leavesTree(dir) || !leavesTree(tree.locate(file)?.path ?? file)),
    )
    .filter((file) => settings.disableExtensionFilter === true || /\.(ya?ml|json|jsonnet)$/.test(file))
    .filter((file) => excludes?.(relative(dir, file)) !== true && includes?.(relative(dir, file)) !== false)
    .sort((a, b) => byText(a.replaceAll('/', '\0'), b.replaceAll('/', '\0')));
}

export function renderDirectory(tree: Tree, dir: string, settings: DirectorySettings, isArgo: boolean): Buffer {
  const files = directoryFiles(tree, dir, settings);
  tree.prefetch(files);
  const texts = files.flatMap((file) => {
    refuseLfsPointer(file, tree.read(file));
    const text = tree.text(file).replace(/^\uFEFF/, '');
    if (text.includes(SKIP)) return [];
    if (file.endsWith('.jsonnet')) throw new BuildFailure(`${file} is Jsonnet, which addonpin does not render.`);
    // Argo CD skips a file that does not look like a manifest at all.
    const isObject = (document: unknown): boolean =>
      Boolean(textAt(document, 'kind') && textAt(document, 'apiVersion'));
    if (!['apiVersion', 'kind'].every((word) => text.includes(word))) return [];
    const documents = attempt(() => parseTyped(text, file));
    if (documents instanceof Failure ? !text.includes('metadata') : !documents.some(isObject)) return [];
    if (textAt(documents, 0, 'apiVersion')?.startsWith('kustomize.config.')) {
      if (!isArgo) return [];
      throw new BuildFailure(`Argo CD takes ${file} for an object, whose kind no cluster serves. Exclude that file.`);
    }
    parseManifests(Buffer.from(text), file);
    return [text];
  });
  return Buffer.from(texts.map((text) => `---\n${text.replace(/\n?$/, '\n')}`).join(''));
}
