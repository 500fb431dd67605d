// What a HelmRelease or a Flux Kustomization deploys: its chart or directory, and the settings that Flux gives it.
import { memoize, unique } from '../../base/collections.ts';
import { textAt, type Mapping } from '../../data/access.ts';
import { UNKNOWN_PREFIX } from '../../data/unknown.ts';
import { unevaluated, type Deployment, type DeploymentSpec, type Settings } from '../../model/deployment.ts';
import { perView, type View } from '../../project/project.ts';
import { argoGitRemote } from '../../sources/git/revision.ts';
import { unsupportedRemote } from '../../sources/remote.ts';
import { SKIP, type SkipReason } from '../../sources/skip-reasons.ts';
import { join } from '../../tree/paths.ts';
import { locateInRepository, objectsAmong, pathInProject } from '../read/objects.ts';
import { mayBeIn, nearest, surroundedBy, UNRENDERED, type Surroundings } from '../read/surroundings.ts';
import { filesDefining, findData, namesIn } from './data.ts';
import { kustomizationDeployer } from './deployer.ts';
import { fluxObjects, fluxObjectsAmong, isPatch, lookUp, sourceRefOf } from './objects.ts';
import { releaseSettings, withDefaultVariables } from './release.ts';
import { isOwnFluxSource, remoteOfObject } from './remotes.ts';
import type { FluxObject, ObjectRef } from './schema.ts';
import { settingGaps } from './settings.ts';

type Found = DeploymentSpec['content'];

function unknown(name: string, reason: SkipReason): Found {
  return { dir: '.', remote: unsupportedRemote(name, reason) };
}

function inProject(view: View, path: string, source: FluxObject | undefined): Found {
  const { url, ref } = source?.spec ?? {};
  const revision = ref?.commit ?? ref?.name ?? ref?.semver ?? ref?.tag ?? ref?.branch;
  const published = url && revision ? argoGitRemote(url, join(`./${path}`), revision) : undefined;
  return { dir: pathInProject(view, path), published };
}

/** An ArtifactGenerator copies directories of a source. Where all keep their relative places, the source serves. */
function inArtifact(view: View, object: FluxObject, name: string, path: string): Found | undefined {
  const generators = fluxObjects(view).all.filter(({ spec }) =>
    spec.artifacts.some((artifact) => artifact.name === name),
  );
  const [generator] = nearest(object.file, generators);
  const copies = generator?.spec.artifacts.find((artifact) => artifact.name === name)?.copy ?? [];
  const roots = copies.map(({ from = '', to = '' }) => {
    const [, directory] = /^@(.*\/)\*\*$/.exec(from) ?? [];
    const inArtifactDirectory = to.replace(/^@artifact\/?/, '').replace(/([^/])$/, '$1/');
    return directory?.endsWith(`/${inArtifactDirectory}`)
      ? directory.slice(0, directory.length - inArtifactDirectory.length)
      : undefined;
  });
  const [root, other] = unique(roots);
  if (!generator || !root || roots.includes(undefined) || other) return undefined;
  const [alias, ...segments] = root.split('/');
  const ref = generator.spec.sources.find((source) => source.alias === alias);
  return inSource(view, object, ref, lookUp(view, generator, ref)[0], join(...segments, path));
}

function inSource(view: View, object: FluxObject, ref: ObjectRef, source: FluxObject | undefined, path: string): Found {
  const name = `${ref?.kind} ${ref?.name}`;
  if (ref?.kind === 'ExternalArtifact') {
    return inArtifact(view, object, ref.name ?? '', path) ?? unknown(name, SKIP.notInProject(`the content of ${name}`));
  }
  if (source && isOwnFluxSource(source)) return inProject(view, path, source);
  const remote = source && remoteOfObject(view, source);
  const isHere = path !== '.' && locateInRepository(view, path) !== undefined;
  // A cluster may sync from an OCI artifact that CI pushes from this repository.
  const isPushedCopy = source?.kind === 'OCIRepository' && source.name === 'flux-system' && remote?.floating && isHere;
  if (remote && !isPushedCopy) return { remote, dir: path };
  // The source that a cluster is bootstrapped with is often not in the repository that it names.
  const isOwn = isPushedCopy || (!source && (ref?.name === 'flux-system' || isHere));
  return isOwn ? inProject(view, path, undefined) : unknown(name, SKIP.notInProject(name));
}

/** `template` holds the chart's spec and `source` is what that names. For a Kustomization, it is the object itself. */
export function contentOf(view: View, template: FluxObject, source: FluxObject | undefined): Found {
  const chart = template.kind === 'Kustomization' ? undefined : remoteOfObject(view, template, source && [source]);
  const path = join(`./${template.spec.path ?? template.chart.chart ?? ''}`);
  const found = chart ? { remote: chart, dir: '.' } : inSource(view, template, sourceRefOf(template), source, path);
  const isOpen = [found.remote?.text, found.dir].some((text) => text?.includes(UNKNOWN_PREFIX) || text?.includes('${'));
  return isOpen ? unknown(found.remote?.url ?? path, SKIP.fluxVariable) : found;
}

