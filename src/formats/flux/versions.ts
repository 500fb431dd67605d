// Where a Flux object writes a version, and what it names.
import { Failure } from '../../base/failure.ts';
import { isOwnRepository } from '../../git/remotes.ts';
import { PLACEHOLDER } from '../../gitops/documents.ts';
import type { Destination } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import { repositoryRemote } from '../../sources/git/remote.ts';
import { chartRemote } from '../../sources/helm/remote.ts';
import { ociRemote } from '../../sources/oci/remote.ts';
import { unsupportedRemote, type Remote } from '../../sources/remote.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { keepCommentTrue } from '../../upstream/version-comment.ts';
import { isCommit, isDigest } from '../../versions/version.ts';
import { at, mappingAt, textAt, type KeyPath } from '../../yaml/data.ts';
import type { Edit } from '../../yaml/source.ts';
import { completed, isPatch, resolveRef, type FluxObject } from './objects.ts';

export interface Versioned {
  object: FluxObject;
  remote: Remote;
  /** Of the field that decides the version, whether or not it is written. */
  path: KeyPath;
}

/** Strongest first. */
const REF_FIELDS: Record<string, string[]> = {
  GitRepository: ['commit', 'name', 'semver', 'tag', 'branch'],
  OCIRepository: ['digest', 'semver', 'tag'],
};

function chartSpecPath({ kind }: FluxObject): KeyPath | undefined {
  return kind === 'HelmRelease' ? ['chart', 'spec'] : kind === 'HelmChart' ? [] : undefined;
}

function ofChart(view: View, object: FluxObject, inSpec: KeyPath): Remote | undefined {
  const chart = mappingAt(object.spec, ...inSpec);
  const name = textAt(chart, 'chart');
  // A chart from git or a bucket has the version of its source.
  if (chart.sourceRef && name && textAt(chart, 'sourceRef', 'kind') !== 'HelmRepository') return undefined;
  const url = textAt(resolveRef(view, object, chart.sourceRef)?.spec, 'url');
  if (url && name) return chartRemote(url, name, textAt(chart, 'version'));
  const what =
    name && chart.sourceRef
      ? `HelmRepository ${textAt(chart, 'sourceRef', 'name')}`
      : `the ${object.kind} that it patches`;
  return {
    ...unsupportedRemote(name ?? object.name, SKIP.notInProject(what)),
    version: textAt(chart, 'version'),
  };
}

function ofSource({ kind, name, spec }: FluxObject, field: string | undefined): Remote | undefined {
  const url = textAt(spec, 'url');
  const version = field && textAt(spec, 'ref', field);
  if (!url) return unsupportedRemote(name, SKIP.notInProject(`the ${kind} that it patches`));
  if (kind === 'GitRepository') {
    return isOwnRepository(url, () => name === 'flux-system')
      ? undefined
      : repositoryRemote(url, '.', field === 'branch' || !version ? `refs/heads/${version ?? 'master'}` : version);
  }
  const remote = ociRemote({ repository: url, version: version ?? 'latest', isChart: false });
  return field === 'semver' && at(spec, 'ref', 'semverFilter')
    ? unsupportedRemote(remote.url, SKIP.semverFilter, remote.addon)
    : remote;
}

export function versionedOf(view: View, written: FluxObject): Versioned | undefined {
  const object = completed(view, written);
  const inSpec = chartSpecPath(object);
  const fields = REF_FIELDS[object.kind];
  if (inSpec ? object.spec.chartRef : !fields) return undefined;
  const field = fields?.find((name) => textAt(object.spec, 'ref', name));
  const inner = inSpec ? [...inSpec, 'version'] : ['ref', field ?? 'tag'];
  if (isPatch(written) && !at(written.spec, ...inner)) return undefined;
  const found = inSpec ? ofChart(view, object, inSpec) : ofSource(object, field);
  const remote =
    found && PLACEHOLDER.test(found.text)
      ? { ...unsupportedRemote(found.url, SKIP.fluxVariable, found.addon), version: found.version }
      : found;
  return remote && { object, remote, path: [object.index, 'spec', ...inner] };
}

/** A version has to stand in the field for its kind, and no stronger field may remain. */
export function editsFor({ lock }: View, { object, remote, path }: Versioned, to: Destination): Edit[] {
  const version = to.remote.version ?? '';
  const comment = keepCommentTrue(lock, remote, to);
  if (chartSpecPath(object)) return [{ path, value: version }];
  const [now, ref] = [String(path.at(-1)), mappingAt(object.spec, 'ref')];
  const isBranch =
    to.remote.ref?.startsWith('refs/heads/') || (object.kind === 'GitRepository' && !to.release && !isCommit(version));
  const wanted = isCommit(version)
    ? 'commit'
    : isDigest(version)
      ? 'digest'
      : now === 'name'
        ? 'name'
        : isBranch
          ? 'branch'
          : 'tag';
  const value = wanted === 'name' ? `refs/${isBranch ? 'heads' : 'tags'}/${version}` : version;
  const sibling = (field: string): KeyPath => [...path.slice(0, -1), field];

  // A weaker tag beside a hash says which release that is.
  if (wanted === now) {
    return [
      { path, value, comment },
      ...(now !== 'tag' && ref.tag && to.release ? [{ path: sibling('tag'), value: to.release }] : []),
    ];
  }
  if (!ref[now] || (wanted === 'commit' && now === 'branch')) return [{ path: sibling(wanted), value }];
  if (!ref[wanted]) return [{ path, value, key: wanted }];
  throw new Failure(`${object.name} has both ${now} and ${wanted} in its ref, and ${now} would win.`, {
    place: { file: object.file },
    remedy: `Remove ${now}.`,
  });
}
