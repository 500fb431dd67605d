// The fields of a kustomization: the order in which they run, and which of their values are paths.
import type { KeyPath, Mapping } from '../../../data/access.ts';
import type { Accepts } from '../../../sources/url/parse.ts';
import { keyOf, textOf } from './file.ts';

/** In kustomize's order of execution. */
const STEP_FIELDS = [
  'openapi',
  'resources',
  'bases',
  'configurations',
  'crds',
  'configMapGenerator',
  'secretGenerator',
  'helmCharts',
  'helmChartInflationGenerator',
  'generators',
  'components',
  'patchesStrategicMerge',
  'patches',
  'namespace',
  'namePrefix',
  'nameSuffix',
  'labels',
  'commonLabels',
  'commonAnnotations',
  'patchesJson6902',
  'replicas',
  'images',
  'imageTags',
  'replacements',
  'transformers',
  'validators',
  'vars',
] as const;
export type Field = (typeof STEP_FIELDS)[number];

/** Settings that apply to certain fields of the same file, and must move with those fields. */
export const SETTINGS: Record<string, readonly Field[]> = {
  generatorOptions: ['configMapGenerator', 'secretGenerator'],
  helmGlobals: ['helmCharts'],
};

/** Kustomize reads these only from the kustomization that is being built. */
export const OUTER_FIELDS = ['apiVersion', 'kind', 'metadata', 'sortOptions', 'buildMetadata'];

const BY_LOWER_CASE = new Map<string, Field>(STEP_FIELDS.map((field) => [field.toLowerCase(), field]));

/** One item of a list field, or the whole of another field. */
export interface Step {
  field: Field;
  /** The field's name as the file spells it, since kustomize ignores case. */
  key: string;
  index: number | undefined;
  value: unknown;
}

export function orderOf({ field }: Pick<Step, 'field'>): number {
  return STEP_FIELDS.indexOf(field);
}

export function stepsOf(data: Mapping): Step[] {
  const steps: Step[] = [];
  for (const key in data) {
    const field = BY_LOWER_CASE.get(key.toLowerCase());
    const value = data[key];
    if (!field || value === null || keyOf(data, field) !== key) continue;
    if (Array.isArray(value)) value.forEach((item: unknown, index) => steps.push({ field, key, index, value: item }));
    else steps.push({ field, key, index: undefined, value });
  }
  return steps.sort((a, b) => orderOf(a) - orderOf(b));
}

export function pathOfStep({ key, index }: Step): KeyPath {
  return index === undefined ? [0, key] : [0, key, index];
}

export function isResource({ field }: Pick<Step, 'field'>): boolean {
  return field === 'resources' || field === 'bases';
}

export function isPlugin({ field }: Pick<Step, 'field'>): boolean {
  return field === 'generators' || field === 'transformers' || field === 'validators';
}

export function isPatchStep({ field }: Step): boolean {
  return field === 'patches' || field === 'patchesJson6902' || field === 'patchesStrategicMerge';
}

export function isImage({ field }: Pick<Step, 'field'>): boolean {
  return field === 'images' || field === 'imageTags';
}

/** A path or URL as it is written in a kustomization or plugin config. */
export interface Written {
  path: KeyPath;
  text: string;
  /** The `KEY=` of a generator's file. */
  prefix: string;
  accepts: Accepts;
}

const GENERATOR = ['files.*', 'envs.*', 'env'];
const FILES_IN_FIELD: Partial<Record<Field, string[]>> = {
  openapi: ['path'],
  configurations: [''],
  crds: [''],
  configMapGenerator: GENERATOR,
  secretGenerator: GENERATOR,
  helmCharts: ['valuesFile', 'additionalValuesFiles.*'],
  helmChartInflationGenerator: ['values'],
  patchesStrategicMerge: [''],
  patches: ['path'],
  patchesJson6902: ['path'],
  replacements: ['path'],
};
const FILES_IN_PLUGIN: Record<string, string[]> = {
  PatchTransformer: ['path'],
  PatchJson6902Transformer: ['path'],
  PatchStrategicMergeTransformer: ['paths.*'],
  ReplacementTransformer: ['replacements.*.path'],
  ValueAddTransformer: ['targetFilePath'],
  ConfigMapGenerator: GENERATOR,
  SecretGenerator: GENERATOR,
  HelmChartInflationGenerator: ['valuesFile', 'additionalValuesFiles.*'],
};

/** Some fields take YAML in place of a path. */
export function isInline(text: string): boolean {
  return /\n.|: |^\s*\{/s.test(text);
}

function findPaths(value: unknown, patterns: readonly string[], base: KeyPath, accepts: Accepts): Written[] {
  const found: Written[] = [];
  const visit = (inner: unknown, pattern: string, names: readonly string[], path: KeyPath): void => {
    const name = names[path.length - base.length];
    if (name === '*') {
      if (Array.isArray(inner)) inner.forEach((item, index) => visit(item, pattern, names, [...path, index]));
    } else if (name) {
      const key = keyOf(inner, name);
      if (key !== undefined) visit((inner as Mapping)[key], pattern, names, [...path, key]);
    } else if (typeof inner === 'string' && inner !== '' && !isInline(inner)) {
      const prefix = pattern === 'files.*' ? (/^[^=:/]*=/.exec(inner)?.[0] ?? '') : '';
      found.push({ path, text: inner.slice(prefix.length), prefix, accepts });
    }
  };
  for (const pattern of patterns) visit(value, pattern, pattern.split('.'), base);
  return found;
}

export function pathsInStep(step: Step): Written[] {
  if (step.field === 'components') return findPaths(step.value, [''], pathOfStep(step), 'directory');
  if (isResource(step) || isPlugin(step)) return findPaths(step.value, [''], pathOfStep(step), 'either');
  return findPaths(step.value, FILES_IN_FIELD[step.field] ?? [], pathOfStep(step), 'file');
}

/** The paths in the config of a built-in plugin. They are relative to the kustomization that lists the plugin. */
export function pathsInPlugin(config: unknown, document: number): Written[] {
  const kind = textOf(config, 'kind') ?? '';
  return findPaths(
    config,
    Object.hasOwn(FILES_IN_PLUGIN, kind) ? (FILES_IN_PLUGIN[kind] ?? []) : [],
    [document],
    'file',
  );
}
