// The addons of a module: its `helm_release`s, and the Applications and other objects that it applies.
import { once } from '../../base/collections.ts';
import type { Block } from '../../hcl/syntax.ts';
import type { Deployment } from '../../model/deployment.ts';
import { ofManifest } from './application.ts';
import type { Evaluator } from './evaluate.ts';
import { ofRelease } from './helm-release.ts';
import { objectDeployment } from './objects.ts';
import { unknownAttributes } from './opaque.ts';
import { addressOf } from './resource.ts';
import type { Installed } from './version.ts';

export interface Addon extends Installed {
  address: string;
  /** The address with the key of its `for_each`. */
  instance: string;
  block: Block;
  isEnabled: boolean;
}

function installedBy(evaluator: Evaluator, block: Block): Installed | undefined {
  const [type] = block.labels;
  if (type === 'helm_release') return ofRelease(evaluator, block);
  const body = block.attributes.get(type === 'kubectl_manifest' ? 'yaml_body' : 'manifest');
  if (!body) return undefined;
  const found = ofManifest(evaluator, body.value);
  if (found?.isApplication) return found;
  return {
    isApplication: false,
    versions: found?.versions ?? [],
    deployments: () => [objectDeployment(evaluator, block, body.value)],
  };
}

/** All resources of a module are taken to share one cluster, and no other deployer patches them. */
function asResource(evaluator: Evaluator, block: Block, { origin: _origin, ...deployment }: Deployment): Deployment {
  // Of a `for_each` with known keys, each instance covers the values that it uses.
  const names = ['count', 'yaml_body', 'manifest', ...(evaluator.each('key') === undefined ? ['for_each'] : [])];
  return {
    ...deployment,
    destination: deployment.destination ?? '',
    opaque: [deployment.opaque, ...unknownAttributes(evaluator, block, names)],
  };
}

export function addonsOf(evaluator: Evaluator): Addon[] {
  return [...evaluator.module.resources].flatMap(([address, block]) => {
    if (!/^(kubectl_manifest|kubernetes_manifest|helm_release)\./.test(address)) return [];
    const [count, forEach] = ['count', 'for_each'].map((name) => block.attributes.get(name)?.value);
    const instances = forEach && evaluator.instances(forEach);
    const isEnabled = instances?.length !== 0 && (!count || evaluator.value(count) !== 0);
    // A disabled resource is still read once, since it can be pinned.
    return (instances?.length ? instances : [evaluator]).flatMap((instance) => {
      const found = installedBy(instance, block);
      if (!found) return [];
      const deployments = once(() => found.deployments().map((one) => asResource(instance, block, one)));
      return [{ ...found, deployments, address, instance: addressOf(instance, block), block, isEnabled }];
    });
  });
}
