// Writes a version into a module or a tfvars file, and removes one from a tfvars file so that the default applies
// again.
import { unique } from '../../base/collections.ts';
import { Failure, type Place } from '../../base/failure.ts';
import { appended, hclString, lineAfter, withoutEntry, withoutLines } from '../../hcl/edit.ts';
import type { Expression, Span } from '../../hcl/syntax.ts';
import type { Destination, PlanContext, VersionChange } from '../../model/format.ts';
import { draftOf, perViewAndKey, type DraftView, type View } from '../../project/project.ts';
import { keepCommentTrue } from '../../upstream/version-comment.ts';
import { bareVersion, respell } from '../../versions/version.ts';
import { yamlString } from '../../yaml/data.ts';
import { lineEnding, splice, valueSplices, type Splice } from '../../yaml/source.ts';
import { callersOf, isRoot, TFVARS } from './module.ts';
import { configurationOf, type Use } from './target.ts';
import type { Override } from './version.ts';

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

const overridesIn = perViewAndKey((view: View, target: string): Use[] => {
  const uses = TFVARS.test(target) ? (configurationOf(view, target)?.uses ?? []) : [];
  return uses.filter((use) => use.reference.owner === target && canInherit(view, target, use));
});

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

type Written = [file: string, text: string];

function spliced({ tree }: DraftView, file: string, ...splices: Splice[]): Written {
  return [file, splice(tree.text(file), splices)];
}

function withSetting(view: DraftView, file: string, { variable, key }: Override, value: string): Written {
  const text = view.tree.text(file);
  const setting = key ? `{ ${key} = ${hclString(value)} }` : hclString(value);
  if (!file.endsWith('.json')) return [file, appended(text, `${variable} = ${setting}\n`)];
  const start = text.indexOf('{') + 1;
  const pair = `${lineEnding(text)}  ${JSON.stringify(variable)}: ${JSON.stringify(key ? { [key]: value } : value)}${/^\s*\}/.test(text.slice(start)) ? '' : ','}`;
  return spliced(view, file, { start, end: start, text: pair });
}

/** Sets the variable, or its key, that the module prefers to the default of a `try`, `lookup` or `coalesce`. */
function withOverride(view: DraftView, target: string, override: Override, value: string, place: Place): Written {
  const { variable, key } = override;
  const evaluator = configurationOf(view, target)?.evaluator;
  const given =
    evaluator?.settings.get(variable) ?? evaluator?.module.variables.get(variable)?.attributes.get('default');
  const now = given?.value;
  const isEmpty = now?.kind === 'literal' || (now?.kind === 'object' && now.entries.length === 0);
  if (now?.file !== target && (!now || isEmpty)) return withSetting(view, target, override, value);
  if (!key || now?.file !== target || now.kind !== 'object' || target.endsWith('.json')) {
    const remedy = `Set ${key ? `${key} in ` : ''}${variable} in ${target} by hand, then run again.`;
    throw new Failure(`The variable ${variable} already has a value, which this would replace.`, { place, remedy });
  }
  const start = now.start + 1;
  const [lineStart] = /^\r?\n[ \t]*(?=[^\s}])/.exec(view.tree.text(target).slice(start)) ?? [];
  const pair = `${key} = ${hclString(value)}`;
  const text = lineStart ? `${lineStart}${pair}${lineEnding(lineStart)}` : ` ${pair}${isEmpty ? ' ' : ','}`;
  return spliced(view, target, { start, end: start, text });
}

/** `opening` is the first character of the string that the value replaces. */
function quotedLike(opening: string, file: string, value: string): string {
  if (file.endsWith('.json')) return JSON.stringify(value);
  if (!/\.ya?ml$/.test(file)) return hclString(value);
  if (opening === "'") return `'${value.replaceAll("'", "''")}'`;
  return opening === '"' ? JSON.stringify(value) : yamlString(value);
}

