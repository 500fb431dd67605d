// The addons of a module: the Applications that it applies, and its `helm_release`s.
import type { Block } from '../../hcl/syntax.ts';
import { ofManifest } from './application.ts';
import type { Evaluator } from './evaluate.ts';
import { ofRelease } from './helm-release.ts';
import type { Installed } from './version.ts';

export interface Addon extends Installed {
  address: string;
  block: Block;
  isEnabled: boolean;
}

function installedBy(evaluator: Evaluator, block: Block): Installed | undefined {
  const [type] = block.labels;
  if (type === 'helm_release') return ofRelease(evaluator, block);
  const body = block.attributes.get(type === 'kubectl_manifest' ? 'yaml_body' : 'manifest');
  return body && ofManifest(evaluator, body.value);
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
      return found ? [{ ...found, address, block, isEnabled }] : [];
    });
  });
}
