// The Flux objects of a project, which name each other across files.
import { groupBy } from '../../base/collections.ts';
import { mappingAt } from '../../data/access.ts';
import { mergePatch } from '../../data/patch.ts';
import { perView, type View } from '../../project/project.ts';
import { writtenObjects, type GitopsObject } from '../read/objects.ts';
import { nearest } from '../read/surroundings.ts';
import { asFluxObject, type FluxObject, type ObjectRef } from './schema.ts';

export function fluxObjectsAmong(objects: readonly GitopsObject[]): FluxObject[] {
  return objects.filter(({ tool }) => tool === 'flux').map(asFluxObject);
}

export const fluxObjects = perView((view) => {
  const all = fluxObjectsAmong(writtenObjects(view));
  return { all, byFile: groupBy(all, ({ file }) => file), byName: groupBy(all, ({ kind, name }) => `${kind}/${name}`) };
});

/** An object that names neither an address nor a source is a kustomize patch of another. */
export function isPatch({ spec, chart }: FluxObject): boolean {
  return !(spec.url ?? spec.chartRef ?? spec.sourceRef ?? spec.path ?? (chart.chart && chart.sourceRef));
}

/** The objects that `ref` may name. `siblings` came out of the same render as `from`, and are preferred. */
export function lookUp(view: View, from: FluxObject, ref: ObjectRef, siblings: readonly FluxObject[] = []) {
  const rendered = siblings.filter(({ kind, name }) => kind === ref?.kind && name === ref.name);
  const written = fluxObjects(view).byName.get(`${ref?.kind}/${ref?.name}`) ?? [];
  const named = rendered.length > 0 ? rendered : written.filter((object) => !isPatch(object));
  const wanted = ref?.namespace ?? from.namespace;
  const inNamespace = named.filter(({ namespace }) => !wanted || !namespace || namespace === wanted);
  return nearest(from.file, inNamespace.length > 0 ? inNamespace : named);
}

export function sourceRefOf({ spec, chart }: FluxObject): ObjectRef {
  return spec.chartRef ?? spec.sourceRef ?? chart.sourceRef;
}

export function sourcesFor(view: View, object: FluxObject): FluxObject[] {
  return lookUp(view, object, sourceRefOf(object));
}

export function baseOfPatch(view: View, object: FluxObject): FluxObject | undefined {
  return isPatch(object) ? lookUp(view, object, object)[0] : undefined;
}

/** A patch, such as an overlay has for the version, laid over the object that it patches. */
export function completed(view: View, object: FluxObject): FluxObject {
  const base = baseOfPatch(view, object);
  if (!base) return object;
  const body = mappingAt(mergePatch(base.body, object.body));
  return asFluxObject({ ...object, body, namespace: object.namespace ?? base.namespace });
}

const consumers = perView((view) => {
  const all = fluxObjects(view).all.filter(({ kind }) => kind === 'HelmRelease' || kind === 'Kustomization');
  const uses = all.flatMap((consumer) => sourcesFor(view, consumer).map((source) => ({ source, consumer })));
  return groupBy(uses, ({ source }) => source);
});

/** The releases and Kustomizations, in any file, that take their content from this source. */
export function consumersOf(view: View, written: FluxObject): FluxObject[] {
  const source = baseOfPatch(view, written) ?? written;
  const all = (consumers(view).get(source) ?? [])
    .map(({ consumer }) => consumer)
    .filter((consumer) => !isPatch(consumer));
  // If several share a name, prefer the one in the same file as the source.
  const own = all.filter(({ file }) => file === source.file);
  return all.filter(
    (consumer) =>
      own.includes(consumer) || !own.some(({ kind, name }) => kind === consumer.kind && name === consumer.name),
  );
}
