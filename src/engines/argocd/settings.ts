// The settings that Argo CD gives the tool of a source.
import * as v from 'valibot';
import { byText } from '../../base/collections.ts';
import { isMapping, mappingAt, textAt, type Mapping } from '../../data/access.ts';
import { mergePatch } from '../../data/patch.ts';
import { mapTexts } from '../../data/walk.ts';
import {
  BuildFailure,
  type ArgoSettings,
  type Content,
  type HelmSettings,
  type Settings,
} from '../../model/deployment.ts';
import { join } from '../../tree/paths.ts';
import { dumpYaml, parseLoose } from '../../yaml/data.ts';
import { flag, list, mapping, section, text, texts } from '../../yaml/schema.ts';
import { numbersAsText, parseTyped } from '../../yaml/typed.ts';
import { requiredFile, valueFiles, type FileContext } from './value-files.ts';

// How Argo CD chooses the tool for a source.

const TOOLS = ['kustomize', 'helm', 'directory', 'plugin'] as const;
type Tool = (typeof TOOLS)[number];

/** The settings that Argo CD's NormalizeSource looks at. Others, such as `forceCommonLabels`, do not name a tool. */
const DECISIVE: Partial<Record<string, string>> = {
  kustomize:
    'namePrefix nameSuffix version namespace images replicas commonLabels commonAnnotations patches components ' +
    'kubeVersion apiVersions ignoreMissingComponents',
  helm:
    'version releaseName valueFiles parameters fileParameters values valuesObject passCredentials ' +
    'ignoreMissingValueFiles skipCrds skipTests skipSchemaValidation kubeVersion apiVersions namespace',
  directory: 'recurse jsonnet disableExtensionFilter include exclude',
};

function isSet(key: string, value: unknown): boolean {
  if (key === 'valuesObject') return isMapping(value);
  if (key === 'jsonnet') return Object.entries(mappingAt(value)).some((entry) => isSet(...entry));
  return value !== null && typeof value === 'object' ? Object.keys(value).length > 0 : Boolean(value);
}

/** Argo CD drops the settings of a tool if they are all zero, as in `directory: {recurse: false}`. */
function withoutZeroSettings(source: Mapping): Mapping {
  return Object.fromEntries(
    Object.entries(source).filter(
      ([tool, settings]) =>
        !TOOLS.some((known) => known === tool) ||
        (DECISIVE[tool]?.split(' ').some((key) => isSet(key, mappingAt(settings)[key])) ?? true),
    ),
  );
}

function toolOfFile(name: string): Tool | undefined {
  if (['kustomization.yaml', 'kustomization.yml', 'Kustomization'].includes(name)) return 'kustomize';
  return name.endsWith('Chart.yaml') ? 'helm' : undefined;
}

/** If the source names no tool, the last telling file in name order decides, so a kustomization beats Chart.yaml. */
function toolFor({ view: { tree }, dir }: Content, source: Mapping): Tool {
  const [named, second] = TOOLS.filter((tool) => isMapping(source[tool]));
  if (second) throw new BuildFailure(`Its source sets both ${named} and ${second}, which Argo CD refuses.`);
  const files = [...(tree.list(dir) ?? [])].flatMap(([name, type]) => (type === 'directory' ? [] : name));
  return (
    named ??
    files
      .sort(byText)
      .flatMap((name) => toolOfFile(name) ?? [])
      .at(-1) ??
    'directory'
  );
}

const helmSchema = section({
  releaseName: text,
  namespace: text,
  kubeVersion: text,
  apiVersions: texts,
  valueFiles: texts,
  ignoreMissingValueFiles: flag,
  values: text,
  valuesObject: mapping,
  parameters: list(section({ name: text, value: text, forceString: flag })),
  fileParameters: list(section({ name: text, path: text })),
  skipCrds: flag,
  skipTests: flag,
  skipSchemaValidation: flag,
});

const directorySchema = section({ recurse: flag, include: text, exclude: text, disableExtensionFilter: flag });

/** An override file is read as an Application is, so that the tag `1.10` keeps its text. */
function readOverrides(written: string, file: string): Mapping {
  return mappingAt(numbersAsText(parseTyped(written, file)[0], parseLoose(written, file)[0]));
}

