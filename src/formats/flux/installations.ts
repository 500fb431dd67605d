// What Flux installs from a versioned object.
import { PLACEHOLDER } from '../../gitops/documents.ts';
import { unknownsCaveat, withoutUnknowns } from '../../gitops/unknowns.ts';
import type { View } from '../../project/project.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { join } from '../../tree/paths.ts';
import { listAt, mappingAt, textAt, textsAt } from '../../yaml/data.ts';
import { applicationFor, type Installation } from '../releases.ts';
import { completed, fluxObjects, isPatch, sourcesFor, type FluxObject } from './objects.ts';
import type { Versioned } from './versions.ts';

function ofHelmRelease({ remote }: Versioned, release: FluxObject, subdirectory?: string): Installation {
  const { spec, typedSpec, name } = release;
  const target = textAt(spec, 'targetNamespace');
  const dropped: string[] = [];
  const valuesObject = withoutUnknowns(mappingAt(typedSpec, 'values'), PLACEHOLDER, dropped);
  // These start at the top of the source, which for a packaged chart is the chart.
  const valueFiles = textsAt(spec, 'chart', 'spec', 'valuesFiles').map((file) => `/${file}`);
  const leftOut = ['valuesFrom', 'postRenderers']
    .filter((key) => listAt(spec, key).length > 0)
    .map((key) => `${name}: its ${key} are left out.`);
  return {
    name,
    remote,
    subdirectory,
    source: { helm: { valuesObject, valueFiles, skipCrds: textAt(spec, 'install', 'crds') === 'Skip' } },
    application: applicationFor(
      textAt(spec, 'releaseName') ?? (target ? `${target}-${name}` : name),
      target ?? release.namespace,
    ),
    serverSide: true,
    caveats: [...unknownsCaveat(name, dropped, { pattern: PLACEHOLDER, origin: 'a variable' }), ...leftOut],
  };
}

function ofKustomization({ remote }: Versioned, { name, spec, typedSpec }: FluxObject): Installation {
  return {
    name,
    remote,
    subdirectory: join(`./${textAt(spec, 'path') ?? ''}`),
    // Flux takes every manifest below a path that has no kustomization.
    source: {
      automatic: { kustomize: { ...typedSpec, namespace: typedSpec.targetNamespace }, directory: { recurse: true } },
    },
    application: applicationFor(name, textAt(spec, 'targetNamespace')),
    serverSide: true,
    caveats: [],
  };
}

/** The releases and Kustomizations, in any file, that take their content from this source. */
export function consumersOf(view: View, source: FluxObject & { base?: FluxObject }): FluxObject[] {
  const wanted = source.base ?? source;
  const isWanted = ({ file, index }: FluxObject): boolean => file === wanted.file && index === wanted.index;
  const all = fluxObjects(view).all.filter(
    (one) => /^(HelmRelease|Kustomization)$/.test(one.kind) && !isPatch(one) && sourcesFor(view, one).some(isWanted),
  );
  // Of one name, that in the source's own file counts.
  const own = all.filter(({ file }) => file === wanted.file);
  return all.filter(
    (one) => own.includes(one) || !own.some(({ kind, name }) => kind === one.kind && name === one.name),
  );
}

export function installationsOf(view: View, versioned: Versioned): Installation[] {
  const { object, remote } = versioned;
  if (object.kind === 'HelmRelease') return [ofHelmRelease(versioned, object)];
  const consumers = consumersOf(view, object).map((consumer) =>
    consumer.kind === 'Kustomization'
      ? ofKustomization(versioned, consumer)
      : ofHelmRelease(
          versioned,
          completed(view, consumer),
          join(`./${textAt(consumer.spec, 'chart', 'spec', 'chart') ?? ''}`),
        ),
  );
  const unpinnable = SKIP.unusedSource(`${object.kind} ${object.name}`);
  return consumers.length > 0
    ? consumers
    : [{ ...ofKustomization(versioned, object), remote: { ...remote, kind: 'unsupported', unpinnable } }];
}
