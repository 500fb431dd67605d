// Fills in the placeholders and directives of a template.
import { mappingAt } from '../../data/access.ts';
import { isUnknown, UNKNOWN } from '../../data/unknown.ts';
import { spanOf, type TemplatePart } from '../../hcl/syntax.ts';
import type { Evaluator, Scope } from './evaluate.ts';
import { memberAt, resolve } from './resolve.ts';
import { boundPart, constant } from './unroll.ts';
import { asText } from './values.ts';

/** `indent` leaves the first line alone, so its width has to be the column of the placeholder. */
function checkIndent(
  evaluator: Evaluator,
  { value, column }: Extract<TemplatePart, { kind: 'value' }>,
  text: string,
  scope?: Scope,
): void {
  const { expression, scope: inner } = resolve(evaluator, value, scope);
  const [width] = expression.kind === 'call' && expression.name === 'indent' ? expression.args : [];
  const actual = width ? evaluator.value(width, inner) : text.trimEnd().includes('\n') ? 0 : column;
  if (!scope || column === undefined || typeof actual !== 'number' || actual === column) return;
  const { file, line } = evaluator.placeOf(value);
  const message = `This value is indented by ${actual}, but its placeholder at ${file}:${line} is indented by ${column}.`;
  evaluator.fault('wrong-indent', evaluator.placeOf(expression), message, `Write indent(${column}, …).`);
}

export function fillIn(evaluator: Evaluator, part: TemplatePart, scope?: Scope): string {
  if (typeof part === 'string') return part;
  if (part.kind === 'value') {
    const value = evaluator.traced(part.value, scope);
    const text = asText(value) === UNKNOWN ? evaluator.unknowns.from(value) : asText(value);
    checkIndent(evaluator, part, text, scope);
    return text;
  }
  const head = part.kind === 'if' ? part.condition : part.collection;
  const all = (parts: readonly TemplatePart[], inner = scope): string =>
    evaluator.joined(parts, (nested) => fillIn(evaluator, nested, inner), head);
  const subject = evaluator.traced(head, scope);
  const names = part.kind === 'for' ? part.names : [];
  if (isUnknown(subject) || Object.keys(mappingAt(subject)).some(isUnknown)) {
    const items = Object.fromEntries(names.map((name, index) => [name, evaluator.unknowns.from(name, index)]));
    const inner = scope && { ...scope, values: { ...scope.values, ...items } };
    const bodies = part.kind === 'if' ? [part.body, part.otherwise] : [part.body];
    const texts = evaluator.quietly(() => bodies.map((body) => all(body, inner)));
    // A comment keeps the YAML valid, and still shows that something is left out.
    return ` # ${evaluator.unknowns.from(subject, names, texts)}\n`;
  }
  if (part.kind === 'if') return all(subject === true || subject === 'true' ? part.body : part.otherwise);
  const [keyName = '', valueName = ''] = names.length > 1 ? names : ['', ...names];
  const items = Array.isArray(subject) ? [...subject.entries()] : Object.entries(mappingAt(subject));
  const body = ([key, item]: [string | number, unknown]): string => {
    if (scope) return all(part.body, { ...scope, values: { ...scope.values, [keyName]: key, [valueName]: item } });
    // Outside a template file, the body still sees the module's variables and locals.
    const bindings = new Map([
      [keyName, constant(key, head)],
      [valueName, memberAt(head, [key])],
    ]);
    return all(part.body.map((inner) => boundPart(inner, bindings, spanOf(head))));
  };
  return evaluator.joined(items, body, head);
}