/** Argo CD lays these files of the directory over the source. Outside its own namespace, names start with theirs. */
function withOverrideFiles({ view: { tree }, dir }: Content, source: Mapping, { application }: ArgoSettings): Mapping {
  const { namespace = 'argocd', name } = application;
  const isFile = (file: string): boolean => tree.locate(file)?.type === 'file';
  const own = [`${namespace}_${name}`, name].map((appName) => join(dir, `.argocd-source-${appName}.yaml`)).find(isFile);
  const files = [join(dir, '.argocd-source.yaml'), own ?? []].flat().filter(isFile);
  return mappingAt(files.map((file) => readOverrides(tree.text(file), file)).reduce<unknown>(mergePatch, source));
}

/** Argo CD expands its build environment in some settings, and never the variables of the process. */
export function expander(revision: string, { source, application, destinationNamespace, environment }: ArgoSettings) {
  const values: Mapping = {
    ARGOCD_APP_NAME: application.name,
    ARGOCD_APP_NAMESPACE: destinationNamespace,
    ARGOCD_APP_PROJECT_NAME: environment?.project,
    ARGOCD_APP_REVISION: revision,
    ARGOCD_APP_REVISION_SHORT: revision.slice(0, 7),
    ARGOCD_APP_REVISION_SHORT_8: revision.slice(0, 8),
    ARGOCD_APP_SOURCE_PATH: source.path,
    ARGOCD_APP_SOURCE_REPO_URL: environment?.repoURL,
    ARGOCD_APP_SOURCE_TARGET_REVISION: environment?.targetRevision,
  };
  return (value = ''): string =>
    value.replace(/\$(?:\$|(\w+)|\{(\w+)\})/g, (whole, bare?: string, braced?: string) =>
      whole === '$$' ? '$' : (textAt(values, bare ?? braced ?? '') ?? ''),
    );
}

function helmSettings(
  context: FileContext,
  written: unknown,
  { application, destinationNamespace }: ArgoSettings,
): HelmSettings {
  const helm = v.parse(helmSchema, written);
  const inline = helm.valuesObject ? dumpYaml(helm.valuesObject) : helm.values;
  return {
    ...helm,
    tool: 'helm',
    release: helm.releaseName ?? application.name ?? 'release',
    namespace: helm.namespace ?? destinationNamespace,
    includeCrds: !helm.skipCrds,
    values: [
      ...valueFiles(context, helm.valueFiles, helm.ignoreMissingValueFiles),
      ...(inline ? [{ path: 'inline-values.yaml', bytes: Buffer.from(inline) }] : []),
    ],
    parameters: [
      ...helm.parameters.map(({ name = '', value, forceString }) => ({
        name,
        value: context.expand(value),
        isString: forceString,
      })),
      ...helm.fileParameters.map(({ name = '', path }) => ({ name, value: requiredFile(context, path) })),
    ],
  };
}

export function sourceSettings(content: Content, settings: ArgoSettings): Settings {
  const { source: written, lent, isKustomizePlugin } = settings;
  // Argo CD normalizes the sources of an Application, but not the dry source of its hydrator.
  const normalized = settings.isDrySource ? written : withoutZeroSettings(written);
  const source = withOverrideFiles(content, normalized, settings);
  const tool = toolFor(content, source);
  const expand = expander(content.revision, settings);
  if (tool === 'plugin') {
    if (isKustomizePlugin && textAt(source, 'plugin', 'name') === textAt(written, 'plugin', 'name')) {
      return { tool: 'kustomize', overrides: {} };
    }
    throw new BuildFailure('Its source is a config management plugin, which addonpin does not run.');
  }
  if (tool === 'helm') return helmSettings({ content, expand, lent }, source.helm, settings);
  if (tool === 'directory') return { ...v.parse(directorySchema, source.directory), tool };
  const overrides = mappingAt(source.kustomize);
  const keys = ['images', 'commonLabels', ...(overrides.commonAnnotationsEnvsubst ? ['commonAnnotations'] : [])];
  const expanded = keys.map((key) => [key, mapTexts(overrides[key], expand)]);
  return { tool, overrides: { ...overrides, ...Object.fromEntries(expanded) } };
}