function withVersion(
  view: DraftView,
  target: string,
  { version: { holder, remote }, reference }: Use,
  value: string,
  to: Destination,
): Written {
  const { tree } = view;
  const variable = holder.kind === 'written' || holder.kind === 'unset' ? holder.variable : undefined;
  if (TFVARS.test(target) && reference.owner !== target) {
    if (holder.kind === 'written' && holder.override && !variable) {
      return withOverride(view, target, holder.override, value, reference);
    }
    const declared = configurationOf(view, target)?.evaluator?.module.variables.get(variable ?? '');
    if (/object|tuple/.test(declared?.attributes.get('default')?.value.kind ?? '')) {
      throw new Failure(
        `The variable ${variable} holds more than this version, and a tfvars file sets it as a whole.`,
        { place: reference, remedy: `Copy its default into ${target}, then run again.` },
      );
    }
    if (variable) return withSetting(view, target, { variable }, value);
    throw new Failure(`The version of ${remote.addon} is not a variable, so one tfvars file cannot set it.`, {
      place: reference,
      remedy: `Pin ${reference.owner}, or make it a variable.`,
    });
  }
  const { owner } = reference;
  if (owner !== target && !TFVARS.test(target) && !callersOf(view, target).includes(owner)) {
    const other = [owner, ...callersOf(view, owner)].find(
      (dir) => dir !== target && isRoot(view, dir) && !callersOf(view, target).includes(dir),
    );
    if (other !== undefined) {
      throw new Failure(
        `The version of ${remote.addon} is written in the module ${owner}, which is also used outside ${target}.`,
        {
          place: reference,
          remedy: `Pin ${owner}, or pass the version as an argument of the module block.`,
        },
      );
    }
  }
  if (holder.kind === 'yaml') {
    const edit = { path: holder.path, value, comment: keepCommentTrue(view.lock, remote, to) };
    return spliced(view, holder.file, ...valueSplices(holder.masked, edit));
  }
  if (holder.kind === 'absent') {
    const { after } = holder;
    return spliced(view, after.file, lineAfter(tree.text(after.file), after, 'version', hclString(value)));
  }
  if (holder.kind !== 'written') {
    throw new Failure(`${remote.url} cannot be moved: ${reference.unpinnable}.`, { place: reference });
  }

  const { file, start, end } = holder.literal;
  const [comment = ''] = /^[ \t]*(?:#|\/\/).*/.exec(tree.text(file).slice(end)) ?? [];
  const text =
    quotedLike(tree.text(file).charAt(start), file, value) +
    (keepCommentTrue(view.lock, remote, to)?.(comment) ?? comment);
  return spliced(view, file, { start, end: end + comment.length, text });
}

/** A template may add a `v` or strip one, so each spelling is tried until the Application gets the right one. */
function moveOne(view: DraftView, target: string, position: number, to: Destination): void {
  const current = () => configurationOf(view, target)?.uses[position];
  const use = current();
  const version = to.remote.version ?? '';
  if (!use) return;
  const { holder } = use.version;
  const old = holder.kind === 'written' && holder.literal.kind === 'literal' ? String(holder.literal.value) : version;
  const { remote } = use.version;
  // The string may be a whole URL, or a part of one.
  const inUrl = remote.kind === 'file' && old.includes('/');
  const values = inUrl
    ? [
        to.remote.text,
        old.replaceAll(bareVersion(remote.version ?? ''), bareVersion(version)),
        old.replaceAll(remote.version ?? '', version),
      ]
    : [respell(version, old), bareVersion(version), version];
  for (const value of unique(values)) {
    const [file, text] = withVersion(view, target, use, value, to);
    const before = view.tree.text(file);
    view.tree.write(file, text);
    const now = current()?.version.remote;
    if (remote.kind === 'file' ? now?.text === to.remote.text : now?.version === version) return;
    view.tree.write(file, before);
  }
  throw new Failure(`No value here gives ${use.version.remote.addon} the version ${version}.`, {
    place: use.reference,
    remedy: 'A template may add a prefix that this version lacks, or another tfvars file may override this one.',
  });
}

/** Without quotes, YAML would read 1.10 as the number 1.1. */
function quotePlaceholder(view: DraftView, { version: { unquoted, remote } }: Use): void {
  if (!unquoted || Number.isNaN(Number(remote.version))) return;
  const raw = view.tree.text(unquoted.file).slice(unquoted.start, unquoted.end);
  view.tree.write(...spliced(view, unquoted.file, { ...unquoted, text: `"${raw}"` }));
}

export async function moveTerraform({ view }: PlanContext, move: VersionChange): Promise<void> {
  const { target, destinations } = move;
  const uses = configurationOf(view, target)?.uses ?? [];
  uses.forEach(({ version: { remote, holder } }, position) => {
    const to = destinations.get(remote.text);
    const now = configurationOf(view, target)?.uses[position];
    // One variable can feed several Applications. In a tfvars file, a pin holds the version even where the default has it.
    const isSet =
      !TFVARS.test(target) ||
      now?.reference.owner === target ||
      !(('variable' in holder && holder.variable) || ('override' in holder && holder.override));
    if (to && (now?.version.remote.text !== to.remote.text || !isSet)) moveOne(view, target, position, to);
  });
  uses.forEach(({ version: { remote } }, position) => {
    const now = configurationOf(view, target)?.uses[position];
    if (now && now.version.remote.text !== remote.text) quotePlaceholder(view, now);
  });
}
