// The Helm values that the user sets.
import { once } from '../../base/collections.ts';
import type { Place } from '../../base/failure.ts';
import { mergeValues } from '../../data/patch.ts';
import { leavesOf, type Leaf } from '../../data/walk.ts';
import type { HelmSettings } from '../../model/deployment.ts';
import type { View } from '../../project/project.ts';
import { pathOfParameter, withValue } from './paths.ts';
import { findValue } from './places.ts';
import { parseValues, type Release } from './releases.ts';

export interface SetValue extends Leaf {
  /** Searched for on first use. */
  readonly place: Place;
}

/** `--set` gives a type to booleans, null and whole numbers. A list is kept as the text that sets it. */
function valueOfParameter({ name, value, isString }: NonNullable<HelmSettings['parameters']>[number]): unknown {
  if (typeof value !== 'string') return value.bytes.toString();
  if (/(?<!\\)\[/.test(name) || /^\{.*\}$/s.test(value)) return [value];
  return !isString && /^(true|false|null|0|-?[1-9]\d{0,14})$/.test(value) ? JSON.parse(value) : value;
}

/** `patches` are further files that may set its values. */
export function valuesOf(view: View, release: Release, patches: readonly string[] = []): SetValue[] {
  const { settings, wrapped, files, name } = release;
  const ofFiles = settings.values.map(({ bytes }) => parseValues(bytes)).reduce(mergeValues, wrapped);
  const all = (settings.parameters ?? []).reduce(
    (values, parameter) => withValue(values, pathOfParameter(parameter.name), valueOfParameter(parameter)),
    ofFiles,
  );
  return leavesOf(all).map((leaf) => {
    const find = once(() => findValue(view, [...files, ...patches], leaf, name) ?? { file: files[0] });
    return {
      ...leaf,
      get place() {
        return find();
      },
    };
  });
}
