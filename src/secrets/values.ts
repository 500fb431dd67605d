// Replaces the secrets in an object with placeholders, before anything of it is compared, cut short or shown.
import { memoize } from '../base/collections.ts';
import { isMapping } from '../data/access.ts';
import { isHiddenWhole, scopeOfItem, scopeOfValue, type Scope } from './classify.ts';
import { knownSecretsIn } from './known.ts';
import { HIDDEN, replaceSpans } from './spans.ts';
import { secretsInString } from './yaml.ts';

const PLACEHOLDER = /\uE000\d+\uE001/g;

/**
 * The values with a numbered placeholder for each secret. Equal secrets get the same number, so the results
 * differ exactly where the values do.
 */
export function masked(values: readonly unknown[]): unknown[] {
  const placeholders = new Map<string, string>();
  const hide = (value: unknown): string =>
    memoize(placeholders, JSON.stringify(value), () => `\uE000${placeholders.size}\uE001`);
  const hideLines = (secret: string): string =>
    secret.endsWith('\n') ? `${hide(secret.slice(0, -1))}\n` : hide(secret);
  const texts = new Map<string, string>();
  const inText = (text: string, scope: Scope): string =>
    memoize(texts, `${scope} ${text}`, () =>
      replaceSpans(text, [...secretsInString(text, scope), ...knownSecretsIn(text, 'value')], hideLines),
    );
  const visit = (value: unknown, key: string, scope: Scope): unknown => {
    if (value === undefined || value === null || (key === 'openAPIV3Schema' && scope === 'open')) return value;
    if (Array.isArray(value)) {
      return value.map((item, index) => visit(item, key, scopeOfItem(value[index - 1], item, scope)));
    }
    if (isMapping(value)) {
      return Object.fromEntries(
        Object.entries(value).map(([name, child]) => [name, visit(child, name, scopeOfValue(value, key, name, scope))]),
      );
    }
    const text = typeof value === 'string' ? value : JSON.stringify(value);
    if (scope === 'literal' || isHiddenWhole(text, scope)) return hide(value);
    if (typeof value === 'string') return inText(value, scope);
    return knownSecretsIn(text, 'value').length > 0 ? hide(value) : value;
  };
  return values.map((value) => visit(value, '', 'open'));
}

/** Text from a masked value, as a reader sees it. */
export function withoutPlaceholders(text: string): string {
  return text.replace(PLACEHOLDER, HIDDEN);
}
