import { ExplorerSync } from 'cosmiconfig/dist/ExplorerSync.js';
import { closest, distance } from 'fastest-levenshtein';
import path from 'node:path';
import * as v from 'valibot';
import { Failure } from '../base/failure.ts';
import { at, isMapping, type KeyPath } from '../data/access.ts';
import type { Tree } from '../tree/tree.ts';
import { parseStrict } from '../yaml/data.ts';
import { lineOf } from '../yaml/source.ts';
import { configSchema, type Config } from './config-schema.ts';

export const CONFIG_NAMES = ['.addonpinrc', '.addonpinrc.yaml', '.addonpinrc.yml', '.addonpinrc.json'];

export function suggestion(word: string, known: readonly string[]): string | undefined {
  const near = known.length > 0 ? closest(word, known) : undefined;
  const isNear =
    near && (distance(word.toLowerCase(), near.toLowerCase()) <= Math.max(2, word.length / 3) || near.startsWith(word));
  return isNear ? `Did you mean ${near}?` : undefined;
}

function keysAllowedAt(keyPath: KeyPath): string[] {
  const inner = (schema: unknown): unknown => (at(schema, 'wrapped') ? inner(at(schema, 'wrapped')) : schema);
  const schema = keyPath.reduce<unknown>(
    (outer, key) => inner(typeof key === 'number' ? at(outer, 'item') : at(outer, 'entries', key)),
    configSchema,
  );
  return Object.keys(at(schema, 'entries') ?? {}).filter((key) => key !== '$schema');
}

function explain(issues: readonly v.BaseIssue<unknown>[], file: string, text: string): Failure {
  // A misspelt key also causes a "missing key" issue. The misspelling is the more useful one to report.
  const issue = issues.find(({ expected }) => expected === 'never') ?? issues[0];
  const keyPath = (issue?.path ?? []).map(({ key }) => key as string | number);
  const dotted = keyPath.map((key) => (typeof key === 'number' ? `[${key}]` : `.${key}`)).join('');
  const name = dotted.slice(1) || 'The file';
  const place = { file, line: lineOf(text, [0, ...keyPath]) };
  if (issue?.expected === 'never') {
    const allowed = keysAllowedAt(keyPath.slice(0, -1));
    const remedy = suggestion(String(keyPath.at(-1)), allowed) ?? `The keys here are ${allowed.join(', ')}.`;
    return new Failure(`Unknown key ${name}.`, { place, remedy });
  }
  if (issue?.type !== 'strict_object') return new Failure(`${name} ${issue?.message}.`, { place });
  return new Failure(`${name} ${issue.input === undefined ? 'is missing' : 'must be a mapping of keys'}.`, { place });
}

/** A key with nothing after it, as when its items are commented out, counts as absent. */
function withoutEmptyKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutEmptyKeys);
  if (!isMapping(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, child]) => (child === null ? [] : [[key, withoutEmptyKeys(child)]])),
  );
}

export function parseConfig(text: string, file: string): Config {
  const result = v.safeParse(configSchema, withoutEmptyKeys(parseStrict(text, file)) ?? {});
  if (!result.success) throw explain(result.issues, file, text);
  return result.output;
}

export function readConfig(tree: Tree): Config {
  const [file, second] = CONFIG_NAMES.filter((name) => tree.locate(name)?.type === 'file');
  if (second) throw new Failure(`Both ${file} and ${second} exist.`, { remedy: 'Keep one of them.' });
  return parseConfig(file ? tree.text(file) : '', file ?? '');
}

/**
 * The nearest directory with a config, from `start` up to `stop`. cosmiconfig's public entry would run
 * .config/config.cjs from the checkout, so its explorer is built here, with a loader that runs nothing.
 */
export function findConfigDirectory(start: string, stop: string): string | undefined {
  const explorer = new ExplorerSync({
    moduleName: 'addonpin',
    searchPlaces: CONFIG_NAMES,
    loaders: Object.fromEntries(['noExt', '.yaml', '.yml', '.json'].map((extension) => [extension, () => ({})])),
    searchStrategy: 'none',
    ignoreEmptySearchPlaces: false,
    metaConfigFilePath: null,
    applyPackagePropertyPathToConfiguration: false,
    mergeImportArrays: false,
    mergeSearchPlaces: false,
    cache: false,
    transform: (result: unknown) => result,
  });
  return findUp(start, (dir) => explorer.search(dir) !== null, stop);
}

export function findUp(start: string, isWanted: (dir: string) => boolean, stop?: string): string | undefined {
  if (isWanted(start)) return start;
  return start === stop || path.dirname(start) === start ? undefined : findUp(path.dirname(start), isWanted, stop);
}
