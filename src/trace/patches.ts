// Applies kustomize patches to an object, and keeps for each of its values the place where that is written.
import { attemptList } from '../base/failure.ts';
import { at, isMapping, mappingAt, textAt, type KeyPath, type Mapping } from '../data/access.ts';
import { applyOperation } from '../data/patch.ts';
import { textOf } from '../engines/kustomize/read/file.ts';
import type { View } from '../project/project.ts';
import { parseLoose } from '../yaml/data.ts';
import { lineOf, rangeOf } from '../yaml/source.ts';

export interface PatchText {
  /** The file that holds its text. */
  file: string;
  /** For an inline patch, the place of its text in that file. */
  inline: KeyPath | undefined;
  text: string;
}

export interface Patch extends PatchText {
  target: unknown;
  /** One list of operations for a JSON patch, else the objects of a strategic merge patch. */
  documents(): unknown[];
}

/** A patch that cannot be parsed counts as empty, and the build says what is wrong with it. */
export function parsePatch(text: string, file: string): unknown[] {
  return attemptList(() => parseLoose(text, file));
}

/** The line, in the patch's file, of a value of the patch. */
export function lineInPatch({ tree }: View, patch: PatchText, path: KeyPath): number {
  const text = String(tree.read(patch.file) ?? '');
  if (!patch.inline) return lineOf(text, path);
  const isLiteral = text[rangeOf(text, patch.inline)?.[0] ?? 0] === '|';
  return lineOf(text, patch.inline) + (isLiteral ? lineOf(patch.text, path) : 0);
}

export interface Name {
  name: string;
  namespace: string | undefined;
}

export interface Selectable {
  body: unknown;
  /** The name in its file first, and then each one that a kustomization has given it. */
  names: readonly Name[];
}

function matchesWhole(pattern: string | undefined, text: string): boolean {
  try {
    return !pattern || new RegExp(`^(?:${pattern})$`).test(text);
  } catch {
    return false;
  }
}

/** A Kubernetes label selector, such as `tier=web,env in (dev, qa),!legacy`. */
function matchesSelector(selector: string | undefined, labels: unknown): boolean {
  return (selector?.match(/(?:[^,(]|\([^)]*\))+/g) ?? []).every((term) => {
    const [, not, key = '', operator = '', values = ''] =
      /^\s*(!?)\s*([\w./-]+)\s*(==|=|!=|in\b|notin\b)?\s*\(?([^)]*)/.exec(term) ?? [];
    const value = textAt(labels, key);
    if (operator === '') return (value === undefined) === (not === '!');
    return (
      values.split(',').some((allowed) => allowed.trim() === value) !== (operator === '!=' || operator === 'notin')
    );
  });
}

/** As kustomize selects: by the first or the current name and namespace, each as a regular expression. */
export function selects(target: unknown, { body, names }: Selectable): boolean {
  const [group = '', version = ''] = textAt(body, 'apiVersion')?.split('/') ?? [];
  const ends = [...names.slice(0, 1), ...names.slice(-1)];
  return (
    matchesWhole(textOf(target, 'kind'), textAt(body, 'kind') ?? '') &&
    matchesWhole(textOf(target, 'group'), group) &&
    matchesWhole(textOf(target, 'version'), version) &&
    ends.some(({ name }) => matchesWhole(textOf(target, 'name'), name)) &&
    ends.some(({ namespace }) => matchesWhole(textOf(target, 'namespace'), namespace ?? 'default')) &&
    matchesSelector(textOf(target, 'labelSelector'), at(body, 'metadata', 'labels')) &&
    matchesSelector(textOf(target, 'annotationSelector'), at(body, 'metadata', 'annotations'))
  );
}

/** A strategic merge patch with no target applies to the object that has, or once had, its name. */
function isNamedBy(document: unknown, { body, names }: Selectable): boolean {
  const [name, namespace = 'default'] = ['name', 'namespace'].map((key) => textAt(document, 'metadata', key));
  return (
    ['apiVersion', 'kind'].every((key) => at(document, key) === at(body, key)) &&
    names.some((target) => target.name === name && (target.namespace ?? 'default') === namespace)
  );
}

export function appliesTo({ target }: Pick<Patch, 'target'>, document: unknown, object: Selectable): boolean {
  return Boolean(document) && (target ? selects(target, object) : isNamedBy(document, object));
}

/** Where one value is written. */
export interface Origin<P> {
  patch?: P;
  /** Its place in the patch, or else in the object's file. It starts with the number of the document. */
  path: KeyPath;
}

/** An object after some patches of the type `P`. */
export interface Patched<P> {
  body: Mapping;
  /** The shape of `body`, with a function that gives the `Origin` in place of each value. */
  origins: Origins<P>;
}

type Origins<P> = (() => Origin<P>) | Origins<P>[] | Mapping | null;

function originsOf<P>(value: unknown, origin: Origin<P>): Origins<P> {
  const below = (child: unknown, key: string | number) => originsOf(child, { ...origin, path: [...origin.path, key] });
  if (Array.isArray(value)) return value.map(below);
  if (!isMapping(value)) return value === null ? null : () => origin;
  return Object.fromEntries(
    Object.entries(value).map(([key, child]) => [key, key === '$patch' ? child : below(child, key)]),
  );
}

/** `path` is the place of the object in its file. */
export function unpatched<P>(body: Mapping, path: KeyPath = []): Patched<P> {
  return { body, origins: originsOf<P>(body, { path }) };
}

/** Undefined unless the object has a scalar at `path`. */
export function originAt<P>({ origins }: Patched<P>, path: KeyPath): Origin<P> | undefined {
  const found = at(origins, ...path);
  return typeof found === 'function' ? (found as () => Origin<P>)() : undefined;
}

/** Whether the value is all that an operation of a JSON patch writes, so that no other field can stand beside it. */
export function isOperationValue({ path }: Origin<unknown>): boolean {
  return typeof path[1] === 'number' && path.length === 3;
}

/** Kustomize has no schema for custom resources, so it replaces their lists whole. */
function strategicMerge(target: unknown, patch: unknown): unknown {
  if (!isMapping(patch)) return patch;
  const { $patch: directive, ...fields } = patch;
  if (directive === 'delete') return null;
  const base = directive === 'replace' ? {} : mappingAt(target);
  const merged = Object.entries(fields).map(([key, child]) => [key, strategicMerge(at(base, key), child)] as const);
  return Object.fromEntries([...new Map([...Object.entries(base), ...merged])].filter(([, value]) => value !== null));
}

/** Applies the document number `index` of a patch. Undefined if that deletes the object. */
export function applyPatch<P>(object: Patched<P>, patch: P, document: unknown, index: number): Patched<P> | undefined {
  if (Array.isArray(document)) {
    return document.reduce<Patched<P>>(({ body, origins }, operation, position) => {
      const [op = '', path = '', from] = ['op', 'path', 'from'].map((key) => textAt(operation, key));
      const value = at(operation, 'value');
      const written = originsOf(value, { patch, path: [index, position, 'value'] });
      return {
        body: mappingAt(applyOperation(body, { op, path, from, value })),
        origins: mappingAt(applyOperation(origins, { op, path, from, value: written })),
      };
    }, object);
  }
  const { apiVersion: _version, kind: _kind, ...fields } = mappingAt(document);
  const body = strategicMerge(object.body, fields);
  const origins = mappingAt(strategicMerge(object.origins, originsOf(fields, { patch, path: [index] })));
  return isMapping(body) ? { body, origins } : undefined;
}
