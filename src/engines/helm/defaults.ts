import type { HelmFile } from '../../model/deployment.ts';
import { decodeText, isMapping, mappingAt, type Mapping } from '../../yaml/data.ts';
import { parseTyped } from '../../yaml/typed.ts';

export function mergeValues(weaker: Mapping, stronger: Mapping): Mapping {
  const merged = Object.entries(stronger).map(([key, value]) => [
    key,
    isMapping(value) ? mergeValues(mappingAt(weaker, key), value) : value,
  ]);
  return { ...weaker, ...Object.fromEntries(merged) };
}

/** The values.yaml that Flux's source-controller writes into a chart in place of its own. */
export function mergedDefaults(files: readonly HelmFile[]): Buffer {
  if (files.length === 1 && files[0]) return files[0].bytes;
  const values = files.map(({ path, bytes }) => mappingAt(parseTyped(decodeText(bytes, path), path, 'exact')[0]));
  // Helm holds every number of a values file as a float.
  const asFloat = (_: string, value: unknown): unknown => (typeof value === 'bigint' ? Number(value) : value);
  return Buffer.from(JSON.stringify(values.reduce(mergeValues, {}), asFloat));
}
