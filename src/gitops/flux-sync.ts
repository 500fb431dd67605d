// The Kustomization from which a cluster starts, where the Flux operator or Terraform makes it and no file holds it.
import { attemptList } from '../base/failure.ts';
import { at, listAt, mappingAt, textAt, type Mapping } from '../data/access.ts';
import { mergeValues } from '../data/patch.ts';
import { isUnknown } from '../data/unknown.ts';
import { isLocal, type Deployment } from '../model/deployment.ts';
import type { View } from '../project/project.ts';
import { parseTyped } from '../yaml/typed.ts';
import { appliesTo, applyPatch, unpatched } from '../trace/patches.ts';
import { objectsAmong } from './read/objects.ts';
import { UNRENDERED } from './read/surroundings.ts';
import { fluxDeployments } from './flux/deployments.ts';
import { fluxObjectsAmong } from './flux/objects.ts';

/** Text that does not parse gives no documents. The tool that reads it for real reports that. */
export function parseOrEmpty(text: string): unknown[] {
  return attemptList(() => parseTyped(text, ''));
}

/** What a FluxInstance with this `spec` syncs, if that is a directory of the project. */
export function syncDeployments(view: View, file: string, spec: unknown, namespace = 'flux-system'): Deployment[] {
  const [url, path, kind = 'GitRepository', name] = ['url', 'path', 'kind', 'name'].map((key) =>
    textAt(spec, 'sync', key),
  );
  if (path === undefined) return [];
  const metadata = { name: name || namespace, namespace };
  const patched = (object: Mapping): unknown =>
    listAt(spec, 'kustomize', 'patches').reduce<Mapping>((body, entry) => {
      const [patch] = parseOrEmpty(textAt(entry, 'patch') ?? '');
      const applies = appliesTo({ target: at(entry, 'target') }, patch, { body, names: [metadata] });
      return applies ? { ...applyPatch(unpatched(body), entry, patch, 0)?.body, metadata } : body;
    }, object);
  const sourceRef = { kind, name: metadata.name };
  const made = [
    {
      apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
      kind: 'Kustomization',
      metadata,
      spec: { path, prune: true, sourceRef },
    },
    { apiVersion: 'source.toolkit.fluxcd.io/v1', kind, metadata, spec: { url } },
  ];
  const [sync, source] = fluxObjectsAmong(objectsAmong(made.map(patched), file));
  // Whatever it is called, this is the source that the cluster is bootstrapped with.
  const known = source && url && !isUnknown(url) ? { ...source, name: 'flux-system' } : undefined;
  return (sync ? fluxDeployments(view, sync, UNRENDERED, known) : [])
    .filter((deployment) => isLocal(deployment) && view.tree.locate(deployment.spec.content.dir))
    .map((deployment) => ({ ...deployment, cluster: deployment.spec.content.dir }));
}

/** What a release of the flux-instance chart syncs. Its value `instance` is the spec of a FluxInstance. */
export function syncOfRelease(view: View, { spec: { settings }, place }: Deployment): Deployment[] {
  if (settings.tool !== 'helm') return [];
  const layers = [
    ...settings.values.flatMap(({ bytes }) => (bytes.includes('instance') ? parseOrEmpty(String(bytes)) : [])),
    ...(settings.parameters ?? []).map(({ name, value }) =>
      name.split('.').reduceRight<unknown>((inner, key) => ({ [key]: inner }), value),
    ),
  ];
  const spec = layers.map((layer) => mappingAt(layer, 'instance')).reduce(mergeValues, {});
  return syncDeployments(view, place.file, spec, settings.namespace);
}
