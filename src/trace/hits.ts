// What a kustomize patch hits. A probe runs just before the patch, and copies the fields that it is about to meet into
// a spare field of each object. So kustomize itself shows them, after all earlier bases, components and patches.
import { isDeepStrictEqual } from 'node:util';
import { escapeRegExp, unique } from '../base/collections.ts';
import { attemptList, type Place } from '../base/failure.ts';
import { at, isMapping, listAt, mappingAt, textAt, type KeyPath, type Mapping } from '../data/access.ts';
import { applyOperation, formatPointer, parsePointer } from '../data/patch.ts';
import { identify, isBuiltIn, type ObjectId } from '../kube/identity.ts';
import { parseManifests } from '../kube/parse.ts';
import type { Rendering } from '../model/deployment.ts';
import { parseTyped } from '../yaml/typed.ts';

/** One thing that a patch does to one object. */
export interface Hit {
  object: ObjectId;
  /** The fields of the object as the patch, or this operation of it, finds them. */
  met: unknown;
  action: 'set' | 'insert' | 'remove';
  /** The place in `met`, which may not exist yet. An item of a list is given by its position. */
  path: KeyPath;
  /** The place as the patch spells it, which does not depend on what it meets. */
  address: string;
  isByPosition: boolean;
  value: unknown;
  /** The place in the patch's text. It starts with the number of the document. */
  written: KeyPath;
  placeOf(written: KeyPath): Place;
}

type Write = Omit<Hit, 'object' | 'placeOf'>;

/** The `patchMergeKey` of Kubernetes' own lists. A strategic merge patch replaces any other list whole. */
const MERGE_KEYS: Record<string, string> = {
  containers: 'name',
  initContainers: 'name',
  env: 'name',
  volumes: 'name',
  imagePullSecrets: 'name',
  secrets: 'name',
  webhooks: 'name',
  matchConditions: 'name',
  volumeMounts: 'mountPath',
  volumeDevices: 'devicePath',
  hostAliases: 'ip',
  topologySpreadConstraints: 'topologyKey',
};

function mergeKeyOf(object: ObjectId, path: KeyPath): string | undefined {
  if (!isBuiltIn(object)) return undefined;
  if (path.at(-1) !== 'ports') return textAt(MERGE_KEYS, path.at(-1) ?? '');
  if (object.kind === 'Service') return 'port';
  return isContainerList(path.at(-3)) ? 'containerPort' : undefined;
}

export function isContainerList(key: unknown): boolean {
  return key === 'containers' || key === 'initContainers';
}

function mergeWrites(object: ObjectId, met: unknown, document: Mapping, index: number): Write[] {
  const visit = (value: unknown, path: KeyPath, address: string, written: KeyPath): Write[] => {
    const whole = { met, path, address, written, value, isByPosition: false };
    if (value === null || at(value, '$patch') === 'delete') return [{ ...whole, action: 'remove' }];
    if (isMapping(value) && value.$patch !== 'replace') {
      return Object.entries(value).flatMap(([key, child]) =>
        key.startsWith('$') ? [] : visit(child, [...path, key], `${address}/${key}`, [...written, key]),
      );
    }
    const key = mergeKeyOf(object, path);
    const isReplaced = listAt(value).some((item) => isDeepStrictEqual(item, { $patch: 'replace' }));
    if (!key || !Array.isArray(value) || isReplaced) return [{ ...whole, action: 'set' }];
    const items = listAt(met, ...path);
    return value.flatMap((item, position) => {
      const found = items.findIndex((other) => at(other, key) === at(item, key));
      const place = [...path, found < 0 ? items.length + position : found];
      return visit(item, place, `${address}/${String(at(item, key))}`, [...written, position]);
    });
  };
  return visit(document, [], '', [index]);
}

function operationWrites(start: unknown, operations: readonly unknown[], index: number): Write[] {
  let body = start;
  return operations.flatMap((operation, position): Write | [] => {
    const [op = '', address = '', from] = ['op', 'path', 'from'].map((key) => textAt(operation, key));
    const met = body;
    body = applyOperation(met, { op, path: address, from, value: at(operation, 'value') });
    if (op === 'test') return [];
    const path = parsePointer(address).reduce<KeyPath>((parent, key) => {
      const list = at(met, ...parent);
      return [...parent, Array.isArray(list) ? (key === '-' ? list.length : Number(key)) : key];
    }, []);
    const inserts = op !== 'replace' && typeof path.at(-1) === 'number';
    const action = op === 'remove' ? op : inserts ? 'insert' : 'set';
    return {
      met,
      action,
      path,
      address,
      isByPosition: true,
      value: at(operation, 'value'),
      written: [index, position],
    };
  });
}

/** A strategic merge patch with no target names its object. */
function targetNamedBy(document: unknown): Mapping {
  const exactly = (key: string) => {
    const text = textAt(document, 'metadata', key);
    return text && escapeRegExp(text);
  };
  return { kind: textAt(document, 'kind'), name: exactly('name'), namespace: exactly('namespace') };
}

const FIELD = 'addonpin-met-';

/** The probes of one build. */
export class HitProbes {
  readonly #probed: { document: unknown; index: number; placeOf: Hit['placeOf'] }[] = [];

  /** The entries of `patches` to put just before a patch. */
  before(text: string, target: unknown, placeOf: Hit['placeOf']): Mapping[] {
    return attemptList(() => parseTyped(text, 'a patch')).flatMap((document, index) => {
      if (!document) return [];
      const keys = Array.isArray(document)
        ? document.flatMap((operation) => parsePointer(textAt(operation, 'path') ?? '').slice(0, 1))
        : Object.keys(mappingAt(document)).filter((key) => !key.startsWith('$'));
      const field = FIELD + (this.#probed.push({ document, index, placeOf }) - 1);
      const copies = unique(keys).map((key) => ({
        op: 'copy',
        from: formatPointer([key]),
        path: formatPointer([field, key]),
      }));
      const patch = JSON.stringify([{ op: 'add', path: `/${field}`, value: {} }, ...copies]);
      return { target: target || targetNamedBy(document), patch };
    });
  }

  hitsIn(output: Rendering): Hit[] {
    return parseManifests(output.brief ?? output.text, 'the probed build').flatMap((body) => {
      const { id: object } = identify(body);
      return this.#probed.flatMap(({ document, index, placeOf }, number) => {
        const met = body[FIELD + number];
        if (!met) return [];
        const writes = Array.isArray(document)
          ? operationWrites(met, document, index)
          : mergeWrites(object, met, mappingAt(document), index);
        return writes.map((write) => ({ ...write, object, placeOf }));
      });
    });
  }
}
