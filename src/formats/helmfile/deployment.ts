// What helmfile gives to `helm upgrade` for a release.
import { truncate, unique, uniqueBy } from '../../base/collections.ts';
import { at, itemsAt, listAt, mappingAt, textAt, textsAt, type Mapping } from '../../data/access.ts';
import { isUnknown, unknownFrom } from '../../data/unknown.ts';
import { leavesOf, mapTexts } from '../../data/walk.ts';
import { kustomizationFiles } from '../../engines/kustomize/read/file.ts';
import { helmUpgrade, upgradeDeployment } from '../../gitops/helm-upgrade.ts';
import type { TemplateGap } from '../../gitops/partial-template.ts';
import {
  leftOut,
  manifestDeployment,
  unevaluated,
  type Deployment,
  type Gap,
  type HelmSettings,
  type Settings,
} from '../../model/deployment.ts';
import type { View } from '../../project/project.ts';
import { withoutCredentials } from '../../secrets/urls.ts';
import { dirname, join } from '../../tree/paths.ts';
import { Reader } from './reader.ts';
import { optionOf, releaseData, textOf, type Release } from './releases.ts';
import { bearingSettings, settingGaps, UNAPPLIED } from './settings.ts';
import { skipsMissingFiles, type State } from './state.ts';
import { releaseAround } from './unread.ts';
import { isImplicit, type Use } from './uses.ts';

/** A reference that helmfile hands to vals, which reads it from a vault or a cloud. */
const SECRET_REFERENCE = /ref\+[a-z\d]+:\/\//;

function withoutSecretReferences<T>(reader: Reader, file: string, value: T): T {
  return mapTexts(value, (text) => {
    if (!SECRET_REFERENCE.test(text)) return text;
    reader.gaps.push({ file, what: 'its ref+ values' });
    return unknownFrom(text);
  }) as T;
}

function valuesOf(reader: Reader, { state, spec }: Release): (string | Mapping)[] {
  const { file } = state;
  const prefix = textAt(spec, 'valuesPathPrefix') ?? '';
  return listAt(spec, 'values').flatMap((entry): (string | Mapping)[] => {
    if (typeof entry !== 'string') return [withoutSecretReferences(reader, file, mappingAt(entry))];
    const paths = reader.resolve(dirname(file), prefix + entry);
    if (paths.length === 0 && (!skipsMissingFiles(spec) || isUnknown(entry))) {
      reader.gaps.push({ file, what: `the values in ${withoutCredentials(entry)}`, digest: unknownFrom(entry) });
    }
    return paths.map((path) => {
      const text = reader.text(path) ?? '';
      if (!path.endsWith('.gotmpl') && !SECRET_REFERENCE.test(text)) return text;
      return withoutSecretReferences(reader, path, reader.values(path, releaseData(state, spec)));
    });
  });
}

function parametersOf(reader: Reader, { state: { file }, spec }: Release): NonNullable<HelmSettings['parameters']> {
  const escaped = (value: unknown): string => String(value).replace(/[{},]/g, '\\$&');
  return ['set', 'setString'].flatMap((key) =>
    listAt(withoutSecretReferences(reader, file, spec[key])).flatMap(
      (entry, index): NonNullable<HelmSettings['parameters']> => {
        const [name = '', value, path] = [textAt(entry, 'name'), at(entry, 'value') ?? '', textAt(entry, 'file')];
        const [items, isString] = [listAt(entry, 'values'), key === 'setString'];
        if (value !== '') return [{ name, value: escaped(value), isString }];
        if (!path) return items.length > 0 ? [{ name, value: `{${items.map(escaped).join()}}`, isString }] : [];
        const text = reader.text(reader.resolve(dirname(file), path)[0] ?? '/');
        if (text === undefined) reader.gaps.push({ file, what: `the file ${path}` });
        return text === undefined ? [] : [{ name, value: { path: `files/${key}-${index}`, bytes: Buffer.from(text) } }];
      },
    ),
  );
}

function inputsOf(reader: Reader, release: Release) {
  const { state } = release;
  const textsOf = (entries: unknown) =>
    textsAt([entries].flat()).flatMap((entry) =>
      reader.resolve(dirname(state.file), entry).map((path) => reader.text(path)),
    );
  for (const key of ['secrets', ...UNAPPLIED]) {
    const value = optionOf(release, key);
    if (itemsAt(value).length === 0) continue;
    const digest = unknownFrom(value, textsOf(value));
    reader.gaps.push({ file: state.file, what: `its ${key}`, digest });
  }
  return { values: valuesOf(reader, release), parameters: parametersOf(reader, release) };
}

function assignmentsIn(inputs: unknown): string[] {
  return leavesOf(inputs, 'items').map(({ path, value }) => `${path.join('.')}=${String(value)}`);
}

function gapsOf(state: State): TemplateGap[] {
  return [...state.parents, state].flatMap(({ gaps }) => gaps);
}

