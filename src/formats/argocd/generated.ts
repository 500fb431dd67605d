// The references of ApplicationSets, each in the file that holds its version.
import { groupBy, unique, uniqueBy } from '../../base/collections.ts';
import type { Failure } from '../../base/failure.ts';
import { at, listAt, mappingAt, textAt, type KeyPath } from '../../data/access.ts';
import { mergePatch } from '../../data/patch.ts';
import { generatedDeployment, knownName } from '../../gitops/argocd/deployments.ts';
import { generatedApplications, type Generated } from '../../gitops/argocd/generators/applications.ts';
import {
  isDeployed,
  isOwnSource,
  remoteOfSource,
  sourcesOf,
  unknownSource,
  type AppSource,
} from '../../gitops/argocd/sources.ts';
import { gitopsFile, writtenObjects, type GitopsObject } from '../../gitops/read/objects.ts';
import { PLACEHOLDER } from '../../gitops/read/placeholders.ts';
import type { Deployment } from '../../model/deployment.ts';
import { perView, type View } from '../../project/project.ts';
import type { Remote } from '../../sources/remote.ts';
import { SKIP, type SkipReason } from '../../sources/skip-reasons.ts';
import { Marker, withoutMarks, type Holder } from '../../trace/marks.ts';
import type { VersionField } from './version-field.ts';

export interface Traced {
  generated: Generated;
  source: AppSource;
  holder?: Holder | undefined;
}

/** These generator fields select which Applications exist, and never hold a version. */
const UNMARKED = new Set<unknown>(['selector', 'mergeKeys', 'files', 'directories', 'helm']);

/** The keys inside a generator's parameters are the user's own, so none of them is special. */
function isUnmarked(path: KeyPath): boolean {
  return UNMARKED.has(path.at(-1)) && !path.includes('elements') && !path.includes('values');
}

/** Every source of every Application of the set. If `set` is a kustomize patch, `base` is the set that it patches. */
function traceVersions(view: View, set: GitopsObject, base?: GitopsObject): Traced[] {
  const whole = (body: unknown) => ({ ...set, body: mappingAt(base ? mergePatch(base.body, body) : body) });
  const sourcesIn = (all: readonly Generated[]) =>
    all.flatMap((generated) => sourcesOf(generated.object).map((source) => ({ generated, source })));
  const keyOf = ({ generated, source }: Traced): string =>
    withoutMarks([generated.object.name, generated.qualifier, source.path].join('\n'));
  const versionOf = ({ source }: Traced) => source.source.targetRevision;

  const plain = sourcesIn(generatedApplications(view, whole(set.body)));
  const marker = new Marker(plain.flatMap((app) => versionOf(app) ?? []).filter((version) => !version.includes('{{')));
  const markedSet = whole(marker.markData(set.body, set.file, set.path, isUnmarked));
  const marked = generatedApplications(view, markedSet, (content, file) => marker.markData(content, file, [0]));
  const arrived = new Map(sourcesIn(marked).map((app) => [keyOf(app), versionOf(app)]));
  return plain.map((app) => ({ ...app, holder: marker.holderOf(arrived.get(keyOf(app)), versionOf(app)) }));
}

/** One source of one generated Application. */
export interface GeneratedSource {
  /** The target that it belongs to: the file that holds its version, or else that of the ApplicationSet. */
  file: string;
  field: VersionField;
  /** The directory of the Helm chart that makes it, if it is not an ApplicationSet that does. */
  chart?: string;
  /** The syntax errors in the files of its generators. */
  problems: Failure[];
  /** Undefined for a source that only lends files, and in a patch, which is rendered by its kustomization. */
  deployment(): Deployment | undefined;
}

function hasAddress(set: GitopsObject): boolean {
  return sourcesOf(set).some(({ source }) => source.repoURL) || at(set.body, 'spec', 'templatePatch') !== undefined;
}

function remoteOf({ generated, source: { source } }: Traced): Remote {
  const { targetRevision = '', repoURL = '', chart = '' } = source;
  const stopped = [targetRevision, repoURL, chart].map((text) => generated.failed.get(text)).find(Boolean);
  if (stopped) return unknownSource(source, SKIP.notEvaluated(`its template, with ${stopped.construct},`));
  const key = (['targetRevision', 'repoURL', 'chart'] as const).find((field) => PLACEHOLDER.test(source[field] ?? ''));
  return key ? unknownSource(source, SKIP.placeholder(key)) : remoteOfSource(source);
}

