// The Applications that an ApplicationSet makes.
import { groupBy, memoize, unique } from '../../../base/collections.ts';
import { perRun } from '../../../base/context.ts';
import { attempt, Failure } from '../../../base/failure.ts';
import { sizeOf, STEPS } from '../../../base/limits.ts';
import { at, isMapping, listAt, mappingAt, textAt, textsAt, type Mapping } from '../../../data/access.ts';
import { mergePatch } from '../../../data/patch.ts';
import { leavesOf } from '../../../data/walk.ts';
import { perView, type View } from '../../../project/project.ts';
import { objectsAmong, type GitopsObject } from '../../read/objects.ts';
import { parseWithUnknowns, TEMPLATE_ACTION } from '../../read/placeholders.ts';
import { writtenClusters } from './clusters.ts';
import { controllerParameters, syncPolicies } from './controller.ts';
import { generate, kindsIn } from './generate.ts';
import { hasExponent, Interpolator, type Context, type Parameters } from './parameters.ts';

export const RESOURCES_FINALIZER = 'resources-finalizer.argocd.argoproj.io';

export interface Generated {
  set: GitopsObject;
  /** The Application, with `{{…}}` in place of what is unknown. It counts as written in the ApplicationSet's file. */
  object: GitopsObject;
  hasPlaceholders: boolean;
  /** Tells it from the others that stand for Applications whose names are unknown. */
  qualifier: string;
  /** Whether it shows an override of a merge generator, for those of the base's Applications that the override matches. */
  isOverride: boolean;
  /** What stopped each template that is left as it was written. */
  failed: ReadonlyMap<string, { construct: string }>;
  /** The templates whose branches depend on unknown parameters, and a templatePatch that could not be applied. */
  undecided: string[];
  files: string[];
  notes: string[];
  problems: Failure[];
  /** Why Argo CD refuses the ApplicationSet, as clauses that can follow "because". */
  refusals: string[];
  /** The values of `applicationsSync` that may be in effect. */
  policies: string[];
  opaque: unknown[];
}

/** A generator's own template takes from the main one whatever it leaves empty. */
function withDefaults(own: unknown, main: unknown): unknown {
  if (!isMapping(own)) return !own || (Array.isArray(own) && own.length === 0) ? (main ?? own) : own;
  const merged = Object.entries(own).map(([key, value]) => [key, withDefaults(value, at(main, key))]);
  return { ...mappingAt(main), ...Object.fromEntries(merged) };
}

/** No list of an Application's spec has a merge key, so the strategic merge is a plain one. */
function readPatch(text: string): Mapping | undefined {
  const patch = attempt(() => parseWithUnknowns(text, TEMPLATE_ACTION) ?? {});
  return isMapping(patch) && !(patch instanceof Failure) ? patch : undefined;
}

/** Argo CD drops each null of a map while it fills in a template, so none reaches Helm through `valuesObject`. */
function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isMapping(value)) return value;
  const entries = Object.entries(value).filter(([, child]) => child !== null);
  return Object.fromEntries(entries.map(([key, child]) => [key, withoutNulls(child)]));
}

