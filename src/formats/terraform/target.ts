// A module with its defaults, or with the values of one tfvars file.
import { groupBy, memoize, truncate, unique } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { UNKNOWN } from '../../data/unknown.ts';
import { inspectDeployed } from '../../engines/render.ts';
import type { Attribute } from '../../hcl/syntax.ts';
import type { Reference } from '../../model/format.ts';
import { perView, perViewAndKey, type View } from '../../project/project.ts';
import { sensitiveExpressions } from '../../secrets/hcl.ts';
import { keepSensitive } from '../../secrets/known.ts';
import { basename, dirname } from '../../tree/paths.ts';
import { addonsOf, withCallees, type Addon } from './addons.ts';
import { Evaluator } from './evaluate.ts';
import {
  addonModules,
  AUTOMATIC,
  automaticFiles,
  callersOf,
  isRoot,
  mayHaveAddons,
  moduleAt,
  modulesFor,
  TFVARS,
  valuesIn,
} from './module.ts';
import type { Version } from './version.ts';

/** What a module marks as sensitive stays hidden wherever else it is written or rendered. */
function keepSensitiveValues(evaluator: Evaluator): void {
  const { module, settings } = evaluator;
  const variables = [...module.variables].map(([name, block]) => {
    const given = settings.get(name);
    return given ? { ...block, attributes: new Map([...block.attributes, ['default', given]]) } : block;
  });
  const blocks = [...variables, ...module.resources.values(), ...module.calls];
  for (const expression of sensitiveExpressions({ attributes: module.locals, blocks })) {
    const value = evaluator.quietly(() => attempt(() => evaluator.value(expression)));
    if (!(value instanceof Failure)) keepSensitive(value, (text) => !text.includes(UNKNOWN));
  }
}

export interface Use {
  addon: Addon;
  version: Version;
  reference: Reference;
  /** False for an addon that a tfvars file neither enables nor gives a version. */
  isActive: boolean;
}

export interface Configuration {
  evaluator: Evaluator | undefined;
  /** The root module and each instance of a module that it calls. */
  evaluators: Evaluator[];
  addons: Addon[];
  uses: Use[];
  problems: Failure[];
  inputs: string[];
  /** Set for a tfvars file that may belong to several modules, and so perhaps to none with addons. */
  isAmbiguous?: boolean;
}

const references = perView(() => new Map<string, Reference>());

/** Targets that share a version share its reference. */
function referenceFor(view: View, { remote, place, holder }: Version, owner: string): Reference {
  return memoize(references(view), JSON.stringify([place, remote.text, owner]), () => ({
    ...place,
    remote,
    owner,
    // Several versions can be keys of one variable.
    variable:
      holder.kind === 'written' && holder.variable ? `${holder.literal.file}:${holder.literal.start}` : undefined,
    unpinnable: remote.unpinnable,
    inspect: inspectDeployed(view.config),
  }));
}

function evaluate(view: View, target: string, dir: string): Configuration {
  const module = moduleAt(view, dir);
  const automatic = target === dir ? [] : automaticFiles(view, dir);
  const files =
    target === dir || automatic.includes(target) || !view.tree.locate(target) ? automatic : [...automatic, target];
  const settings = new Map<string, Attribute>(files.flatMap((file) => [...valuesIn(view, file)]));
  const evaluator = new Evaluator(view, module, settings);
  const evaluators = withCallees(evaluator);
  evaluators.forEach(keepSensitiveValues);
  const modules = unique(evaluators.map((evaluator) => evaluator.module));
  const addons = evaluators.flatMap(addonsOf);
  const uses = addons.flatMap((addon) =>
    addon.versions.map((version) => {
      const { file } = version.place;
      const holder = modules.find((module) => module.dir === dirname(file)) ?? addon.evaluator.module;
      const owner = files.includes(file) ? file : holder.dir;
      return {
        addon,
        version,
        reference: referenceFor(view, version, owner),
        isActive: target === dir || addon.isEnabled || owner === target,
      };
    }),
  );
  return {
    evaluator,
    addons,
    uses,
    evaluators,
    problems: modules.flatMap((module) => module.problems),
    inputs: unique([
      ...files,
      ...modules.flatMap((module) => [...module.files, ...module.jsonFiles]),
      ...evaluator.filesRead,
      ...[...settings.values()].map(({ file }) => file),
    ]),
  };
}

