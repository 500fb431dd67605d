import { truncate } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { contentFiles } from '../../engines/inputs.ts';
import { adoptCopy } from '../../formats/kustomize/adopt.ts';
import { kustomize } from '../../formats/kustomize/index.ts';
import { deployedDirectories, deploymentsOfDirectory } from '../../gitops/deployments.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import { isKustomizationFile } from '../../engines/kustomize/read/file.ts';
import { targetAt } from '../../formats/targets.ts';
import type { View } from '../../project/project.ts';
import { parseRemote } from '../../sources/url/parse.ts';
import { isWithin } from '../../tree/paths.ts';
import { conclude } from '../plan/conclude.ts';
import type { Plan } from '../plan/plan.ts';
import type { PlanResult } from '../plan/result.ts';

/** Whether `pin --url` is given a manifest to adopt, and not a target whose address it should replace. */
export function isAdoptable(view: View, path: string): boolean {
  if (view.tree.locate(path)?.type !== 'file' || isKustomizationFile(path)) return false;
  return !targetAt(view, path) || graphOf(view).usersOf(path).length > 0;
}

/** A deployer that applies a directory with no kustomization would lose the file when it moves. */
function requireNoPlainDeployer(view: View, file: string): void {
  const names = deployedDirectories(view)
    .filter((dir) => isWithin(file, dir) && !graphOf(view).kustomization(dir))
    .flatMap((dir) => deploymentsOfDirectory(view, dir))
    .filter((deployment) => deployment.deployer.tool !== 'flux' && contentFiles(deployment, view).has(file))
    .map(({ name }) => name);
  if (names.length === 0) return;
  throw new Failure(`${truncate(names)} may apply ${file} as a plain file, so it cannot be moved.`, {
    remedy: 'Give that directory a kustomization.yaml first.',
  });
}

/** No target is expected to change, so each one that reads the file is proven to render as before. */
export async function planAdoption(plan: Plan, file: string, url: string): Promise<PlanResult> {
  const remote = parseRemote(url, 'file', plan.view.config.upstreams);
  if (remote?.kind !== 'file') throw new Failure(`${url} is not the URL of a file.`);
  requireNoPlainDeployer(plan.view, file);
  plan.parts.add(file);
  for (const path of await adoptCopy(plan, file, remote)) plan.name({ path, format: kustomize });
  return conclude(plan);
}
