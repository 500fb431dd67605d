// The values that are secret because of where this run got them. All that is printed passes through `redact`.
import { perRun } from '../base/context.ts';
import { partsOfValue, privateValuesIn } from './private-text.ts';
import { hideSpans, type SecretSpan } from './spans.ts';
import { hideInUrls } from './urls.ts';
import { ValueFinder, type TextKind } from './value-finder.ts';
import { secretValuesIn } from './yaml.ts';

class KnownSecrets {
  readonly credentials = new ValueFinder();
  readonly sensitive = new ValueFinder();
  readonly privatePaths = new Set<string>();
  readonly #private = new ValueFinder();
  /** The files that git holds as plain text, and how many of them have been searched for the private values. */
  readonly plainFiles: Buffer[] = [];
  #searched = 0;
  /** The private values that such a file shows too, such as a namespace. Hiding them would only garble the report. */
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
