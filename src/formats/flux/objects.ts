// The Flux objects of a project, which name each other across files.
import { groupBy } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { filesMentioning } from '../../gitops/documents.ts';
import { perView, type View } from '../../project/project.ts';
import { dirname, relative } from '../../tree/paths.ts';
import { at, isMapping, mappingAt, parseLoose, textAt, type Mapping } from '../../yaml/data.ts';
import { parseTyped } from '../../yaml/typed.ts';

export interface FluxObject {
  file: string;
  index: number;
  kind: string;
  name: string;
  namespace: string | undefined;
  /** With every scalar as text. */
  spec: Mapping;
  /** With values typed, for rendering. */
  typedSpec: Mapping;
}

const API = /^\s*\{?"?apiVersion"?: *["']?\w+\.toolkit\.fluxcd\.io\//m;

function objectsIn(view: View, file: string): FluxObject[] {
  const text = view.tree.text(file);
  if (!API.test(text)) return [];
  const typed = parseTyped(text, file);
  return parseLoose(text, file).flatMap((document, index) => {
    if (!isFluxObject(document)) return [];
    const [name = '', namespace] = ['name', 'namespace'].map((key) => textAt(document, 'metadata', key));
    return [
      {
        file,
        index,
        name,
        namespace,
        kind: textAt(document, 'kind') ?? '',
        spec: mappingAt(document, 'spec'),
        typedSpec: mappingAt(typed[index], 'spec'),
      },
    ];
  });
}

export const fluxObjects = perView((view) => {
  const byFile = new Map(
    filesMentioning(view, '.toolkit.fluxcd.io/').map((file) => [file, attempt(() => objectsIn(view, file))]),
  );
  const all = [...byFile.values()].flatMap((found) => (found instanceof Failure ? [] : found));
  return { byFile, all, byName: groupBy(all, ({ kind, name }) => `${kind}/${name}`) };
});

/** Clusters can each have an object of one name, so those in the nearest directories are taken. */
function nearest(from: FluxObject, candidates: readonly FluxObject[]): FluxObject[] {
  const distance = ({ file }: FluxObject): number =>
    file === from.file ? 0 : relative(dirname(from.file), file).split('/').length;
  const least = Math.min(...candidates.map(distance));
  return candidates.filter((one) => distance(one) === least);
}

function mayBeIn(object: FluxObject, namespace: string | undefined): boolean {
  return !namespace || !object.namespace || object.namespace === namespace;
}

function isWhole({ spec }: FluxObject): boolean {
  const chart = mappingAt(spec, 'chart', 'spec');
  return Boolean(spec.url ?? spec.chartRef ?? spec.sourceRef ?? (chart.chart && chart.sourceRef));
}

/** What a `sourceRef` or `chartRef` of `from` names. */
function resolveAll(view: View, from: FluxObject, ref: unknown): FluxObject[] {
  const named = (fluxObjects(view).byName.get(`${textAt(ref, 'kind')}/${textAt(ref, 'name')}`) ?? []).filter(isWhole);
  const inNamespace = named.filter((one) => mayBeIn(one, textAt(ref, 'namespace') ?? from.namespace));
  return nearest(from, inNamespace.length > 0 ? inNamespace : named);
}

export function resolveRef(view: View, from: FluxObject, ref: unknown): FluxObject | undefined {
  return resolveAll(view, from, ref)[0];
}

export function sourcesFor(view: View, object: FluxObject): FluxObject[] {
  const { spec } = object;
  return resolveAll(view, object, spec.chartRef ?? spec.sourceRef ?? at(spec, 'chart', 'spec', 'sourceRef'));
}

export function isFluxObject(document: unknown): boolean {
  return textAt(document, 'apiVersion')?.includes('.toolkit.fluxcd.io/') ?? false;
}

function overlay(base: unknown, patch: unknown): unknown {
  if (!isMapping(base) || !isMapping(patch)) return patch;
  return {
    ...base,
    ...Object.fromEntries(Object.entries(patch).map(([key, value]) => [key, overlay(base[key], value)])),
  };
}

/** An object that is only a patch, as an overlay has for the version, laid over the one that it patches. */
export function completed(view: View, object: FluxObject): FluxObject & { base?: FluxObject } {
  const base = isWhole(object) ? undefined : resolveRef(view, object, object);
  if (!base) return object;
  const [spec, typedSpec] = [overlay(base.spec, object.spec), overlay(base.typedSpec, object.typedSpec)].map((merged) =>
    mappingAt(merged),
  );
  return {
    ...object,
    base,
    namespace: object.namespace ?? base.namespace,
    spec: spec ?? {},
    typedSpec: typedSpec ?? {},
  };
}

export function isPatch(object: FluxObject): boolean {
  return !isWhole(object);
}