function applicationOf(context: Context, set: GitopsObject, template: unknown, row: Parameters): Generated {
  const interpolator = new Interpolator(context, row);
  const filled = mappingAt(interpolator.deep(withoutNulls(template)));
  const own = textsAt(filled, 'metadata', 'finalizers');
  const preserves = at(set.body, 'spec', 'syncPolicy', 'preserveResourcesOnDeletion') === true;
  const patchTemplate = textAt(set.body, 'spec', 'templatePatch') ?? '';
  const patchText = interpolator.text(patchTemplate);
  const patch = interpolator.failed.has(patchTemplate) ? undefined : readPatch(patchText);
  const finalizers = unique([
    ...(own.length > 0 || preserves ? own : [RESOURCES_FINALIZER]),
    ...textsAt(patch, 'metadata', 'finalizers'),
  ]);
  const fixed = {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Application',
    metadata: { namespace: set.namespace ?? null, finalizers },
    spec: { project: at(filled, 'spec', 'project') ?? null },
  };
  const [object = set] = objectsAmong([[patch ?? {}, fixed].reduce<unknown>(mergePatch, filled)], set.file);
  const floats = leavesOf(row.data, 'items').filter(({ value }) => hasExponent(value));
  const floatNotes = floats.map(
    ({ path }) => `Argo CD may print the number in ${path.join('.')} with an exponent. Quote it.`,
  );
  return {
    set,
    object,
    hasPlaceholders: row.unknown.length > 0 || row.hasPlaceholders === true || interpolator.failed.size > 0,
    qualifier: row.overrides.join(' and '),
    isOverride: row.overrides.length > 0,
    failed: interpolator.failed,
    undecided: patch ? [...interpolator.undecided] : [...interpolator.undecided, patchTemplate],
    files: unique([...row.files, ...controllerParameters(context.view).map(({ file }) => file)]),
    refusals: interpolator.refusals,
    policies: syncPolicies(context.view, textAt(set.body, 'spec', 'syncPolicy', 'applicationsSync')),
    problems: row.problems,
    notes: unique([
      ...row.notes,
      ...interpolator.notes,
      ...floatNotes,
      ...(patch ? [] : ['Its templatePatch is left out.']),
    ]),
    opaque: [
      ...row.opaque,
      ...floats,
      ...interpolator.assumed,
      ...interpolator.undecided,
      // A template that was not evaluated may use any parameter.
      ...(interpolator.failed.size > 0 || !patch ? [row.data, patchText, ...interpolator.failed.keys()] : []),
    ],
  };
}

/** All that an ApplicationSet takes from the project, unless it has a git generator. */
const surroundingsOf = perView((view) => JSON.stringify([writtenClusters(view), controllerParameters(view)]));
const generated = perRun(() => new Map<string, Generated[]>());

/** The result is cached, since most ApplicationSets are equal in both states, and many in several overlays. */
export function generatedApplications(view: View, set: GitopsObject, transform?: Context['transform']): Generated[] {
  const text = JSON.stringify(set);
  const run = () => runGenerators(view, set, transform ?? ((content) => content));
  return transform || text.includes('"git":') ? run() : memoize(generated(), text + surroundingsOf(view), run);
}

function runGenerators(view: View, set: GitopsObject, transform: Context['transform']): Generated[] {
  const spec = mappingAt(set.body, 'spec');
  const option = textsAt(spec, 'goTemplateOptions').findLast((text) => text.startsWith('missingkey='));
  const missingKey = (['error', 'zero'] as const).find((mode) => option === `missingkey=${mode}`) ?? 'default';
  const meter = view.tree.budget.meter(['ApplicationSet', set.file, set.namespace, set.name]);
  const context = {
    view,
    file: set.file,
    meter,
    isGoTemplate: spec.goTemplate === true,
    missingKey,
    transform,
    refusals: new Set<string>(),
  } as const;
  const all = listAt(spec, 'generators').flatMap((generator) => {
    const template = withDefaults(kindsIn(generator)[0]?.[1].template, spec.template);
    const rows = generate(context, generator);
    meter.spend(rows.length * (STEPS.deployment + sizeOf(template)), set.file);
    return rows.map((row) => ({ row, made: applicationOf(context, set, template, row) }));
  });
  // Only the first Application reports the generator's errors, so that they are not repeated.
  all[0]?.made.refusals.push(...context.refusals);
  if (all.some(({ made }) => made.refusals.length > 0)) {
    for (const { made } of all) {
      made.notes.push('Argo CD changes none of its Applications while generating them fails.');
    }
  }
  // Selectors tell apart the results of several cluster generators. One alone keeps its id when its selector changes.
  const groups = groupBy(all, ({ made }) => `${made.object.name}\n${made.qualifier}`);
  return [...groups.values()].flatMap((group) => {
    const earlier = new Map<string | undefined, number>();
    return group.map(({ row, made }) => {
      if (group.length === 1) return made;
      const twins = earlier.get(row.selector) ?? 0;
      earlier.set(row.selector, twins + 1);
      const parts = [made.qualifier, row.selector, twins > 0 && `result ${twins + 1}`];
      if (twins > 0 && !made.hasPlaceholders && made.object.name) {
        made.refusals.push(`it makes more than one Application named ${made.object.name}`);
      }
      return { ...made, qualifier: parts.filter(Boolean).join(' and ') };
    });
  });
}
