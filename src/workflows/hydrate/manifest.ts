import { isMapping, mappingAt, type Mapping } from '../../yaml/data.ts';
import { goYaml } from './go-yaml.ts';

const TRACKING = 'argocd.argoproj.io/tracking-id';

function withoutTracking(body: Mapping): Mapping {
  const { annotations, ...metadata } = mappingAt(body, 'metadata');
  if (!isMapping(annotations) || !(TRACKING in annotations)) return body;
  const { [TRACKING]: _tracking, ...others } = annotations;
  return { ...body, metadata: Object.keys(others).length > 0 ? { ...metadata, annotations: others } : metadata };
}

/** Formats a render as manifest.yaml, without Argo CD's tracking annotation. */
export function manifestOf(objects: readonly Mapping[]): Buffer {
  return Buffer.from(goYaml(objects.map(withoutTracking)));
}
