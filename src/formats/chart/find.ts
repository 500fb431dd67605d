// Which directories hold charts of the project's own.
import { chartDirectory } from '../../engines/kustomize/read/charts.ts';
import { isKustomizationFile } from '../../engines/kustomize/read/file.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import { perView, type View } from '../../project/project.ts';
import { basename, dirname, isWithin, join } from '../../tree/paths.ts';
import { vendoredDirectoryOf } from '../../upstream/vendor.ts';

/** The directories into which kustomize pulls the remote charts of `helmCharts`. */
function pulledCharts(view: View): string[] {
  const files = view.tree.files().filter(isKustomizationFile);
  view.tree.prefetch(files);
  return files
    .filter((file) => view.tree.read(file)?.includes('helmChart'))
    .flatMap((file) =>
      (graphOf(view).kustomization(dirname(file))?.entries ?? [])
        .filter(({ chartHome, reference }) => chartHome && reference)
        .map((entry) => join(dirname(file), chartDirectory(entry))),
    );
}

/** A directory can be only one target. If it is also a kustomization or a Terraform module, Chart.yaml names the chart. */
export function targetPath({ tree }: View, dir: string): string {
  const isShared = [...(tree.list(dir)?.keys() ?? [])].some(
    (name) => isKustomizationFile(name) || name.endsWith('.tf'),
  );
  return isShared ? join(dir, 'Chart.yaml') : dir;
}

/** The directory of each chart by its path as a target. Subcharts and copies of upstream's charts are left out. */
export const ownCharts = perView((view): Map<string, string> => {
  const dirs = view.tree
    .files()
    .filter((file) => basename(file) === 'Chart.yaml')
    .map(dirname);
  if (dirs.length === 0) return new Map();
  const vendored = view.lock.vendored();
  const foreign = [...dirs.map((dir) => join(dir, 'charts')), ...pulledCharts(view)];
  const own = dirs.filter(
    (dir) => !foreign.some((home) => isWithin(dir, home)) && !vendoredDirectoryOf(vendored, join(dir, 'Chart.yaml')),
  );
  return new Map(own.map((dir) => [targetPath(view, dir), dir]));
});
