// Loads a helmfile for one environment, with its parts, its bases and the helmfiles that it lists.
import { memoize } from '../../base/collections.ts';
import { perRun } from '../../base/context.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { sizeOf, STEPS } from '../../base/limits.ts';
import { at, isMapping, itemsAt, listAt, mappingAt, textAt, textsAt, type Mapping } from '../../data/access.ts';
import { mergeValues } from '../../data/patch.ts';
import { unknownFrom } from '../../data/unknown.ts';
import type { TemplateGap } from '../../gitops/partial-template.ts';
import { withoutCredentials } from '../../secrets/urls.ts';
import { dirname } from '../../tree/paths.ts';
import { parseLoose } from '../../yaml/data.ts';
import { parseTyped } from '../../yaml/typed.ts';
import { mergeJoining, type Reader } from './reader.ts';

export interface State {
  file: string;
  environment: string;
  /** The parts and bases, merged. */
  spec: Mapping;
  /** What templates see as `.Values`. */
  values: Mapping;
  /** The helmfiles that list this one, outermost first. */
  parents: State[];
  bases: string[];
  /** The files that `values` come from. */
  valuesFiles: string[];
  gaps: TemplateGap[];
  problems: Failure[];
}

/** The values files of the helmfile and of those above it, weakest first. */
export function valuesFilesOfState(state: State): string[] {
  return [...state.parents, state].flatMap(({ valuesFiles }) => valuesFiles);
}

/** The layers of `.Values`, weakest first. */
interface Layers {
  defaults: Mapping;
  environment: Mapping;
  fromParent: Mapping;
}

const MOST_NESTED = 10;

function valuesOf({ defaults, environment, fromParent }: Layers): Mapping {
  return mergeValues(mergeValues(defaults, environment), fromParent);
}

export function templateData({ environment, spec }: State, values: Mapping): Mapping {
  const KubeContext = textAt(spec, 'environments', environment, 'kubeContext') ?? '';
  const Environment = { Name: environment, Values: values, KubeContext };
  return { Values: values, StateValues: values, Environment, Namespace: textAt(spec, 'namespace') ?? '' };
}

function holdsAction(value: unknown, inTexts: boolean): boolean {
  if (typeof value === 'string') return inTexts && value.includes('{{');
  if (typeof value !== 'object' || value === null) return false;
  // YAML reads an unquoted action as a map whose key is a map.
  return Object.entries(value).some(([key, child]) => key === '[object Object]' || holdsAction(child, inTexts));
}

