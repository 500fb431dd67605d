// The values that the API server refuses although their type is right. No detail holds a value, which may be a secret.
import { RE2JS } from 're2js';
import { at, listAt, mappingAt, type KeyPath, type Mapping } from '../../data/access.ts';
import { isFilledInLater } from '../../data/unknown.ts';
import { amountOf } from '../api-server/quantity.ts';
import { matchesSelector } from '../pods.ts';

export type Breach = [path: KeyPath, detail: string];

const NAME = /^[A-Za-z\d]([\w.-]{0,61}[A-Za-z\d])?$/;
const DNS_LABEL = /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/;
const NAME_RULE = 'at most 63 letters, digits, dots, dashes or underscores, with a letter or digit at each end';

function unless(isValid: boolean, path: KeyPath, detail: string): Breach[] {
  return isValid ? [] : [[path, detail]];
}

function fits(pattern: RegExp, value: unknown): boolean {
  return typeof value !== 'string' || value === '' || isFilledInLater(value) || pattern.test(value);
}

function ofMetadata(metadata: Mapping): Breach[] {
  return Object.entries(mappingAt(metadata, 'labels')).flatMap(([key, value]) => [
    ...unless(
      isFilledInLater(key) || fits(NAME, key.replace(/^[a-z\d.-]+\//, '')),
      ['labels', key],
      'is not a valid key',
    ),
    ...unless(fits(NAME, value), ['labels', key], `must be ${NAME_RULE}`),
  ]);
}

function ofWorkload(spec: Mapping): Breach[] {
  const labels = mappingAt(spec, 'template', 'metadata', 'labels');
  const isOpen = isFilledInLater(JSON.stringify([spec.selector, labels]));
  return unless(isOpen || matchesSelector(spec.selector, labels), ['selector'], "does not match the template's labels");
}

/** What Kubernetes' own validation asks of each of its types. */
export const BUILT_IN_CONSTRAINTS: Record<string, (value: Mapping) => Breach[]> = {
  ObjectMeta: ofMetadata,
  DeploymentSpec: ofWorkload,
  StatefulSetSpec: ofWorkload,
  DaemonSetSpec: ofWorkload,
  EnvVar: ({ value, valueFrom }) => unless(!value || !valueFrom, ['valueFrom'], 'may not be set beside value'),
  Container: ({ name }) => unless(fits(DNS_LABEL, name), ['name'], 'must be a DNS label'),
  ContainerPort: ({ name }) =>
    unless(fits(/^[a-z\d-]{1,15}$/, name), ['name'], 'must be at most 15 small letters, digits or dashes'),
  Service: ({ metadata }) => unless(fits(DNS_LABEL, at(metadata, 'name')), ['metadata', 'name'], 'must be a DNS label'),
  ResourceRequirements: ({ requests, limits }) =>
    Object.entries(mappingAt(requests)).flatMap(([name, amount]) =>
      unless(!(amountOf(amount) > amountOf(at(limits, name))), ['requests', name], 'is above its limit'),
    ),
};

/** A CRD's patterns are Go's, and come from upstream, so they run in linear time. One that does not compile allows all. */
function matchesPattern(pattern: string, text: string): boolean {
  try {
    return RE2JS.compile(pattern).matcher(text).find();
  } catch {
    return true;
  }
}

/** Why a scalar breaks its schema, as words that follow the field's name. */
export function scalarBreach(value: unknown, schema: Mapping): string | undefined {
  const { type, pattern, minimum, maximum, maxLength } = schema;
  const allowed = listAt(schema, 'enum');
  if (allowed.length > 0 && !allowed.includes(value) && typeof value === typeof allowed[0]) {
    return `must be one of ${allowed.slice(0, 8).join(', ')}${allowed.length > 8 ? ', …' : ''}`;
  }
  if (typeof value === 'number') {
    if (typeof minimum === 'number' && value < minimum) return `must be at least ${minimum}`;
    return typeof maximum === 'number' && value > maximum ? `must be at most ${maximum}` : undefined;
  }
  if (typeof value !== 'string') return undefined;
  if (type === 'quantity' && Number.isNaN(amountOf(value.trim()))) return 'must be a quantity, such as 500Mi or 250m';
  if (typeof maxLength === 'number' && Array.from(value).length > maxLength) {
    return `must be at most ${maxLength} characters`;
  }
  return typeof pattern === 'string' && !matchesPattern(pattern, value)
    ? `must match ${pattern.slice(0, 80)}`
    : undefined;
}
