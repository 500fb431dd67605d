// Writes a `for` expression out as the tuple or object that it gives, so that a version can be traced through it.
import { byText } from '../../base/collections.ts';
import { isMapping } from '../../data/access.ts';
import { isUnknown, unknownFrom } from '../../data/unknown.ts';
import { spanOf, SPLAT_ITEM, type Expression, type Span, type TemplatePart } from '../../hcl/syntax.ts';
import type { Evaluator, Scope } from './evaluate.ts';

type Bindings = ReadonlyMap<string | undefined, Expression>;

const MOST_ITEMS = 1000;

function without(bindings: Bindings, names: readonly string[]): Bindings {
  return new Map([...bindings].filter(([name]) => !names.includes(name ?? '')));
}

export function boundPart(part: TemplatePart, bindings: Bindings, span: Span): TemplatePart {
  if (typeof part === 'string') return part;
  const bind = (expression: Expression) => bound(expression, bindings, span);
  const all = (parts: TemplatePart[], inner = bindings) => parts.map((item) => boundPart(item, inner, span));
  if (part.kind === 'value') return { ...part, value: bind(part.value) };
  return part.kind === 'if'
    ? { ...part, condition: bind(part.condition), body: all(part.body), otherwise: all(part.otherwise) }
    : { ...part, collection: bind(part.collection), body: all(part.body, without(bindings, part.names)) };
}

/** All but a literal get the span of the whole `for`, so that its code covers the collection. */
function bound(written: Expression, bindings: Bindings, span: Span): Expression {
  if (written.kind === 'literal') return written;
  const bind = (expression: Expression) => bound(expression, bindings, span);
  const expression = { ...written, ...span };
  switch (expression.kind) {
    case 'name':
      return bindings.get(expression.name) ?? expression;
    case 'template':
      return { ...expression, parts: expression.parts.map((part) => boundPart(part, bindings, span)) };
    case 'member':
      return { ...expression, object: bind(expression.object), key: bind(expression.key) };
    case 'call':
      return { ...expression, args: expression.args.map(bind) };
    case 'tuple':
      return { ...expression, items: expression.items.map(bind) };
    case 'object':
      return { ...expression, entries: expression.entries.map(([key, value]) => [bind(key), bind(value)]) };
    case 'operation':
      return { ...expression, operands: expression.operands.map(bind) };
    case 'for': {
      const inner = (part?: Expression) => part && bound(part, without(bindings, expression.names), span);
      const { collection, key, value, condition } = expression;
      return {
        ...expression,
        collection: bind(collection),
        key: inner(key),
        value: inner(value) ?? value,
        condition: inner(condition),
      };
    }
    case 'opaque':
      return expression;
  }
}

/** A key as an expression that is no literal, so that a pin never edits it. */
export function constant(value: string | number, place: Span): Expression {
  const span = spanOf(place);
  const text: Expression = { kind: 'template', parts: [String(value)], ...span };
  return typeof value === 'string' ? text : { kind: 'call', name: 'tonumber', args: [text], ...span };
}

/** The parts of a loop that cannot be unrolled, as they are for an item of which nothing is known. */
export function withUnknownItem(loop: Expression & { kind: 'for' }): (Expression | undefined)[] {
  const { names, collection, key, value, condition } = loop;
  const span = spanOf(loop);
  const bindings = new Map(names.map((name, index) => [name, constant(unknownFrom(name, names.length - index), span)]));
  return [collection, ...[key, value, condition].map((part) => part && bound(part, bindings, span))];
}

/** The key of an item of a set is the item. */
function givesSet(evaluator: Evaluator, collection: Expression, scope?: Scope): boolean {
  const { name = '', value } = evaluator.definitionOf(collection, scope) ?? {};
  const declared = evaluator.homeOf(collection).module.variables.get(name.replace('var.', ''));
  const [type, written] = [declared?.attributes.get('type')?.value, value ?? collection];
  return (type?.kind === 'call' && type.name === 'set') || (written.kind === 'call' && written.name === 'toset');
}

/** Undefined where the items, or which of them pass the condition, are unknown. */
export function unroll(
  evaluator: Evaluator,
  loop: Expression & { kind: 'for' },
  scope?: Scope,
): Expression | undefined {
  const { names, collection, key, value, condition } = loop;
  const [items, span] = [evaluator.value(collection, scope), spanOf(loop)];
  const keys = Array.isArray(items)
    ? [...items.keys()]
    : isMapping(items)
      ? Object.keys(items).sort(byText)
      : undefined;
  // Terraform's splat wraps a value that is not a list in a list, rather than iterating over it.
  if (names[0] === SPLAT_ITEM && !Array.isArray(items)) return undefined;
  const isSet = givesSet(evaluator, collection, scope);
  if (!keys || keys.length > MOST_ITEMS || keys.some(isUnknown)) return undefined;
  const rows = keys.map((index) => {
    const item: Expression = { kind: 'member', object: collection, key: constant(index, span), ...span };
    const bindings = new Map([
      [names.at(-2), isSet ? item : constant(index, span)],
      [names.at(-1), item],
    ]);
    const passes = condition ? evaluator.value(bound(condition, bindings, span), scope) : true;
    return { passes, of: (part: Expression) => bound(part, bindings, span) };
  });
  if (rows.some(({ passes }) => typeof passes !== 'boolean')) return undefined;
  const kept = rows.filter(({ passes }) => passes);
  return key
    ? { kind: 'object', entries: kept.map(({ of }) => [of(key), of(value)]), ...span }
    : { kind: 'tuple', items: kept.map(({ of }) => of(value)), ...span };
}
