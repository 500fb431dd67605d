// The cluster that a resource goes to, as far as the configuration of its provider says.
import { compact } from '../../base/collections.ts';
import { isMapping, listAt, textAt } from '../../data/access.ts';
import type { Block } from '../../hcl/syntax.ts';
import { unevaluated, type Gap } from '../../model/deployment.ts';
import { argumentValues, attributeValue } from './blocks.ts';
import type { Evaluator } from './evaluate.ts';
import { codeOf } from './opaque.ts';

/** The arguments that choose a cluster. The others are credentials, or tune the client. */
const CHOOSES_CLUSTER = /^(kubernetes|host|server_addr|context|(kube)?config_\w+)$/;

function clusterSettings(settings: unknown): unknown[] {
  return Object.entries(isMapping(settings) ? settings : { host: settings })
    .filter(([name]) => CHOOSES_CLUSTER.test(name))
    .sort()
    .flatMap(([name, value]) =>
      name === 'kubernetes' ? listAt([value].flat()).flatMap(clusterSettings) : [[name, value]],
    );
}

/** `address` is such as `helm` or `helm.east`. A called module gets its providers from its caller. */
function providerSettings(evaluator: Evaluator, address: string): unknown {
  const own = evaluator.module.providers.filter(
    (block) => compact([...block.labels, textAt(attributeValue(evaluator, block, 'alias'))]).join('.') === address,
  );
  const settings = own.flatMap((block) =>
    clusterSettings(argumentValues(evaluator, block, (name) => CHOOSES_CLUSTER.test(name))),
  );
  if (settings.length > 0) return settings;
  return evaluator.call ? passedSettings(evaluator.call.caller, evaluator.call.block, address) : address;
}

function passedSettings(caller: Evaluator, call: Block, address: string): unknown {
  const passed = call.attributes.get('providers')?.value;
  const entry = passed?.kind === 'object' ? passed.entries.find(([key]) => codeOf(caller, key) === address) : undefined;
  return providerSettings(caller, entry ? codeOf(caller, entry[1]) : address);
}

export function providerGaps(evaluator: Evaluator, block: Block): Gap[] {
  const chosen = block.attributes.get('provider');
  const address = chosen ? codeOf(evaluator, chosen.value) : (block.labels[0]?.split('_')[0] ?? '');
  const settings = evaluator.quietly(() =>
    block.type === 'module' ? passedSettings(evaluator, block, 'helm') : providerSettings(evaluator, address),
  );
  // Editing a cluster's resource does not make it another cluster. If no argument names one, the environment does.
  const isChosen = Array.isArray(settings) || String(settings).includes('.');
  const inputs = isChosen ? [evaluator.unknowns.digestOf(settings, ({ isManaged }) => !isManaged)] : [];
  return unevaluated(inputs, evaluator.placeOf(chosen ?? block), 'the cluster that its provider chooses');
}
