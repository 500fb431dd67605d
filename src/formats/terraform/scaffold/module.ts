// Adds the files and blocks of a new addon to a module, without changing existing content.
import { Failure } from '../../../base/failure.ts';
import { appended } from '../../../hcl/edit.ts';
import { suggestion } from '../../../project/config.ts';
import type { DraftView, View } from '../../../project/project.ts';
import { basename, join } from '../../../tree/paths.ts';
import { Evaluator } from '../evaluate.ts';
import { argoCdRelease } from '../lint.ts';
import { moduleAt, type Module } from '../module.ts';
import { configurationOf } from '../target.ts';
import { applicationFile, resourceBlocks, snakeCase, valuesFile, variableBlocks, type Scaffold } from './files.ts';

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
      [name, ...addresses].find((one) => module.resources.has(one)) ??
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
      [`${name}.tofu`, `${name}.tf`].map((one) => join(dir, one)).find((path) => tree.locate(path)) ??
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
