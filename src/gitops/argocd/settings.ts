// How Argo CD chooses the tool for a source, and the settings that it gives the tool.
import * as v from 'valibot';
import { kustomizationFiles } from '../../engines/kustomize/read/file.ts';
import { BuildFailure, type Content, type HelmFile, type HelmSettings, type Settings } from '../../model/deployment.ts';
import { join, leavesTree } from '../../tree/paths.ts';
import { dumpYaml, isMapping, mappingAt, textAt, type Mapping } from '../../yaml/data.ts';
import { mapTexts, mergePatch } from '../../yaml/transform.ts';
import { parseTyped } from '../../yaml/typed.ts';
import { directorySchema, helmSchema, type Application, type Source } from './schema.ts';
import { splitValuesFile } from './sources.ts';

const TOOLS = ['kustomize', 'helm', 'directory', 'plugin'] as const;

/** The values files that other sources of the Application lend, by their `$ref/path` spelling. */
export type LentFiles = ReadonlyMap<string, HelmFile>;

/** Argo CD lays these files of the directory over the source. Outside its own namespace, names start with theirs. */
function withOverrideFiles({ view: { tree }, dir }: Content, source: Source, { metadata }: Application): Mapping {
  const { namespace = 'argocd', name } = metadata;
  const isFile = (file: string): boolean => tree.locate(file)?.type === 'file';
  const own = [`${namespace}_${name}`, name].map((one) => join(dir, `.argocd-source-${one}.yaml`)).find(isFile);
  const files = [join(dir, '.argocd-source.yaml'), own ?? []].flat().filter(isFile);
  return mappingAt(files.map((file) => parseTyped(tree.text(file), file)[0] ?? {}).reduce(mergePatch, source));
}

/** Argo CD expands its build environment in some settings, and never the variables of the process. */
function expander({ revision }: Content, source: Source, { metadata, spec }: Application) {
  const values: Mapping = {
    ARGOCD_APP_NAME: metadata.name,
    ARGOCD_APP_NAMESPACE: spec.destination.namespace,
    ARGOCD_APP_PROJECT_NAME: spec.project,
    ARGOCD_APP_REVISION: revision,
    ARGOCD_APP_REVISION_SHORT: revision.slice(0, 7),
    ARGOCD_APP_REVISION_SHORT_8: revision.slice(0, 8),
    ARGOCD_APP_SOURCE_PATH: source.path,
    ARGOCD_APP_SOURCE_REPO_URL: source.repoURL,
    ARGOCD_APP_SOURCE_TARGET_REVISION: source.targetRevision,
  };
  return (value = ''): string =>
    value.replace(/\$(?:\$|(\w+)|\{(\w+)\})/g, (whole, bare?: string, braced?: string) =>
      whole === '$$' ? '$' : (textAt(values, bare ?? braced ?? '') ?? ''),
    );
}

function helmSettings(
  { view: { tree }, dir, root, fromRoot }: Content,
  written: unknown,
  { metadata, spec }: Application,
  { expand, lent }: { expand: (value?: string) => string; lent: LentFiles },
): HelmSettings {
  const helm = v.parse(helmSchema, written);
  const find = (spelled: string): HelmFile | undefined => {
    if (splitValuesFile(spelled).ref) return lent.get(spelled);
    const name = expand(spelled);
    if (name.includes('://')) throw new BuildFailure(`The values file ${name} is a URL, whose content no lock holds.`);
    const path = tree.locate(join(name.startsWith('/') ? root : dir, `./${name}`))?.path;
    const bytes = path && !leavesTree(fromRoot(path)) ? tree.read(path) : undefined;
    if (!bytes && /[*?[]/.test(name)) throw new BuildFailure(`${name} is a pattern; name each file in its place.`);
    return bytes && { path: `./repository/${fromRoot(path ?? '')}`, bytes };
  };
  const required = (name = ''): HelmFile => {
    const file = find(name);
    if (!file) throw new BuildFailure(`The file ${name}, which its helm settings name, does not exist.`);
    return file;
  };
  const inline = helm.valuesObject ? dumpYaml(helm.valuesObject) : helm.values;
  return {
    ...helm,
    tool: 'helm',
    release: helm.releaseName ?? metadata.name ?? 'release',
    namespace: helm.namespace ?? spec.destination.namespace,
    includeCrds: !helm.skipCrds,
    values: [
      ...helm.valueFiles.flatMap((name) => (helm.ignoreMissingValueFiles ? (find(name) ?? []) : required(name))),
      ...(inline ? [{ path: 'inline-values.yaml', bytes: Buffer.from(inline) }] : []),
    ],
    parameters: [
      ...helm.parameters.map(({ name = '', value, forceString }) => ({
        name,
        value: expand(value),
        isString: forceString,
      })),
      ...helm.fileParameters.map(({ name = '', path }) => ({ name, value: required(path) })),
    ],
  };
}

export function sourceSettings(content: Content, written: Source, application: Application, lent: LentFiles): Settings {
  const { view, dir } = content;
  const source = withOverrideFiles(content, written, application);
  const [named, second] = TOOLS.filter((tool) => isMapping(source[tool]));
  if (second) throw new BuildFailure(`Its source sets both ${named} and ${second}, which Argo CD refuses.`);
  const isChart = view.tree.locate(join(dir, 'Chart.yaml'));
  const tool = named ?? (isChart ? 'helm' : kustomizationFiles(view.tree, dir)[0] ? 'kustomize' : 'directory');
  const expand = expander(content, written, application);
  if (tool === 'plugin') {
    throw new BuildFailure('Its source is a config management plugin, which addonpin does not run.');
  }
  if (tool === 'helm') return helmSettings(content, source.helm, application, { expand, lent });
  if (tool === 'directory') return { ...v.parse(directorySchema, source.directory), tool };
  const overrides = mappingAt(source.kustomize);
  const keys = ['images', 'commonLabels', ...(overrides.commonAnnotationsEnvsubst ? ['commonAnnotations'] : [])];
  const expanded = keys.map((key) => [key, mapTexts(overrides[key], expand)]);
  return { tool, overrides: { ...overrides, ...Object.fromEntries(expanded) } };
}
