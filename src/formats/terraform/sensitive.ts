// What a module marks as sensitive stays hidden wherever else it is written or rendered.
import { attempt, Failure } from '../../base/failure.ts';
import { UNKNOWN } from '../../data/unknown.ts';
import { sensitiveExpressions } from '../../secrets/hcl.ts';
import { keepSensitive } from '../../secrets/known.ts';
import type { Evaluator } from './evaluate.ts';

export function keepSensitiveValues(evaluator: Evaluator): void {
  const { module, settings, faults } = evaluator;
  const variables = [...module.variables].map(([name, block]) => {
    const given = settings.get(name);
    return given ? { ...block, attributes: new Map([...block.attributes, ['default', given]]) } : block;
  });
  const blocks = [...variables, ...module.resources.values(), ...module.calls];
  const { length } = faults;
  for (const expression of sensitiveExpressions({ attributes: module.locals, blocks })) {
    const value = attempt(() => evaluator.value(expression));
    if (!(value instanceof Failure)) keepSensitive(value, (text) => !text.includes(UNKNOWN));
  }
  // Only what addons use is checked for faults.
  faults.splice(length);
}
