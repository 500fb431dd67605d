// The resources of the Argo CD, Flux and Kubernetes providers, read as the objects that they make.
import { groupBy } from '../../base/collections.ts';
import { mappingAt, textAt, type Mapping } from '../../data/access.ts';
import { holdsUnknown } from '../../data/unknown.ts';
import { applicationDeployments } from '../../gitops/argocd/deployments.ts';
import { RESOURCES_FINALIZER } from '../../gitops/argocd/generators/applications.ts';
import { parseOrEmpty, syncDeployments } from '../../gitops/flux-sync.ts';
import { objectsAmong } from '../../gitops/read/objects.ts';
import type { Block } from '../../hcl/syntax.ts';
import { leftOut, manifestDeployment, type Deployment } from '../../model/deployment.ts';
import { addressOf, attributeValue } from './blocks.ts';
import type { Evaluator } from './evaluate.ts';
import { applySettings } from './objects.ts';
import { argumentGaps, META_ARGUMENT, wholly } from './opaque.ts';
import { UNKNOWNS } from './values.ts';

/** The blocks that may be repeated, with the list that Argo CD keeps them in. */
const LISTS = new Map([
  ['source', 'sources'],
  ['parameter', 'parameters'],
  ['file_parameter', 'fileParameters'],
  ['generator', 'generators'],
  ['match_expressions', 'matchExpressions'],
  ['patches', 'patches'],
  ['git.directory', 'directories'],
  ['git.file', 'files'],
]);

function fieldsOf(evaluator: Evaluator, { type, attributes, blocks }: Block): Mapping {
  const camelCase = (name: string): string =>
    name.replace('_url', 'URL').replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
  return Object.fromEntries([
    ...[...attributes].map(([name, { value }]) => [camelCase(name), evaluator.value(value)]),
    ...[...groupBy(blocks, (inner) => inner.type)].map(([name, group]) => {
      const list = LISTS.get(name) ?? LISTS.get(`${type}.${name}`);
      const items = group.map((inner) => fieldsOf(evaluator, inner));
      return list ? [list, items] : [camelCase(name), items[0]];
    }),
  ]);
}

function hasDynamicBlock({ blocks }: Block): boolean {
  return blocks.some((inner) => inner.type === 'dynamic' || hasDynamicBlock(inner));
}

function argoDeployments(evaluator: Evaluator, block: Block, kind: string): Deployment[] {
  const { metadata, spec, cascade } = fieldsOf(evaluator, block);
  // The provider deletes an Application with all that it deploys, unless `cascade` is off.
  const finalizers = kind === 'Application' && cascade !== false ? [RESOURCES_FINALIZER] : [];
  const body = { apiVersion: 'argoproj.io/v1alpha1', kind, metadata: { ...mappingAt(metadata), finalizers }, spec };
  const isDynamic = hasDynamicBlock(block);
  const gaps = [
    ...leftOut(isDynamic ? [`The dynamic blocks of ${addressOf(evaluator, block)} are left out.`] : []),
    ...(isDynamic || holdsUnknown(body)
      ? argumentGaps(evaluator, block, (name) => !META_ARGUMENT.test(name), wholly)
      : []),
  ];
  return objectsAmong([body], block.file)
    .flatMap((object) => applicationDeployments(evaluator.view, object, holdsUnknown(body) ? UNKNOWNS : undefined))
    .map((deployment) => ({ ...deployment, gaps: [...deployment.gaps, ...gaps] }));
}

function bootstrapDeployments(evaluator: Evaluator, block: Block): Deployment[] {
  const textOf = (name: string) => textAt(attributeValue(evaluator, block, name));
  const [kustomize] = parseOrEmpty(textOf('kustomization_override') ?? '');
  const spec = { sync: { path: textOf('path') ?? '.' }, kustomize };
  return syncDeployments(evaluator.view, block.file, spec, textOf('namespace'));
}

/** What a resource of each type deploys. */
export const DEPLOYER_RESOURCES = new Map<string, (evaluator: Evaluator, block: Block) => Deployment[]>([
  ['argocd_application', (evaluator, block) => argoDeployments(evaluator, block, 'Application')],
  ['argocd_application_set', (evaluator, block) => argoDeployments(evaluator, block, 'ApplicationSet')],
  ['flux_bootstrap_git', bootstrapDeployments],
]);

/** The resources that are read as objects, since destroying one deletes data. */
const HOLDER = /^kubernetes_(namespace|persistent_volume_claim)(_v1)?$/;

/** A resource that has a type of its own for its object, such as `kubernetes_secret`. */
export function typedDeployment(evaluator: Evaluator, block: Block): Deployment {
  const address = addressOf(evaluator, block);
  const [, holder] = HOLDER.exec(block.labels[0] ?? '') ?? [];
  const { metadata, spec } = holder ? evaluator.quietly(() => fieldsOf(evaluator, block)) : ({} as Mapping);
  const name = textAt(metadata, 'name');
  const body =
    holder === 'namespace'
      ? { apiVersion: 'v1', kind: 'Namespace', metadata }
      : {
          apiVersion: 'v1',
          kind: 'PersistentVolumeClaim',
          metadata: { namespace: 'default', ...mappingAt(metadata) },
          spec,
        };
  const isRead = name !== undefined && !holdsUnknown(name) && !hasDynamicBlock(block);
  const deployment = manifestDeployment(
    address,
    isRead ? [JSON.parse(JSON.stringify(body, (_key, value) => value ?? undefined))] : [],
  );
  return {
    ...deployment,
    place: { file: block.file },
    ...applySettings(evaluator, block, deployment.spec),
    gaps: argumentGaps(evaluator, block, (key) => !META_ARGUMENT.test(key), isRead ? undefined : wholly),
  };
}
