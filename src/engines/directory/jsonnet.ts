import { dirname, join } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';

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
