// The ConfigMap keys, flags and environment variables that the user's patches and generators set.
import { unique } from '../../base/collections.ts';
import { attempt, type Place } from '../../base/failure.ts';
import { at, isMapping, listAt, mappingAt, textAt, type KeyPath } from '../../data/access.ts';
import { parsePointer } from '../../data/patch.ts';
import { read, type Target } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import { dirname, join } from '../../tree/paths.ts';
import { parseLoose } from '../../yaml/data.ts';
import { lineAt, lineOf, rangeOf } from '../../yaml/source.ts';
import type { Setting } from './match.ts';

export interface ObjectSetting extends Setting {
  /** The name of the object that it is set on, where the patch gives one. */
  object: string | undefined;
}

interface Found extends Omit<ObjectSetting, 'place'> {
  path: KeyPath;
  /** Whether `name` is that of a generator's env file, which holds the keys. */
  isEnvFile?: boolean;
}

const DEEPEST_PATCH = 3;
const PATCHED_KINDS = new Set(['ConfigMap', 'Deployment', 'StatefulSet', 'DaemonSet', 'Job', 'CronJob']);

/** The flag or variable in one item of a container's `args`, `command` or `env`. */
export function settingOfItem(item: unknown): Omit<Setting, 'place'> | undefined {
  const flag = typeof item === 'string' ? /^--\w[\w.-]*/.exec(item)?.[0] : undefined;
  const variable = /^[A-Z][A-Z\d]*_\w+$/.exec(textAt(item, 'name') ?? '')?.[0];
  return flag ? { kind: 'flag', name: flag } : variable ? { kind: 'variable', name: variable } : undefined;
}

function inContainers(node: unknown, path: KeyPath, object: string | undefined): Found[] {
  const own = settingOfItem(node);
  if (own) return [{ ...own, path, object }];
  if (Array.isArray(node)) return node.flatMap((item, index) => inContainers(item, [...path, index], object));
  return Object.entries(mappingAt(node)).flatMap(([key, child]) => inContainers(child, [...path, key], object));
}

function keysOf(data: unknown, path: KeyPath, object: string | undefined): Found[] {
  return Object.entries(mappingAt(data))
    .filter(([, value]) => value !== null)
    .map(([name]) => ({ kind: 'key', name, path: [...path, name], object }));
}

function inOperation(operation: unknown, path: KeyPath, object: string | undefined): Found[] {
  const pointer = textAt(operation, 'path') ?? '';
  if (!['add', 'replace'].includes(textAt(operation, 'op') ?? '') || !pointer.startsWith('/')) return [];
  const [first, key] = parsePointer(pointer);
  if (first !== 'data') return inContainers(at(operation, 'value'), [...path, 'value'], object);
  return key ? [{ kind: 'key', name: key, path, object }] : keysOf(at(operation, 'value'), [...path, 'value'], object);
}

function inGenerator(generator: unknown, path: KeyPath): Found[] {
  const object = textAt(generator, 'name');
  return ['literals', 'files', 'envs'].flatMap((field) =>
    listAt(generator, field).map((item, index): Found => {
      const [text, isEnvFile] = [textAt(item) ?? '', field === 'envs'];
      const name = isEnvFile ? text : text.replace(/=.*/s, '').replace(/.*\//, '');
      return { kind: 'key', name, path: [...path, field, index], object, isEnvFile };
    }),
  );
}

function inText(text: string, target: string | undefined, depth: number): Found[] {
  const documents = attempt(() => parseLoose(text, 'a patch'));
  return listAt(documents).flatMap((document, index) => inNode(document, [index], target, depth));
}

/** `target` is the object that the patch around the node applies to. */
function inNode(node: unknown, path: KeyPath, target: string | undefined, depth: number): Found[] {
  if (Array.isArray(node)) return node.flatMap((item, index) => inNode(item, [...path, index], target, depth));
  if (!isMapping(node) || node.kind === 'Secret' || textAt(node, 'target', 'kind') === 'Secret') return [];
  if ('op' in node) return inOperation(node, path, target);
  if (PATCHED_KINDS.has(textAt(node, 'kind') ?? '') && 'metadata' in node) {
    const object = target ?? textAt(node, 'metadata', 'name');
    return [...keysOf(node.data, [...path, 'data'], object), ...inContainers(node.spec, [...path, 'spec'], object)];
  }
  const inPatch = (patch: unknown, own: KeyPath): Found[] =>
    typeof patch === 'string' && depth < DEEPEST_PATCH
      ? inText(patch, textAt(node, 'target', 'name'), depth + 1).map((setting) => ({ ...setting, path: own }))
      : inNode(patch, own, undefined, depth);
  return Object.entries(node).flatMap(([key, child]) => {
    if (key === 'patch') return inPatch(child, [...path, key]);
    if (key === 'patchesStrategicMerge') return listAt(child).flatMap((patch, i) => inPatch(patch, [...path, key, i]));
    if (key === 'configMapGenerator') {
      return listAt(child).flatMap((generator, i) => inGenerator(generator, [...path, key, i]));
    }
    return inNode(child, [...path, key], undefined, depth);
  });
}

/** The line that spells the name, at or below `path`. An inline patch is one value of many lines. */
function placeIn(file: string, text: string, { name, path }: Found): Place {
  return {
    file,
    get line() {
      const [start, end] = rangeOf(text, path) ?? [];
      if (start === undefined) return lineOf(text, path);
      const isKeyed = path.at(-1) === name;
      const offset = isKeyed ? text.lastIndexOf(name, start) : text.indexOf(name, start);
      return lineAt(text, offset >= 0 && offset <= (end ?? start) ? offset : start);
    },
  };
}

function inEnvFile({ tree }: View, file: string, object: string | undefined): ObjectSetting[] {
  const bytes = attempt(() => tree.read(file));
  return (Buffer.isBuffer(bytes) ? bytes.toString() : '').split('\n').flatMap((text, index) => {
    const name = /^\s*([\w.-]+)=/.exec(text)?.[1];
    return name ? { kind: 'key', name, object, place: { file, line: index + 1 } } : [];
  });
}

/** `deployers` are the files of the objects that deploy the target. */
export function manifestSettings(view: View, target: Target, deployers: readonly string[] = []): ObjectSetting[] {
  const { references, inputs } = read(view, target);
  const isVendored = (file: string): boolean =>
    references.some(({ vendored }) => vendored && file.startsWith(`${vendored}/`));
  return unique([...inputs(), ...deployers])
    .filter((file) => /(\.(ya?ml|json)|Kustomization)$/.test(file) && !isVendored(file))
    .flatMap((file) => {
      const text = view.tree.read(file)?.toString() ?? '';
      return inText(text, undefined, 0).flatMap((found) => {
        const { kind, name, object, isEnvFile } = found;
        if (isEnvFile) return inEnvFile(view, join(dirname(file), name), object);
        return { kind, name, object, place: placeIn(file, text, found) };
      });
    });
}
