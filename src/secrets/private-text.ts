// Takes apart a file that is not plain text in git, into every value that a render could take from it.
import { attempt, Failure } from '../base/failure.ts';
import { isMapping } from '../data/access.ts';
import { parseLoose } from '../yaml/data.ts';
import { parseJson } from '../yaml/json.ts';
import { isSwitchOrVersion } from './classify.ts';
import { credentialsInText } from './text.ts';

const DEEPEST_EMBEDDING = 3;
const QUOTED = /"(?:\\.|[^"\\])*"|'[^']*'/g;

/** A report has to name objects, so what identifies one is left out. */
function leavesOf(value: unknown): string[] {
  if (typeof value === 'string' || typeof value === 'number') return [String(value)];
  if (!isMapping(value)) return Array.isArray(value) ? value.flatMap(leavesOf) : [];
  if (!value.apiVersion || !value.kind) return Object.values(value).flatMap(leavesOf);
  const { apiVersion: _apiVersion, kind: _kind, metadata, ...rest } = value;
  return leavesOf([rest, isMapping(metadata) && { ...metadata, name: null, namespace: null }]);
}

/** The line, what it assigns and what it quotes, as in an env, INI or tfvars file. */
function valuesInLine(line: string): string[] {
  const assigned = /^[^=:]*(?:=|:(?!\/\/))(.*)/.exec(line)?.[1]?.trim() ?? '';
  const quoted = [...line.matchAll(QUOTED)].map(([literal]) => {
    const parsed = parseJson(literal);
    return typeof parsed === 'string' ? parsed : literal.slice(1, -1);
  });
  const credentials = credentialsInText(line).map(({ start, end }) => line.slice(start, end));
  return [line, assigned, assigned.replace(/\s(#|\/\/).*/, ''), ...quoted, ...credentials];
}

function decodeBase64(value: string): string[] {
  const text = /^[A-Za-z\d+/\s]{6,}={0,2}\s*$/.test(value) ? Buffer.from(value, 'base64').toString() : '';
  return text && !/(?![\t\r\n])[\p{Cc}\uFFFD]/u.test(text) ? [text] : [];
}

function yamlLeavesOf(text: string): string[] {
  const documents = attempt(() => parseLoose(text, ''));
  return documents instanceof Failure ? [] : documents.filter((node) => typeof node === 'object').flatMap(leavesOf);
}

/** A string may be encoded, or hold a file of its own. */
function partsOfString(text: string, depth: number): string[] {
  if (depth > DEEPEST_EMBEDDING) return [text];
  const leaves = /\n|^[{[]/.test(text) ? yamlLeavesOf(text) : [];
  const inner = [...leaves, ...decodeBase64(text)].flatMap((leaf) => partsOfString(leaf, depth + 1));
  return [text, ...inner, ...(leaves.length > 0 ? [] : text.split(/\r?\n/).flatMap(valuesInLine))];
}

function isWorthHiding(value: string): boolean {
  return !isSwitchOrVersion(value.replace(/["']/g, ''));
}

export function partsOfValue(value: unknown): string[] {
  return leavesOf(value)
    .flatMap((leaf) => partsOfString(leaf, 0))
    .filter(isWorthHiding);
}

export function privateValuesIn(path: string, text: string): string[] {
  const content = text.replace(/^\uFEFF/, '');
  const leaves = yamlLeavesOf(content);
  // Under any other name, a file may be read as YAML or line by line.
  const isYaml = leaves.length > 0 && /\.(ya?ml|json)\b/.test(path);
  const lines = isYaml ? [] : content.split(/\r?\n/).flatMap(valuesInLine);
  const comments = [...content.matchAll(/(?<!\S)#.*/g)].map(([comment]) => comment);
  return partsOfValue([leaves, lines, comments]);
}
