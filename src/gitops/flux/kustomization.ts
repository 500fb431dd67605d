// What kustomize-controller makes of a Flux Kustomization's spec.
import { textAt } from '../../data/access.ts';
import { unevaluated, type Deployment, type DeploymentSpec, type Settings } from '../../model/deployment.ts';
import type { View } from '../../project/project.ts';
import type { Surroundings } from '../read/surroundings.ts';
import { findData, namesIn } from './data.ts';
import { kustomizationDeployer } from './deployer.ts';
import type { FluxObject } from './schema.ts';

/** The part of a deployment that depends on the kind of Flux object. */
export type Described = Pick<Deployment, 'deployer' | 'gaps' | 'isSensitive'> & {
  spec: Omit<DeploymentSpec, 'content'>;
};

const OVERRIDES = ['namePrefix', 'nameSuffix', 'images', 'patches', 'components', 'ignoreMissingComponents'];

export function kustomizationSettings(
  view: View,
  object: FluxObject,
  source: FluxObject | undefined,
  surroundings: Surroundings,
): Described {
  const { spec } = object;
  const found = namesIn(spec.postBuild.substituteFrom).map((name) => ({
    ...name,
    ...findData(view, object, name, surroundings),
  }));
  const entries = [...found.map(({ values }) => values), spec.postBuild.substitute]
    .flatMap((values) => Object.entries(values ?? {}))
    .map(([name, value]) => [
      name,
      value === null ? null : (textAt(value) ?? JSON.stringify(value)).replaceAll('\n', ''),
    ]);
  const isComplete = found.every(({ values }) => values);
  // With no variable at all, Flux leaves every `${…}` as it is.
  const variables = entries.length > 0 || !isComplete ? { values: Object.fromEntries(entries), isComplete } : undefined;
  const overrides = {
    ...Object.fromEntries(OVERRIDES.map((key) => [key, spec[key]])),
    namespace: spec.targetNamespace,
  };
  const { ignore, sparseCheckout } = source?.spec ?? {};
  const settings: Settings = { tool: 'kustomize', overrides, flux: { ignore, sparseCheckout, variables } };
  return {
    spec: { settings },
    deployer: kustomizationDeployer(object),
    gaps: unevaluated(found.flatMap(({ opaque }) => opaque ?? [])),
    isSensitive: found.some(({ kind, values }) => kind === 'Secret' && Object.values(values ?? {}).some(Boolean)),
  };
}
