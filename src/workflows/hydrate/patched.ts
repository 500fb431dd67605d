// A chart takes its release name and namespace from its Application, which hydrate reads without its patches.
import { attempt, Failure } from '../../base/failure.ts';
import { textAt } from '../../data/access.ts';
import type { Step } from '../../engines/kustomize/read/fields.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import { entriesOf, placeOfStep, type Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import { fieldsWritten } from '../../gitops/version-patches.ts';
import type { View } from '../../project/project.ts';
import { parseLoose } from '../../yaml/data.ts';
import type { App } from './apps.ts';

function setsDestination({ tree }: View, parent: Kustomization, step: Step): boolean {
  if (!/^(patches|replacements)/.test(step.field)) return false;
  const files = entriesOf(parent, step).flatMap(({ local }) => (local?.type === 'file' ? [local.path] : []));
  const documents = files.map((file) => attempt(() => parseLoose(tree.text(file), file)));
  const fields = fieldsWritten([step.value, documents.filter((one) => !(one instanceof Failure))]);
  return fields.some((field) => field.endsWith('spec.destination.namespace'));
}

/** Refuses a chart whose Application gets another name or destination namespace from a kustomization above it. */
export function requireUnpatched(view: View, app: App): void {
  const graph = graphOf(view);
  const above = new Set(graph.usersOf(app.place.file));
  for (const one of above) for (const user of graph.usersOf(one.dir)) above.add(user);
  const components = [...above].flatMap((one) => graph.children(one)).filter(({ isComponent }) => isComponent);
  const renames = (step: Step): boolean =>
    ['namePrefix', 'nameSuffix'].includes(step.field) &&
    Boolean(step.value) &&
    !textAt(app.source, 'helm', 'releaseName');
  for (const parent of [...above, ...components]) {
    const step = parent.steps.find(
      (one) => renames(one) || (!textAt(app.source, 'helm', 'namespace') && setsDestination(view, parent, one)),
    );
    if (!step) continue;
    throw new Failure(
      "This may change the chart's release name or namespace, but hydrate reads Applications unpatched.",
      {
        place: placeOfStep(parent, step),
        remedy: 'Set helm.releaseName and helm.namespace in the drySource.',
      },
    );
  }
}
