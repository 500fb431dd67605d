// What each field of a kustomization does, when, and where it holds paths.
import type { Accepts } from '../../../sources/url/parse.ts';
import type { KeyPath, Mapping } from '../../../yaml/data.ts';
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

/** Settings that hold for certain fields of the same file, and must go wherever those go. */
export const SETTINGS: Record<string, readonly Field[]> = {
  generatorOptions: ['configMapGenerator', 'secretGenerator'],
  helmGlobals: ['helmCharts'],
};

/** These count only in the file that is built. */
export const OUTER_FIELDS = ['apiVersion', 'kind', 'metadata', 'sortOptions', 'buildMetadata'];

const BY_LOWER_CASE = new Map<string, Field>(STEP_FIELDS.map((field) => [field.toLowerCase(), field]));

/** One item of a list field, or the whole of another field. */
export interface Step {
  field: Field;
  /** As the file spells it. */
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

export function isImage({ field }: Pick<Step, 'field'>): boolean {
  return field === 'images' || field === 'imageTags';
}

/** A path or URL as some file writes it. */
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

function written(value: unknown, routes: readonly string[], base: KeyPath, accepts: Accepts): Written[] {
  const found: Written[] = [];
  const follow = (inner: unknown, route: string, names: readonly string[], path: KeyPath): void => {
    const name = names[path.length - base.length];
    if (name === '*') {
      if (Array.isArray(inner)) inner.forEach((item, index) => follow(item, route, names, [...path, index]));
    } else if (name) {
      const key = keyOf(inner, name);
      if (key !== undefined) follow((inner as Mapping)[key], route, names, [...path, key]);
    } else if (typeof inner === 'string' && inner !== '' && !isInline(inner)) {
      const prefix = route === 'files.*' ? (/^[^=:/]*=/.exec(inner)?.[0] ?? '') : '';
      found.push({ path, text: inner.slice(prefix.length), prefix, accepts });
    }
  };
  for (const route of routes) follow(value, route, route.split('.'), base);
  return found;
}

export function writtenInStep(step: Step): Written[] {
  if (step.field === 'components') return written(step.value, [''], pathOfStep(step), 'directory');
  if (isResource(step) || isPlugin(step)) return written(step.value, [''], pathOfStep(step), 'either');
  return written(step.value, FILES_IN_FIELD[step.field] ?? [], pathOfStep(step), 'file');
}

/** The paths in the config of a built-in plugin. They start at the root that lists the plugin. */
export function writtenInPlugin(config: unknown, document: number): Written[] {
  const kind = textOf(config, 'kind') ?? '';
  return written(config, Object.hasOwn(FILES_IN_PLUGIN, kind) ? (FILES_IN_PLUGIN[kind] ?? []) : [], [document], 'file');
}
