import type { Block, Expression } from '../../hcl/syntax.ts';
import type { Evaluator } from './evaluate.ts';
import { constant } from './unroll.ts';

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
