// A block of a module: its arguments as values, with dynamic blocks expanded, and its instances and their addresses.
import { byText, groupBy } from '../../base/collections.ts';
import type { Mapping } from '../../data/access.ts';
import { spanOf, type Block, type Expression, type Span } from '../../hcl/syntax.ts';
import type { Evaluator } from './evaluate.ts';
import { memberAt } from './resolve.ts';
import { constant } from './unroll.ts';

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
  const span = spanOf(block);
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

export function attributeValue(evaluator: Evaluator, block: Block, name: string): unknown {
  const attribute = block.attributes.get(name);
  return attribute && evaluator.value(attribute.value);
}

/** The start of every address in a called module, such as `module.addons.`. */
export function modulePrefix({ call }: Evaluator): string {
  return call ? `${addressOf(call.caller, call.block)}.` : '';
}

/** The address of one instance of a block, such as `helm_release.addon["kelp"]` or `module.kelp`. */
export function addressOf(evaluator: Evaluator, { type, labels }: Block): string {
  // The first instance of a `count` keeps the plain address, as Terraform moves between the two by itself.
  const key = evaluator.each('key') ?? (evaluator.each('index') || undefined);
  const name = (type === 'resource' ? labels : [type, ...labels]).join('.');
  return modulePrefix(evaluator) + name + (key === undefined ? '' : `[${JSON.stringify(key)}]`);
}

const MOST_COUNTED = 1000;

/** Instances of a `count` differ only where the block uses `count.index`. */
function countedInstances(evaluator: Evaluator, block: Block): Evaluator[] {
  const usesIndex =
    block.attributes.has('count') &&
    evaluator.view.tree.text(block.file).slice(block.start, block.end).includes('count.index');
  const length = usesIndex && attributeValue(evaluator, block, 'count');
  if (typeof length !== 'number' || length > MOST_COUNTED) return [];
  return Array.from({ length }, (_, index) => evaluator.instanceWith({ index: constant(index, block) }));
}

/** An evaluator for each instance of a block. A block with none is still read once, since it can be pinned. */
export function instancesOf(evaluator: Evaluator, block: Block): Evaluator[] {
  const forEach = block.attributes.get('for_each')?.value;
  const instances = forEach ? evaluator.instances(forEach) : countedInstances(evaluator, block);
  return instances?.length ? instances : [evaluator];
}

/** The `count` or `for_each` that leaves a block with no instance, on the block or on a call of its module. */
export function disabledBy(evaluator: Evaluator, { attributes }: Block): Expression[] {
  const [count, forEach] = ['count', 'for_each'].map((name) => attributes.get(name)?.value);
  return [
    ...(count && evaluator.value(count) === 0 ? [count] : []),
    ...(forEach && evaluator.instances(forEach)?.length === 0 ? [forEach] : []),
    ...(evaluator.call ? disabledBy(evaluator.call.caller, evaluator.call.block) : []),
  ];
}
