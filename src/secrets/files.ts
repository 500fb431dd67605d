// The text of a changed file as a diff may show it: with its secret values hidden, and its lines where they were.
import { loadHcl } from '../hcl/parse.ts';
import { secretsInComments, secretsInHcl } from './hcl.ts';
import { knownSecretsIn } from './known.ts';
import { hideSpans, type SecretSpan } from './spans.ts';
import { allValuesIn, secretValuesIn } from './yaml.ts';

/** Any variable may be sensitive in some module, so only the one-line values that the plan sets are shown. */
function unchangedValues(texts: readonly string[], valuesOf: (text: string) => SecretSpan[]): SecretSpan[][] {
  const sides = texts.map((text) =>
    valuesOf(text).map(({ start, end }) => ({ start, end, source: text.slice(start, end) })),
  );
  return sides.map((own, side) => {
    const others = sides[1 - side] ?? [];
    // A value that the plan adds shifts the rest, so they can no longer be paired by position.
    const isKept = (source: string, index: number): boolean =>
      others.length === own.length
        ? others[index]?.source === source
        : own.length > others.length
          ? others.some((other) => other.source === source)
          : true;
    return own.filter(({ source }, index) => isKept(source, index) || source.includes('\n'));
  });
}

async function secretSpans(path: string, texts: readonly string[]): Promise<SecretSpan[][]> {
  if (/(^|\/)addonpin\.lock$/.test(path)) return [];
  if (path.endsWith('.tfvars.json')) return unchangedValues(texts, allValuesIn);
  if (!/\.(tf|tofu|tfvars|hcl)$/.test(path)) return texts.map((text) => secretValuesIn(text));
  await loadHcl();
  const isVariables = path.endsWith('.tfvars');
  const valuesOf = (text: string): SecretSpan[] => secretsInHcl(text, path, isVariables);
  const values = isVariables ? unchangedValues(texts, valuesOf) : texts.map(valuesOf);
  return texts.map((text, side) => [...(values[side] ?? []), ...secretsInComments(text, isVariables)]);
}

/** `texts` are the file before and after the change. */
export async function withHiddenValues(path: string, texts: readonly [string, string]): Promise<string[]> {
  const spans = await secretSpans(path, texts);
  return texts.map((text, side) => hideSpans(text, [...(spans[side] ?? []), ...knownSecretsIn(text, 'value')]));
}
