// The parameters that a generator gives for one Application, and the two template syntaxes that use them.
import type { Failure } from '../../../base/failure.ts';
import type { Meter } from '../../../base/limits.ts';
import { mappingAt, type Mapping } from '../../../data/access.ts';
import { mergeValues } from '../../../data/patch.ts';
import { Unknown } from '../../../data/unknown.ts';
import { leavesOf, mapTexts } from '../../../data/walk.ts';
import { renderTemplate } from '../../../gotemplate/evaluate.ts';
import type { Functions } from '../../../gotemplate/functions.ts';
import { asString, show, TemplateError } from '../../../gotemplate/values.ts';
import type { View } from '../../../project/project.ts';

export interface Context {
  view: View;
  /** The ApplicationSet's file, in whose name `meter` is charged. */
  file: string;
  meter: Meter;
  isGoTemplate: boolean;
  missingKey: 'error' | 'zero' | 'default';
  /** Collects why Argo CD cannot run the generators, as clauses that can follow "because". */
  refusals: Set<string>;
  /** Is applied to the content of each file that a git generator reads. */
  transform(content: unknown, file: string): unknown;
}

export interface Parameters {
  /** Nested for Go templates. Otherwise flat, with dots in the keys. */
  data: Mapping;
  /** The parameters that only Argo CD knows. `*` stands for any that `data` lacks. */
  unknown: string[];
  /** Whether some of `data` is a template that could not be evaluated. */
  hasPlaceholders?: boolean | undefined;
  /** The files of the project that they come from. */
  files: string[];
  /** A sentence for each thing that had to be assumed. */
  notes: string[];
  /** The syntax errors in those files. */
  problems: Failure[];
  /** What the repository reveals about the unknown parameters, so that a change to it is noticed. */
  opaque: unknown[];
  /** The selector of a cluster generator, in words. */
  selector?: string | undefined;
  /** Whether they describe a cluster whose Secret is in the repository. */
  isKnownCluster?: boolean | undefined;
  /** The overrides of a merge generator that are applied here, although it is unknown what they match. */
  overrides: string[];
}

export function parameters(data: Mapping, more: Partial<Parameters> = {}): Parameters {
  return { data, unknown: [], files: [], notes: [], problems: [], opaque: [], overrides: [], ...more };
}

/** Stands for all the Applications of a generator that cannot be run here. */
export function notExpanded(generator: unknown, reason: string, files: string[] = []): Parameters {
  const notes = [`${reason}, so the template is rendered once, with placeholders.`];
  return parameters({}, { unknown: ['*'], notes, opaque: [generator], files });
}

export function isUnknown({ data, unknown }: Parameters, key: string): boolean {
  return !Object.hasOwn(data, key) && (unknown.includes('*') || unknown.includes(key.split('.')[0] ?? ''));
}

export function combine(weak: Parameters, strong: Parameters): Parameters {
  return {
    data: mergeValues(weak.data, strong.data),
    unknown: [...weak.unknown, ...strong.unknown],
    files: [...weak.files, ...strong.files],
    notes: [...weak.notes, ...strong.notes],
    problems: [...weak.problems, ...strong.problems],
    opaque: [...weak.opaque, ...strong.opaque],
    overrides: [...weak.overrides, ...strong.overrides],
    hasPlaceholders: weak.hasPlaceholders === true || strong.hasPlaceholders,
    selector: weak.selector ?? strong.selector,
    isKnownCluster: weak.isKnownCluster ?? strong.isKnownCluster,
  };
}

/** Argo CD reads every number as a float64, which Go prints with an exponent from a million on. */
export function hasExponent(value: unknown): value is number {
  return typeof value === 'number' && value !== 0 && (Math.abs(value) >= 1e6 || Math.abs(value) < 1e-4);
}

export function flatten(data: Mapping): Record<string, string> {
  const print = (value: unknown): string =>
    hasExponent(value) ? value.toExponential().replace(/(?<=e[+-])\d$/, '0$&') : show(value);
  return Object.fromEntries(leavesOf(data, 'items').map(({ path, value }) => [path.join('.'), print(value)]));
}

/** Argo CD's `normalize`, which makes a DNS name. */
export function normalize(name: string): string {
  return name
    .toLowerCase()
    .replace(/[^-a-z0-9.]/g, '-')
    .slice(0, 253)
    .replace(/^[-.]+|[-.]+$/g, '');
}

