// Runs a generator as Argo CD's controller does, as far as the repository determines the result.
import { isDeepStrictEqual } from 'node:util';
import { attempt } from '../../../base/failure.ts';
import { sizeOf, STEPS } from '../../../base/limits.ts';
import { at, isMapping, listAt, mappingAt, textAt, textsAt, type Mapping } from '../../../data/access.ts';
import { show } from '../../../gotemplate/values.ts';
import { parseTyped } from '../../../yaml/typed.ts';
import { clusterParameters, isMet, requirementsOf } from './clusters.ts';
import { gitParameters } from './git.ts';
import {
  combine,
  flatten,
  Interpolator,
  isUnknown,
  notExpanded,
  parameters,
  withValues,
  type Context,
  type Parameters,
} from './parameters.ts';

function charged({ meter, file }: Context, row: Parameters): Parameters {
  meter.spend(STEPS.parameters + sizeOf(row.data), file);
  return row;
}

function listParameters({ isGoTemplate }: Context, generator: Mapping): Parameters[] {
  const text = textAt(generator, 'elementsYaml');
  const more = text ? attempt(() => parseTyped(text, '', 'exact')[0] ?? []) : [];
  const written = listAt(generator, 'elements').map((one) => (isGoTemplate ? mappingAt(one) : flatten(mappingAt(one))));
  const rows = written.map((one) => parameters(one));
  return Array.isArray(more) && more.every(isMapping)
    ? [...rows, ...more.map((one) => parameters(one))]
    : [...rows, notExpanded(text, 'Its elementsYaml does not evaluate to a list of maps')];
}

/** The second generator is run for each result of the first, whose parameters it may use, and which win. */
function matrixParameters(context: Context, generator: Mapping, outer: Parameters | undefined): Parameters[] {
  const [first, second, third] = listAt(generator, 'generators');
  if (!second || third) return [notExpanded(generator, 'Argo CD refuses a matrix without exactly two generators')];
  return generate(context, first, outer).flatMap((row) =>
    generate(context, second, outer ? combine(row, outer) : row).map((other) => charged(context, combine(other, row))),
  );
}

/** Undefined where only Argo CD can tell. */
function haveSameKeys(keys: readonly string[], base: Parameters, override: Parameters): boolean | undefined {
  const known = keys.filter((key) => !isUnknown(base, key) && !isUnknown(override, key));
  if (known.some((key) => !isDeepStrictEqual(at(base.data, key), at(override.data, key)))) return false;
  if (known.length === keys.length) return true;
  // The labels of a cluster whose Secret is here have been tried against the selector already.
  return base.isKnownCluster && override.selector !== undefined ? false : undefined;
}

/** An override that may or may not match gives one more result, so that the base and the override are both rendered. */
function mergeParameters(context: Context, generator: Mapping, outer: Parameters | undefined): Parameters[] {
  const keys = textsAt(generator, 'mergeKeys');
  const [bases = [], ...layers] = listAt(generator, 'generators').map((one) => generate(context, one, outer));
  if (layers.length === 0 || keys.length === 0) {
    return [notExpanded(generator, 'Argo CD refuses a merge without mergeKeys and two generators')];
  }
  const labelOf = ({ selector, data }: Parameters): string =>
    selector ?? keys.map((key) => `${key}=${show(at(data, key) ?? '*')}`).join(',');
  const overrides = layers.flat();
  context.meter.spend(bases.length * overrides.length, context.file);
  return bases.flatMap((base) => {
    let main = base;
    let variants: Parameters[] = [];
    for (const override of overrides) {
      const matches = haveSameKeys(keys, base, override);
      if (matches) {
        main = combine(main, override);
        variants = variants.map((variant) => charged(context, combine(variant, override)));
      } else if (matches === undefined) {
        const variant = charged(context, combine(main, override));
        variants.push({ ...variant, overrides: [...variant.overrides, labelOf(override)] });
      }
    }
    // An override that comes or goes moves clusters between these results, which no render shows.
    return [{ ...main, opaque: [...main.opaque, ...variants.map((variant) => variant.overrides)] }, ...variants];
  });
}

function parametersOf(context: Context, kind: string, written: Mapping, outer: Parameters | undefined): Parameters[] {
  if (kind === 'matrix') return matrixParameters(context, written, outer);
  if (kind === 'merge') return mergeParameters(context, written, outer);
  const { values, template: _template, ...rest } = written;
  const interpolator = outer && new Interpolator(context, outer);
  const settings = mappingAt(interpolator ? interpolator.deep(rest) : rest);
  const run = (): Parameters[] => {
    if (kind === 'list') return listParameters(context, settings);
    if (kind === 'git') return gitParameters(context, { ...settings, values }, outer);
    if (kind === 'clusters') return clusterParameters(context, { ...settings, values }, outer);
    const row = notExpanded(settings, `Only Argo CD can run its ${kind} generator`);
    return [withValues(context, row, mappingAt(values), outer)];
  };
  const doubts = parameters(
    {},
    { notes: interpolator?.notes ?? [], hasPlaceholders: Boolean(interpolator?.failed.size) },
  );
  const rows = run();
  context.meter.spend(rows.length * STEPS.item, context.file);
  return rows.map((row) => combine(row, doubts));
}

/** The kinds of generator that an item of `generators` sets, with their settings. */
export function kindsIn(generator: unknown): [string, Mapping][] {
  return Object.entries(mappingAt(generator)).flatMap(([kind, settings]): [string, Mapping][] =>
    kind !== 'selector' && isMapping(settings) ? [[kind, settings]] : [],
  );
}

/** `outer` holds the parameters of the first generator of a matrix. A selector keeps what it might match. */
export function generate(context: Context, generator: unknown, outer?: Parameters): Parameters[] {
  const selector = at(generator, 'selector');
  const requirements = requirementsOf(outer ? new Interpolator(context, outer).deep(selector) : selector);
  const rows = kindsIn(generator).flatMap(([kind, settings]) => parametersOf(context, kind, settings, outer));
  if (requirements.length === 0) return rows;
  return rows.flatMap((row) => {
    const data = flatten(row.data);
    const undecided = requirements.filter(
      ({ key, values }) =>
        isUnknown({ ...row, data }, key) ||
        (row.unknown.length > 0 && textAt(data, key)?.includes('{{')) ||
        values.some((value) => value.includes('{{')),
    );
    const isKept = requirements.every((requirement) => undecided.includes(requirement) || isMet(requirement, data));
    return isKept ? [{ ...row, opaque: [...row.opaque, ...undecided] }] : [];
  });
}
