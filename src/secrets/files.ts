// The text of a changed file as a diff may show it: with its secret values hidden, and its lines where they were.
import { loadHcl } from '../hcl/parse.ts';
import { secretsInComments, secretsInHcl } from './hcl.ts';
import { isPrivateFile, knownSecretsIn } from './known.ts';
import { hideSpans, type SecretSpan } from './spans.ts';
import { allValuesIn, secretValuesIn } from './yaml.ts';

/** Any value of a tfvars file or a private file may be secret, so only the one-line values that the plan sets are shown. */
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
  const isAllSecret = /\.tfvars(\.json)?$/.test(path) || isPrivateFile(path);
  const isHcl = /\.(tf|tofu|tfvars|hcl)$/.test(path);
  if (isHcl) await loadHcl();
  const kept = isAllSecret
    ? unchangedValues(texts, isHcl ? (text) => secretsInHcl(text, path, 'secret') : allValuesIn)
    : [];
  return texts.map((text, side) => [
    ...(kept[side] ?? []),
    ...(isHcl ? [...secretsInHcl(text, path, 'open'), ...secretsInComments(text, isAllSecret)] : secretValuesIn(text)),
  ]);
}

/** `texts` are the file before and after the change. */
export async function withHiddenValues(path: string, texts: readonly [string, string]): Promise<string[]> {
  const spans = await secretSpans(path, texts);
  return texts.map((text, side) => hideSpans(text, [...(spans[side] ?? []), ...knownSecretsIn(text, 'value')]));
}
