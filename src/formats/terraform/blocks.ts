// A block as a value, with its dynamic blocks expanded.
import { byText, groupBy } from '../../base/collections.ts';
import type { Mapping } from '../../data/access.ts';
import type { Block, Expression, Span } from '../../hcl/syntax.ts';
import type { Evaluator } from './evaluate.ts';
import { memberAt } from './resolve.ts';

function typeOf({ type, labels }: Block): string {
  return type === 'dynamic' ? (labels[0] ?? '') : type;
}

function objectOf(entries: [string, Expression][], span: Span): Expression {
  return {
    kind: 'object',
    entries: entries.map(([value, item]) => [{ kind: 'literal', value, ...span }, item]),
    ...span,
  };
}

/** The list of the objects that a nested block gives: one, or for a dynamic block one for each item. */
function itemsOf(block: Block): Expression {
  const span = { file: block.file, start: block.start, end: block.end };
  const collection = block.type === 'dynamic' ? block.attributes.get('for_each')?.value : undefined;
  const { attributes, blocks } = (collection && block.blocks[0]) ?? block;
  const nested = [...groupBy(blocks, typeOf)].map(([name, group]): [string, Expression] => [
    name,
    { kind: 'call', name: 'concat', args: group.map(itemsOf), ...span },
  ]);
  const own = [...attributes].map(([name, { value }]): [string, Expression] => [name, value]);
  const content = objectOf(
    [...own, ...nested].sort(([a], [b]) => byText(a, b)),
    span,
  );
  if (!collection) return { kind: 'tuple', items: [content], ...span };
  const iterator = block.attributes.get('iterator')?.value;
  const loop = { kind: 'for', key: undefined, condition: undefined, ...span } as const;
  const item = objectOf(
    ['key', 'value'].map((part) => [part, { kind: 'name', name: `.${part}`, ...span }]),
    span,
  );
  const names = [iterator?.kind === 'name' ? iterator.name : typeOf(block)];
  const body: Expression = { ...loop, names, collection: { kind: 'tuple', items: [item], ...span }, value: content };
  return { ...loop, names: ['.key', '.value'], collection, value: memberAt(body, [0]) };
}

/** The traced arguments of a block. Nested blocks are lists, in which one unknown stands for an unknown `for_each`. */
export function argumentValues(evaluator: Evaluator, block: Block, isWanted = (_name: string) => true): Mapping {
  const own = [...block.attributes].filter(([name]) => isWanted(name));
  const nested = [...groupBy(block.blocks, typeOf)].filter(([name]) => isWanted(name));
  const entries = [
    ...own.map(([name, { value }]) => [name, evaluator.traced(value)] as const),
    ...nested.map(([name, group]) => [name, group.flatMap((inner) => evaluator.traced(itemsOf(inner)))] as const),
  ];
  return Object.fromEntries(entries.sort(([a], [b]) => byText(a, b)));
}
