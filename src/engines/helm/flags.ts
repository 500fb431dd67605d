import { once } from '../../base/collections.ts';
import { BuildFailure, type HelmFile, type HelmSettings } from '../../model/deployment.ts';
import { dumpYaml } from '../../yaml/data.ts';

function parameterFlag({ name, value, isString, isVerbatim }: NonNullable<HelmSettings['parameters']>[number]): string {
  if (typeof value === 'string') {
    const escaped = isVerbatim || /^\{.*\}$/s.test(value) ? value : value.replace(/(?<!\\),/g, '\\,');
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

/** Each layer is the text of a values file, or its values. */
export function valuesFilesOf(layers: readonly unknown[]): HelmFile[] {
  return layers.map((layer, index) => {
    // The YAML is written lazily, because every release of a repository is described but few are rendered.
    const bytes = once(() => Buffer.from(typeof layer === 'string' ? layer : dumpYaml(layer)));
    return {
      path: `values/${index}.yaml`,
      get bytes() {
        return bytes();
      },
    };
  });
}