/** Helmfile 1 evaluates only .gotmpl files, and earlier ones all. A .yaml file that needs it is taken for the latter. */
function isTemplate(file: string, text: string): boolean {
  if (file.endsWith('.gotmpl')) return true;
  if (!text.includes('{{')) return false;
  const documents = attempt(() => parseTyped(text, file));
  if (documents instanceof Failure || holdsAction(documents, false) || /\{\{-?\s*(`|(required)?env\b)/i.test(text)) {
    return true;
  }
  const sections = ['environments', 'repositories', 'bases', 'helmfiles', 'helmDefaults'];
  return documents.some((document) => sections.some((key) => holdsAction(at(document, key), true)));
}

/** Helmfile reads a version as text, so `1.10` is not 1.1. */
function parsePart(text: string, file: string): Mapping {
  const loose = parseLoose(text, file);
  const documents = parseTyped(text, file).map((document, index) => {
    for (const section of ['releases', 'templates']) {
      for (const [key, entry] of Object.entries(at(document, section) ?? {})) {
        if (!isMapping(entry) || typeof entry.version !== 'number') continue;
        entry.version = textAt(loose, index, section, key, 'version');
      }
    }
    return mappingAt(document);
  });
  return documents.reduce(mergeJoining, {});
}

function loadValues(reader: Reader, state: State, entries: unknown[], visible: Mapping, isOptional = false): Mapping[] {
  return entries.flatMap((entry) => {
    if (typeof entry !== 'string') return [mappingAt(entry)];
    const files = entry.endsWith('.hcl') ? [] : reader.resolve(dirname(state.file), entry);
    if (files.length === 0 && !isOptional) {
      const what = `the values in ${withoutCredentials(entry)}`;
      reader.gaps.push({ file: state.file, what, digest: unknownFrom(entry) });
    }
    state.valuesFiles.push(...files);
    return files.map((file) => reader.values(file, templateData(state, visible), state.problems));
  });
}

export function skipsMissingFiles(...specs: unknown[]): boolean {
  const [handler = 'Error'] = specs.flatMap((spec) => textAt(spec, 'missingFileHandler') ?? []);
  return handler !== 'Error';
}

function withValuesOf(reader: Reader, state: State, part: Mapping, layers: Layers): Layers {
  const own = mappingAt(part, 'environments', state.environment);
  for (const entry of textsAt(own, 'secrets')) {
    const texts = reader.resolve(dirname(state.file), entry).map((file) => reader.text(file));
    const what = `the secrets in ${withoutCredentials(entry)}`;
    reader.gaps.push({ file: state.file, what, digest: unknownFrom(texts.join()) });
  }
  const loaded = loadValues(reader, state, itemsAt(own, 'values'), valuesOf(layers), skipsMissingFiles(own, part));
  const ordered = own.mergeStrategy === 'fallback' ? loaded.toReversed() : loaded;
  const defaults = loadValues(reader, state, itemsAt(part, 'values'), valuesOf(layers));
  return {
    ...layers,
    defaults: defaults.reduce(mergeValues, layers.defaults),
    environment: ordered.reduce(mergeValues, layers.environment),
  };
}

/** A helmfile is loaded once for each environment, and most of its parts come out the same each time. */
const parts = perRun(() => new Map<string, Mapping | Failure>());

/** Each part is a template that sees the values of the parts before it. A later part replaces a list. */
function loadFile(reader: Reader, state: State, file: string, start: Layers): [Mapping, Layers] {
  const [text = '', dir] = [reader.text(file), dirname(state.file)];
  reader.meter.spend(STEPS.include(state.parents.length + 1) + sizeOf(text), file);
  const isTemplated = isTemplate(file, text);
  let [spec, layers, firstLine]: [Mapping, Layers, number] = [{}, start, 1];
  for (const written of text.split('\n---\n')) {
    const data = templateData({ ...state, spec }, valuesOf(layers));
    const yaml = isTemplated ? reader.repaired(reader.expand(written, data, { file, dir, firstLine }), file) : written;
    const own = memoize(parts(), `${file}\n${firstLine}\n${yaml}`, () =>
      attempt(() => parsePart('\n'.repeat(firstLine - 1) + yaml, file)),
    );
    firstLine += written.split('\n').length + 1;
    if (own instanceof Failure) {
      state.problems.push(own);
      continue;
    }
    // Helmfile refuses a base that has bases.
    const bases = (file === state.file ? textsAt(own, 'bases') : []).flatMap((entry) => {
      const files = reader.resolve(dir, entry);
      const what = `the base ${withoutCredentials(entry)}`;
      if (files.length === 0) reader.gaps.push({ file, what, digest: unknownFrom(entry), mayHoldReleases: true });
      state.bases.push(...files);
      return files.filter((base) => base !== file).map((base) => loadFile(reader, state, base, layers)[0]);
    });
    const part = [...bases, own].reduce(mergeJoining, {});
    layers = withValuesOf(reader, state, part, layers);
    spec = mergeValues(spec, Object.fromEntries(Object.entries(part).filter(([, value]) => value !== null)));
  }
  return [spec, layers];
}

/** The helmfile first, then those below it. */
export function loadStates(
  reader: Reader,
  file: string,
  environment: string,
  parents: State[] = [],
  start: Layers = { defaults: {}, environment: {}, fromParent: {} },
  inherited: Mapping = {},
): State[] {
  const known = reader.gaps.length;
  const lists = { bases: [], valuesFiles: [], gaps: [], problems: [] };
  const state: State = { file, environment, spec: {}, values: {}, parents, ...lists };
  const loaded = attempt(() => loadFile(reader, state, file, start));
  if (loaded instanceof Failure) return [{ ...state, problems: [loaded] }];
  const [spec, layers] = loaded;
  [state.spec, state.values] = [mergeJoining(inherited, spec), valuesOf(layers)];
  const chain = [...parents, state];
  const children = listAt(spec, 'helmfiles').flatMap((entry) => {
    const path = textAt(entry) ?? textAt(entry, 'path') ?? '';
    const files = parents.length < MOST_NESTED ? reader.resolve(dirname(file), path) : [];
    const what = `the helmfile ${withoutCredentials(path)}`;
    if (files.length === 0 && !path.includes('*')) {
      reader.gaps.push({ file, what, digest: unknownFrom(entry), mayHoldReleases: true });
    }
    const keys = textsAt(entry, 'inherits');
    const given = loadValues(reader, state, itemsAt(entry, 'values'), {});
    const own: Layers = {
      ...(keys.includes('environments') ? layers : { defaults: {}, environment: {} }),
      fromParent: given.reduce(mergeValues, start.fromParent),
    };
    const shared = Object.fromEntries(keys.flatMap((key) => (at(state.spec, key) ? [[key, state.spec[key]]] : [])));
    return files
      .filter((file) => chain.every((above) => above.file !== file))
      .map((childFile) => ({ childFile, own, shared }));
  });
  state.gaps = reader.gaps.slice(known);
  return [
    state,
    ...children.flatMap(({ childFile, own, shared }) => loadStates(reader, childFile, environment, chain, own, shared)),
  ];
}

/** Helmfile skips a file that does not define the environment. One that gets values from its parent need define none. */
export function isDeployed({ environment, spec, parents, values }: State): boolean {
  const defined = Object.keys(mappingAt(spec, 'environments'));
  if (environment === 'default' || defined.includes(environment)) return true;
  return defined.length === 0 && parents.length > 0 && Object.keys(values).length > 0;
}
