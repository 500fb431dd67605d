// The variables that a change makes a Flux Kustomization use without defining them.
import { truncate, unique } from '../base/collections.ts';
import type { Rendered } from '../engines/render.ts';
import type { Finding } from '../kube/finding.ts';

export function undefinedVariables(old: readonly Rendered[], next: readonly Rendered[]): Finding[] {
  const known = new Set(old.flatMap(({ output }) => output.undefinedVariables ?? []));
  return next.flatMap(({ deployment: { name, place }, output }): Finding[] => {
    const added = unique(output.undefinedVariables ?? []).filter((variable) => !known.has(variable));
    if (added.length === 0) return [];
    return [
      {
        rule: 'build-broken',
        severity: 'error',
        message: `The postBuild of ${name} does not define ${truncate(added)}. Flux 2.9 and later refuse the sync, and earlier releases put in empty text.`,
        remedy: 'Define the variable or give it a default. To keep the text as it is, write $${NAME}.',
        file: place.file,
      },
    ];
  });
}
