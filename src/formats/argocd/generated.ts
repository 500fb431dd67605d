// The references of ApplicationSets, each in the file that holds its version.
import { groupBy, uniqueBy } from '../../base/collections.ts';
import { generatedDeployment } from '../../gitops/argocd/deployments.ts';
import { isDeployed, isOwnSource, remoteOfSource, sourcesOf, unknownSource } from '../../gitops/argocd/sources.ts';
import { gitopsFile, writtenObjects, type GitopsObject } from '../../gitops/read/objects.ts';
import { PLACEHOLDER } from '../../gitops/read/placeholders.ts';
import type { Deployment } from '../../model/deployment.ts';
import { perView, type View } from '../../project/project.ts';
import type { Remote } from '../../sources/remote.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { at, listAt, textAt } from '../../yaml/data.ts';
import { traceVersions, type Traced } from './trace.ts';
import type { VersionField } from './version-field.ts';

/** One source of one generated Application. */
export interface GeneratedSource {
  set: GitopsObject;
  /** The target that it belongs to: the file that holds its version, or else that of the ApplicationSet. */
  file: string;
  field: VersionField;
  /** Undefined where the Application of a patch is rendered through the kustomization that applies the patch. */
  deployment(): Deployment | undefined;
}

function hasAddress(set: GitopsObject): boolean {
  return sourcesOf(set).some(({ source }) => source.repoURL) || at(set.body, 'spec', 'templatePatch') !== undefined;
}

function remoteOf({ generated, source: { source } }: Traced): Remote {
  const { targetRevision = '', repoURL = '', chart = '' } = source;
  const stopped = [targetRevision, repoURL, chart].map((text) => generated.failed.get(text)).find(Boolean);
  if (stopped) return unknownSource(source, SKIP.notEvaluated(`its template, with ${stopped.construct},`));
  const key = (['targetRevision', 'repoURL', 'chart'] as const).find((one) => PLACEHOLDER.test(source[one] ?? ''));
  return key ? unknownSource(source, SKIP.placeholder(key)) : remoteOfSource(source);
}

function fieldOf(set: GitopsObject, traced: Traced): VersionField {
  const { holder, source, generated } = traced;
  const remote = remoteOf(traced);
  const tagPrefix = remote.kind === 'git' ? source.source.tagPrefix : undefined;
  const patch = textAt(generated.set.body, 'spec', 'templatePatch');
  const isInDoubt = generated.lacksPatch && patch?.includes('targetRevision');
  if (holder) return { ...holder, remote, tagPrefix, unpinnable: isInDoubt ? SKIP.templatePatch : undefined };
  const inTemplate = ['spec', 'template', ...source.path.slice(1)];
  const isWritten = at(set.body, ...inTemplate) !== undefined;
  const path = isWritten ? [...inTemplate, 'targetRevision'] : ['spec', patch ? 'templatePatch' : 'generators'];
  // A source with no targetRevision gets one in the template.
  const canAdd = isWritten && at(set.body, ...path) === undefined && !source.source.targetRevision && !isInDoubt;
  const unpinnable = remote.unpinnable ?? (canAdd ? undefined : SKIP.notOneString('targetRevision'));
  return { path: [...set.path, ...path], remote, tagPrefix, unpinnable };
}

/** A source that only lends values, from a repository that a cluster names, is no addon. */
function isAddon(view: View, { source }: Traced): boolean {
  const { repoURL } = source.source;
  return Boolean(repoURL) && !isOwnSource(view, source) && (isDeployed(source) || !repoURL?.includes('{{'));
}

function sourcesOfSet(view: View, set: GitopsObject, sets: readonly GitopsObject[]): GeneratedSource[] {
  const base = hasAddress(set) ? undefined : sets.find((one) => one.name === set.name && hasAddress(one));
  return traceVersions(view, set, base)
    .filter((one) => isAddon(view, one) && (!base || one.holder))
    .map((one) => ({
      set,
      file: one.holder?.file ?? set.file,
      field: fieldOf(set, one),
      deployment: () =>
        (!base || one.holder?.file !== set.file) && isDeployed(one.source)
          ? generatedDeployment(view, one.generated, one.source)
          : undefined,
    }));
}

export const generatedSources = perView((view) => {
  const sets = writtenObjects(view).filter(({ kind }) => kind === 'ApplicationSet');
  const all = sets
    .filter((set) => listAt(set.body, 'spec', 'generators').length > 0 && !gitopsFile(view, set.file).isTemplate)
    .flatMap((set) => sourcesOfSet(view, set, sets));
  return { byFile: groupBy(all, ({ file }) => file), bySet: groupBy(all, ({ set }) => set) };
});

/** One string is one reference for each upstream that takes its version from it, however many Applications do. */
export function distinctFields(sources: readonly GeneratedSource[]): VersionField[] {
  const byString = groupBy(
    sources.map(({ field }) => field),
    ({ path, occurrence }) => JSON.stringify([path, occurrence]),
  );
  return [...byString].flatMap(([key, fields]) => {
    const isShared = uniqueBy(fields, ({ remote }) => remote.upstream).length > 1;
    const variable = isShared ? `${sources[0]?.file}:${key}` : undefined;
    return uniqueBy(fields, ({ remote }) => remote.text).map((field) => ({ ...field, variable }));
  });
}
