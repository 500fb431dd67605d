// The remote that a Flux object names.
import { isOwnRepository } from '../../git/remotes.ts';
import type { View } from '../../project/project.ts';
import { repositoryRemote } from '../../sources/git/remote.ts';
import { chartRemote } from '../../sources/helm/remote.ts';
import { ociRemote } from '../../sources/oci/remote.ts';
import { unsupportedRemote, type Remote } from '../../sources/remote.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import type { KeyPath } from '../../yaml/data.ts';
import { PLACEHOLDER } from '../read/placeholders.ts';
import { lookUp } from './objects.ts';
import type { FluxObject } from './schema.ts';

/** The fields of `ref` that choose the version, strongest first. */
const REF_FIELDS = new Map([
  ['GitRepository', ['commit', 'name', 'semver', 'tag', 'branch'] as const],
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
  if (url && chart) return chartRemote(url, chart, version);
  const missing = chart && sourceRef ? `HelmRepository ${sourceRef.name}` : `the ${object.kind} that it patches`;
  return { ...unsupportedRemote(chart ?? object.name, SKIP.notInProject(missing)), version };
}

export function isOwnFluxSource({ kind, name, spec: { url } }: FluxObject): boolean {
  return kind === 'GitRepository' && url !== undefined && isOwnRepository(url, () => name === 'flux-system');
}

function ofSource(object: FluxObject): Remote | undefined {
  const { url, ref } = object.spec;
  const field = refField(object);
  const version = field && ref[field];
  if (!url) return unsupportedRemote(object.name, SKIP.notInProject(`the ${object.kind} that it patches`));
  if (isOwnFluxSource(object)) return undefined;
  if (object.kind === 'GitRepository') {
    return repositoryRemote(url, '.', field === 'branch' || !version ? `refs/heads/${version ?? 'master'}` : version);
  }
  const remote = ociRemote({ repository: url, version: version ?? 'latest', isChart: false });
  return field === 'semver' && ref.semverFilter
    ? unsupportedRemote(remote.url, SKIP.semverFilter, remote.addon)
    : remote;
}

/** Undefined where the object holds no version, as a release that takes its chart from git. */
export function remoteOfObject(view: View, object: FluxObject, siblings?: readonly FluxObject[]): Remote | undefined {
  if (!versionField(object)) return undefined;
  const remote = REF_FIELDS.has(object.kind) ? ofSource(object) : ofChart(view, object, siblings);
  if (!remote || !PLACEHOLDER.test(remote.text)) return remote;
  return { ...unsupportedRemote(remote.url, SKIP.fluxVariable, remote.addon), version: remote.version };
}