const BRANCH = /\{\{-?\s*(if|with|range)\b/;
const FUNCTIONS: Functions = { normalize: (name) => normalize(asString(name)) };

function templateData({ data, unknown }: Parameters): unknown {
  const partly = (path: string, known: unknown): unknown =>
    typeof known === 'string'
      ? known
      : new Unknown(
          path,
          Object.fromEntries(
            Object.entries(mappingAt(known)).map(([key, child]) => [key, partly(`${path}.${key}`, child)]),
          ),
        );
  const named = unknown.filter((key) => key !== '*').map((key) => [key, partly(`.${key}`, data[key])]);
  const known = { ...data, ...Object.fromEntries(named) };
  return unknown.includes('*') ? new Unknown('', known) : known;
}

/** Fills in the templates of one Application, and keeps what it had to assume or could not evaluate. */
export class Interpolator {
  /** The unknown parameters that a condition or a `default` took for empty. */
  readonly assumed = new Set<string>();
  /** The templates in which that happened and that have branches. One that was not taken may hold anything. */
  readonly undecided = new Set<string>();
  /** The templates that were left as they are. */
  readonly failed = new Map<string, TemplateError>();
  readonly #context: Context;
  readonly #row: Parameters;
  readonly #data: unknown;

  constructor(context: Context, row: Parameters) {
    this.#context = context;
    this.#row = row;
    this.#data = context.isGoTemplate ? templateData(row) : undefined;
  }

  text(template: string): string {
    const { data } = this.#row;
    const { file, meter } = this.#context;
    if (!this.#context.isGoTemplate) {
      return template.replace(/\{\{([^{}]*)\}\}/g, (whole, tag: string) => {
        const value = data[tag.trim()];
        meter.spend(meter.sizeOf(value), file);
        return typeof value === 'string' ? value : whole;
      });
    }
    const stringMaps = [data.values, ...Object.values(mappingAt(data, 'metadata'))];
    try {
      return renderTemplate(template, this.#data, {
        file,
        meter,
        missingKey: this.#context.missingKey,
        functions: FUNCTIONS,
        holdsStrings: (map) => stringMaps.includes(map),
        assumeEmpty: ({ expression }) => {
          this.assumed.add(expression);
          if (BRANCH.test(template)) this.undecided.add(template);
        },
      });
    } catch (error) {
      if (!(error instanceof TemplateError)) throw error;
      this.failed.set(template, error);
      return template;
    }
  }

  /** Why Argo CD fails on a template. Where a cluster is involved, it may have what the template lacks here. */
  get refusals(): string[] {
    const { unknown, hasPlaceholders, isKnownCluster } = this.#row;
    if (unknown.length > 0 || hasPlaceholders || isKnownCluster) return [];
    const errors = [...this.failed.values()].filter(({ kind }) => kind === 'invalid');
    return errors.map(({ construct }) => `a template fails on ${construct}`);
  }

  /** Argo CD fills in the keys of maps too. */
  deep(value: unknown): unknown {
    const fill = (template: string): string => this.text(template);
    return mapTexts(value, fill, fill);
  }

  get notes(): string[] {
    return [
      ...[...this.assumed].map((name) => `${name} is unknown, and is taken to be empty.`),
      ...[...this.failed.values()].map(({ message }) => message),
    ];
  }
}

/** Adds the `values` of a git or cluster generator, which may use its other parameters and those of `outer`. */
export function withValues(context: Context, row: Parameters, values: Mapping, outer: Parameters | undefined) {
  if (Object.keys(values).length === 0) return row;
  const interpolator = new Interpolator(context, outer ? combine(row, outer) : row);
  const filled = Object.entries(values).map(([key, value]): [string, unknown] => {
    const text = interpolator.text(show(value));
    const isOpen = (row.unknown.length > 0 || interpolator.failed.size > 0) && text.includes('{{');
    return [key, context.isGoTemplate && isOpen ? new Unknown(text.replace(/\{\{|\}\}/g, '')) : text];
  });
  for (const reason of interpolator.refusals) context.refusals.add(reason);
  const nested = { values: Object.fromEntries(filled) };
  return {
    ...row,
    data: { ...row.data, ...(context.isGoTemplate ? nested : flatten(nested)) },
    hasPlaceholders: interpolator.failed.size > 0,
    notes: [...row.notes, ...interpolator.notes],
  };
}
