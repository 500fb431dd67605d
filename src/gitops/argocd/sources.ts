// The sources of an Application or ApplicationSet, and the remote that each names.
import * as v from 'valibot';
import { asFailure, Failure } from '../../base/failure.ts';
import { at, type KeyPath } from '../../data/access.ts';
import { helmFileNames, splitValuesFile } from '../../engines/argocd/value-files.ts';
import { isOwnRepository } from '../../git/remotes.ts';
import type { View } from '../../project/project.ts';
import { argoGitRemote } from '../../sources/git/revision.ts';
import { chartRemote } from '../../sources/helm/remote.ts';
import { ociRemote } from '../../sources/oci/remote.ts';
import { unsupportedRemote, type Remote } from '../../sources/remote.ts';
import { SKIP, type SkipReason } from '../../sources/skip-reasons.ts';
import { basename, join } from '../../tree/paths.ts';
import { list, section, text, texts } from '../../yaml/schema.ts';
import { locateInRepository, type GitopsObject } from '../read/objects.ts';
import { TEMPLATE_ACTION, type Unknowns } from '../read/placeholders.ts';

const source = v.looseObject({
  repoURL: text,
  chart: text,
  path: text,
  targetRevision: text,
  tagPrefix: text,
  ref: text,
});
const optionalSource = v.fallback(v.optional(source), undefined);
const branch = section({ repoURL: text, targetBranch: text, path: text });

export const applicationSchema = section({
  metadata: section({ name: text, namespace: text }),
  spec: section({
    project: text,
    source: optionalSource,
    sources: list(source),
    sourceHydrator: v.fallback(
      v.optional(v.object({ drySource: optionalSource, syncSource: branch, hydrateTo: branch })),
      undefined,
    ),
    destination: section({ namespace: text }),
    syncPolicy: section({ syncOptions: texts }),
  }),
});

export type Source = v.InferOutput<typeof source>;
/** An Application, or the template of an ApplicationSet. */
export type Application = v.InferOutput<typeof applicationSchema>;

export interface AppSource {
  object: GitopsObject;
  application: Application;
  source: Source;
  /** Where the source is in its file. */
  path: KeyPath;
}

export const ADDRESS_KEYS = ['targetRevision', 'repoURL', 'chart', 'path'] as const;
export const FROM_GENERATOR: Unknowns = { pattern: TEMPLATE_ACTION, origin: 'a generator' };

function sourcesAt(object: GitopsObject, holder: KeyPath): AppSource[] {
  const application = v.parse(applicationSchema, at(object.body, ...holder));
  const { sourceHydrator, sources, source: single } = application.spec;
  const placed = (source: Source | undefined, ...path: KeyPath): AppSource[] =>
    source ? [{ object, application, source, path: [...object.path, ...holder, 'spec', ...path] }] : [];
  // Argo CD reads only the first of these three fields that is set.
  if (sourceHydrator) return placed(sourceHydrator.drySource, 'sourceHydrator', 'drySource');
  return sources.length > 0
    ? sources.flatMap((source, index) => placed(source, 'sources', index))
    : placed(single, 'source');
}

function templatesIn(value: unknown, path: KeyPath): KeyPath[] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, child]) =>
    key === 'template' ? [[...path, key]] : templatesIn(child, [...path, Array.isArray(value) ? Number(key) : key]),
  );
}

/** `patch` laid over `base`, as a kustomize patch or a generator's own template is. */
export function withSource(base: Source | undefined, patch: AppSource): AppSource {
  const set = Object.entries(patch.source).filter(([, value]) => value);
  return { ...patch, source: { ...base, ...Object.fromEntries(set) } };
}

export function sourcesOf(object: GitopsObject): AppSource[] {
  if (object.tool !== 'argocd') return [];
  if (object.kind === 'Application') return sourcesAt(object, []);
  const main = sourcesAt(object, ['spec', 'template']);
  const overrides = templatesIn(at(object.body, 'spec', 'generators'), ['spec', 'generators'])
    .flatMap((holder) => sourcesAt(object, holder))
    .filter(({ source }) => source.targetRevision);
  return [...main, ...overrides.map((override) => withSource(main[0]?.source, override))];
}

/** A source with only a `ref` lends files, and one with no address is a patch. */
export function isDeployed({ source }: AppSource): boolean {
  return Boolean(source.repoURL && (source.chart ?? source.path ?? !source.ref));
}

/** A source that is listed with the reason why its version cannot be known. */
export function unknownSource({ repoURL = '', chart, targetRevision }: Source, reason: SkipReason): Remote {
  const addon = basename(chart ?? repoURL.replace(/(\.git)?\/*$/, ''));
  return { ...unsupportedRemote([repoURL, chart ?? []].flat().join('/'), reason, addon), version: targetRevision };
}

export function isOwnSource(view: View, { source, application }: Pick<AppSource, 'source' | 'application'>): boolean {
  const { repoURL, chart, path = '', targetRevision = '', ref } = source;
  if (chart || !repoURL || repoURL.startsWith('oci://')) return false;
  return isOwnRepository(repoURL, () => {
    const lent = application.spec.sources
      .flatMap((source) => helmFileNames(source).map(splitValuesFile))
      .flatMap((file) => (ref && file.ref === ref ? [file.path] : []));
    const paths = [path.replace(/\/?[^/]*\{\{.*/, ''), ...lent].filter((candidate) => join(`./${candidate}`) !== '.');
    return !/\d\.\d/.test(targetRevision) && paths.some((path) => locateInRepository(view, path) !== undefined);
  });
}

/** With the scheme oci://, Argo CD pulls the repoURL itself. That is the likely cause when the registry has nothing there. */
function explainIgnoredChart(remote: Remote, chart: string): Remote {
  const explain = (error: unknown): never => {
    const { message, cause, isMissing } = asFailure(error);
    if (!isMissing && cause !== 'unauthorised') throw error;
    const remedy = `Argo CD ignores chart when repoURL starts with oci://. Add /${chart} to repoURL, or remove oci:// from it.`;
    throw new Failure(message, { cause, remedy });
  };
  return { ...remote, fetch: () => remote.fetch().catch(explain), releases: () => remote.releases().catch(explain) };
}

export function remoteOfSource(source: Source): Remote {
  const { repoURL, chart, path = '', targetRevision, tagPrefix } = source;
  const generated = [...ADDRESS_KEYS, 'tagPrefix' as const].find(
    (key) => key !== 'path' && FROM_GENERATOR.pattern.test(source[key] ?? ''),
  );
  if (generated) return unknownSource(source, SKIP.filledIn(generated, FROM_GENERATOR.origin));
  if (!repoURL) return unknownSource(source, SKIP.noRepoUrl);
  const dir = FROM_GENERATOR.pattern.test(path) ? '.' : join(`./${path}`);
  if (repoURL.startsWith('oci://')) {
    const version = targetRevision ?? 'latest';
    const remote = ociRemote({ repository: repoURL, version, isChart: false, path: dir, resolver: 'argocd' });
    return chart && chart !== remote.addon ? explainIgnoredChart(remote, chart) : remote;
  }
  return chart
    ? chartRemote(repoURL, chart, targetRevision, { resolver: 'argocd' })
    : argoGitRemote(repoURL, dir, targetRevision, tagPrefix);
}
