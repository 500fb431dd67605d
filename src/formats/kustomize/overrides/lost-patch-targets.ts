// A patch with no `target` fails the build once its object is gone. In a shared base, it cannot simply be removed.
import { asFailure, Failure } from '../../../base/failure.ts';
import { textAt } from '../../../data/access.ts';
import { outlineKustomization, renderKustomization } from '../../../engines/kustomize/build/render.ts';
import type { Step } from '../../../engines/kustomize/read/fields.ts';
import { valueOf } from '../../../engines/kustomize/read/file.ts';
import { graphOf } from '../../../engines/kustomize/read/graph.ts';
import { placeOfStep } from '../../../engines/kustomize/read/kustomization.ts';
import type { Finding } from '../../../kube/finding.ts';
import { BuildFailure } from '../../../model/deployment.ts';
import type { States } from '../../../model/format.ts';
import type { View } from '../../../project/project.ts';
import { patchOf } from '../objects/trace.ts';
import { ownKustomizations } from '../split/ownership.ts';

function needsItsObject({ field, value }: Step): boolean {
  return field === 'patchesStrategicMerge' || (field === 'patches' && !valueOf(value, 'target'));
}

function remedyFor({ field }: Step, kind: string, name: string, isAlone: boolean): string {
  const move = !isAlone
    ? "Move this object's patch to an entry of its own under patches, and give that"
    : field === 'patches'
      ? 'Give this entry'
      : 'Move this entry to patches, and give it';
  return `${move} \`target: {kind: ${kind}, name: ${name}}\`. Kustomize then applies it to the versions that have the object, and skips it for the others.`;
}

/** Names the shared patches that break the target's build, with an edit that keeps them for the other overlays. */
export async function lostPatchTargets({ before, after, fetcher }: States, target: string): Promise<Finding[]> {
  const graph = graphOf(after);
  const suspects = graph.reachable(target).filter(({ steps }) => steps.some(needsItsObject));
  const own = suspects.length > 0 ? ownKustomizations(graph, target) : [];
  // A pin splits the base only in its draft, so a patch is shown where the user can find it now.
  const shared = suspects.some((base) => !own.includes(base))
    ? graphOf(before)
        .reachable(target)
        .filter(({ dir }) => !own.some((kustomization) => kustomization.dir === dir))
    : [];
  const builds = (view: View) => renderKustomization(view, target, fetcher).then(() => undefined, asFailure);
  if (shared.length === 0 || !((await builds(after)) instanceof BuildFailure) || (await builds(before))) return [];

  const outlines = await Promise.all([
    outlineKustomization(before, target, fetcher, after),
    outlineKustomization(after, target, fetcher, before),
  ]).catch(asFailure);
  if (outlines instanceof Failure) return [];
  return shared.flatMap((base) =>
    base.steps.filter(needsItsObject).flatMap((step) => {
      const documents = patchOf(before, base, step).documents().filter(Boolean);
      return documents.flatMap((patch): Finding[] => {
        const [kind, name] = [textAt(patch, 'kind'), textAt(patch, 'metadata', 'name')];
        const [had, has] = outlines.map((objects) =>
          objects.some((object) => object.kind === kind && textAt(object, 'metadata', 'name') === name),
        );
        if (!kind || !name || !had || has) return [];
        const message = `This shared patch changes ${kind} ${name}, which ${target} no longer has.`;
        const remedy = remedyFor(step, kind, name, documents.length === 1);
        return [{ rule: 'build-broken', severity: 'error', message, remedy, ...placeOfStep(base, step) }];
      });
    }),
  );
}
