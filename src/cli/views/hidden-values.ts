// The text of a changed file as a diff may show it: with its secret values hidden, and its lines where they were.
import { assignedCredentials, hideSpans, isCredentialName, type SecretSpan } from '../../base/credentials.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { loadHcl, parseHcl } from '../../hcl/parse.ts';
import type { Block, Body, Expression } from '../../hcl/syntax.ts';
import { shapedCredentials } from '../../report/compare/credential-shapes.ts';
import { basename } from '../../tree/paths.ts';
import { allValuesIn, secretValuesIn } from '../../yaml/secrets.ts';

function nameOf(expression: Expression | undefined): string {
  if (expression?.kind === 'name') return expression.name;
  if (expression?.kind === 'literal') return String(expression.value);
  return expression?.kind === 'template' ? expression.parts.filter((part) => typeof part === 'string').join('') : '';
}

/** `name = "db.password"` makes the `value` beside it a credential, as in a `set` block. */
function isCredential(key: string, nameBeside: Expression | undefined): boolean {
  return isCredentialName(key === 'value' ? nameOf(nameBeside) : key);
}

function inExpression(text: string, expression: Expression, isSecret: boolean): SecretSpan[] {
  const within = (inner: readonly Expression[]) => inner.flatMap((one) => inExpression(text, one, isSecret));
  switch (expression.kind) {
    case 'name':
    case 'member':
      return [];
    case 'tuple':
      return within(expression.items);
    case 'call':
      return within(expression.args);
    case 'operation':
      return within(expression.operands);
    case 'object': {
      const valueOf = (name: string) => expression.entries.find(([key]) => nameOf(key) === name)?.[1];
      const isOfSecret = nameOf(valueOf('kind')) === 'Secret';
      return expression.entries.flatMap(([written, value]) => {
        const key = nameOf(written);
        const isData = isOfSecret && (key === 'data' || key === 'stringData');
        return inExpression(text, value, isSecret || isData || isCredential(key, valueOf('name')));
      });
    }
    case 'literal':
    case 'for':
    case 'opaque':
    case 'template': {
      if (isSecret) return [expression];
      const source = text.slice(expression.start, expression.end);
      if (!source.startsWith('<<')) return assignedCredentials(source, expression.start);
      // A heredoc usually holds Helm values or a manifest.
      const offset = expression.start + source.indexOf('\n') + 1;
      const spans = secretValuesIn(text.slice(offset, expression.start + source.lastIndexOf('\n')));
      return spans.map(({ start, end }) => ({ start: offset + start, end: offset + end }));
    }
  }
}

function holdsSecrets({ type, labels: [label = ''], attributes }: Block): boolean {
  if (type === 'resource') return label.startsWith('kubernetes_secret');
  const isNamed = (type === 'variable' || type === 'output') && isCredentialName(label);
  return isNamed || type === 'set_sensitive' || nameOf(attributes.get('sensitive')?.value) === 'true';
}

function inBody(text: string, { attributes, blocks }: Body, isSecret: boolean): SecretSpan[] {
  const own = [...attributes].flatMap(([key, { value }]) => {
    const isDescriptive = ['name', 'description', 'sensitive', 'type'].includes(key);
    return inExpression(text, value, (isSecret && !isDescriptive) || isCredential(key, attributes.get('name')?.value));
  });
  return [...own, ...blocks.flatMap((block) => inBody(text, block, holdsSecrets(block)))];
}

function inComments(text: string, isVariables: boolean): SecretSpan[] {
  return [...text.matchAll(/(?<!\S)(?:(?:#|\/\/).*|\/\*[^]*?\*\/)/g)].flatMap(({ 0: comment, index }) => {
    if (!isVariables) return assignedCredentials(comment, index);
    return comment.includes('=') ? [{ start: index + comment.indexOf('=') + 1, end: index + comment.length }] : [];
  });
}

function inHcl(text: string, path: string, isVariables: boolean): SecretSpan[] {
  const body = attempt(() => parseHcl(text, path));
  if (body instanceof Failure) return [{ start: 0, end: text.length }];
  if (!isVariables) return inBody(text, body, false);
  return [...body.attributes.values()].flatMap(({ value }) => inExpression(text, value, true));
}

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
  if (basename(path) === 'addonpin.lock') return [];
  if (path.endsWith('.tfvars.json')) return unchangedValues(texts, allValuesIn);
  if (!/\.(tf|tofu|tfvars|hcl)$/.test(path)) return texts.map((text) => secretValuesIn(text));
  await loadHcl();
  const isVariables = path.endsWith('.tfvars');
  const valuesOf = (text: string): SecretSpan[] => inHcl(text, path, isVariables);
  const values = isVariables ? unchangedValues(texts, valuesOf) : texts.map(valuesOf);
  return texts.map((text, side) => [...(values[side] ?? []), ...inComments(text, isVariables)]);
}

/** `texts` are the file before and after the change. */
export async function withHiddenValues(path: string, texts: readonly [string, string]): Promise<string[]> {
  const spans = await secretSpans(path, texts);
  return texts.map((text, side) => hideSpans(text, [...(spans[side] ?? []), ...shapedCredentials(text)]));
}
