// Renders one release again with other values, and tells whether that changes its output.
import { memoize, once } from '../../base/collections.ts';
import { at, type Mapping } from '../../data/access.ts';
import type { Leaf } from '../../data/walk.ts';
import { helmTemplate } from '../../engines/chart/run.ts';
import { IN_CRDS, traitsOf } from '../../engines/chart/source.ts';
import { helmFlags } from '../../engines/helm/flags.ts';
import type { HelmRun } from '../../engines/helm/for-cluster.ts';
import { BuildFailure } from '../../model/deployment.ts';
import { join } from '../../tree/paths.ts';
import { pathOfParameter, startsWith, withoutValue, withValue } from './paths.ts';
import { parseValues } from './releases.ts';

export interface Trial {
  omit?: readonly Leaf[];
  set?: readonly Leaf[];
}

export interface Outcome {
  /** A render that fails counts as changed. */
  isChanged: boolean;
  /** Undefined if the render fails. */
  text: string | undefined;
}

/** Helm holds every number of a values file as a float. */
export function valuesFile(values: Mapping): Buffer {
  return Buffer.from(
    JSON.stringify(values, (_key, value: unknown) => (typeof value === 'bigint' ? Number(value) : value)),
  );
}

/** A text shorter than this could appear in a render by chance. */
const SHORTEST_TELLING_TEXT = 5;

/** How often a render holds the value, if that is a text that can be recognized. */
export function timesIn(text: string, { value }: Leaf): number {
  return typeof value === 'string' && value.length >= SHORTEST_TELLING_TEXT ? text.split(value).length - 1 : 0;
}

function linesOf(text: string): string[] {
  return text.trim().split('\n');
}

export class Probe {
  readonly #run: HelmRun;
  readonly #files: ReadonlyMap<string, Buffer>;
  readonly #valuesFiles: string[];
  readonly #mayVary: boolean;
  /** The numbers of the lines that differ between two renders with the same values. */
  readonly #random = new Set<number>();
  readonly #outcomes = new Map<string, Promise<Outcome>>();
  #control: { second: number; done: Promise<void> } | undefined;
  readonly #omitted: readonly Leaf[];
  readonly baseline: () => Promise<string | undefined>;

  /** `sources` are the run's files with subcharts unpacked. `templates` is its output, if that is at hand. No render gets the `omitted` values. */
  constructor(
    run: HelmRun,
    sources: ReadonlyMap<string, Buffer>,
    isWrapper: boolean,
    templates?: Buffer,
    omitted: readonly Leaf[] = [],
  ) {
    const isInert = (file: string): boolean =>
      IN_CRDS.test(file) || /^chart\/(.*\.md|(.*\/)?values\.schema\.json)$/.test(file);
    const { readsFiles, canVary } = traitsOf(sources);
    // CRDs and docs cost time, and the schema would refuse a trial that the templates can answer.
    const isLeftOut = (file: string): boolean =>
      isInert(file) && (!readsFiles || (file.endsWith('.json') && !IN_CRDS.test(file)));
    this.#run = run;
    this.#omitted = omitted;
    this.#files = new Map([...run.files].filter(([file]) => !isLeftOut(file)));
    this.#valuesFiles = [
      ...(isWrapper ? ['chart/values.yaml'] : []),
      ...run.settings.values.map(({ path }) => join(path)),
    ];
    this.#mayVary = canVary;
    this.baseline = once(async () => templates?.toString() ?? this.#render({}));
  }

  /** Whether some lines are random, so that a value's effect on them cannot be seen. */
  get hasRandomLines(): boolean {
    return this.#random.size > 0;
  }

  async #render({ omit: more = [], set = [] }: Trial, isControl = false): Promise<string | undefined> {
    const omit = [...this.#omitted, ...more];
    const { settings, flags, reuse: own = {} } = this.#run;
    // A chart that prints the time is never cached, and needs a fresh control.
    const reuse = isControl ? { ...own, sample: own.isKept ? 'control' : undefined } : own;
    const files = new Map(this.#files);
    const paths = [...omit, ...set].map(({ path }) => path);
    for (const file of this.#valuesFiles) {
      const values = parseValues(files.get(file));
      const held = omit.map(({ path }) => path).filter((path) => at(values, ...path) !== undefined);
      if (held.length > 0) files.set(file, valuesFile(held.reduce(withoutValue, values)));
    }
    const bytes = valuesFile(set.reduce<Mapping>((values, { path, value }) => withValue(values, path, value), {}));
    const trial = { path: 'addonpin-trial.yaml', bytes };
    files.set(trial.path, bytes);
    const parameters = (settings.parameters ?? []).filter(
      ({ name }) => !paths.some((path) => startsWith(pathOfParameter(name), path)),
    );
    const changed = { ...settings, includeCrds: false, values: [...settings.values, trial], parameters };
    try {
      const allFlags = [...helmFlags(changed), ...flags];
      const { release } = settings;
      return (
        await helmTemplate({ files, chart: 'chart', release, flags: allFlags, omitsReason: true, reuse })
      ).toString();
    } catch (error) {
      if (error instanceof BuildFailure) return undefined;
      throw error;
    }
  }

  /** A chart can print the time, so a control from an earlier second does not show all that varies. */
  #findRandomLines(baseline: readonly string[]): Promise<void> {
    const second = Math.floor(Date.now() / 1000);
    const compare = (text: string | undefined): void => {
      const lines = linesOf(text ?? '');
      if (lines.length !== baseline.length) return;
      for (const [index, line] of lines.entries()) if (line !== baseline[index]) this.#random.add(index);
    };
    if (this.#control?.second !== second) this.#control = { second, done: this.#render({}, true).then(compare) };
    return this.#control.done;
  }

  try(trial: Trial): Promise<Outcome> {
    const leaves = [trial.omit, trial.set].map((some) => some?.map(({ path, value }) => [path, value]));
    return memoize(this.#outcomes, valuesFile({ leaves }).toString(), () => this.#outcomeOf(trial));
  }

  async #outcomeOf(trial: Trial): Promise<Outcome> {
    const [baseline, text] = await Promise.all([this.baseline(), this.#render(trial)]);
    if (baseline === undefined || text === undefined) return { isChanged: true, text };
    const [before, after] = [linesOf(baseline), linesOf(text)];
    const shows = (leaf: Leaf): boolean => timesIn(baseline, leaf) !== timesIn(text, leaf);
    const tried = [...(trial.omit ?? []), ...(trial.set ?? [])];
    if (before.length !== after.length || tried.some(shows)) return { isChanged: true, text };
    const differs = (): boolean => after.some((line, index) => line !== before[index] && !this.#random.has(index));
    if (this.#mayVary && differs()) await this.#findRandomLines(before);
    return { isChanged: differs(), text };
  }
}