/** The part of a deployment that depends on the kind of Flux object. */
export type Described = Pick<Deployment, 'deployer' | 'gaps' | 'isSensitive'> & {
  spec: Omit<DeploymentSpec, 'content'>;
};

const OVERRIDES = ['namePrefix', 'nameSuffix', 'images', 'patches', 'components', 'ignoreMissingComponents'];

function kustomizationSettings(
  view: View,
  object: FluxObject,
  source: FluxObject | undefined,
  surroundings: Surroundings,
): Described {
  const { spec } = object;
  const found = namesIn(spec.postBuild.substituteFrom).map((name) => ({
    ...name,
    ...findData(view, object, name, surroundings),
  }));
  const entries = [...found.map(({ values }) => values), spec.postBuild.substitute]
    .flatMap((values) => Object.entries(values ?? {}))
    .map(([name, value]) => [
      name,
      value === null ? null : (textAt(value) ?? JSON.stringify(value)).replaceAll('\n', ''),
    ]);
  const isComplete = found.every(({ values }) => values);
  // If no variable is defined at all, Flux by default skips substitution and leaves every `${…}` as it is.
  const variables =
    entries.length > 0 || !isComplete || spec.postBuild.substituteStrategy === 'Always'
      ? { values: Object.fromEntries(entries), isComplete }
      : undefined;
  const overrides = {
    ...Object.fromEntries(OVERRIDES.map((key) => [key, spec[key]])),
    namespace: spec.targetNamespace,
  };
  const { ignore, sparseCheckout } = source?.spec ?? {};
  const settings: Settings = { tool: 'kustomize', overrides, flux: { ignore, sparseCheckout, variables } };
  return {
    spec: { settings },
    deployer: kustomizationDeployer(object),
    gaps: unevaluated(found.flatMap(({ opaque }) => opaque ?? [])),
    isSensitive: found.some(({ kind, values }) => kind === 'Secret' && Object.values(values ?? {}).some(Boolean)),
  };
}

/** Many objects name the same source, which is read once. */
const renderedSources = new WeakMap<Mapping, FluxObject[]>();

/** The object that `from` names as its source: as rendered if it has been, else as the nearest file has it. */
function sourceOf(view: View, from: FluxObject, surroundings: Surroundings): FluxObject | undefined {
  const ref = sourceRefOf(from);
  const bodies = namesIn([ref ?? {}]).flatMap((name) => surroundings.find(name));
  const rendered = bodies.filter((body) => mayBeIn(body, ref?.namespace ?? from.namespace));
  const siblings = rendered
    .flatMap((body) => memoize(renderedSources, body, () => fluxObjectsAmong(objectsAmong([body], ''))))
    .map((object) => ({ ...object, file: from.file }));
  return lookUp(view, from, ref, siblings)[0];
}

function describe(view: View, object: FluxObject, surroundings: Surroundings, given?: FluxObject): Deployment {
  const { kind, name, namespace, file, spec } = object;
  const named = given ?? sourceOf(view, object, surroundings);
  const template = named?.kind === 'HelmChart' ? named : object;
  const source = template === object ? named : sourceOf(view, template, surroundings);
  const data = namesIn([...spec.valuesFrom, ...spec.postBuild.substituteFrom]);
  const sources = given ? [] : namesIn(unique([object, template]).map((consumer) => sourceRefOf(consumer) ?? {}));
  const described =
    kind === 'HelmRelease'
      ? releaseSettings(view, object, template, source, surroundings)
      : kustomizationSettings(view, object, source, surroundings);
  // Object.assign is for speed: with hundreds of apps, an object spread here takes a tenth of the gate's time.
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
    gaps: [
      ...described.gaps,
      ...unique([object, template, source ?? object]).flatMap((part) => settingGaps(view, part)),
    ],
    inputs: filesDefining(view, data),
    lookups: {
      names: [...data, ...sources].filter((objectName) => surroundings.find(objectName).length === 0),
      retry: (found: readonly Mapping[]) => describe(view, object, surroundedBy(found, surroundings), given),
    },
    destination: (spec.kubeConfig.secretRef ?? spec.kubeConfig.configMapRef)?.name,
  });
}

const asWritten = perView(() => new WeakMap<FluxObject, Deployment>());

/** What a HelmRelease or a Flux Kustomization deploys. `source` takes the place of the one that it names. */
export function fluxDeployments(
  view: View,
  object: FluxObject,
  surroundings = UNRENDERED,
  source?: FluxObject,
): Deployment[] {
  if ((object.kind !== 'HelmRelease' && object.kind !== 'Kustomization') || isPatch(object)) return [];
  const needsDefaults = object.kind === 'HelmRelease' && !surroundings.isSubstituted;
  const find = () => describe(view, needsDefaults ? withDefaultVariables(object) : object, surroundings, source);
  return [surroundings === UNRENDERED && !source ? memoize(asWritten(view), object, find) : find()];
}
