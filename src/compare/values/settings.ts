// The Helm values that the user sets.
import { once, unique } from '../../base/collections.ts';
import { attempt, Failure, type Place } from '../../base/failure.ts';
import { mergeValues } from '../../data/patch.ts';
import { leavesOf, type Leaf } from '../../data/walk.ts';
import type { HelmSettings } from '../../model/deployment.ts';
import { perViewAndKey, type View } from '../../project/project.ts';
import { dirname, join, leavesTree } from '../../tree/paths.ts';
import { isMap, isScalar, isSeq, lineAt, parseNodes } from '../../yaml/source.ts';
import { dotted, pathOfParameter, startsWith, withValue } from './paths.ts';
import { parseValues, type Release } from './releases.ts';

// Finds where a Helm value is written. Patches, variables and templates lie between a file and the values that helm
// gets, so this is a search for the best match.

interface WrittenKey {
  path: string[];
  /** The text of its value, if that is a scalar. */
  text: string | undefined;
  /** The `name` and `releaseName` of the objects and list items around it. */
  owners: unknown[];
  line: number;
}

/** Stands in a path where YAML inside a string begins. */
const EMBEDDED = '|';
const HOLDS_VALUES = new Set([EMBEDDED, 'values', 'valuesObject', 'valuesInline']);
const DEEPEST_EMBEDDING = 3;

function keysIn(text: string, outer: Omit<WrittenKey, 'text'>, depth = 0): WrittenKey[] {
  const keys: WrittenKey[] = [];
  const lineOf = (offset = 0): number => outer.line + lineAt(text, offset) - 1;
  const visit = (node: unknown, path: string[], around: unknown[]): void => {
    if (isSeq(node)) for (const item of node.items) visit(item, path, around);
    if (isScalar(node) && depth < DEEPEST_EMBEDDING && String(node.value).includes(':')) {
      const line = lineOf(node.range?.[0]) + (node.type?.startsWith('BLOCK') ? 1 : 0);
      const inner = keysIn(String(node.value), { path: [...path, EMBEDDED], owners: around, line }, depth + 1);
      keys.push(...(node.type === 'BLOCK_LITERAL' ? inner : inner.map((key) => ({ ...key, line }))));
    }
    if (!isMap(node)) return;
    const [name, pointer, given] = ['name', 'path', 'value'].map((key): unknown => node.get(key));
    const owners = [...around, name, node.get('releaseName'), node.getIn(['metadata', 'name'])];
    const add = (own: string[], value: unknown, offset: number | undefined): void =>
      void keys.push({ path: own, text: typeof value === 'string' ? value : undefined, owners, line: lineOf(offset) });
    // A parameter names its value in `name`, and a JSON patch in `path`.
    if (typeof name === 'string' && node.has('value')) add(pathOfParameter(name), given, node.range?.[0]);
    const patched = typeof pointer === 'string' && node.has('op') ? pointer.split('/').slice(1) : undefined;
    for (const { key, value } of node.items) {
      if (!isScalar(key)) continue;
      const own = patched && key.value === 'value' ? patched : [...path, String(key.value)];
      const scalar = isScalar(value) ? value.value : undefined;
      if (key.value === 'targetPath') add(pathOfParameter(String(scalar)), undefined, key.range?.[0]);
      add(own, scalar, key.range?.[0]);
      visit(value, own, owners);
    }
  };
  for (const { contents } of parseNodes(text)) visit(contents, outer.path, outer.owners);
  return keys;
}

/** Scores a written key as the source of a value. A match at the values' root or with the same value scores higher. */
function scoreOf(key: WrittenKey, { path, value }: Leaf, release: string): number {
  const start = key.path.length - path.length;
  if (start < 0 || !startsWith(key.path.slice(start), path)) return 0;
  const isAtRoot = start === 0 || HOLDS_VALUES.has(key.path[start - 1] ?? '');
  return 2 + (isAtRoot ? 4 : 0) + (key.text === String(value) ? 2 : 0) + (key.owners.includes(release) ? 1 : 0);
}

