// The API server compares Go values, not YAML. This module normalises values, so that equivalent ones compare equal.
import { isDeepStrictEqual } from 'node:util';
import { isMapping } from '../../data/access.ts';
import { amountOf } from './quantity.ts';

const names = (list: string): Set<string> => new Set(list.split(' '));

/** Maps of user-defined keys, in which an empty value differs from a missing key. */
const TEXT_MAPS = names(
  'labels annotations matchLabels nodeSelector parameters data binaryData volumeAttributes options',
);
const QUANTITY_MAPS = names('limits requests capacity overhead hard');
const QUANTITIES = names('sizeLimit divisor');
/** Fields that are not pointers in Go, so that their zero value equals leaving them out. */
const PLAIN_VALUES = names(
  'hostNetwork hostPID hostIPC stdin stdinOnce tty readOnly hostPort initialDelaySeconds divisor',
);
const PLAIN_STRUCTS = names('metadata resources status');
/** Fields of type `*string`, where an empty string differs from a missing field. */
const OPTIONAL_TEXTS = names('storageClassName runtimeClassName loadBalancerClass');

function storedField(key: string, value: unknown): unknown {
  if (isMapping(value) && (TEXT_MAPS.has(key) || QUANTITY_MAPS.has(key))) {
    const normalise = QUANTITY_MAPS.has(key) ? amountOf : (item: unknown) => item ?? '';
    const entries = Object.entries(value).map(([name, item]) => [name, normalise(item)]);
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  }
  const inner = QUANTITIES.has(key) && value !== null ? amountOf(value) : stored(value);
  if (Array.isArray(inner)) return inner.length > 0 ? inner : undefined;
  if (isMapping(inner)) return PLAIN_STRUCTS.has(key) && Object.keys(inner).length === 0 ? undefined : inner;
  const isZero = inner === '' ? !OPTIONAL_TEXTS.has(key) : !inner && PLAIN_VALUES.has(key);
  return isZero ? undefined : (inner ?? undefined);
}

export function stored(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(stored);
  if (!isMapping(value)) return value;
  const fields = Object.entries(value).map(([key, child]) => [key, storedField(key, child)]);
  return Object.fromEntries(fields.filter(([, child]) => child !== undefined));
}

export function isSameField(key: string, a: unknown, b: unknown): boolean {
  return isDeepStrictEqual(storedField(key, a), storedField(key, b));
}
