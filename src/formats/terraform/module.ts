// The modules and tfvars files of a project.
import { groupBy, groupByEach } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { dataAsExpression } from '../../hcl/data.ts';
import { parseHcl } from '../../hcl/parse.ts';
import type { Attribute, Block, Expression } from '../../hcl/syntax.ts';
import { matchesPath } from '../../project/policy.ts';
import { perView, perViewAndKey, type View } from '../../project/project.ts';
import { dirname, isWithin, join } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';

export interface Module {
  dir: string;
  files: string[];
  variables: Map<string, Block>;
  locals: Map<string, Attribute>;
  /** By address, such as `helm_release.argocd`. */
  resources: Map<string, Block>;
  /** Its `module` blocks. */
  calls: Block[];
  /** Its `data` blocks by address, such as `data.http.crds`. */
  dataSources: Map<string, Block>;
  outputs: Map<string, Block>;
  providers: Block[];
  /** Its files in JSON syntax. */
  jsonFiles: string[];
  /** Its `moved` and `removed` blocks. */
  refactorings: Block[];
  problems: Failure[];
}

const EXAMPLE = /(^|\/)(examples?|tests)(\/|$)/;
const CODE = /\.(tf|tofu)$/;
export const JSON_CODE = /\.(tf|tofu)\.json$/;
/** The start of the types of the resources that act on a cluster. */
export const CLUSTER_RESOURCE = /^(kubernetes|kubectl|helm|kustomization|argocd|flux)_/;
/** The source of a module that installs something into a cluster. */
export const ADDON_MODULE = /helm|addons?\b|argo-?cd|flux/i;
export const TFVARS = /\.tfvars(\.json)?$/;

export function mentionsTerraform(tree: Tree): boolean {
  return tree.files().some((file) => CODE.test(file));
}

function namesIn(tree: Tree, dir: string): string[] {
  return [...(tree.list(dir)?.keys() ?? [])];
}

/** OpenTofu prefers `x.tofu` to `x.tf`, and override files come last. */
function codeFiles(tree: Tree, dir: string): string[] {
  const names = namesIn(tree, dir)
    .filter((name) => CODE.test(name) && !name.startsWith('.'))
    .sort();
  const isOverride = (name: string): number => Number(/(^|_)override\.\w+$/.test(name));
  const used = names.filter((name) => !(name.endsWith('.tf') && names.includes(name.replace(/tf$/, 'tofu'))));
  return used
    .sort((a, b) => isOverride(a) - isOverride(b))
    .map((name) => join(dir, name))
    .filter((file) => tree.read(file));
}

function membersOf(object: Expression | undefined): [string, Expression][] {
  return object?.kind === 'object'
    ? object.entries.map(([key, value]) => [key.kind === 'literal' ? String(key.value) : '', value])
    : [];
}

export const moduleAt = perViewAndKey(({ tree }: View, dir: string): Module => {
  const module: Module = {
    dir,
    files: codeFiles(tree, dir),
    variables: new Map(),
    locals: new Map(),
    resources: new Map(),
    calls: [],
    dataSources: new Map(),
    outputs: new Map(),
    providers: [],
    jsonFiles: namesIn(tree, dir).flatMap((name) => (JSON_CODE.test(name) ? join(dir, name) : [])),
    refactorings: [],
    problems: [],
  };
  const calls = new Map<string, Block>();
  const add = (blocks: Map<string, Block>, key: string, block: Block): void => {
    const earlier = blocks.get(key) ?? block;
    // The nested blocks of an override file replace all those of their type.
    const kept = earlier.blocks.filter(({ type }) => !block.blocks.some((inner) => inner.type === type));
    const attributes = new Map([...earlier.attributes, ...block.attributes]);
    blocks.set(key, { ...earlier, attributes, blocks: [...kept, ...block.blocks] });
  };
  for (const file of module.files) {
    const body = attempt(() => parseHcl(tree.text(file), file));
    if (body instanceof Failure) module.problems.push(body);
    for (const block of body instanceof Failure ? [] : body.blocks) {
      if (block.type === 'variable') add(module.variables, block.labels.join(), block);
      if (block.type === 'output') add(module.outputs, block.labels.join(), block);
      if (block.type === 'provider') module.providers.push(block);
      if (block.type === 'module') add(calls, block.labels.join(), block);
      if (block.type === 'data') add(module.dataSources, ['data', ...block.labels].join('.'), block);
      if (block.type === 'moved' || block.type === 'removed') module.refactorings.push(block);
      if (block.type === 'resource') add(module.resources, block.labels.join('.'), block);
      if (block.type === 'locals') for (const [name, attribute] of block.attributes) module.locals.set(name, attribute);
    }
  }
  module.calls = [...calls.values()];
  // Of Terraform's JSON syntax, only the variables are read.
  for (const file of module.jsonFiles) {
    const values = attempt(() => jsonValues(tree.text(file), file));
    if (values instanceof Failure) module.problems.push(values);
    const variables = values instanceof Failure ? undefined : values.get('variable')?.value;
    for (const [name, body] of membersOf(variables)) {
      const attributes = new Map(membersOf(body).map(([key, value]) => [key, { ...value, value }]));
      add(module.variables, name, { ...body, type: 'variable', labels: [name], mentions: [], blocks: [], attributes });
    }
  }
  return module;
});

const MAY_APPLY = new RegExp(`resource\\s+"?${CLUSTER_RESOURCE.source.slice(1)}|data\\s+"?http\\b`);
const MAY_NAME_CHART = /chart_version|\bchart(_name)?"?\s*[=:]|helm_config|eks-blueprints-addon|gitops-bridge/;

