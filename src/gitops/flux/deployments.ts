import { memoize, unique } from '../../base/collections.ts';
import type { Mapping } from '../../data/access.ts';
import type { Deployment } from '../../model/deployment.ts';
import type { View } from '../../project/project.ts';
import { objectsAmong } from '../read/objects.ts';
import { mayBeIn, surroundedBy, UNRENDERED, type Surroundings } from '../read/surroundings.ts';
import { contentOf } from './content.ts';
import { filesDefining, namesIn } from './data.ts';
import { kustomizationSettings } from './kustomization.ts';
import { fluxObjectsAmong, isPatch, lookUp, sourceRefOf } from './objects.ts';
import { releaseSettings, withDefaultVariables } from './release.ts';
import type { FluxObject } from './schema.ts';

/** Many objects name the same source, which is read once. */
const renderedSources = new WeakMap<Mapping, FluxObject[]>();

/** The object that `from` names as its source: as rendered if it has been, else as the nearest file has it. */
function sourceOf(view: View, from: FluxObject, surroundings: Surroundings): FluxObject | undefined {
  const ref = sourceRefOf(from);
  const bodies = namesIn([ref ?? {}]).flatMap((name) => surroundings.find(name));
  const rendered = bodies.filter((body) => mayBeIn(body, ref?.namespace ?? from.namespace));
  const siblings = rendered
    .flatMap((body) => memoize(renderedSources, body, () => fluxObjectsAmong(objectsAmong([body], ''))))
    .map((one) => ({ ...one, file: from.file }));
  return lookUp(view, from, ref, siblings)[0];
}

function describe(view: View, object: FluxObject, surroundings: Surroundings, given?: FluxObject): Deployment {
  const { kind, name, namespace, file, spec } = object;
  const named = given ?? sourceOf(view, object, surroundings);
  const template = named?.kind === 'HelmChart' ? named : object;
  const source = template === object ? named : sourceOf(view, template, surroundings);
  const data = namesIn([...spec.valuesFrom, ...spec.postBuild.substituteFrom]);
  const sources = given ? [] : namesIn(unique([object, template]).map((one) => sourceRefOf(one) ?? {}));
  const described =
    kind === 'HelmRelease'
      ? releaseSettings(view, object, template, source, surroundings)
      : kustomizationSettings(view, object, source, surroundings);
  // With hundreds of apps, an object spread here takes a tenth of the gate's time.
  return Object.assign(described, {
    // Writing out the usual namespace does not make it another Kustomization.
    id: `${kind} ${namespace ?? (kind === 'Kustomization' ? 'flux-system' : '')}/${name}`,
    name: `${kind} ${name}`,
    place: { file },
    origin: { kind, name },
    spec: Object.assign(described.spec, {
      content: contentOf(view, template, source),
      commonMetadata: spec.commonMetadata,
    }),
    inputs: filesDefining(view, data),
    lookups: {
      names: [...data, ...sources].filter((one) => surroundings.find(one).length === 0),
      retry: (found: readonly Mapping[]) => describe(view, object, surroundedBy(found, surroundings), given),
    },
    destination: (spec.kubeConfig.secretRef ?? spec.kubeConfig.configMapRef)?.name,
  });
}

/** What a HelmRelease or a Flux Kustomization deploys. `source` takes the place of the one that it names. */
export function fluxDeployments(
  view: View,
  object: FluxObject,
  surroundings = UNRENDERED,
  source?: FluxObject,
): Deployment[] {
  if ((object.kind !== 'HelmRelease' && object.kind !== 'Kustomization') || isPatch(object)) return [];
  const needsDefaults = object.kind === 'HelmRelease' && !surroundings.isSubstituted;
  return [describe(view, needsDefaults ? withDefaultVariables(object) : object, surroundings, source)];
}
