// The added and changed objects as a short diff of their YAML, for a comment.
import { structuredPatch } from 'diff';
import { groupBy, truncate, unique } from '../../base/collections.ts';
import { isMapping } from '../../data/access.ts';
import { describeObject, type ObjectId } from '../../kube/identity.ts';
import type { ChangedObject, Report } from '../../report/report.ts';
import { withoutPlaceholders } from '../../secrets/values.ts';
import { isRoutine } from './changed-lines.ts';
import { objectAsYaml } from './object-yaml.ts';

/** Diffing is quadratic in the number of edits, and a longer diff would not fit in a comment anyway. */
const MOST_EDITS = 2000;

function withoutRoutine(value: unknown, path = ''): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutRoutine(item, `${path}[]`));
  if (!isMapping(value) || path.endsWith('openAPIV3Schema')) return value;
  const entries = Object.entries(value).flatMap(([key, child]) => {
    const inner = path ? `${path}.${key}` : key;
    const rest = withoutRoutine(child, inner);
    const isFilled = typeof rest === 'object' && Object.keys(rest ?? {}).length > 0;
    const after = isFilled ? '…' : typeof rest === 'string' ? rest : JSON.stringify(rest);
    return isRoutine({ path: inner, after }, []) ? [] : [[key, rest]];
  });
  return Object.fromEntries(entries);
}

/** The keys above a line of YAML, which tell a reader more than its number does. */
function keysAbove(lines: readonly string[], index: number): string {
  const keys: string[] = [];
  let depth = Infinity;
  for (const line of lines.slice(0, index + 1).reverse()) {
    const [, indent = '', key] = /^([ -]*)(?:([\w./-]+):(?: [|>]\S*)?$)?/.exec(line) ?? [];
    if (!line || indent.length >= depth) continue;
    if (key && depth !== Infinity) keys.unshift(key);
    depth = indent.length;
  }
  return keys.join('.');
}

interface Hunk {
  id: ObjectId;
  /** The path of YAML keys that leads to the first changed line. */
  place: string;
  lines: string[];
}

function hunksOf({ id, sides }: ChangedObject): Hunk[] {
  const [old = '', next = ''] = sides?.().map((body) => objectAsYaml(withoutRoutine(body))) ?? [];
  const patch = structuredPatch('', '', old, next, undefined, undefined, { context: 2, maxEditLength: MOST_EDITS });
  if (!patch) return [{ id, place: describeObject(id), lines: ['… too many lines differ to show them'] }];
  const [oldLines, newLines] = [old.split('\n'), next.split('\n')];
  return patch.hunks.map(({ oldStart, newStart, lines }) => {
    const first = lines.findIndex((line) => !line.startsWith(' '));
    const [side, start] = lines[first]?.startsWith('+') ? [newLines, newStart] : [oldLines, oldStart];
    return { id, place: keysAbove(side, start - 1 + first), lines };
  });
}

/** A hunk that several objects have is shown in the first, and names the others. */
function withoutRepeats(hunks: readonly Hunk[]): Hunk[] {
  const alike = groupBy(hunks, ({ place, lines }) =>
    [place, ...lines.filter((line) => !line.startsWith(' '))].join('\n'),
  );
  return [...alike.values()].flatMap((same) => {
    const own = same.filter(({ id }) => id === same[0].id);
    const others = unique(same.slice(own.length).map(({ id }) => describeObject(id)));
    const also = others.length > 0 ? ` also in ${truncate(others, 2)}` : '';
    return own.map((hunk) => ({ ...hunk, lines: [`@@ ${hunk.place} @@${also}`, ...hunk.lines] }));
  });
}

/**
 * For each object its name and its lines. Secrets, CRD schemas, version labels and checksums are left out, and
 * so is an object in which only an image moves.
 */
export function objectDiffs({ added, changed, images, bodyOf }: Report): string[][] {
  const ofAdded = added.map((id) => {
    const body = bodyOf?.(id);
    const lines = body === undefined ? [] : objectAsYaml(withoutRoutine(body)).trimEnd().split('\n');
    return { title: `${describeObject(id)} (added)`, lines: lines.map((line) => `+${line}`) };
  });
  const hunks = changed.filter(({ fields }) => !fields.every((field) => isRoutine(field, images))).flatMap(hunksOf);
  const ofChanged = [...groupBy(withoutRepeats(hunks), ({ id }) => id)].map(([id, own]) => ({
    title: describeObject(id),
    lines: own.flatMap(({ lines }) => lines),
  }));
  return [...ofAdded, ...ofChanged]
    .filter(({ lines }) => lines.length > 0)
    .map(({ title, lines }) => [`# ${title}`, ...lines.map(withoutPlaceholders)]);
}