/** A quick scan of the text of every module, so that only those with addons need parsing. */
const survey = perView(({ tree }) => {
  const files = tree.files().filter((file) => CODE.test(file));
  tree.prefetch(files);
  const found = [...groupBy(files, dirname)].map(([dir, own]) => {
    const text = own.map((file) => tree.searchText(file)).join('\n');
    const declared = new Set([...text.matchAll(/^\W?\s*variable\s+"?([\w-]+)/gm)].map(([, name]) => name));
    return {
      dir,
      declared,
      callees: [...text.matchAll(/\bsource\s*=\s*"(\.[^"]*)"/g)].map(([, path = '']) => calleeDir(dir, path)),
      mayHaveAddons: MAY_APPLY.test(text) || (/\bmodule\s/.test(text) && MAY_NAME_CHART.test(text)),
    };
  });
  const callers = groupByEach(found, ({ callees }) => callees);
  const mayCall = (dir: string) => callers.get(dir) ?? [];
  // A module also has the addons of those that it calls.
  const withAddons = new Set(found.filter((module) => module.mayHaveAddons));
  for (const callee of withAddons) {
    callee.mayHaveAddons = true;
    for (const caller of mayCall(callee.dir)) withAddons.add(caller);
  }
  return { byDir: new Map(found.map((module) => [module.dir, module])), mayCall };
});

export const addonModules = perView((view): string[] =>
  [...survey(view).byDir.keys()].filter((dir) => mayHaveAddons(view, dir)),
);

export function mayHaveAddons(view: View, dir: string): boolean {
  return survey(view).byDir.get(dir)?.mayHaveAddons === true;
}

function calleeDir(dir: string, source: string): string {
  return join(dir, source.replace(/\/+$/, ''));
}

export function sourceOf({ attributes }: Block): string {
  const source = attributes.get('source')?.value;
  return source?.kind === 'literal' ? String(source.value) : '';
}

/** The module of this project that a `module` block calls. */
export function localModule(view: View, caller: Module, call: Block): Module | undefined {
  const dir = calleeDir(caller.dir, sourceOf(call));
  const isLocal = sourceOf(call).startsWith('.') && survey(view).byDir.has(dir);
  return isLocal ? moduleAt(view, dir) : undefined;
}

/** The local module that a `module` block calls, if that module may install addons. */
export function calleeOf(view: View, caller: Module, call: Block): Module | undefined {
  const dir = calleeDir(caller.dir, sourceOf(call));
  return sourceOf(call).startsWith('.') && mayHaveAddons(view, dir) ? moduleAt(view, dir) : undefined;
}

/** The modules that call this one, directly or through others. */
export const callersOf = perViewAndKey((view: View, dir: string): string[] => {
  const reached = new Set([dir]);
  for (const callee of reached) {
    for (const { dir: caller } of survey(view).mayCall(callee)) {
      const module = moduleAt(view, caller);
      if (module.calls.some((call) => calleeOf(view, module, call)?.dir === callee)) reached.add(caller);
    }
  }
  return [...reached].slice(1);
});

/** Whether the module is applied by itself. Its own examples and tests do not count as callers. */
export function isRoot(view: View, dir: string): boolean {
  return callersOf(view, dir).every((caller) => isWithin(caller, dir) || (EXAMPLE.test(caller) && !EXAMPLE.test(dir)));
}

function jsonValues(text: string, file: string): Map<string, Attribute> {
  return new Map(membersOf(dataAsExpression(text, file)).map(([name, value]) => [name, { ...value, value }]));
}

export function valuesIn({ tree }: View, file: string): Map<string, Attribute> {
  return file.endsWith('.json') ? jsonValues(tree.text(file), file) : parseHcl(tree.text(file), file).attributes;
}

export const AUTOMATIC = [/^terraform\.tfvars(\.json)?$/, /\.auto\.tfvars(\.json)?$/];

/** The tfvars files that Terraform loads automatically, lowest precedence first. */
export function automaticFiles({ tree }: View, dir: string): string[] {
  const names = namesIn(tree, dir).sort();
  return AUTOMATIC.flatMap((pattern) => names.filter((name) => pattern.test(name))).map((name) => join(dir, name));
}

/** The modules that a tfvars file may belong to. More than one means that it is ambiguous. */
export function modulesFor(view: View, file: string): string[] {
  const named = view.config.terraform.find(({ tfvars }) => matchesPath(tfvars, file));
  if (named) return [join(`./${named.module}`)];
  const text = view.tree.read(file)?.toString() ?? '';
  const values = attempt(() => [...valuesIn(view, file).keys()]);
  const keys = values instanceof Failure ? (text.match(/^[\w-]+(?=\s*=)/gm) ?? []) : values;
  const scoreOf = ({ declared }: { declared: ReadonlySet<string | undefined> }) =>
    keys.filter((key) => declared.has(key)).length;
  const beside = survey(view).byDir.get(dirname(file));
  if (beside && (beside.mayHaveAddons || scoreOf(beside) > 0)) return [beside.dir];
  if (keys.length === 0) {
    // A file that sets nothing is worth a guess only so that a pin can append to it.
    const modules = addonModules(view);
    return values instanceof Failure
      ? []
      : modules.length === 1
        ? modules
        : modules.filter((dir) => dir !== '.' && isWithin(file, dir));
  }
  // Half of the keys must match, not all: a file with a misspelt key needs its module so that `check` can report it.
  const scored = [...survey(view).byDir.values()].map((module) => ({ dir: module.dir, score: scoreOf(module) }));
  const best = Math.max(...scored.map(({ score }) => score));
  const fitting = scored.filter(({ score }) => score === best && score * 2 >= keys.length).map(({ dir }) => dir);
  const above = fitting.filter((dir) => dir !== '.' && isWithin(file, dir));
  return above.length === 1 ? above : fitting;
}
