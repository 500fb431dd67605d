// The patches of a kustomization, and the objects that each selects.
import { attempt, Failure } from '../../../base/failure.ts';
import { isInline, pathOfStep, type Step } from '../../../engines/kustomize/read/fields.ts';
import { keyOf, textOf, valueOf } from '../../../engines/kustomize/read/file.ts';
import { entriesOf, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import type { View } from '../../../project/project.ts';
import { at, parseLoose, textAt, type KeyPath } from '../../../yaml/data.ts';

export interface Patch {
  kustomization: Kustomization;
  step: Step;
  /** The file that holds its text. */
  file: string;
  /** For an inline patch, the place of its text in that file. */
  inline: KeyPath | undefined;
  text: string;
  target: unknown;
  /** One list of operations for a JSON patch, else the objects of a strategic merge patch. */
  documents(): unknown[];
}

export function isPatchStep({ field }: Step): boolean {
  return field === 'patches' || field === 'patchesJson6902' || field === 'patchesStrategicMerge';
}

/** A patch that cannot be read counts as empty, and the build says what is wrong with it. */
export function patchOf({ tree }: View, kustomization: Kustomization, step: Step): Patch {
  const { value } = step;
  const own = typeof value === 'string' && isInline(value) ? value : textOf(value, 'patch');
  const local = entriesOf(kustomization, step).find((entry) => entry.local?.type === 'file')?.local;
  const file = (own === undefined && local?.path) || kustomization.file;
  const read = own ?? (local ? attempt(() => tree.text(file)) : '');
  const text = read instanceof Failure ? '' : read;
  const inline = own === undefined ? undefined : [...pathOfStep(step), ...[keyOf(value, 'patch') ?? []].flat()];
  const documents = (): unknown[] => {
    const parsed = attempt(() => parseLoose(text, file));
    return parsed instanceof Failure ? [] : parsed;
  };
  return { kustomization, step, file, inline, text, target: valueOf(value, 'target'), documents };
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