function isCalledThrough({ module, call }: Evaluator, dir: string): boolean {
  return module.dir === dir || (call !== undefined && isCalledThrough(call.caller, dir));
}

/** A module that others call has the versions that they use of it. Only they are rendered, with their arguments. */
function asCalled(view: View, dir: string): Configuration {
  const module = moduleAt(view, dir);
  const allCallers = new Set(callersOf(view, dir));
  const roots = [...allCallers].filter((caller) => isRoot(view, caller));
  const callers = roots.flatMap((root) => configurationOf(view, root) ?? []);
  const calls = callers.flatMap(({ evaluators }) => evaluators.filter((evaluator) => evaluator.module === module));
  const uses = callers.flatMap((caller) => caller.uses).filter(({ addon }) => isCalledThrough(addon.evaluator, dir));
  return {
    evaluator: new Evaluator(view, module, new Map()),
    evaluators: [],
    addons: [],
    // If a module is called several times, a version passed as an argument belongs to the caller.
    uses: uses.filter(({ reference }) => calls.length === 1 || !allCallers.has(reference.owner)),
    problems: module.problems,
    inputs: module.files,
  };
}

/** Undefined where `target` is neither a module with addons nor a tfvars file of one. */
export const configurationOf = perViewAndKey((view: View, target: string): Configuration | undefined => {
  const type = view.tree.locate(target)?.type;
  // Terraform loads automatic tfvars files if they exist, so an absent one still belongs to its directory's module.
  const isAbsent = !type && AUTOMATIC.some((pattern) => pattern.test(basename(target)));
  const owners = isAbsent ? [dirname(target)] : type === 'file' && TFVARS.test(target) ? modulesFor(view, target) : [];
  const candidates = type === 'directory' ? [target] : owners;
  const [dir] = candidates.filter((candidate) => mayHaveAddons(view, candidate));
  if (dir === undefined) return undefined;
  const remedy = 'Name its module under terraform in .addonpinrc.';
  const unclear = new Failure(`This file fits several modules: ${truncate(candidates)}.`, {
    place: { file: target },
    remedy,
  });
  const isCalled = target === dir && !isRoot(view, dir);
  const found =
    candidates.length > 1 ? unclear : attempt(() => (isCalled ? asCalled(view, dir) : evaluate(view, target, dir)));
  if (found instanceof Failure) {
    return {
      evaluator: undefined,
      evaluators: [],
      addons: [],
      uses: [],
      problems: [found],
      isAmbiguous: found === unclear,
      inputs: unique([target, ...moduleAt(view, dir).files]),
    };
  }
  return found.addons.length + found.uses.length + found.problems.length + (found.evaluator?.faults.length ?? 0) > 0
    ? found
    : undefined;
});

export const terraformTargets = perView((view): string[] => {
  const modules = addonModules(view);
  const files = modules.length > 0 ? view.tree.files().filter((file) => TFVARS.test(file)) : [];
  return [...modules, ...files].filter((target) => configurationOf(view, target));
});

const targetsByModule = perView((view) =>
  groupBy(terraformTargets(view), (target) => configurationOf(view, target)?.evaluator?.module.dir),
);

/** The tfvars targets of a module. */
export function blueprintsOf(view: View, dir: string): string[] {
  return (targetsByModule(view).get(dir) ?? []).filter((target) => target !== dir);
}

/** Whether the reference is the chart of a `helm_release`, and not the source of an Application. */
export function isHelmRelease(view: View, reference: Reference): boolean {
  const uses = configurationOf(view, reference.owner)?.uses ?? [];
  return uses.some((use) => use.reference === reference && use.addon.isRelease);
}

/** The provider keeps such a release at the version that it first installed. */
export function isUnversionedRelease(view: View, reference: Reference): boolean {
  return reference.remote.kind === 'chart' && !reference.remote.version && isHelmRelease(view, reference);
}

/** A module's report also covers its disabled addons, since a tfvars file elsewhere may enable them. */
export function renderedAddons(view: View, target: string): Addon[] {
  const { addons = [], evaluator } = configurationOf(view, target) ?? {};
  return addons.filter(
    ({ isEnabled, mayBeEnabled }) => isEnabled || (mayBeEnabled && evaluator?.module.dir === target),
  );
}
