// Which settings of Argo CD's objects addonpin knows. Any other is named in a warning.
import { memoize } from '../../base/collections.ts';
import { at, textsAt, type KeyPath } from '../../data/access.ts';
import type { Gap } from '../../model/deployment.ts';
import { perView, type View } from '../../project/project.ts';
import { below, KnownSettings, placesIn, watchedSettings } from '../read/known-settings.ts';
import type { GitopsObject } from '../read/objects.ts';

const SOURCES = 'source sources[] sourceHydrator.drySource';
const SOURCE = `repoURL chart path targetRevision tagPrefix ref plugin
  ${below('directory', 'recurse include exclude disableExtensionFilter jsonnet')}
  ${below('helm', 'releaseName namespace kubeVersion apiVersions valueFiles ignoreMissingValueFiles values valuesObject')}
  ${below('helm', 'skipCrds skipTests skipSchemaValidation fileParameters[].name fileParameters[].path')}
  ${below('helm.parameters[]', 'name value forceString')}
  ${below('kustomize', 'namePrefix nameSuffix namespace images replicas patches components ignoreMissingComponents')}
  ${below('kustomize', 'commonLabels labelWithoutSelector labelIncludeTemplates commonAnnotations')}
  ${below('kustomize', 'commonAnnotationsEnvsubst kubeVersion apiVersions version')}`;

/** A setting of a repository's Secret that is often copied into a source, where Argo CD never reads it. */
const MISPLACED = 'enableOCI helm.enableOCI';

const APPLICATION_SETTINGS = new KnownSettings({
  modelled: `project ${below(SOURCES, SOURCE)} ${below('destination', 'name server namespace')} ignoreDifferences
    sourceHydrator.syncSource ${below('syncPolicy', 'automated.prune automated.enabled syncOptions managedNamespaceMetadata')}`,
  noBearing: `info revisionHistoryLimit sourceHydrator.hydrateTo
    ${below('syncPolicy', 'retry automated.selfHeal automated.allowEmpty')}
    ${below(SOURCES, 'name helm.passCredentials helm.version kustomize.forceCommonLabels kustomize.forceCommonAnnotations')}
    ${below(SOURCES, MISPLACED)}`,
});

const SYNC_OPTIONS = new KnownSettings({
  modelled: 'Prune Delete Replace ServerSideApply RespectIgnoreDifferences',
  noBearing: `CreateNamespace ApplyOutOfSyncOnly PruneLast PrunePropagationPolicy Validate SkipDryRunOnMissingResource
    FailOnSharedResource ClientSideApplyMigration ServerSideDiff`,
});

/** The generators that only Argo CD can run are compared as they are written, whatever their settings. */
const GENERATOR = `clusterDecisionResource plugin pullRequest scmProvider selector
  ${below('list', 'elements elementsYaml template')} ${below('clusters', 'selector values flatList template')}
  ${below('git', 'repoURL revision pathParamPrefix values template requeueAfterSeconds')}
  ${below('git.files[] git.directories[]', 'path exclude')} matrix.template merge.template merge.mergeKeys`;
const NESTED = 'matrix.generators[] merge.generators[]';
const CHILDREN = below('generators[]', NESTED);

const APPLICATION_SET_SETTINGS = new KnownSettings({
  modelled: `goTemplate goTemplateOptions template.metadata template.spec templatePatch ignoreApplicationDifferences
    ${below('syncPolicy', 'applicationsSync preserveResourcesOnDeletion')}
    ${below(`generators[] ${CHILDREN} ${below(CHILDREN, NESTED)}`, GENERATOR)}`,
  noBearing: 'applyNestedSelectors preservedFields strategy',
});

const gapsOfSets = perView(() => new WeakMap<GitopsObject, Gap[]>());

export function applicationSetGaps(view: View, set: GitopsObject): Gap[] {
  const [{ spec }, placeAt] = [set.body, placesIn(view, set)];
  return memoize(gapsOfSets(view), set, () => [
    ...APPLICATION_SET_SETTINGS.gapsIn(spec, placeAt),
    ...watchedSettings(spec, ['ignoreApplicationDifferences'], placeAt),
  ]);
}

/** For an Application, or for an ApplicationSet that is read from its template. */
export function applicationGaps(view: View, object: GitopsObject, source: unknown): Gap[] {
  const isSet = object.kind === 'ApplicationSet';
  const holder = isSet ? ['template', 'spec'] : [];
  const spec = at(object.body, 'spec', ...holder);
  const placeAt = (keys: KeyPath) => placesIn(view, object)([...holder, ...keys]);
  const options = textsAt(spec, 'syncPolicy', 'syncOptions');
  const unknownOptions = options.flatMap((option, index): Gap[] => {
    const [, name] = /^(\w+)=/.exec(option) ?? [];
    if (!name || SYNC_OPTIONS.covers(name)) return [];
    const place = placeAt(['syncPolicy', 'syncOptions', index]);
    return [{ kind: 'unmodelled', setting: `the sync option ${name}`, value: option, place }];
  });
  // Without RespectIgnoreDifferences, ignoreDifferences affects only the diff, and not what a sync applies.
  const ignored = options.includes('RespectIgnoreDifferences=true') ? ['ignoreDifferences'] : [];
  return [
    ...(isSet ? applicationSetGaps(view, object) : []),
    ...APPLICATION_SETTINGS.gapsIn(spec, placeAt),
    ...unknownOptions,
    ...watchedSettings(spec, ['syncPolicy.managedNamespaceMetadata', 'sourceHydrator.syncSource', ...ignored], placeAt),
    ...watchedSettings(source, ['kustomize.version'], () => placeAt([])),
  ];
}
