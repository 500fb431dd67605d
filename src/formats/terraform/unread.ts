// Changes to the code that feeds Terraform and is not evaluated: JSON syntax, and Terragrunt's files.
import { isDeepStrictEqual } from 'node:util';
import { mappingAt } from '../../data/access.ts';
import type { Finding } from '../../kube/finding.ts';
import type { States } from '../../model/format.ts';
import { isIgnored } from '../../project/policy.ts';
import type { View } from '../../project/project.ts';
import { basename, dirname, isWithin } from '../../tree/paths.ts';
import { parseJson } from '../../yaml/data.ts';
import { ADDON_MODULE, addonModules, CLUSTER_RESOURCE, JSON_CODE, moduleAt } from './module.ts';
import { codeOf } from './opaque.ts';
import { configurationOf, terraformTargets } from './target.ts';

function codeIn(view: View, file: string): string {
  return view.tree.locate(file)?.type === 'file' ? codeOf({ view }, { file, start: 0, end: Infinity }) : '';
}

/** The parts of a file in JSON syntax that may reach a cluster. Its variables are evaluated. */
function jsonInputs(view: View, file: string): unknown {
  if (!codeIn(view, file)) return [];
  const { files, jsonFiles } = moduleAt(view, dirname(file));
  const code = [...files, ...jsonFiles].map((path) => view.tree.text(path)).join('\n');
  const isFeeding =
    code.split('"').some((word) => CLUSTER_RESOURCE.test(word)) ||
    /"source"\s*:\s*"\./.test(code) ||
    [...code.matchAll(/"source"\s*:\s*"([^"]*)/g)].some(([, source = '']) => ADDON_MODULE.test(source)) ||
    terraformTargets(view).some((target) => configurationOf(view, target)?.inputs.includes(file));
  if (!isFeeding) return [];
  return Object.entries(mappingAt(parseJson(view.tree.text(file)))).flatMap(([section, body]): unknown[] => {
    if (['//', 'variable', 'terraform'].includes(section)) return [];
    if (section !== 'resource' || Array.isArray(body)) return [[section, body]];
    return Object.entries(mappingAt(body)).filter(([type]) => CLUSTER_RESOURCE.test(type) || code.includes(`${type}.`));
  });
}

/** The code of a Terragrunt file, if a unit that may include it may install addons. */
function terragruntInputs(view: View, file: string): string {
  const units = view.tree.files().filter((unit) => basename(unit) === 'terragrunt.hcl');
  const modules = addonModules(view);
  const mayInstall = (unit: string): boolean => {
    const code = codeIn(view, unit);
    if (!isWithin(unit, dirname(file)) && !code.includes(basename(file))) return false;
    const [, source] = /terraform\{[^]*?source="([^"]*)"/.exec(code + codeIn(view, file)) ?? [];
    if (source === undefined) return modules.length > 0 || ADDON_MODULE.test(unit);
    const name = basename(source.replace(/\/*(\?.*)?$/, ''));
    return ADDON_MODULE.test(source) || modules.some((dir) => basename(dir) === name || /^\.+$|\$/.test(name));
  };
  return units.some(mayInstall) ? codeIn(view, file) : '';
}

export function unevaluatedCode({ before, after }: States, file: string): Finding[] {
  const isTerragrunt = /(?<!\.(lock|tftest|pkr|tflint))\.hcl$/.test(file);
  if ((!isTerragrunt && !JSON_CODE.test(file)) || isIgnored(after.config, file)) return [];
  const inputsIn = isTerragrunt ? terragruntInputs : jsonInputs;
  if (isDeepStrictEqual(inputsIn(before, file), inputsIn(after, file))) return [];
  const what = isTerragrunt ? "Terragrunt's files" : "Terraform's JSON syntax";
  const message = `${basename(file)} has changed and may feed an addon, but addonpin does not evaluate ${what}.`;
  return [{ rule: 'partial-render', severity: 'warning', message, remedy: 'Review that change with a plan.', file }];
}
