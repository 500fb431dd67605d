import { parseManifests } from '../../kube/parse.ts';
import { BuildFailure, type Content, type HelmSettings, type Rendering } from '../../model/deployment.ts';
import type { Snapshot } from '../../sources/remote.ts';
import { join } from '../../tree/paths.ts';
import type { Mapping } from '../../yaml/data.ts';
import { helmTemplate } from '../chart/run.ts';
import { chartFiles, type Dependency } from './chart-files.ts';
import { splitOutput } from './crds.ts';
import { mergedDefaults } from './defaults.ts';
import { postRender } from './post-render.ts';

/** Gives a chart dependency that the repository does not hold. */
export type FetchDependency = (dependency: Dependency) => Promise<Snapshot>;

function parameterFlag({ name, value, isString }: NonNullable<HelmSettings['parameters']>[number]): string {
  if (typeof value === 'string') {
    const escaped = /^\{.*\}$/s.test(value) ? value : value.replace(/(?<!\\),/g, '\\,');
    return `--set${isString ? '-string' : ''}=${name}=${escaped}`;
  }
  // A comma would start another pair, which could name any file of this machine.
  if (/[,=]/.test(name) || value.path.includes(',')) {
    throw new BuildFailure(`The file parameter ${name} holds a comma or an equals sign.`);
  }
  return `--set-file=${name}=${value.path}`;
}

/** Each flag is one word, `--flag=value`, so that no value can be taken for a flag. */
export function helmFlags(settings: HelmSettings): string[] {
  const { namespace, kubeVersion, apiVersions = [], values, parameters = [] } = settings;
  return [
    namespace && `--namespace=${namespace}`,
    kubeVersion && `--kube-version=${kubeVersion}`,
    ...apiVersions.map((version) => `--api-versions=${version}`),
    settings.skipTests && '--skip-tests',
    settings.skipSchemaValidation && '--skip-schema-validation',
    settings.includeCrds && '--include-crds',
    // Helm reads this flag as a line of CSV.
    ...values.map(({ path }) => `--values=${/[",]/.test(path) ? `"${path.replaceAll('"', '""')}"` : path}`),
    ...parameters.map(parameterFlag),
  ].flatMap((flag) => flag || []);
}

export async function renderChart(
  { view, dir }: Content,
  settings: HelmSettings,
  fetchDependency: FetchDependency,
): Promise<Rendering> {
  const { files, lacking } = chartFiles(view.tree, dir, 'chart');
  for (const dependency of lacking) {
    const { tree, entry } = await fetchDependency(dependency);
    const inner = chartFiles(tree, entry, join(dependency.dir, 'charts', `dependency-${files.size}`));
    for (const [file, bytes] of inner.files) files.set(file, bytes);
  }
  for (const file of [...settings.values, ...(settings.parameters ?? []).map(({ value }) => value)]) {
    if (typeof file !== 'string') files.set(join(file.path), file.bytes);
  }
  if (settings.defaults?.length) files.set('chart/values.yaml', mergedDefaults(settings.defaults));
  const { release, postRenderers = [] } = settings;
  const output = await helmTemplate({ files, chart: 'chart', release, flags: helmFlags(settings) });
  const parts = splitOutput(output, files);
  const templates = await postRender(parts.templates, postRenderers, release);
  const text = postRenderers.length > 0 ? Buffer.concat([parts.crds, Buffer.from('---\n'), templates]) : output;
  return {
    text,
    get fromCrds() {
      const parse = (bytes: Buffer) => parseManifests(bytes, `the render of ${release}`);
      if (parts.crds.length === 0) return new Set<Mapping>();
      // The templates are counted, because the CRDs are far larger.
      return new Set(parse(text).slice(0, parse(text).length - parse(templates).length));
    },
    mayVary: true,
  };
}
