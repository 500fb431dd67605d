// Adds the files and blocks of a new addon to a module, in the layout of awslabs/ai-on-eks. Existing content stays.
import { Failure } from '../../../base/failure.ts';
import { appended, hclString } from '../../../hcl/edit.ts';
import { suggestion } from '../../../project/config.ts';
import type { DraftView, View } from '../../../project/project.ts';
import { basename, join } from '../../../tree/paths.ts';
import { parseVersion } from '../../../versions/version.ts';
import { yamlString } from '../../../yaml/data.ts';
import { Evaluator } from '../evaluate.ts';
import { argoCdRelease } from '../lint.ts';
import { moduleAt, type Module } from '../module.ts';
import { configurationOf } from '../target.ts';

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

function applicationFile(scaffold: Scaffold): string {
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

function resourceBlocks({ name, addon, pattern, dependsOn }: Scaffold): string {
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

function variableBlocks({ name, pattern, tag }: Scaffold, displayName: string): string {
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

/** The name must be valid for both a Terraform resource and a Kubernetes object. */
export function checkName(name: string): void {
  if (/^[a-z][a-z\d]*(-[a-z\d]+)*$/.test(name) && name.length <= 53) return;
  const why = /^\d/.test(name)
    ? 'Terraform allows no name that starts with a digit'
    : 'it must be lower-case words joined by dashes, 53 characters at most';
  throw new Failure(`"${name}" cannot be the name of an addon: ${why}.`);
}

export function readableModule(view: View, dir: string): Module {
  const module = moduleAt(view, dir);
  if (module.problems[0]) throw module.problems[0];
  if (module.files.length === 0) {
    throw new Failure(`${dir} holds no Terraform module.`, { remedy: 'Name the module with --dir.' });
  }
  return module;
}

export function checkFree(view: View, module: Module, names: readonly string[]): void {
  const evaluator = new Evaluator(view, module, new Map());
  const installed = (configurationOf(view, module.dir)?.addons ?? []).flatMap(({ file }) =>
    file ? [{ file, text: view.tree.text(file) }] : [],
  );
  for (const name of names) {
    const snake = snakeCase(name);
    const block =
      module.resources.get(`kubectl_manifest.${snake}`) ??
      module.variables.get(`enable_${snake}`) ??
      module.variables.get(`${snake}_version`) ??
      module.locals.get(`${snake}_values`);
    const file =
      ['argocd-addons', 'helm-values']
        .map((dir) => join(module.dir, dir, `${name}.yaml`))
        .find((path) => view.tree.isTaken(path)) ??
      installed.find(({ text }) => new RegExp(`^  name: ["']?${name}["']?\\s*$`, 'm').test(text))?.file;
    const place = block ? evaluator.placeOf(block) : file && { file };
    if (place) {
      throw new Failure(`The name ${name} is in use here already.`, {
        place,
        remedy: 'Choose another name, or move the existing addon with `addonpin pin`.',
      });
    }
  }
}

/** The addresses for `depends_on`: Argo CD's release, and then each addon, found by its resource, file or chart. */
export function dependenciesOf(view: View, module: Module, names: readonly string[]): string[] {
  const argoCd = argoCdRelease(new Evaluator(view, module, new Map()));
  if (!argoCd) {
    throw new Failure(`${module.dir} has no helm_release for Argo CD, which every Application must depend on.`, {
      remedy: 'Name the module that has it with --dir.',
    });
  }
  const addons = configurationOf(view, module.dir)?.addons ?? [];
  const find = (name: string): string => {
    const labels = [snakeCase(name), `${snakeCase(name)}_yaml`];
    const addresses = ['kubectl_manifest', 'helm_release'].flatMap((type) => labels.map((label) => `${type}.${label}`));
    const address =
      [name, ...addresses].find((address) => module.resources.has(address)) ??
      addons.find(
        ({ file, versions }) =>
          basename(file ?? '') === `${name}.yaml` || versions.some(({ remote }) => remote.addon === name),
      )?.address;
    if (address) return address;
    const known = addons.map(({ block }) => (block.labels[1] ?? '').replaceAll('_', '-'));
    throw new Failure(`${module.dir} has no addon ${name} to depend on.`, { remedy: suggestion(name, known) });
  };
  return [...new Set([argoCd, ...names.map(find)])];
}

/** The last of `scaffolds` is the addon's main Application. */
export function writeScaffolds(
  { tree }: DraftView,
  dir: string,
  scaffolds: readonly Scaffold[],
  displayName: string,
): void {
  const append = (name: string, text: string): void => {
    // OpenTofu would not read a .tf file beside a .tofu file of that name.
    const file =
      [`${name}.tofu`, `${name}.tf`].map((fileName) => join(dir, fileName)).find((path) => tree.locate(path)) ??
      join(dir, `${name}.tf`);
    tree.write(file, appended(tree.locate(file) ? tree.text(file) : '', text));
  };
  for (const scaffold of scaffolds) {
    tree.write(join(dir, 'argocd-addons', `${scaffold.name}.yaml`), applicationFile(scaffold));
    if (scaffold.pattern === 'C') tree.write(join(dir, 'helm-values', `${scaffold.name}.yaml`), valuesFile(scaffold));
    append('argocd_addons', resourceBlocks(scaffold));
    if (scaffold.name === scaffold.addon) append('variables', variableBlocks(scaffold, displayName));
  }
}
