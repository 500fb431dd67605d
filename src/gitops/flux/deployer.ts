import type { Deployer } from '../../kube/deployer.ts';
import { at } from '../../yaml/data.ts';
import type { GitopsObject } from '../read/objects.ts';

export function kustomizationDeployer({ body }: GitopsObject): Deployer {
  const removal = at(body, 'spec', 'prune') === false ? 'stays' : 'deleted';
  return { tool: 'flux', apply: 'server-side', removal, deletion: removal };
}

export function releaseDeployer(_release: GitopsObject): Deployer {
  return { tool: 'helm', apply: 'server-side', removal: 'deleted', deletion: 'deleted' };
}
