import * as v from 'valibot';
import { memoize } from '../../base/collections.ts';
import { at } from '../../data/access.ts';
import { flag, list, mapping, section, text, texts } from '../../yaml/schema.ts';
import type { GitopsObject } from '../read/objects.ts';

const objectRef = v.fallback(v.optional(v.object({ kind: text, name: text, namespace: text })), undefined);

const chartSchema = section({
  chart: text,
  version: text,
  sourceRef: objectRef,
  valuesFiles: texts,
  reconcileStrategy: text,
  ignoreMissingValuesFiles: flag,
});

/** The fields of sources, Kustomizations and HelmReleases together. No two kinds give one of them different meanings. */
const specSchema = section({
  url: text,
  ref: section({ commit: text, name: text, semver: text, tag: text, branch: text, digest: text, semverFilter: text }),
  sourceRef: objectRef,
  chartRef: objectRef,
  path: text,
  targetNamespace: text,
  releaseName: text,
  values: mapping,
  valuesFrom: list(
    section({ kind: text, name: text, valuesKey: text, targetPath: text, literal: flag, optional: flag }),
  ),
  postRenderers: list(section({ kustomize: mapping })),
  upgrade: section({ disableSchemaValidation: flag, preserveValues: flag }),
  postBuild: section({
    substitute: mapping,
    substituteStrategy: text,
    substituteFrom: list(section({ kind: text, name: text })),
  }),
  commonMetadata: mapping,
  kubeConfig: section({ secretRef: objectRef, configMapRef: objectRef }),
  ignore: text,
  sparseCheckout: texts,
  sources: list(section({ alias: text, kind: text, name: text, namespace: text })),
  artifacts: list(section({ name: text, copy: list(section({ from: text, to: text })) })),
});

export type ObjectRef = v.InferOutput<typeof objectRef>;

export interface FluxObject extends GitopsObject {
  spec: v.InferOutput<typeof specSchema>;
  /** The spec of a HelmChart, or the template for one in a HelmRelease. */
  chart: v.InferOutput<typeof chartSchema>;
}

const fieldsByBody = new WeakMap<object, Pick<FluxObject, 'spec' | 'chart'>>();

const fluxObjects = new WeakMap<GitopsObject, FluxObject>();

/** The same object gives the same result, by which what is derived from it is remembered. */
export function asFluxObject(object: GitopsObject): FluxObject {
  const fields = memoize(fieldsByBody, object.body, () => {
    const { spec } = object.body;
    const chart = object.kind === 'HelmChart' ? spec : at(spec, 'chart', 'spec');
    return { spec: v.parse(specSchema, spec), chart: v.parse(chartSchema, chart) };
  });
  return memoize(fluxObjects, object, () => Object.assign({}, object, fields));
}
