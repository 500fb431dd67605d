import { styleText } from 'node:util';
import type { Spinner } from 'yocto-spinner';
import { currentContext, perRun, type Context } from '../base/context.ts';
import { redact } from '../secrets/known.ts';
import { writeTo } from './output.ts';

type Style = 'red' | 'green' | 'yellow' | 'cyan' | 'bold' | 'dim';

/** A random placeholder for addonpin's own colour escapes, so that they survive when all others are neutralised. */
const MARK = `\u{F0000}${Math.random().toString(36).slice(2)}`;
const OWN_ESCAPE = new RegExp(`${MARK}(\\[\\d+m)`, 'gu');
const UNSAFE = /(?![\n\t])[\p{Cc}\u202A-\u202E\u2066-\u2069\u2028\u2029]/gu;

export function paint(style: Style | Style[], text: string): string {
  return styleText(style, text, { validateStream: false }).replace(
    // oxlint-disable-next-line no-control-regex
    /^(?:\x1b\[\d+m)+|(?:\x1b\[\d+m)+$/g,
    (own) => own.replaceAll('\x1b', MARK),
  );
}

export function escapeCharacter(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Joins lines and escapes control characters, so that untrusted text cannot start a line of its own. */
export function oneLine(text: string): string {
  return text.replace(/\s*\n\s*/g, ' ').replace(UNSAFE, escapeCharacter);
}

/** Removes credentials and escapes control characters. */
export function harmless(text: string): string {
  return redact(text).replaceAll('\r\n', '\n').replace(UNSAFE, escapeCharacter);
}

/** CI runners take `::name::` at the start of a line, and `##[name]` anywhere, as commands. */
export function withoutWorkflowCommands(text: string): string {
  return text.replace(/^(\s*):(?=:)/gm, '$1\\:').replace(/##(?=(vso)?\[)/g, '#\\u0023');
}

function hasColour(stream: Context['stdout']): boolean {
  const { NO_COLOR, FORCE_COLOR, TERM } = currentContext().env;
  if (NO_COLOR) return false;
  return FORCE_COLOR === undefined ? stream.isTTY === true && TERM !== 'dumb' : FORCE_COLOR !== '0';
}

interface TerminalState {
  spinner?: Spinner;
  failures: string[];
  /** What a `--json` run prints at its end. */
  result?: object;
}

const state = perRun((): TerminalState => ({ failures: [] }));

export async function enableProgress(): Promise<void> {
  if (!currentContext().stderr.isTTY || currentContext().env.CI || currentContext().env.TERM === 'dumb') return;
  const { default: createSpinner } = await import('yocto-spinner');
  state().spinner = createSpinner({ handleSignals: false });
}

export function progress(text: string): void {
  const { spinner } = state();
  if (!spinner) return;
  spinner.text = oneLine(redact(text)).slice(0, Math.max(20, (currentContext().stderr.columns ?? 0) - 4));
  if (!spinner.isSpinning) spinner.start();
}

export function stopProgress(): void {
  state().spinner?.stop();
}

function write(stream: 'stdout' | 'stderr', text: string): void {
  const safe = withoutWorkflowCommands(harmless(text)).replace(
    OWN_ESCAPE,
    hasColour(currentContext()[stream]) ? '\x1b$1' : '',
  );
  stopProgress();
  writeTo(stream, `${safe}\n`);
}

/** Prints a command's result to standard output. */
export function print(text: string): void {
  write('stdout', text);
}

/** Prints a status message to standard error. */
export function log(text: string): void {
  write('stderr', text);
}

export function logFailure(text: string): void {
  state().failures.push(text);
  log(`${paint(['red', 'bold'], 'error:')} ${text.replaceAll('\n', '\n  ')}`);
}

/** Sets the result of a `--json` run. `flushJson` prints it, since the run may still fail. */
export function printJson(value: object): void {
  state().result = value;
}

export interface JsonError {
  message: string;
  remedy?: string | undefined;
  file?: string | undefined;
  line?: number | undefined;
}

/** The failures that have been logged, for a run that went on after them. */
export function loggedFailures(): JsonError {
  return { message: state().failures.join('\n') || 'The job could not be done.' };
}

/** Prints the one document of a `--json` run. An `error` that the result holds already is kept. */
export function flushJson(error?: JsonError): void {
  const { result } = state();
  if (!result && !error) return;
  const value = error ? { error, ...result } : result;
  const json = JSON.stringify(value, (_key, field: unknown) => (typeof field === 'string' ? redact(field) : field), 2);
  printVerbatim(`${withoutWorkflowCommands(json.replace(UNSAFE, escapeCharacter))}\n`);
}

/** For output whose every byte matters, such as rendered manifests. */
export function printVerbatim(content: string | Buffer): void {
  stopProgress();
  writeTo('stdout', content);
}

/** Pads cells so that the columns line up. */
export function table(rows: readonly (readonly string[])[], indent = ''): string {
  const width = (cell: string): number => cell.replace(OWN_ESCAPE, '').length;
  const widths: number[] = [];
  for (const row of rows) row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, width(cell))));
  const pad = (cell: string, column: number): string => cell + ' '.repeat((widths[column] ?? 0) - width(cell));
  return rows.map((row) => (indent + row.map(pad).join('  ')).trimEnd()).join('\n');
}