/** For Terraform and for templates: the `--set` name in quotes, or else each key of the path after the one before. */
function lineInText(text: string, { path }: Leaf, release: string): number | undefined {
  const code = text.replace(/^[ \t]*(#|\/\/).*/gm, (comment) => ' '.repeat(comment.length));
  const keys = [...code.matchAll(/(?:"([^"\n]+)"|([\w./-]+))[ \t]*[:=]/g)];
  const name = JSON.stringify(dotted(path)).slice(0, -1);
  const search = (from: number): number => {
    const named = Math.max(code.indexOf(`${name}"`, from), code.indexOf(`${name}[`, from));
    if (named >= 0) return named;
    const next = (offset: number, key: string): number =>
      keys.find((match) => match.index >= offset && (match[1] ?? match[2]) === key)?.index ?? Infinity;
    return path.reduce(next, from);
  };
  const offset = [Math.max(0, code.indexOf(`"${release}"`)), 0].map(search).find(Number.isFinite);
  return offset === undefined ? undefined : lineAt(text, offset);
}

export function textOf({ tree }: View, file: string): string {
  const bytes = leavesTree(file) ? undefined : attempt(() => tree.read(file));
  return bytes instanceof Failure ? '' : (bytes?.toString() ?? '');
}

/** A Terraform file takes values from the files that it names, and from the rest of its module. */
export function withModuleFiles(view: View, file: string): string[] {
  if (!/\.(tf|tofu)$/.test(file)) return [file];
  const dir = dirname(file);
  const module = [...(view.tree.list(dir)?.keys() ?? [])].filter((name) => /\.(tf|tofu|tfvars)$/.test(name));
  const named = textOf(view, file).matchAll(/file\(\s*"(?:\$\{path\.\w+\}\/)?([^"$]+)"/g);
  return [file, ...[...[...named].map(([, name = '']) => name), ...module].map((name) => join(dir, name))];
}

const keysInFile = perViewAndKey((view, file: string) => keysIn(textOf(view, file), { path: [], owners: [], line: 1 }));

/** Finds where a value is set, if any file shows its key. If matches are equally good, the earlier file wins. */
function findValue(view: View, files: readonly string[], leaf: Leaf, release: string): Place | undefined {
  const matches = unique(files.flatMap((file) => withModuleFiles(view, file))).flatMap((file) => {
    const text = textOf(view, file);
    if (!text.includes(leaf.path.at(-1)?.split('.')[0] ?? '')) return [];
    const keys = /\.(tf|tofu|tfvars)$/.test(file) ? [] : keysInFile(view, file);
    const found = keys.map((key) => ({ file, line: key.line, score: scoreOf(key, leaf, release) }));
    if (found.some(({ score }) => score > 0)) return found;
    const line = lineInText(text, leaf, release);
    return line ? [{ file, line, score: 1 }] : [];
  });
  const [best] = matches.sort((a, b) => b.score - a.score);
  return best && { file: best.file, line: best.line };
}

export interface SetValue extends Leaf {
  /** Where the value is set. The files are searched when this is first read. */
  readonly place: Place;
}

/** `--set` gives a type to booleans, null and whole numbers. A list is kept as the text that sets it. */
function valueOfParameter({ name, value, isString }: NonNullable<HelmSettings['parameters']>[number]): unknown {
  if (typeof value !== 'string') return value.bytes.toString();
  if (/(?<!\\)\[/.test(name) || /^\{.*\}$/s.test(value)) return [value];
  return !isString && /^(true|false|null|0|-?[1-9]\d{0,14})$/.test(value) ? JSON.parse(value) : value;
}

/** `patches` are further files that may set its values. */
export function valuesOf(view: View, release: Release, patches: readonly string[] = []): SetValue[] {
  const { settings, wrapped, files, name } = release;
  const ofFiles = settings.values.map(({ bytes }) => parseValues(bytes)).reduce(mergeValues, wrapped);
  const all = (settings.parameters ?? []).reduce(
    (values, parameter) => withValue(values, pathOfParameter(parameter.name), valueOfParameter(parameter)),
    ofFiles,
  );
  return leavesOf(all).map((leaf) => {
    const find = once(() => findValue(view, [...files, ...patches], leaf, name) ?? { file: files[0] });
    return {
      ...leaf,
      get place() {
        return find();
      },
    };
  });
}
