// The text of a new addon, in the layout of awslabs/ai-on-eks.
import { hclString } from '../../../hcl/edit.ts';
import { parseVersion } from '../../../versions/version.ts';
import { yamlString } from '../../../yaml/data.ts';

export const PATTERNS = {
  A: 'static: a chart at a fixed version, with nothing to tune',
  B: 'templated version: a chart whose version is a variable',
  C: 'values file: as B, with Helm values that users edit',
  D: 'git source: a kustomization or plain manifests, whose version is a variable',
};
export type Pattern = keyof typeof PATTERNS;

export interface IgnoredDifference {
  group: string;
  kind: string;
  name: string | undefined;
  path: string;
}

/** One Application. An addon with separate CRDs has two, which share the variables of `addon`. */
export interface Scaffold {
  name: string;
  addon: string;
  pattern: Pattern;
  repository: string;
  /** The name of the chart or, for pattern D, the path in the repository. */
  chart: string;
  tag: string;
  namespace: string;
  dependsOn: readonly string[];
  finalizer: boolean;
  serverSideDiff: boolean;
  skipCrds: boolean;
  ignoreDifferences: readonly IgnoredDifference[];
}

const VALUES_COLUMN = 8;

export function snakeCase(name: string): string {
  return name.replaceAll('-', '_');
}

/** The variable holds the bare number, and the template holds upstream's prefix, such as `v`. */
function splitTag(tag: string): { prefix: string; bare: string } {
  return parseVersion(tag) ?? { prefix: '', bare: tag };
}

function lines(...parts: (string | false | undefined | readonly string[])[]): string {
  return `${parts.flatMap((part) => part || []).join('\n')}\n`;
}

export function applicationFile(scaffold: Scaffold): string {
  const { name, pattern, repository, chart, tag, namespace, finalizer, serverSideDiff, skipCrds, ignoreDifferences } =
    scaffold;
  const inTemplate = (yaml: string): string => (pattern === 'A' ? yaml : yaml.replace(/([$%])\{/g, '$1$1{'));
  const text = (value: string): string => inTemplate(yamlString(value));
  const revision =
    pattern === 'A'
      ? JSON.stringify(tag)
      : `${inTemplate(JSON.stringify(splitTag(tag).prefix)).slice(0, -1)}\${version}"`;
  const difference = ({ group, kind, name: own, path }: IgnoredDifference): string[] => [
    `    - group: ${text(group)}`,
    `      kind: ${text(kind)}`,
    ...(own ? [`      name: ${text(own)}`] : []),
    `      ${path.startsWith('/') ? 'jsonPointers' : 'jqPathExpressions'}:`,
    `        - ${text(path)}`,
  ];
  return lines(
    ['apiVersion: argoproj.io/v1alpha1', 'kind: Application'],
    ['metadata:', `  name: ${text(name)}`, '  namespace: argocd'],
    finalizer && ['  finalizers:', '    - resources-finalizer.argocd.argoproj.io'],
    serverSideDiff && ['  annotations:', '    argocd.argoproj.io/compare-options: ServerSideDiff=true'],
    ['spec:', '  project: default', '  source:', `    repoURL: ${text(repository)}`],
    `    ${pattern === 'D' ? 'path' : 'chart'}: ${text(chart)}`,
    `    targetRevision: ${revision}`,
    (skipCrds || pattern === 'C') && '    helm:',
    skipCrds && '      skipCrds: true',
    pattern === 'C' && ['      values: |', `${' '.repeat(VALUES_COLUMN)}\${user_values_yaml}`],
    ['  destination:', '    server: https://kubernetes.default.svc', `    namespace: ${text(namespace)}`],
    ['  syncPolicy:', '    automated:', '      prune: true', '      selfHeal: true'],
    ['    retry:', '      limit: 5'],
    ['      backoff:', '        duration: 5s', '        factor: 2', '        maxDuration: 3m'],
    ['    syncOptions:', '      - CreateNamespace=true', '      - ServerSideApply=true'],
    ignoreDifferences.length > 0 && ['  ignoreDifferences:', ...ignoreDifferences.flatMap(difference)],
  );
}

export function valuesFile({ name }: Scaffold): string {
  return `# Helm values for ${name}. Keep the {} while there are none: Terraform cannot decode an empty file.\n{}\n`;
}

export function resourceBlocks({ name, addon, pattern, dependsOn }: Scaffold): string {
  const [own, shared] = [snakeCase(name), snakeCase(addon)];
  const file = `"\${path.module}/argocd-addons/${name}.yaml"`;
  const keys =
    pattern === 'C'
      ? [
          `    version          = var.${shared}_version`,
          `    user_values_yaml = indent(${VALUES_COLUMN}, yamlencode(local.${own}_values))`,
        ]
      : [`    version = var.${shared}_version`];
  return lines(
    pattern === 'C' && [
      'locals {',
      `  ${own}_values = yamldecode(file("\${path.module}/helm-values/${name}.yaml"))`,
      '}',
      '',
    ],
    [`resource "kubectl_manifest" "${own}" {`, `  count = var.enable_${shared} ? 1 : 0`, ''],
    pattern === 'A' ? `  yaml_body = file(${file})` : [`  yaml_body = templatefile(${file}, {`, ...keys, '  })'],
    ['', '  depends_on = [', ...dependsOn.map((address) => `    ${address},`), '  ]', '}'],
  );
}

export function variableBlocks({ name, pattern, tag }: Scaffold, displayName: string): string {
  const variable = (label: string, description: string, type: string, value: string): string =>
    lines(
      `variable "${label}" {`,
      `  description = ${hclString(description)}`,
      `  type        = ${type}`,
      `  default     = ${value}`,
      '}',
    );
  const flag = variable(`enable_${snakeCase(name)}`, `Enable ${displayName}`, 'bool', 'false');
  return pattern === 'A'
    ? flag
    : `${flag}\n${variable(`${snakeCase(name)}_version`, `${displayName} version`, 'string', hclString(splitTag(tag).bare))}`;
}

export function tfvarsLines({ name, pattern, tag }: Scaffold): string[] {
  const version = pattern === 'A' ? [] : [`# ${snakeCase(name)}_version = ${hclString(splitTag(tag).bare)}`];
  return [`enable_${snakeCase(name)} = true`, ...version];
}