/** Why some clusters may get another version than the one that was found. */
function doubtAbout({ undecided }: Generated, version = '', patch = ''): SkipReason | undefined {
  if (undecided.includes(version)) return SKIP.notEvaluated('the condition in its targetRevision');
  return undecided.includes(patch) && patch.includes('targetRevision') ? SKIP.templatePatch : undefined;
}

function fieldOf(set: GitopsObject, traced: Traced): VersionField {
  const { holder, source, generated } = traced;
  const remote = remoteOf(traced);
  const tagPrefix = remote.kind === 'git' ? source.source.tagPrefix : undefined;
  const patch = textAt(generated.set.body, 'spec', 'templatePatch');
  const inTemplate = ['spec', 'template', ...source.path.slice(1)];
  const doubt = doubtAbout(generated, textAt(generated.set.body, ...inTemplate, 'targetRevision'), patch);
  if (holder) return { ...holder, remote, tagPrefix, unpinnable: doubt };
  const isWritten = at(set.body, ...inTemplate) !== undefined;
  const path = isWritten ? [...inTemplate, 'targetRevision'] : ['spec', patch ? 'templatePatch' : 'generators'];
  // A source with no targetRevision gets one in the template.
  const canAdd = isWritten && at(set.body, ...path) === undefined && !source.source.targetRevision;
  const unpinnable = remote.unpinnable ?? doubt ?? (canAdd ? undefined : SKIP.notOneString('targetRevision'));
  return { path: [...set.path, ...path], remote, tagPrefix, unpinnable };
}

/** A source that only lends values, from a repository that a cluster names, is no addon. */
function isAddon(view: View, { source }: Traced): boolean {
  const { repoURL } = source.source;
  return Boolean(repoURL) && !isOwnSource(view, source) && (isDeployed(source) || !repoURL?.includes('{{'));
}

/** Undefined if the set makes no Application that has a source. */
function sourcesOfSet(view: View, set: GitopsObject, sets: readonly GitopsObject[]): GeneratedSource[] | undefined {
  const base = hasAddress(set) ? undefined : sets.find((other) => other.name === set.name && hasAddress(other));
  const traced = traceVersions(view, set, base);
  if (!traced.some(({ source }) => source.source.repoURL)) return undefined;
  return traced
    .filter((source) => isAddon(view, source) && (!base || source.holder))
    .map((source) => ({
      file: source.holder?.file ?? set.file,
      field: { ...fieldOf(set, source), applications: [knownName(source.generated)] },
      problems: source.generated.problems,
      deployment: () =>
        (!base || source.holder?.file !== set.file) && isDeployed(source.source)
          ? {
              ...generatedDeployment(view, source.generated, source.source),
              isFromGeneratorFile: (source.holder?.file ?? set.file) !== set.file,
            }
          : undefined,
    }));
}

export const generatedSources = perView((view) => {
  const sets = writtenObjects(view).filter(({ kind }) => kind === 'ApplicationSet');
  const expanded = sets
    .filter((set) => listAt(set.body, 'spec', 'generators').length > 0 && !gitopsFile(view, set.file).isTemplate)
    .flatMap((set) => {
      const sources = sourcesOfSet(view, set, sets);
      return sources ? [[set, sources] as const] : [];
    });
  const all = expanded.flatMap(([, sources]) => sources);
  return { byFile: groupBy(all, ({ file }) => file), bySet: new Map(expanded) };
});

/** A version string that several Applications share gives one reference for each upstream, not for each Application. */
export function distinctFields(sources: readonly GeneratedSource[]): VersionField[] {
  const byString = groupBy(
    sources.map(({ field }) => field),
    ({ path, occurrence }) => JSON.stringify([path, occurrence]),
  );
  return [...byString].flatMap(([key, fields]) => {
    const isShared = uniqueBy(fields, ({ remote }) => remote.upstream).length > 1;
    const variable = isShared ? `${sources[0]?.file}:${key}` : undefined;
    const applications = unique(fields.flatMap((field) => field.applications ?? ['']));
    return uniqueBy(fields, ({ remote }) => remote.text).map((field) => ({ ...field, variable, applications }));
  });
}
