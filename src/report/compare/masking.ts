// Replaces the credentials in an object with placeholders, before anything of it is shown.
import { isCredentialName, type SecretSpan } from '../../base/credentials.ts';
import { memoize } from '../../base/collections.ts';
import { isMapping, textAt, type Mapping } from '../../yaml/data.ts';
import { secretValuesIn } from '../../yaml/secrets.ts';
import { shapedCredentials } from './credential-shapes.ts';

export const HIDDEN = '(hidden)';
const PLACEHOLDER = /\uE000\d+\uE001/g;

/** All of a `secret` value is hidden, and all of a `credential` value but the names and switches in it. */
type Scope = 'open' | 'credential' | 'secret';

const DESCRIBES_SECRET = ['type', 'immutable', 'apiVersion', 'kind', 'name'];
const CREDENTIAL_WORD = /passw(or)?d|secret|token|credential|(api|access|private)[_-]?key/i;
/** The endings of names that say where a credential is or how it is used, such as `tokenFile`. */
const ABOUT_CREDENTIAL =
  /(names?|namespace|kind|ref|file|path|dir|url|ttl|mode|seconds|port|enabled|version|existingSecret|topologyKey)$/i;

/** In each pattern, the group `value` is a credential if the group `name` names one. */
const IN_TEXT = [
  /(?<![\w.-])(?<name>[\w.-]+)\\?["']?(?:[ \t]*=[ \t]*|(?<=["']):)(?=(?<value>\S[^\r\n]{0,9999}))/dg,
  /(?<![\w.-])(?<name>[\w.-]+)["']?:[ \t]+(?=(?<value>[^\s|>][^\r\n]{0,9999}))/dg,
  /(?<![\w-])--?(?<name>\w[\w.-]*)["']?,?[\s\\]+(?:- )?(?=(?<value>"[^"\n]*"|'[^'\n]*'|[^\s-]\S*))/dg,
  /^[ \t]*(?<name>[\w.-]+)[ \t]+(?<value>[^\s=:{]\S*)[ \t\r]*$/dgm,
  /<(?<name>[\w.-]+)>(?<value>[^<]+)/dg,
];

function namesCredential(name: string): boolean {
  if (/webhook[_-]?url$/i.test(name)) return true;
  return !ABOUT_CREDENTIAL.test(name) && (isCredentialName(name) || CREDENTIAL_WORD.test(name));
}

function isSwitch(text: string): boolean {
  return /^(true|false|)$/.test(text.trim());
}

function credentialsIn(text: string): SecretSpan[] {
  if (/\bkind"?: *["']?Secret\b/.test(text) && /\b(data|stringData)"?:/.test(text)) {
    return [{ start: 0, end: text.length }];
  }
  // Most texts match nothing, and `search` tells that without copying the pattern as `matchAll` does.
  const patterns = IN_TEXT.filter((pattern) => text.search(pattern) >= 0);
  const matched = patterns
    .flatMap((pattern) => [...text.matchAll(pattern)])
    .flatMap(({ groups, indices }) => {
      const [start = 0, end = 0] = indices?.groups?.value ?? [];
      return namesCredential(groups?.name ?? '') ? [{ start, end }] : [];
    });
  const parsed = /[\n{]/.test(text) ? secretValuesIn(text) : [];
  return [...matched, ...shapedCredentials(text), ...parsed].filter(
    ({ start, end }) => !isSwitch(text.slice(start, end)),
  );
}

function scopeOfValue(parent: Mapping, parentKey: string, key: string, scope: Scope): Scope {
  if (scope === 'secret' || key === 'stringData' || key === 'binaryData') return 'secret';
  // An annotation of a Secret can hold its last applied values.
  const isSecret = parent.kind === 'Secret' && (parent.metadata ?? parent.data ?? parent.stringData);
  if (isSecret && !DESCRIBES_SECRET.includes(key)) return 'secret';
  // The name beside a value says what it is, in an env entry, a Helm parameter or a JSON patch.
  const [, root, ...rest] = (textAt(parent, 'path') ?? '').split('/');
  if (key === 'value') {
    const names = [textAt(parent, 'name'), textAt(parent, 'key'), rest.at(-1)];
    const isData = root === 'data' || root === 'stringData';
    if (isData || names.some((name) => name && namesCredential(name))) return 'credential';
  }
  // A container's env that is not a list has no names to judge its values by.
  if (key === 'env' && /containers$/i.test(parentKey) && !Array.isArray(parent.env)) return 'credential';
  // In a selector, a toleration or a reference, `key` is the name of a label or of an entry.
  const isKeyName = key === 'key' && ('operator' in parent || 'effect' in parent || /Ref$|^items$/.test(parentKey));
  if (isKeyName) return 'open';
  if (namesCredential(key)) return 'credential';
  return ABOUT_CREDENTIAL.test(key) && !/(url|file)$/i.test(key) ? 'open' : scope;
}

/**
 * The values with a numbered placeholder for each credential. Equal credentials get the same number, so the results
 * differ exactly where the values do.
 */
export function masked(values: readonly unknown[]): unknown[] {
  const placeholders = new Map<string, string>();
  const hide = (value: unknown): string =>
    memoize(placeholders, JSON.stringify(value), () => `\uE000${placeholders.size}\uE001`);
  const texts = new Map<string, string>();
  const inText = (text: string): string => {
    let [result, done] = ['', 0];
    for (const { start, end } of credentialsIn(text).sort((a, b) => a.start - b.start || b.end - a.end)) {
      if (end <= done) continue;
      const from = Math.max(start, done);
      const secret = text.slice(from, end).replace(/\n$/, '');
      result += text.slice(done, from) + hide(secret);
      done = from + secret.length;
    }
    return result + text.slice(done);
  };
  const visit = (value: unknown, key: string, scope: Scope): unknown => {
    if (value === undefined || value === null || (key === 'openAPIV3Schema' && scope === 'open')) return value;
    if (Array.isArray(value)) {
      return value.map((item, index) => {
        const flag = /^--?([\w.-]+)$/.exec(textAt(value, index - 1) ?? '')?.[1];
        const isFlagValue = flag !== undefined && namesCredential(flag) && !textAt(item)?.startsWith('--');
        return visit(item, key, scope === 'open' && isFlagValue ? 'credential' : scope);
      });
    }
    if (isMapping(value)) {
      return Object.fromEntries(
        Object.entries(value).map(([name, child]) => [name, visit(child, name, scopeOfValue(value, key, name, scope))]),
      );
    }
    if (scope === 'secret') return hide(value);
    if (typeof value === 'boolean' || (typeof value === 'string' && isSwitch(value))) return value;
    if (scope === 'credential') return hide(value);
    return typeof value === 'string' ? memoize(texts, value, () => inText(value)) : value;
  };
  return values.map((value) => visit(value, '', 'open'));
}

/** Text from a masked value, as a reader sees it. */
export function withoutPlaceholders(text: string): string {
  return text.replace(PLACEHOLDER, HIDDEN);
}
