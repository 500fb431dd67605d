// Changes to a call of an addon module whose code is not in this project, which no render can show.
import type { Finding } from '../../kube/finding.ts';
import type { States } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import { foreignCalls } from './addons.ts';
import { addressOf, instancesOf } from './blocks.ts';
import { moduleVersion, otherArguments } from './module-inputs.ts';
import { ADDON_MODULE, sourceOf } from './module.ts';
import { configurationOf } from './target.ts';

function callsIn(view: View, target: string) {
  return (configurationOf(view, target)?.evaluators ?? []).flatMap((evaluator) =>
    foreignCalls(evaluator)
      .filter((call) => !sourceOf(call).startsWith('.') && ADDON_MODULE.test(sourceOf(call)))
      .flatMap((call) =>
        instancesOf(evaluator, call).map((instance) => ({
          address: addressOf(instance, call),
          place: instance.placeOf(call),
          version: moduleVersion(instance, call),
          others: otherArguments(instance, call),
        })),
      ),
  );
}

export async function changedAddonModules({ before, after }: States, target: string): Promise<Finding[]> {
  const next = callsIn(after, target);
  return callsIn(before, target).flatMap(({ address, place, version, others }): Finding[] => {
    const now = next.find((call) => call.address === address);
    if (others === undefined || (now?.version === version && now.others === others)) return [];
    const isUpgrade = now !== undefined && now.version !== version;
    const change = !now ? 'is removed or renamed' : isUpgrade ? 'has a new source or version' : 'has changed arguments';
    return [
      {
        rule: isUpgrade ? 'unproven' : 'partial-render',
        severity: isUpgrade ? 'error' : 'warning',
        message: `${address} ${change}. Its code is not in this repository, so the effect on its addons is unknown.`,
        remedy: 'Review that change with `terraform plan`.',
        ...(now?.place ?? place),
      },
    ];
  });
}
