import { perView, type View } from '../../project/project.ts';
import { dirname, join } from '../../tree/paths.ts';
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

/** Finds a path that a deployer names. It starts at the top of the repository, which may lie above the project. */
export function locateInRepository({ tree }: View, path: string): Located | undefined {
  const segments = join(`./${path}`).split('/');
  return segments.map((_segment, up) => tree.locate(join('../'.repeat(up), ...segments))).find(Boolean);
}

export function manifestFiles(view: View): string[] {
  return candidates(view).manifests;
}
