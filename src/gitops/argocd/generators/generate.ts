// Runs a generator as Argo CD's controller does, as far as the repository determines the result.
import { isDeepStrictEqual } from 'node:util';
import { uniqueBy } from '../../../base/collections.ts';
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

/** Records an error that Argo CD would give, and returns one placeholder row for the generator's Applications. */
function refused({ refusals }: Context, generator: unknown, reason: string): Parameters[] {
  refusals.add(reason);
  return [notExpanded(generator, 'Argo CD refuses its generator')];
}

function listParameters({ isGoTemplate, refusals }: Context, generator: Mapping): Parameters[] {
  for (const element of isGoTemplate ? [] : listAt(generator, 'elements')) {
    const { values, ...rest } = mappingAt(element);
    const entries = [...Object.entries(rest), ...Object.entries(isMapping(values) ? values : {})];
    const [key] = entries.find(([, value]) => value !== null && typeof value !== 'string') ?? [];
    if (key) refusals.add(`${key} of a list element is not a string, which it must be without goTemplate`);
  }
  const text = textAt(generator, 'elementsYaml');
  const more = text ? attempt(() => parseTyped(text, '', 'exact')[0] ?? []) : [];
  const written = listAt(generator, 'elements').map((element) =>
    isGoTemplate ? mappingAt(element) : flatten(mappingAt(element)),
  );
  const rows = written.map((element) => parameters(element));
  return Array.isArray(more) && more.every(isMapping)
    ? [...rows, ...more.map((element) => parameters(element))]
    : [...rows, notExpanded(text, 'Its elementsYaml does not evaluate to a list of maps')];
}

/** Without goTemplate, both generators of a matrix may set a parameter only to the same value. */
function refuseClash({ isGoTemplate, refusals }: Context, first: Parameters, second: Parameters): void {
  const clashes = (key: string): boolean =>
    first.data[key] !== second.data[key] &&
    [first, second].every(({ data }) => textAt(data, key)?.includes('{{') === false);
  const key = isGoTemplate ? undefined : Object.keys(first.data).find(clashes);
  if (key) refusals.add(`the generators of a matrix give ${key} different values, which needs goTemplate`);
}

/** The second generator is run for each result of the first, whose parameters it may use, and which win. */
function matrixParameters(context: Context, generator: Mapping, outer: Parameters | undefined): Parameters[] {
  const [first, second, third] = listAt(generator, 'generators');
  if (!second || third) return refused(context, generator, 'a matrix needs exactly two generators');
  return generate(context, first, outer, outer).flatMap((row) =>
    generate(context, second, outer ? combine(row, outer) : row, outer).map((other) => {
      refuseClash(context, row, other);
      return charged(context, combine(other, row));
    }),
  );
}

/** Whether two rows agree on the merge keys. Undefined if that depends on values that only Argo CD knows. */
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
  const [bases = [], ...layers] = listAt(generator, 'generators').map((child) =>
    generate(context, child, outer, outer),
  );
  if (layers.length === 0 || keys.length === 0) {
    return refused(context, generator, 'a merge needs mergeKeys and two generators');
  }
  for (const rows of [bases, ...layers]) {
    const known = rows.filter(({ unknown, hasPlaceholders }) => unknown.length === 0 && !hasPlaceholders);
    if (uniqueBy(known, ({ data }) => JSON.stringify(keys.map((key) => data[key]))).length < known.length) {
      context.refusals.add(`two results of one generator of a merge have the same ${keys.join(' and ')}`);
    }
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
  if (listAt(written, 'generators').some((child) => kindsIn(child).length > 1)) {
    return refused(context, written, `an item of a ${kind} sets more than one generator`);
  }
  if (kind === 'matrix') return matrixParameters(context, written, outer);
  if (kind === 'merge') return mergeParameters(context, written, outer);
  const { values, template: _template, ...rest } = written;
  const interpolator = outer && new Interpolator(context, outer);
  const settings = mappingAt(interpolator ? interpolator.deep(rest) : rest);
  for (const reason of interpolator?.refusals ?? []) context.refusals.add(reason);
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

/**
 * `outer` holds the parameters of the first generator of a matrix. The generator's own selector sees only those
 * that its parent was given, which are `inherited`. A selector keeps what it might match.
 */
export function generate(
  context: Context,
  generator: unknown,
  outer?: Parameters,
  inherited?: Parameters,
): Parameters[] {
  const selector = at(generator, 'selector');
  const requirements = requirementsOf(inherited ? new Interpolator(context, inherited).deep(selector) : selector);
  const rows = kindsIn(generator).flatMap(([kind, settings]) => parametersOf(context, kind, settings, outer));
  if (requirements.length === 0) return rows;
  return rows.flatMap((row) => {
    const data = flatten(row.data);
    const undecided = requirements.filter(
      ({ key, values }) =>
        isUnknown({ ...row, data }, key) ||
        (row.unknown.length > 0 && textAt(data, key)?.includes('{{')) ||
        (inherited !== undefined && values.some((value) => value.includes('{{'))),
    );
    const isKept = requirements.every((requirement) => undecided.includes(requirement) || isMet(requirement, data));
    return isKept ? [{ ...row, opaque: [...row.opaque, ...undecided] }] : [];
  });
}
