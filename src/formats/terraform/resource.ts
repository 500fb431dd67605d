import type { Block } from '../../hcl/syntax.ts';
import type { Evaluator } from './evaluate.ts';

export function attributeValue(evaluator: Evaluator, block: Block, name: string): unknown {
  const attribute = block.attributes.get(name);
  return attribute && evaluator.value(attribute.value);
}

/** The address of one instance of a resource, such as `helm_release.addon["kelp"]`. */
export function addressOf(evaluator: Evaluator, { labels }: Block): string {
  const key = evaluator.each('key');
  return labels.join('.') + (key === undefined ? '' : `[${JSON.stringify(key)}]`);
}
