import { isDeepStrictEqual } from 'node:util';
import { at, isMapping, listAt, mappingAt, textAt, textsAt, type Mapping } from '../data/access.ts';
import { typeOf, type KubeObject } from './identity.ts';

export function splitImage(image: string): { name: string; tag: string | undefined; digest: string | undefined } {
  const [, name = image, tag, digest] = /^(.*?)(?::([^:/@]*))?(?:@(.*))?$/.exec(image) ?? [];
  return { name, tag, digest };
}

function search(value: unknown): Mapping[] {
  if (typeof value !== 'object' || value === null) return [];
  const isPod = isMapping(value) && (Array.isArray(value.containers) || Array.isArray(value.initContainers));
  return isPod ? [value] : Object.values(value).flatMap(search);
}

/** Pod specs are recognised by their shape, so that those in custom resources are found too. */
export function podSpecsOf(body: unknown): Mapping[] {
  return textAt(body, 'kind') === 'CustomResourceDefinition' ? [] : search(at(body, 'spec'));
}

export function containersOf(body: unknown): Mapping[] {
  return podSpecsOf(body)
    .flatMap((spec) => [...listAt(spec, 'initContainers'), ...listAt(spec, 'containers')])
    .filter(isMapping);
}

export function commandLineOf(container: Mapping): string[] {
  return ['command', 'args'].flatMap((key) => textsAt(container, key));
}

const WORKLOADS = /^(apps\/(Deployment|StatefulSet|DaemonSet|ReplicaSet)|batch\/Job|argoproj\.io\/Rollout)$/;

/** The metadata and spec of the pods that a built-in workload or an Argo Rollout runs. */
export function podTemplateOf({ id, body }: KubeObject): Mapping | undefined {
  const type = typeOf(id);
  if (type === '/Pod') return body;
  if (type === 'batch/CronJob') return mappingAt(body, 'spec', 'jobTemplate', 'spec', 'template');
  return WORKLOADS.test(type) ? mappingAt(body, 'spec', 'template') : undefined;
}

/** Whether the object keeps pods running, unlike a Job. */
export function isLongRunning({ id, body }: KubeObject): boolean {
  return WORKLOADS.test(typeOf(id)) && id.kind !== 'Job' && at(body, 'spec', 'replicas') !== 0;
}

/** The API server stores an empty field of a pod template as it does a missing one. */
function withoutBlanks(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.map(withoutBlanks) : undefined;
  if (!isMapping(value)) return value ?? undefined;
  const entries = Object.entries(value).map(([key, field]) => [key, withoutBlanks(field)]);
  const filled = entries.filter(([, field]) => field !== undefined);
  return filled.length > 0 ? Object.fromEntries(filled) : undefined;
}

/** Whether the workload's controller replaces its pods after this update. */
export function rollsPods(before: KubeObject, after: KubeObject): boolean {
  const spec = mappingAt(after.body, 'spec');
  const waits =
    after.id.kind === 'ReplicaSet' || spec.paused === true || at(spec, 'updateStrategy', 'type') === 'OnDelete';
  if (waits || !isLongRunning(after)) return false;
  return !isDeepStrictEqual(withoutBlanks(podTemplateOf(before)), withoutBlanks(podTemplateOf(after)));
}

/** Whether a label selector, with `matchLabels` and `matchExpressions`, selects these labels. */
export function matchesSelector(selector: unknown, labels: Mapping): boolean {
  const holds = (expression: unknown): boolean => {
    const value = textAt(labels, textAt(expression, 'key') ?? '');
    const operator = textAt(expression, 'operator') ?? '';
    const isMet = operator.endsWith('In') ? listAt(expression, 'values').includes(value) : value !== undefined;
    return isMet !== operator.includes('Not');
  };
  return (
    Object.entries(mappingAt(selector, 'matchLabels')).every(([key, value]) => at(labels, key) === value) &&
    listAt(selector, 'matchExpressions').every(holds)
  );
}
