// Which objects a kustomize patch selects, and where in the patch a field is written.
import { at, textAt, type KeyPath } from '../data/access.ts';
import { applyOperation, mergePatch, parsePointer } from '../data/patch.ts';
import { textOf } from '../engines/kustomize/read/file.ts';
import type { View } from '../project/project.ts';
import { lineOf, rangeOf } from '../yaml/source.ts';

export interface PatchText {
  /** The file that holds its text. */
  file: string;
  /** For an inline patch, the place of its text in that file. */
  inline: KeyPath | undefined;
  text: string;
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
    return values.split(',').some((one) => one.trim() === value) !== (operator === '!=' || operator === 'notin');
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
export function isNamedBy(document: unknown, { body, names }: Selectable): boolean {
  const [name, namespace = 'default'] = ['name', 'namespace'].map((key) => textAt(document, 'metadata', key));
  return (
    ['apiVersion', 'kind'].every((key) => at(document, key) === at(body, key)) &&
    names.some((one) => one.name === name && (one.namespace ?? 'default') === namespace)
  );
}

/** `document` is a list of JSON operations, or else a strategic merge patch of a kind that kustomize has no schema for. */
export function withPatch(body: unknown, document: unknown): unknown {
  if (!Array.isArray(document)) return mergePatch(body, document);
  return document.reduce<unknown>((now, one) => {
    const [op = '', path = '', from] = ['op', 'path', 'from'].map((key) => textAt(one, key));
    return applyOperation(now, { op, path, from, value: at(one, 'value') });
  }, body);
}

/** The path in the patch's document that stands for a field of the object. Undefined if no operation covers the field. */
export function pathInPatch(document: unknown, field: KeyPath): KeyPath | undefined {
  if (!Array.isArray(document)) return field;
  const paths = document.flatMap((one, index) => {
    const keys = parsePointer(textAt(one, 'path') ?? '');
    const covers =
      /^(add|replace)$/.test(textAt(one, 'op') ?? '') && keys.every((key, depth) => key === String(field[depth]));
    return covers ? [[index, 'value', ...field.slice(keys.length)]] : [];
  });
  return paths.at(-1);
}
