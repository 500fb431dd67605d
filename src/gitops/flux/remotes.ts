// The remote that a Flux object names.
import { textAt, type KeyPath } from '../../data/access.ts';
import { isOwnRepository } from '../../git/remotes.ts';
import type { View } from '../../project/project.ts';
import { fluxGitRemote } from '../../sources/git/revision.ts';
import { chartRemote } from '../../sources/helm/remote.ts';
import { CHART_LAYER, type Artifact } from '../../sources/oci/artifact.ts';
import { ociRemote } from '../../sources/oci/remote.ts';
import { unsupportedRemote, type Remote } from '../../sources/remote.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { isExactVersion } from '../../versions/version.ts';
import { PLACEHOLDER } from '../read/placeholders.ts';
import { fluxObjects, lookUp } from './objects.ts';
import type { FluxObject } from './schema.ts';

/** The fields of `ref` that choose the version, strongest first. For git, Flux's code puts tag above semver. */
export const REF_FIELDS = new Map([
  ['GitRepository', ['commit', 'name', 'tag', 'semver', 'branch'] as const],
  ['OCIRepository', ['digest', 'semver', 'tag'] as const],
]) as ReadonlyMap<string, readonly ('commit' | 'name' | 'semver' | 'tag' | 'branch' | 'digest')[]>;

function refField({ kind, spec }: FluxObject) {
  return REF_FIELDS.get(kind)?.find((field) => spec.ref[field]);
}

/** The path below `spec` of the field that decides the version, whether or not it is written. */
export function versionField(object: FluxObject): KeyPath | undefined {
  if (REF_FIELDS.has(object.kind)) return ['ref', refField(object) ?? 'tag'];
  if (object.kind === 'HelmChart') return ['version'];
  return object.kind === 'HelmRelease' && !object.spec.chartRef ? ['chart', 'spec', 'version'] : undefined;
}

function ofChart(view: View, object: FluxObject, siblings?: readonly FluxObject[]): Remote | undefined {
  const { chart, sourceRef, version } = object.chart;
  // A chart from git or a bucket has the version of its source.
  if (sourceRef && chart && sourceRef.kind !== 'HelmRepository') return undefined;
  const url = lookUp(view, object, sourceRef, siblings)[0]?.spec.url;
  if (url && chart) return chartRemote(url, chart, version, { resolver: 'flux' });
  const missing = chart && sourceRef ? `HelmRepository ${sourceRef.name}` : `the ${object.kind} that it patches`;
  return { ...unsupportedRemote(chart ?? object.name, SKIP.notInProject(missing)), version };
}

export function isOwnFluxSource({ kind, name, spec: { url } }: FluxObject): boolean {
  return kind === 'GitRepository' && url !== undefined && isOwnRepository(url, () => name === 'flux-system');
}

/** The media types of layers that an artifact has only one of. */
const USUAL_LAYERS = [CHART_LAYER, 'application/vnd.cncf.flux.content.v1.tar+gzip'];

function layerOf(view: View, object: FluxObject): Pick<Artifact, 'layerType' | 'isLockedByLayer'> {
  const typeOf = ({ body }: FluxObject) => textAt(body, 'spec', 'layerSelector', 'mediaType') || undefined;
  const layerType = typeOf(object);
  if (!layerType || USUAL_LAYERS.includes(layerType)) return { layerType };
  const sharing = fluxObjects(view).all.filter(
    ({ kind, spec }) => kind === object.kind && spec.url === object.spec.url,
  );
  return { layerType, isLockedByLayer: sharing.some((other) => typeOf(other) !== layerType) };
}

/** The release that a weaker field names beside a commit or digest. A tag such as `latest` is expected to move on. */
function tagBeside({ spec: { ref } }: FluxObject): string | undefined {
  const tag = ref.name ? /^refs\/tags\/(.+)/.exec(ref.name)?.[1] : ref.tag;
  return (ref.commit || ref.digest) && isExactVersion(tag) ? tag : undefined;
}

function ofSource(view: View, object: FluxObject): Remote | undefined {
  const { url, ref } = object.spec;
  const field = refField(object);
  const version = field && ref[field];
  if (!url) return unsupportedRemote(object.name, SKIP.notInProject(`the ${object.kind} that it patches`));
  if (isOwnFluxSource(object)) return undefined;
  if (object.kind === 'GitRepository') {
    const revision = field === 'branch' || !version ? `refs/heads/${version ?? 'master'}` : version;
    return {
      ...fluxGitRemote(url, revision, { isRange: field === 'semver', branch: ref.branch }),
      tagBeside: tagBeside(object),
    };
  }
  const remote = ociRemote({
    repository: url,
    version: version ?? 'latest',
    isChart: false,
    resolver: 'flux',
    field: field === 'semver' ? 'range' : 'tag',
    ...layerOf(view, object),
  });
  return field === 'semver' && ref.semverFilter
    ? unsupportedRemote(remote.url, SKIP.semverFilter, remote.addon)
    : { ...remote, tagBeside: tagBeside(object) };
}

/** Undefined where the object holds no version, as a release that takes its chart from git. */
export function remoteOfObject(view: View, object: FluxObject, siblings?: readonly FluxObject[]): Remote | undefined {
  if (!versionField(object)) return undefined;
  const remote = REF_FIELDS.has(object.kind) ? ofSource(view, object) : ofChart(view, object, siblings);
  if (!remote || !PLACEHOLDER.test(remote.text)) return remote;
  return { ...unsupportedRemote(remote.url, SKIP.fluxVariable, remote.addon), version: remote.version };
}
