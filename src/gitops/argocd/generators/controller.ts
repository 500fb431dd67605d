// The settings of the ApplicationSet controller, where the repository holds argocd-cmd-params-cm or the values of its chart.
import { unique } from '../../../base/collections.ts';
import { attempt } from '../../../base/failure.ts';
import { perView, type View } from '../../../project/project.ts';
import { manifestFiles } from '../../read/objects.ts';

/** Matches the parameter as a key of a map, or as a literal of a configMapGenerator. */
const PARAMETER =
  /applicationsetcontroller\.(policy|enable\.policy\.override|enable\.new\.git\.file\.globbing)["']?[ \t]*[:=][ \t]*["']?([\w-]+)/;

export const controllerParameters = perView((view) =>
  manifestFiles(view).flatMap((file) => {
    if (attempt(() => view.tree.searchText(file).includes('applicationsetcontroller.')) !== true) return [];
    const lines = view.tree.text(file).split('\n');
    return lines.flatMap((line) => {
      const [, key, value] = PARAMETER.exec(line.replace(/#.*/, '')) ?? [];
      return key && value ? [{ key, value, file }] : [];
    });
  }),
);

function valuesOf(view: View, wanted: string): string[] {
  return unique(controllerParameters(view).flatMap(({ key, value }) => (key === wanted ? value : [])));
}

/** The policies that a set may be under. There are several where the repository configures several controllers. */
export function syncPolicies(view: View, own: string | undefined): string[] {
  const policies = valuesOf(view, 'policy');
  const allowsOverride = valuesOf(view, 'enable.policy.override').join() || String(policies.length === 0);
  if (own && allowsOverride === 'true') return [own];
  return policies.length > 0 ? policies : ['sync'];
}

export function usesNewGlobbing(view: View): boolean {
  return valuesOf(view, 'enable.new.git.file.globbing').join() === 'true';
}
