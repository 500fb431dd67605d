// The settings that Argo CD gives the tool of a source.
import * as v from 'valibot';
import { once } from '../../base/collections.ts';
import { BuildFailure, type Content, type HelmSettings, type Settings } from '../../model/deployment.ts';
import { join } from '../../tree/paths.ts';
import { dumpYaml, mappingAt, parseLoose, textAt, type Mapping } from '../../yaml/data.ts';
import { mapTexts, mergePatch } from '../../yaml/transform.ts';
import { parseTyped } from '../../yaml/typed.ts';
import { objectsAmong } from '../read/objects.ts';
import { directorySchema, helmSchema, type Application, type Source } from './schema.ts';
import { toolFor, withoutZeroSettings } from './tool.ts';
import { requiredFile, valueFiles, type FileContext, type LentFiles } from './value-files.ts';

/** An override file is a part of an Application, and is read as one, so that the tag `1.10` keeps its text. */
function readOverrides(text: string, file: string): Mapping {
  const application = ([source]: unknown[]) => [{ apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', source }];
  const [object] = objectsAmong(
    application(parseTyped(text, file)),
    file,
    once(() => application(parseLoose(text, file))),
  );
  return mappingAt(object?.body, 'source');
}

/** Argo CD lays these files of the directory over the source. Outside its own namespace, names start with theirs. */
function withOverrideFiles({ view: { tree }, dir }: Content, source: Mapping, { metadata }: Application): Mapping {
  const { namespace = 'argocd', name } = metadata;
  const isFile = (file: string): boolean => tree.locate(file)?.type === 'file';
  const own = [`${namespace}_${name}`, name].map((one) => join(dir, `.argocd-source-${one}.yaml`)).find(isFile);
  const files = [join(dir, '.argocd-source.yaml'), own ?? []].flat().filter(isFile);
  return mappingAt(files.map((file) => readOverrides(tree.text(file), file)).reduce<unknown>(mergePatch, source));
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

function helmSettings(context: FileContext, written: unknown, { metadata, spec }: Application): HelmSettings {
  const helm = v.parse(helmSchema, written);
  const inline = helm.valuesObject ? dumpYaml(helm.valuesObject) : helm.values;
  return {
    ...helm,
    tool: 'helm',
    release: helm.releaseName ?? metadata.name ?? 'release',
    namespace: helm.namespace ?? spec.destination.namespace,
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

export function sourceSettings(
  content: Content,
  written: Source,
  application: Application,
  lent: LentFiles,
  isKustomizePlugin = false,
): Settings {
  // Argo CD normalizes the sources of an Application, but not the dry source of its hydrator.
  const normalized = application.spec.sourceHydrator ? written : withoutZeroSettings(written);
  const source = withOverrideFiles(content, normalized, application);
  const tool = toolFor(content, source);
  const expand = expander(content, written, application);
  if (tool === 'plugin') {
    if (isKustomizePlugin && textAt(source, 'plugin', 'name') === textAt(written, 'plugin', 'name')) {
      return { tool: 'kustomize', overrides: {} };
    }
    throw new BuildFailure('Its source is a config management plugin, which addonpin does not run.');
  }
  if (tool === 'helm') return helmSettings({ content, expand, lent }, source.helm, application);
  if (tool === 'directory') return { ...v.parse(directorySchema, source.directory), tool };
  const overrides = mappingAt(source.kustomize);
  const keys = ['images', 'commonLabels', ...(overrides.commonAnnotationsEnvsubst ? ['commonAnnotations'] : [])];
  const expanded = keys.map((key) => [key, mapTexts(overrides[key], expand)]);
  return { tool, overrides: { ...overrides, ...Object.fromEntries(expanded) } };
}
