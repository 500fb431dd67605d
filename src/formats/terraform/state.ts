// The values that only Terraform's state has: attributes of resources and data sources, and outputs of modules.
import { once } from '../../base/collections.ts';
import { STEPS } from '../../base/limits.ts';
import type { Block, Expression } from '../../hcl/syntax.ts';
import { argumentValues, modulePrefix } from './blocks.ts';
import { Evaluator } from './evaluate.ts';
import { filesNamedIn } from './files.ts';
import { localModule } from './module.ts';

/** The arguments from which no other attribute is computed. */
const INERT = /^(tags|description|depends_on|lifecycle|timeouts|provisioner|connection)$/;

/** The names of a reference such as `data.http.crds.body`. Empty for any other expression. */
function namesOf(expression: Expression): string[] {
  if (expression.kind === 'name') return [expression.name];
  if (expression.kind !== 'member' || expression.key.kind !== 'literal') return [];
  const outer = namesOf(expression.object);
  return outer.length > 0 ? [...outer, String(expression.key.value)] : [];
}

function outputsOf(caller: Evaluator, block: Block, name: string | undefined): unknown {
  const module = localModule(caller.view, caller.module, block);
  if (!module || caller.isInside(module)) return undefined;
  caller.meter.spend(STEPS.include(1), block.file);
  for (const file of module.files) caller.filesRead.add(file);
  const callee = new Evaluator(caller.view, module, block.attributes, { caller, block });
  const outputs = [...module.outputs].filter(([key]) => key === name || !module.outputs.has(name ?? ''));
  return [
    module.problems.length,
    argumentValues(caller, block, (key) => key === 'count' || key === 'for_each'),
    outputs.map(([key, output]) => [key, argumentValues(callee, output, (name) => name === 'value')]),
  ];
}

/** An attribute that the block sets depends on that argument. Any other may depend on all of them. */
function inputsOf(evaluator: Evaluator, block: Block, name = ''): unknown {
  const isSet = block.type === 'resource' && block.attributes.has(name);
  const isWanted = (key: string) =>
    isSet ? [name, 'count', 'for_each'].includes(key) : key === name || !INERT.test(key);
  return (
    (block.type === 'module' && outputsOf(evaluator, block, name)) || [
      argumentValues(evaluator, block, name ? isWanted : (key) => key !== 'depends_on'),
      isSet ? [] : filesNamedIn(evaluator, block),
    ]
  );
}

/** Undefined where the expression names no block of the module, or goes on below one of its attributes. */
export function stateValue(evaluator: Evaluator, expression: Expression): string | undefined {
  const names = namesOf(expression);
  const length = names[0] === 'data' ? 3 : 2;
  if (names.length !== length && names.length !== length + 1) return undefined;
  const { module, view, unknowns } = evaluator;
  const address = names.slice(0, length).join('.');
  const block =
    module.resources.get(address) ??
    module.dataSources.get(address) ??
    module.calls.find(({ labels }) => address === `module.${labels.join()}`);
  if (!block) return undefined;
  const isLocal = block.type === 'module' && localModule(view, module, block) !== undefined;
  return unknowns.at(modulePrefix(evaluator) + names.join('.'), {
    address: modulePrefix(evaluator) + address,
    isManaged: block.type !== 'data' && !isLocal,
    inputs: once(() => evaluator.quietly(() => inputsOf(evaluator.instanceWith({}), block, names[length]))),
  });
}
