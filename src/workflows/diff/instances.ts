import { unique } from '../../base/collections.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import { chart } from '../../formats/chart/index.ts';
import { includedCharts } from '../../formats/chart/read.ts';
import { kustomize } from '../../formats/kustomize/index.ts';
import { deploymentsOfDirectory } from '../../gitops/deployments.ts';
import { Fleet, rootInstance, type Instance } from '../../gitops/fleet/fleet.ts';
import { outermostUsers } from '../../gitops/fleet/roots.ts';
import { read, type Target } from '../../model/format.ts';

import { deployedDirectory, generatorFile } from './deployed-targets.ts';
import { instancesFromFile } from './generator-files.ts';
import type { Fleets } from './pairs.ts';

/** What the target deploys in one state. A directory that a deployer applies takes that one's settings. */
export async function instancesOfTarget(fleet: Fleet, target: Target): Promise<Instance[]> {
  if (target.format === generatorFile) return instancesFromFile(fleet, target.path);
  const written = read(fleet.view, target).deployments();
  const isDirectory = [kustomize, chart, deployedDirectory].includes(target.format);
  const deployments = isDirectory ? deploymentsOfDirectory(fleet.view, target.path) : written;
  const found = (await Promise.all(deployments.map((one) => fleet.instancesOf(one)))).flat();
  if (!isDirectory) return unique(found);
  const isHere = ({ deployment: { content } }: Instance): boolean => !content.remote && content.dir === target.path;
  const own = unique([...fleet.instances, ...found.filter(({ parent }) => parent)].filter(isHere));
  const deployed = own.filter(({ deployment }) => deployment.origin);
  if (own.length > 0) return deployed.length > 0 ? deployed : own;
  // A base is applied by whatever applies its overlays.
  const [reader] = fleet.readersOf(graphOf(fleet.view).kustomization(target.path)?.file ?? '');
  return written
    .filter(({ origin }) => !origin)
    .map((one) => rootInstance({ ...one, deployer: reader?.deployment.deployer ?? one.deployer }));
}

/**
 * What a kustomization is to the cluster. A `base` is included by others, and may also be applied by itself.
 * A `fragment` never is: it is a component, or all that include it have a deployer.
 */
export type Role = 'deployed' | 'base' | 'fragment';

function roleIn(fleet: Fleet, dir: string): Role | undefined {
  const { view } = fleet;
  const kustomization = graphOf(view).kustomization(dir);
  const readers = fleet.readersOf(kustomization?.file ?? '').map(({ deployment }) => deployment);
  if (!kustomization) return undefined;
  if (readers.some(({ origin, content }) => origin && content.dir === dir)) return 'deployed';
  const users = outermostUsers(view, dir);
  const hasDeployer = ({ file }: Kustomization): boolean =>
    fleet.readersOf(file).some(({ deployment }) => deployment.origin);
  if (kustomization.isComponent || (hasDeployer(kustomization) && users.every(hasDeployer))) return 'fragment';
  return users.length > 0 ? 'base' : 'deployed';
}

/** A chart that only other charts or kustomizations include may need their values to render. */
function roleOfChart({ view, instances }: Fleet, dir: string): Role {
  const isIncluded = includedCharts(view).has(dir) || graphOf(view).usersOf(dir).length > 0;
  const isNamed = instances.some(({ deployment: { content } }) => !content.remote && content.dir === dir);
  return isIncluded && !isNamed && deploymentsOfDirectory(view, dir).length === 0 ? 'base' : 'deployed';
}

export function roleOf({ before, after }: Fleets, { format, path }: Target): Role {
  const roleFor = format === kustomize ? roleIn : format === chart ? roleOfChart : undefined;
  const roles = [before, after].map((fleet) => roleFor?.(fleet, path));
  return (['deployed', 'base', 'fragment'] as const).find((role) => roles.includes(role)) ?? 'deployed';
}
