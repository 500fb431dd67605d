// Where the deployment of a repository starts: what a cluster is bootstrapped with, and what nothing else deploys.
import { memoize, unique, uniqueBy } from '../base/collections.ts';
import { attempt, Failure } from '../base/failure.ts';
import { isMapping, textAt } from '../data/access.ts';
import { contentFiles } from '../engines/inputs.ts';
import { graphOf } from '../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../engines/kustomize/read/kustomization.ts';
import { helmfile } from '../formats/helmfile/index.ts';
import { terraform } from '../formats/terraform/index.ts';
import { deploymentsIn, deploymentsOfDirectory, deploymentsOfFile } from '../gitops/deployments.ts';
import { parseOrEmpty, syncDeployments, syncOfRelease } from '../gitops/flux-sync.ts';
import { gitopsFile, gitopsFiles, isManifestFile, manifestFiles, objectsAmong } from '../gitops/read/objects.ts';
import { surroundedBy } from '../gitops/read/surroundings.ts';
import { chartObjectsIn, resourceDeployments } from '../gitops/resources/deployments.ts';
import { appOfAppsCharts, localChartDeployments } from '../gitops/resources/local-charts.ts';
import type { Manifest } from '../kube/deployer.ts';
import { parseManifests } from '../kube/parse.ts';
import { isLocal, plainDeployment, type Deployment } from '../model/deployment.ts';
import { read } from '../model/format.ts';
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

type Render = (deployment: Deployment) => Promise<Manifest[] | Failure>;

/** What the file's FluxInstances and releases of the flux-instance chart sync, once their overlays have patched them. */
async function syncsOfFile(view: View, file: string, render: Render): Promise<Deployment[]> {
  const users = outermostUsers(view, file).filter(({ isComponent }) => !isComponent);
  const renders = await Promise.all(users.map(({ dir }) => render(plainDeployment(dir))));
  const written = parseOrEmpty(view.tree.searchText(file)).filter(isMapping);
  const variants = renders.map((found) => (found instanceof Failure ? written : found.map(({ body }) => body)));
  return (users.length > 0 ? variants : [written]).flatMap((bodies) => {
    const releases = objectsAmong(bodies, file).filter(({ kind }) => kind === 'HelmRelease');
    return [
      ...bodies
        .filter(({ kind }) => kind === 'FluxInstance')
        .flatMap(({ spec, metadata }) => syncDeployments(view, file, spec, textAt(metadata, 'namespace'))),
      ...deploymentsIn(releases, view, surroundedBy(bodies)).flatMap((release) => syncOfRelease(view, release)),
    ];
  });
}

/** The directories of the project that the Flux operator syncs, or that Terraform has Argo CD or Flux sync. */
export async function bootstrapRoots(view: View, render: Render): Promise<Deployment[]> {
  const holdsRelease = (file: string) => gitopsFile(view, file).objects.some(({ kind }) => kind === 'HelmRelease');
  // An Alert names the kind too, and is often in a component that every overlay would have to be built for.
  const holdsInstance = (file: string): boolean => {
    const bodies = attempt(() => parseManifests(view.tree.read(file) ?? Buffer.alloc(0), file));
    return bodies instanceof Failure || bodies.some(({ kind }) => kind === 'FluxInstance');
  };
  const mayHoldInstance = (file: string): boolean => {
    const text = isManifestFile(view, file) ? attempt(() => view.tree.searchText(file)) : '';
    if (text instanceof Failure) return false;
    return (
      (/kind\W+FluxInstance\b/.test(text) && holdsInstance(file)) ||
      (text.includes('flux-instance') && holdsRelease(file))
    );
  };
  const isCounted = (path: string): boolean => !isIgnored(view.config, path);
  const files = manifestFiles(view).filter(mayHoldInstance).filter(isCounted);
  const installed = [terraform, helmfile]
    .flatMap((format) =>
      format
        .targets(view)
        .filter(isCounted)
        .map((path) => attempt(() => read(view, { format, path }).deployments())),
    )
    .flatMap((found) => (found instanceof Failure ? [] : found))
    .flatMap((deployment) => (deployment.cluster ? deployment : syncOfRelease(view, deployment)));
  const synced = await Promise.all(files.map((file) => syncsOfFile(view, file, render)));
  return uniqueBy([...synced.flat(), ...installed], keyOfRoot);
}

export function keyOfRoot({ cluster, id, spec }: Deployment): string {
  return [cluster, id, spec.content.dir].join('\n');
}

/** Whether a file holds the same deployer, as the gotk-sync.yaml that `flux_bootstrap_git` commits does. */
export function isWritten(view: View, { id, spec }: Deployment): boolean {
  return deploymentsOfDirectory(view, spec.content.dir).some(
    (written) => written.id === id && !gitopsFile(view, written.place.file).isTemplate,
  );
}

export function holdsResourceSet(view: View, file: string): boolean {
  const text = isManifestFile(view, file) ? attempt(() => view.tree.searchText(file)) : '';
  return typeof text === 'string' && /kind\W+ResourceSet\b/.test(text) && !text.includes('openAPIV3Schema');
}

export function rootCandidates(view: View): Root[] {
  const graph = graphOf(view);
  const held = new Map<Kustomization, string[]>();
  const localOf = (file: string) => deploymentsOfFile(view, file).filter(isLocal);
  const writtenIn = (file: string) => [
    ...deploymentsOfFile(view, file),
    ...resourceDeployments(view, file).filter(({ origin }) => origin),
  ];
  const withCharts = manifestFiles(view).filter(
    (file) => chartObjectsIn(view, file).length > 0 || holdsResourceSet(view, file),
  );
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
    for (const file of root.deploys.flatMap((deploy) => [...contentFiles(deploy, view)])) {
      memoize(deployers, file, () => new Set()).add(root);
    }
  }
  const free = pending.filter((root) => [...(deployers.get(root.file) ?? [])].every((deployer) => deployer === root));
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
