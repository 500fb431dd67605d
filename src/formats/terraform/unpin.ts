// Removes a version from a tfvars file, so that the module's applies again.
import { memoize, unique } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { withoutEntry, withoutLines } from '../../hcl/edit.ts';
import type { Expression, Span } from '../../hcl/syntax.ts';
import type { PlanContext } from '../../model/format.ts';
import { draftOf, perView, type View } from '../../project/project.ts';
import { TFVARS } from './module.ts';
import { configurationOf, type Use } from './target.ts';

type Entry = Extract<Expression, { kind: 'object' }>['entries'][number];

function settingOf(view: View, target: string, { version: { holder } }: Use) {
  const evaluator = configurationOf(view, target)?.evaluator;
  const variable = (holder.kind === 'written' && holder.variable) || '';
  const setting = evaluator?.settings.get(variable);
  if (holder.kind !== 'written' || setting?.file !== target) return undefined;
  const fallback = evaluator?.module.variables.get(variable)?.attributes.get('default')?.value;
  return { variable, setting, literal: holder.literal, fallback };
}

/** The entries that lead from `value` to the literal, outermost first, each with its object. */
function entriesTo(value: Expression, literal: Span): { object: Span; entry: Entry; isOnlyOne: boolean }[] {
  const entries = value.kind === 'object' ? value.entries : [];
  const entry = entries.find(([, inner]) => inner.start <= literal.start && literal.end <= inner.end);
  return entry ? [{ object: value, entry, isOnlyOne: entries.length === 1 }, ...entriesTo(entry[1], literal)] : [];
}

/** The file without this version, and without the objects that held nothing else. */
function withoutVersion(view: View, target: string, use: Use): string | undefined {
  const found = settingOf(view, target, use);
  if (!found) return undefined;
  const { setting, literal, fallback } = found;
  const [text, isJson] = [view.tree.text(target), target.endsWith('.json')];
  const remove = (key: Span, value: Span): string => {
    // The keys of a JSON file have no positions of their own.
    const start = isJson ? text.lastIndexOf('"', text.lastIndexOf('"', value.start - 1) - 1) : key.start;
    return withoutEntry(text, { ...value, start });
  };
  const path = entriesTo(setting.value, literal);
  if (path.length === 0 && setting.value.kind !== 'literal') return undefined;
  const hasComment = ({ start, end }: Span): boolean => !isJson && /#|\/[/*]/.test(text.slice(start, end));
  // A default with entries of its own would take the place of an object that is removed.
  const isDefaultEmpty = fallback?.kind === 'literal' || (fallback?.kind === 'object' && fallback.entries.length === 0);
  const kept =
    path.findLast(({ object, isOnlyOne }) => !isOnlyOne || hasComment(object)) ??
    (isDefaultEmpty ? undefined : path[0]);
  if (kept) return remove(...kept.entry);
  return isJson ? remove(setting, setting) : withoutLines(text, setting);
}

/** A variable is set as a whole, so without its key an object gets the module's version only from a `try` or the like. */
function canInherit(view: View, target: string, use: Use): boolean {
  if (settingOf(view, target, use)?.setting.value.kind === 'literal') return true;
  const text = withoutVersion(view, target, use);
  const { uses = [], evaluator } = configurationOf(view, target) ?? {};
  if (text === undefined || !evaluator) return false;
  const trial = draftOf(view);
  trial.tree.write(target, text);
  const now = configurationOf(trial, target)?.uses[uses.indexOf(use)]?.reference;
  const inModule = configurationOf(view, evaluator.module.dir)?.uses ?? [];
  return (
    now !== undefined &&
    !now.unpinnable &&
    inModule.some(({ reference }) => reference.remote.text === now.remote.text && reference.file === now.file)
  );
}

const overrides = perView(() => new Map<string, Use[]>());

function overridesIn(view: View, target: string): Use[] {
  const uses = TFVARS.test(target) ? (configurationOf(view, target)?.uses ?? []) : [];
  return memoize(overrides(view), target, () =>
    uses.filter((use) => use.reference.owner === target && canInherit(view, target, use)),
  );
}

export function overriddenUpstreams(view: View, target: string): string[] {
  return unique(overridesIn(view, target).map(({ reference }) => reference.remote.upstream));
}

export async function unpinTerraform(context: PlanContext, target: string, upstream: string): Promise<void> {
  const { view } = context;
  const use = overridesIn(view, target).find(({ reference }) => reference.remote.upstream === upstream);
  const [found, text] = use ? [settingOf(view, target, use), withoutVersion(view, target, use)] : [];
  if (!use || !found || text === undefined) return;
  view.tree.write(target, text);
  if (!found.fallback && !configurationOf(view, target)?.evaluator?.settings.has(found.variable)) {
    throw new Failure(`The variable ${found.variable} has no default to inherit.`, { place: use.reference });
  }
  // Another variable may feed another release of the same chart.
  await unpinTerraform(context, target, upstream);
}
