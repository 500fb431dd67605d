// Finds the secret values of a Terraform file.
import { attempt, Failure } from '../base/failure.ts';
import { parseHcl } from '../hcl/parse.ts';
import type { Block, Body, Expression } from '../hcl/syntax.ts';
import { isCredentialName, isHiddenWhole, scopeOfItem, scopeOfValue, type Scope } from './classify.ts';
import { shiftSpans, type SecretSpan } from './spans.ts';
import { credentialsInText } from './text.ts';
import { secretsInString } from './yaml.ts';

/** The Helm provider's blocks and attributes for values that Terraform does not show. */
const SENSITIVE_SETTING = /^set_(sensitive|wo)$/;
const DESCRIPTIVE = ['name', 'namespace', 'description', 'sensitive', 'type'];

/** `sensitive` is what Terraform itself hides, apart from the name that it is set under. */
type HclScope = Scope | 'sensitive';
type Visit = (expression: Expression, scope: HclScope) => void;

function textOf(expression: Expression | undefined): string {
  if (expression?.kind === 'name') return expression.name;
  if (expression?.kind === 'literal') return String(expression.value);
  return expression?.kind === 'template' ? expression.parts.filter((part) => typeof part === 'string').join('') : '';
}

function walkEntries(entries: [string, Expression][], parentKey: string, scope: HclScope, visit: Visit): void {
  const parent = Object.fromEntries(entries.map(([key, value]) => [key, value.kind === 'tuple' ? [] : textOf(value)]));
  for (const [key, value] of entries) {
    const isSensitive = scope === 'sensitive' || SENSITIVE_SETTING.test(key);
    const isLabel = SENSITIVE_SETTING.test(parentKey) && DESCRIPTIVE.includes(key);
    walk(value, key, isLabel ? 'open' : isSensitive ? 'sensitive' : scopeOfValue(parent, parentKey, key, scope), visit);
  }
}

/** Calls `visit` with each value that the expression is made of, and its scope. */
function walk(expression: Expression, key: string, scope: HclScope, visit: Visit): void {
  if (expression.kind === 'object') {
    const entries = expression.entries.map(([name, value]): [string, Expression] => [textOf(name), value]);
    walkEntries(entries, key, scope, visit);
  } else if (expression.kind === 'tuple') {
    expression.items.forEach((item, at, items) => {
      const inner = scope === 'sensitive' ? scope : scopeOfItem(textOf(items[at - 1]), textOf(item), scope);
      walk(item, key, inner, visit);
    });
  } else if (expression.kind === 'call' && expression.name === 'sensitive') {
    for (const argument of expression.args) walk(argument, key, 'sensitive', visit);
  } else if (scope === 'sensitive') {
    // Its operands are not marked: a host name does not become sensitive by being part of a sensitive URL.
    visit(expression, scope);
  } else {
    if (expression.kind !== 'call' && expression.kind !== 'operation') visit(expression, scope);
    for (const operand of operandsOf(expression)) walk(operand, key, scope, visit);
  }
}

function operandsOf(expression: Expression): Expression[] {
  if (expression.kind === 'call') return expression.args;
  if (expression.kind === 'operation') return expression.operands;
  if (expression.kind === 'for') return [expression.collection, expression.value];
  if (expression.kind === 'member') return [expression.object];
  const parts = expression.kind === 'template' ? expression.parts : [];
  return parts.flatMap((part) => (typeof part === 'object' && part.kind === 'value' ? [part.value] : []));
}

function scopeOfBlock({ type, labels: [label = ''], attributes }: Block, outer: HclScope): HclScope {
  if (SENSITIVE_SETTING.test(type === 'dynamic' ? label : type)) return 'sensitive';
  if (textOf(attributes.get('sensitive')?.value) === 'true') return 'sensitive';
  if (type === 'resource' && label.startsWith('kubernetes_secret')) return 'secret';
  if ((type === 'variable' || type === 'output') && isCredentialName(label)) return 'credential';
  return type === 'content' ? outer : 'open';
}

function walkBody({ attributes, blocks }: Pick<Body, 'attributes' | 'blocks'>, scope: HclScope, visit: Visit): void {
  const entries = [...attributes].map(([key, { value }]): [string, Expression] => [key, value]);
  if (scope === 'open') walkEntries(entries, '', scope, visit);
  else for (const [key, value] of entries) walk(value, key, DESCRIPTIVE.includes(key) ? 'open' : scope, visit);
  for (const block of blocks) walkBody(block, scopeOfBlock(block, scope), visit);
}

/** The expressions that `set_sensitive`, `sensitive()` or `sensitive = true` mark. */
export function sensitiveExpressions(body: Pick<Body, 'attributes' | 'blocks'>): Expression[] {
  const found: Expression[] = [];
  walkBody(body, 'open', (expression, scope) => scope === 'sensitive' && found.push(expression));
  return found;
}

function inExpression(text: string, expression: Expression, scope: HclScope): SecretSpan[] {
  if (expression.kind === 'name' || expression.kind === 'member') return [];
  const source = text.slice(expression.start, expression.end);
  if (scope === 'sensitive' || isHiddenWhole(source.replaceAll('"', ''), scope)) return [expression];
  // A heredoc usually holds Helm values or a manifest.
  const [start, end] = source.startsWith('<<')
    ? [source.indexOf('\n') + 1, source.lastIndexOf('\n')]
    : source.startsWith('"')
      ? [1, -1]
      : [0, source.length];
  return shiftSpans(secretsInString(source.slice(start, end)), expression.start + start);
}

/** `outer` is the scope of the file's own attributes. */
export function secretsInHcl(text: string, path: string, outer: Scope): SecretSpan[] {
  const body = attempt(() => parseHcl(text, path));
  if (body instanceof Failure) return [{ start: 0, end: text.length }];
  const found: SecretSpan[] = [];
  const visit: Visit = (expression, scope) => found.push(...inExpression(text, expression, scope));
  for (const { value } of body.attributes.values()) walk(value, '', outer, visit);
  walkBody(body, 'open', visit);
  return found;
}

export function secretsInComments(text: string, isAllSecret: boolean): SecretSpan[] {
  return [...text.matchAll(/(?<!\S)(?:(?:#|\/\/).*|\/\*[^]*?\*\/)/g)].flatMap(({ 0: comment, index }) => {
    if (!isAllSecret) return shiftSpans(credentialsInText(comment), index);
    return comment.includes('=') ? [{ start: index + comment.indexOf('=') + 1, end: index + comment.length }] : [];
  });
}
