import { graphOf } from '../../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import { unknownFields } from '../../engines/kustomize/read/unknown-fields.ts';
import type { Finding } from '../../kube/finding.ts';
import { suggestion } from '../../project/config.ts';
import type { View } from '../../project/project.ts';
import { lineOf } from '../../yaml/source.ts';

function findingsIn({ data, file, text }: Kustomization): Finding[] {
  return unknownFields(data).map(({ path, allowed }) => ({
    rule: 'build-broken',
    severity: 'error',
    message: `Kustomize refuses this file, because it has no field ${path.filter((key) => typeof key === 'string').join('.')}.`,
    remedy: suggestion(String(path.at(-1)), allowed) ?? 'Remove the field.',
    file,
    line: lineOf(text, [0, ...path]),
  }));
}

/** A misspelt `resources` hides its references from every other check. */
export function refusedFields(view: View, targets: readonly string[]): Finding[] {
  const graph = graphOf(view);
  const refused = new Map(
    graph
      .loaded()
      .flatMap((kustomization) =>
        unknownFields(kustomization.data)[0] ? [[kustomization, findingsIn(kustomization)] as const] : [],
      ),
  );
  if (refused.size === 0) return [];
  return targets.flatMap((path) =>
    graph
      .closure(path)
      .kustomizations.flatMap((kustomization) => refused.get(kustomization) ?? [])
      .map((finding) => ({ ...finding, targets: [path] })),
  );
}
