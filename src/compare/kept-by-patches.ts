import { uniqueBy } from '../base/collections.ts';
import { listAt } from '../data/access.ts';
import { fluxObjects } from '../gitops/flux/objects.ts';
import { gitopsFile } from '../gitops/read/objects.ts';
import { setsVersion } from '../gitops/version-patches.ts';
import { deploymentGraph, type Instance } from '../graph/graph.ts';
import type { Finding } from '../kube/finding.ts';
import type { Deployment } from '../model/deployment.ts';
import { read, type States, type Target } from '../model/format.ts';

/** Notes each Flux Kustomization whose patches keep a version that has moved in its file from reaching the cluster. */
export async function keptByPatches({ before, after, fetcher }: States, target: Target): Promise<Finding[]> {
  if (!gitopsFile(after, target.path).objects.some(({ tool }) => tool === 'flux')) return [];
  const patching = fluxObjects(after).all.filter(
    ({ kind, spec }) => kind === 'Kustomization' && listAt(spec, 'patches').some(setsVersion),
  );
  if (patching.length === 0) return [];
  const old = read(before, target).deployments();
  const moved = read(after, target)
    .deployments()
    .filter(({ id, spec }) =>
      old.some((was) => was.id === id && was.spec.content.remote?.version !== spec.content.remote?.version),
    );
  const graph = deploymentGraph(after, fetcher);
  const noteOn = (written: Deployment, { parent, deployment }: Instance): Finding[] => {
    const { origin, place } = parent?.deployment ?? {};
    const patcher = patching.find(({ name, file }) => name === origin?.name && file === place?.file);
    const { remote } = deployment.spec.content;
    if (!patcher || !remote?.version || remote.version === written.spec.content.remote?.version) return [];
    const message = `A patch of Kustomization ${patcher.name} keeps ${deployment.name} at ${remote.version}, so the new version does not reach its cluster.`;
    const remedy = 'Pin this file too, or remove the patch.';
    return [{ rule: 'overridden', severity: 'note', message, remedy, file: patcher.file }];
  };
  const notes = await Promise.all(
    moved.map(async (written) => (await graph.instancesOf(written)).flatMap((instance) => noteOn(written, instance))),
  );
  return uniqueBy(notes.flat(), (note) => JSON.stringify(note));
}
