import { perView, type View } from '../../project/project.ts';
import { dirname, join, relative } from '../../tree/paths.ts';
import type { Located } from '../../tree/tree.ts';
import { vendoredDirectoryOf } from '../../upstream/vendor.ts';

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
