// Where the deployment of a repository starts: the kustomizations and files that nothing in it deploys.
import { memoize, unique } from '../base/collections.ts';
import { contentFiles } from '../engines/inputs.ts';
import { graphOf } from '../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../engines/kustomize/read/kustomization.ts';
import { deploymentsOfDirectory, deploymentsOfFile } from '../gitops/deployments.ts';
import { manifestFiles } from '../gitops/read/files.ts';
import { gitopsFile, gitopsFiles } from '../gitops/read/objects.ts';
import { chartObjectsIn, resourceDeployments } from '../gitops/resources/deployments.ts';
import { appOfAppsCharts, localChartDeployments } from '../gitops/resources/local-charts.ts';
import { isLocal, plainDeployment, type Deployment } from '../model/deployment.ts';
import { isIgnored } from '../project/policy.ts';
import type { View } from '../project/project.ts';
import { join } from '../tree/paths.ts';

/** A kustomization that no other includes and that holds Argo CD or Flux objects, or such a file in no kustomization. */
export interface Root {
  /** The file by which another deployment can be seen to deploy this one. */
  file: string;
  deployments: Deployment[];
  /** The directories of the project that its objects deploy, as they are written. */
  deploys: Deployment[];
}

export function rootCandidates(view: View): Root[] {
  const graph = graphOf(view);
  const held = new Map<Kustomization, string[]>();
  const localOf = (file: string) => deploymentsOfFile(view, file).filter(isLocal);
  const writtenIn = (file: string) => [
    ...deploymentsOfFile(view, file),
    ...resourceDeployments(view, file).filter(({ origin }) => origin),
  ];
  const withCharts = manifestFiles(view).filter((file) => chartObjectsIn(view, file).length > 0);
  const files = unique([...gitopsFiles(view), ...withCharts]).filter(
    (file) => !gitopsFile(view, file).isTemplate && !isIgnored(view.config, file),
  );
  const loose = files.flatMap((file): Root[] => {
    const users = outermostUsers(view, file);
    for (const user of users.filter(({ dir }) => graph.usersOf(dir).length === 0)) {
      memoize(held, user, () => []).push(file);
    }
    return users.length > 0 ? [] : [{ file, deployments: writtenIn(file), deploys: localOf(file) }];
  });
  const kustomizations = [...held]
    .filter(([{ isComponent }]) => !isComponent)
    .map(([{ dir, file }, own]) => ({ file, deployments: [plainDeployment(dir)], deploys: own.flatMap(localOf) }));
  const charts = appOfAppsCharts(view).map((dir) => ({
    file: join(dir, 'Chart.yaml'),
    deployments: localChartDeployments(view, dir),
    deploys: [],
  }));
  return [...kustomizations, ...loose, ...charts];
}

/** Those of `pending` to start from next: the ones that no other deploys, else the ones that deploy themselves. */
export function outermost(view: View, pending: readonly Root[]): readonly Root[] {
  const deployers = new Map<string, Set<Root>>();
  for (const root of pending) {
    for (const file of root.deploys.flatMap((one) => [...contentFiles(one, view)])) {
      memoize(deployers, file, () => new Set()).add(root);
    }
  }
  const free = pending.filter((root) => [...(deployers.get(root.file) ?? [])].every((one) => one === root));
  const selfManaged = pending.filter((root) => deployers.get(root.file)?.has(root));
  return [free, selfManaged].find(({ length }) => length > 0) ?? pending;
}

/** The kustomizations that are deployed with the file in them: those that a deployer names, and those that no other includes. */
export function outermostUsers(view: View, file: string): Kustomization[] {
  const graph = graphOf(view);
  const users = new Set(graph.usersOf(file));
  for (const user of users) for (const next of graph.usersOf(user.dir)) users.add(next);
  return [...users].filter(
    ({ dir }) => graph.usersOf(dir).length === 0 || deploymentsOfDirectory(view, dir).length > 0,
  );
}
