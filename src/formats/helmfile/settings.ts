// Accounts for the settings of a helmfile that its render does not show.
import { at, listAt, textsAt, withoutKeys, type Mapping } from '../../data/access.ts';
import { unknownFrom } from '../../data/unknown.ts';
import { leavesOf, mapTexts } from '../../data/walk.ts';
import { KnownSettings } from '../../gitops/read/known-settings.ts';
import { unevaluated, type Gap } from '../../model/deployment.ts';
import { dirname } from '../../tree/paths.ts';
import type { Reader } from './reader.ts';
import { optionOf, releaseData, textOf, type Release } from './releases.ts';

/** The fields that change the output through another program. */
export const UNAPPLIED = [
  'postRenderer',
  'postRendererArgs',
  'jsonPatches',
  'strategicMergePatches',
  'transformers',
  'dependencies',
  'forceNamespace',
];

/** Options that can be set on a release or in `helmDefaults`. */
const OPTIONS = `kubeContext devel force skipCRDs takeOwnership serverSide reuseValues skipSchemaValidation
  ${UNAPPLIED.join(' ')}`;
const IDLE = `verify verifyTemplate keyring insecureSkipTLSVerify plainHttp wait waitTemplate waitRetries waitForJobs
  timeout atomic rollbackOnFailure cleanupOnFail historyMax deleteWait deleteTimeout skipDeps skipRefresh diffArgs
  templateArgs suppressDiff suppressOutputLineRegex disableAutoDetectedKubeVersionForDiff disableValidation
  disableValidationOnInstall disableOpenAPIValidation syncReleaseLabels trackMode trackTimeout trackLogs trackFailedLogs
  trackKinds skipKinds trackResources trackFailOnError helmStuckGrace kubedogQPS kubedogBurst missingFileHandlerConfig
  needs createNamespace recreatePods unitTests description forceGoGetter llm tillerless tillerNamespace`;
/** addonpin cannot predict the effect of these settings, so it reports only when one of them changes. */
const WATCHED = 'hooks helmBinary kustomizeBinary forceConflicts cascade enableDNS';

const words = (text: string): string[] => text.trim().split(/\s+/);
const under = (parent: string, keys: string): string => keys.replace(/\S+/g, `${parent}.$&`);

const RELEASE_SETTINGS = new KnownSettings({
  modelled: `${OPTIONS} ${WATCHED} name namespace chart directory version installed installedTemplate condition
    conditionTemplate labels inherit values valuesTemplate valuesPathPrefix secrets set setString setTemplate apiVersions
    kubeVersion missingFileHandler`,
  noBearing: IDLE,
});
const FILE_SETTINGS = new KnownSettings({
  modelled: `${WATCHED} ${under('helmDefaults', `${OPTIONS} ${WATCHED} args syncArgs`)} values environments bases
    helmfiles repositories releases templates defaultInherit kubeContext namespace commonLabels apiVersions kubeVersion
    missingFileHandler lockFilePath`,
  noBearing: `${IDLE} ${under('helmDefaults', IDLE)}`,
});
const IDLE_FLAG = /^--(wait|wait-for-jobs|timeout|atomic|rollback-on-failure|cleanup-on-fail|history-max|debug)(=|$)/;

/** The settings that can decide what a release gets, other than those that reach it as values or through a template. */
export function bearingSettings({ state, written, spec }: Release): Mapping {
  const without = (settings: unknown, keys: string): Mapping => withoutKeys(settings, words(keys));
  const { helmDefaults, releases, environments } = state.spec;
  const notMaps = (value: unknown): unknown[] => [value].flat().filter((item) => typeof item === 'string');
  return {
    ...without(spec, `${IDLE} ${WATCHED} labels values set setString`),
    unread: [written.values, written.set, written.setString, releases, environments].flatMap(notMaps),
    condition: [spec.condition, at(state.values, ...textOf(spec.condition).split('.'))],
    helmDefaults: typeof helmDefaults === 'string' ? helmDefaults : without(helmDefaults, IDLE),
    helmfile: without(state.spec, `${IDLE} values environments releases templates repositories helmfiles helmDefaults`),
  };
}

/** A hook is a template, and may name scripts of the project. */
function digestOf(reader: Reader, { state, spec }: Release, setting: unknown): string {
  const place = { file: state.file, dir: dirname(state.file) };
  const filled = mapTexts(setting, (text) => reader.expand(text, releaseData(state, spec), place));
  const paths = leavesOf(filled, 'items').flatMap(
    ({ value }) => String(value).match(/[\w./-]*\w[./]\w[\w./-]*|\.\/\w+/g) ?? [],
  );
  const scripts = paths.flatMap((path) => reader.resolve(place.dir, path)).map((file) => reader.digestOf(file));
  return unknownFrom(filled, scripts);
}

export function settingGaps(reader: Reader, release: Release): Gap[] {
  const { state, spec } = release;
  const place = { file: state.file };
  const watched = words(WATCHED).flatMap((key) => {
    const outer = [...state.parents, state].map((above) => above.spec[key]);
    const settings = [optionOf(release, key), ...outer].flatMap((value) => value ?? []);
    return settings.length > 0
      ? unevaluated([digestOf(reader, release, { [key]: settings })], place, `its ${key}`)
      : [];
  });
  const selectors = state.parents.flatMap((parent) =>
    listAt(parent.spec, 'helmfiles').filter((entry) => listAt(entry, 'selectors').length > 0),
  );
  const selection = [selectors.map((entry) => at(entry, 'selectors')), spec.labels, state.spec.commonLabels];
  const flags = ['args', 'syncArgs'].flatMap((key): Gap[] => {
    const value = textsAt(state.spec, 'helmDefaults', key).flatMap(words);
    const isIdle = value.every((word) => IDLE_FLAG.test(word) || /^\d\w*$/.test(word));
    return isIdle ? [] : [{ kind: 'unmodelled', setting: `helmDefaults.${key}`, value, place }];
  });
  return [
    ...watched,
    ...unevaluated(
      selectors.length > 0 ? [unknownFrom(selection)] : [],
      place,
      'the selectors and labels that pick it',
    ),
    ...flags,
    ...RELEASE_SETTINGS.gapsIn(spec, () => place),
    ...FILE_SETTINGS.gapsIn(state.spec, () => place),
  ];
}
