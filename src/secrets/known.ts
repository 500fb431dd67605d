// The values that are secret because of where this run got them. All that is printed passes through `redact`.
import { perRun } from '../base/context.ts';
import { attemptList } from '../base/failure.ts';
import { isMapping } from '../data/access.ts';
import { parseJson, parseLoose } from '../yaml/data.ts';
import { isSwitchOrVersion } from './classify.ts';
import { hideSpans, type SecretSpan } from './spans.ts';
import { credentialsInText } from './text.ts';
import { hideInUrls } from './urls.ts';
import { ValueFinder, type TextKind } from './value-finder.ts';
import { secretValuesIn } from './yaml.ts';

// Takes apart a file that is not plain text in git, into every value that a render could take from it.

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
  return attemptList(() => parseLoose(text, ''))
    .filter((node) => typeof node === 'object')
    .flatMap(leavesOf);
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

function partsOfValue(value: unknown): string[] {
  return leavesOf(value)
    .flatMap((leaf) => partsOfString(leaf, 0))
    .filter(isWorthHiding);
}

function privateValuesIn(path: string, text: string): string[] {
  const content = text.replace(/^\uFEFF/, '');
  const leaves = yamlLeavesOf(content);
  // Under any other name, a file may be read as YAML or line by line.
  const isYaml = leaves.length > 0 && /\.(ya?ml|json)\b/.test(path);
  const lines = isYaml ? [] : content.split(/\r?\n/).flatMap(valuesInLine);
  const comments = [...content.matchAll(/(?<!\S)#.*/g)].map(([comment]) => comment);
  return partsOfValue([leaves, lines, comments]);
}

class KnownSecrets {
  readonly credentials = new ValueFinder();
  readonly sensitive = new ValueFinder();
  readonly privatePaths = new Set<string>();
  readonly #private = new ValueFinder();
  /** The files that git holds as plain text, and how many of them have been searched for the private values. */
  readonly plainFiles: Buffer[] = [];
  #searched = 0;
  /** Private values that `plainFiles` show too, such as a namespace. Hiding them would only garble the report. */
  readonly #public = new Set<string>();

  addPrivate(values: readonly string[]): void {
    for (const value of values) this.#private.add(value);
    this.#searched = 0;
  }

  #findPublicValues(): void {
    for (const text of this.plainFiles.slice(this.#searched).map(String)) {
      const found = this.#private
        .find(text, 'value')
        .filter(({ value, start }) => !this.#public.has(value) && text.startsWith(value, start));
      const hidden = found.length > 0 ? secretValuesIn(text) : [];
      for (const { start, end, value } of found) {
        if (!hidden.some((span) => span.start < end && start < span.end)) this.#public.add(value);
      }
    }
    this.#searched = this.plainFiles.length;
  }

  find(text: string, kind: TextKind): SecretSpan[] {
    const found = this.#private.find(text, kind);
    if (found.length > 0) this.#findPublicValues();
    return [
      ...this.credentials.find(text, kind === 'output' ? 'message' : kind),
      ...this.sensitive.find(text, kind),
      ...found.filter(({ value }) => !this.#public.has(value)),
    ];
  }
}

const known = perRun(() => new KnownSecrets());

/** Keeps a token or a password out of everything that is printed from here on. */
export function keepSecret(value: string): string {
  // Shorter values would match addonpin's own words.
  if (value.length >= 6) known().credentials.add(value);
  return value;
}

/** Hides a value that Terraform marks as sensitive, although git may hold it as plain text. */
export function keepSensitive(value: unknown, isKnown: (text: string) => boolean): void {
  for (const part of partsOfValue(value).filter(isKnown)) known().sensitive.add(part);
}

/** Hides the values of a file that is not plain text in git, wherever they are rendered. */
export function notePrivateFile(path: string, text: string, isPath: (value: string) => boolean): void {
  known().privatePaths.add(path);
  known().addPrivate(privateValuesIn(path, text).filter((value) => !isPath(value)));
}

export function isPrivateFile(path: string): boolean {
  return known().privatePaths.has(path);
}

export function notePlainFile(bytes: Buffer): void {
  known().plainFiles.push(bytes);
}

export function knownSecretsIn(text: string, kind: TextKind): SecretSpan[] {
  return known().find(text, kind);
}

export function hideKnown(text: string, kind: TextKind): string {
  return hideSpans(text, known().find(text, kind));
}

/** The last step before any text is shown. */
export function redact(text: string): string {
  return hideInUrls(hideKnown(text, 'output'));
}
