import { isHelmCrd } from '../../kube/deployer.ts';
import { rejectionOf, type Finding } from '../../kube/finding.ts';
import { describeObjects } from '../../kube/identity.ts';
import { isInRelease, isUnmanagedCrd, needsAdoption, optionsFor } from '../../kube/lifecycle/hooks.ts';
import type { Comparison, Deployed, Rule } from '../compare/comparison.ts';

const ADOPT =
  'give it the label app.kubernetes.io/managed-by: Helm and the annotations meta.helm.sh/release-name and meta.helm.sh/release-namespace.';

function origin(before: Deployed): string {
  if (isUnmanagedCrd(before)) return 'was installed outside the release';
  if (isHelmCrd(before)) return 'moves from crds/ to the templates';
  return isInRelease(before) ? 'belongs to another release' : 'exists outside the release';
}

function refusals({ updated, operationOf }: Comparison): Finding[] {
  return updated
    .filter(
      ({ before, after }) => needsAdoption(before, after) && !optionsFor(after, operationOf(after))?.takesOwnership,
    )
    .map(({ before, after }) => {
      const option = {
        flux: `Remove ${operationOf(after)}.disableTakeOwnership`,
        terraform: 'Set take_ownership = true',
        helm: 'Set takeOwnership: true',
      }[after.deployer.release?.runner ?? 'helm'];
      const why = `it ${origin(before)}, and Helm does not adopt it`;
      return rejectionOf(after.id, 'ownership', why, `${option}, or ${ADOPT}`, 'metadata.annotations');
    });
}

const HANDOVERS = [
  {
    tool: 'helm',
    what: 'Helm deletes what leaves a release, even though it is deployed again in another way',
    remedy:
      'Expect an outage, and let the old release go first: until then, a new release can be refused. Keep the name and namespace of a release to avoid this.',
  },
  {
    tool: 'argocd',
    what: 'Argo CD deletes the objects of a deleted or renamed Application, unless their new owner syncs first',
    remedy:
      'In an earlier change, remove the resources finalizer from the Application, or set preserveResourcesOnDeletion on its ApplicationSet.',
  },
  {
    tool: 'flux',
    what: 'Flux deletes the objects of a deleted or renamed Kustomization, unless their new owner syncs first',
    remedy: 'In an earlier change, set prune: false or deletionPolicy: Orphan on the Kustomization.',
  },
] as const;

function handovers({ recreated }: Comparison): Finding[] {
  return HANDOVERS.flatMap(({ tool, what, remedy }): Finding[] => {
    const moved = recreated.filter(({ cause, before }) => cause === 'owner' && before.deployer.tool === tool);
    const message = `${what}: ${describeObjects(moved.map(({ after }) => after))}.`;
    return moved.length > 0 ? [{ rule: 'ownership', severity: 'warning', message, remedy }] : [];
  });
}

export const ownership: Rule = (comparison) => [...refusals(comparison), ...handovers(comparison)];