/** All that the render does not show: unknown inputs, and what the release gets only where those are set. */
function unseenInputs(reader: Reader, use: Use, inputs: Mapping, ownGaps: readonly TemplateGap[]): Gap[] {
  const { run, release, variants, variantStates } = use;
  // A template gap inside another release is reported with that release.
  const isOfAnother = ({ file, line }: TemplateGap): boolean => {
    const owner = line && file === release.state.file && releaseAround(reader.text(file) ?? '', line);
    const isOwner = ({ state, name, status }: Release) =>
      state === release.state && name === owner && status === 'installed';
    return owner !== release.name && run.releases.some(isOwner);
  };
  const seen = new Set(assignmentsIn({ ...bearingSettings(release), ...inputs }));
  const others = ownGaps.length === 0 && variants.length === 0 ? [] : variants.length > 0 ? variants : [release];
  const unseen = others
    .flatMap((other) => assignmentsIn({ ...bearingSettings(other), ...inputsOf(reader, other) }))
    .filter((assignment) => !seen.has(assignment));
  const gaps = [
    ...ownGaps,
    ...reader.gaps,
    ...variants.flatMap((other) => other.gaps),
    ...variantStates.flatMap(gapsOf),
  ];
  const digested = uniqueBy(
    gaps.filter((gap) => gap.digest && !isOfAnother(gap)),
    ({ digest }) => digest ?? '',
  );
  return [
    ...digested.flatMap(({ digest, file, line, what }) => unevaluated([digest], { file, line }, what)),
    ...[...[...seen].filter(isUnknown), ...unseen].flatMap((assignment) => {
      const [key = ''] = /^\w*/.exec(assignment) ?? [];
      const what = /^(values|parameters|unread)$/.test(key) ? 'one of its values' : `its setting ${key}`;
      return unevaluated([unknownFrom(assignment)], undefined, what);
    }),
  ];
}

/** Helmfile makes a chart of a directory that holds a kustomization or plain manifests. */
function settingsOfDirectory({ tree }: View, dir: string): Settings | undefined {
  if (tree.locate(join(dir, 'Chart.yaml'))) return undefined;
  return kustomizationFiles(tree, dir).length > 0
    ? { tool: 'kustomize', overrides: {} }
    : { tool: 'directory', recurse: true };
}

/** Undefined where helmfile leaves the release alone. */
export function deploymentOf(view: View, use: Use): Deployment | undefined {
  const { run, release, variants, reference, dir } = use;
  const { state, spec, name, namespace, status } = release;
  if (status === 'skipped') return undefined;
  const option = (key: string): unknown => optionOf(release, key);
  const context = [
    state.spec.kubeContext,
    spec.kubeContext,
    at(state.spec, 'environments', state.environment, 'kubeContext'),
    option('kubeContext'),
  ]
    .map((value) => textAt(value))
    .find(Boolean);
  const reader = new Reader(view.tree, run.assumesSet);
  const { values, parameters } = inputsOf(reader, release);
  const gaps = [...reader.gaps, ...release.gaps, ...gapsOf(state)];
  const [other, hookReader] = [new Reader(view.tree, true), new Reader(view.tree, true)];
  const ofSettings = uniqueBy(
    [release, ...variants].flatMap((variant) => settingGaps(hookReader, variant)),
    (gap) => JSON.stringify(gap),
  );
  const common = {
    id: `helmfile ${namespace ?? ''}/${name}${run.assumesSet ? ' (conditional)' : ''}`,
    name: `release ${name}`,
    place: { file: state.file },
    destination: context ? `${state.environment} (${context})` : state.environment,
    // Helmfile keeps no record, so a release that is no longer written stays installed.
    deployer: helmUpgrade('stays', {
      force: option('force') === true,
      skipCrds: option('skipCRDs') === true,
      takeOwnership: option('takeOwnership') === true,
      // Helm 4 applies server-side unless it is told not to.
      serverSide: textOf(option('serverSide')) !== 'false' && !/helm-?v?3/.test(textOf(state.spec.helmBinary)),
    }),
  };
  if (status === 'uninstalled') {
    return { ...manifestDeployment(name, []), ...common, gaps: ofSettings };
  }
  if (isImplicit(release) && gaps.length > 0) return undefined;

  const unseen = unseenInputs(other, use, { values, parameters }, gaps);
  const missing = truncate(unique(gaps.map(({ what }) => what)));
  const deployment = upgradeDeployment({
    ...common,
    content: reference ? { remote: reference.remote, dir: '.' } : { dir: dir ?? '.' },
    settings: {
      release: name,
      namespace,
      parameters,
      kubeVersion: textAt(spec, 'kubeVersion') ?? textAt(state.spec, 'kubeVersion'),
      apiVersions: textsAt(spec.apiVersions ?? state.spec.apiVersions),
      skipSchemaValidation: option('skipSchemaValidation') === true,
      reusesValues: option('reuseValues') === true ? 'always' : undefined,
    },
    values,
    inputs: unique([...reader.files, ...other.files, ...hookReader.files]),
    gaps: [
      ...leftOut(gaps.length > 0 ? [`The release ${name} is rendered without evaluating ${missing}.`] : []),
      ...unseen,
      ...ofSettings,
    ],
  });
  const settings = dir === undefined ? undefined : settingsOfDirectory(view, dir);
  return settings ? { ...deployment, spec: { ...deployment.spec, settings, fallback: undefined } } : deployment;
}
