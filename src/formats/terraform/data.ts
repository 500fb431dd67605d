import type { Mapping } from '../../data/access.ts';
import { isUnknown } from '../../data/unknown.ts';
import { parseHcl } from '../../hcl/parse.ts';
import type { Body, Expression } from '../../hcl/syntax.ts';
import type { View } from '../../project/project.ts';
import { dirname } from '../../tree/paths.ts';
import { Evaluator } from './evaluate.ts';
import { mentionsTerraform, moduleAt } from './module.ts';

/** A Terraform file as plain data, without its provider settings. An unknown value is given as its source text. */
export function terraformData(view: View, file: string): Mapping {
  if (!mentionsTerraform(view.tree)) return {};
  const text = view.tree.text(file);
  const evaluator = new Evaluator(view, moduleAt(view, dirname(file)), new Map());
  const valueOf = (expression: Expression): unknown => {
    const value = evaluator.value(expression);
    return isUnknown(value) ? text.slice(expression.start, expression.end) : value;
  };
  const convert = ({ attributes, blocks }: Body): Mapping => ({
    ...Object.fromEntries([...attributes].map(([name, { value }]) => [name, valueOf(value)])),
    blocks: blocks.filter(({ type }) => type !== 'terraform' && type !== 'provider').map(convert),
  });
  return convert(parseHcl(text, file));
}
