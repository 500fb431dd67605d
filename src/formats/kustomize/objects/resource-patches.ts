// The versions that inline and JSON patches give to resources of OLM, Crossplane and k3s. They are listed, and not pinned.
import { graphOf } from '../../../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { ownerOf } from '../../../engines/kustomize/read/read.ts';
import { addonsOf } from '../../../gitops/resources/deployments.ts';
import { allResources, listedOnly, resourceFile, type Resource } from '../../../gitops/resources/files.ts';
import type { Reference } from '../../../model/format.ts';
import { perViewAndKey, type View } from '../../../project/project.ts';
import { SKIP } from '../../../sources/skip-reasons.ts';
import { appliesTo, applyPatch, lineInPatch, originAt, unpatched } from '../../../trace/patches.ts';
import { patchesIn, type KustomizePatch } from './trace.ts';

const MAY_SET_VERSION = /channel|startingCSV|package|version/;

function setBy(view: View, patch: KustomizePatch, resource: Resource): Reference[] {
  const object = { body: resource.body, names: [resource] };
  const written = new Set(addonsOf(view, resource).map(({ remote }) => remote.text));
  return patch.documents().flatMap((document, index) => {
    // A strategic merge patch in a file is a target of its own.
    if (!patch.inline && !Array.isArray(document)) return [];
    const result = appliesTo(patch, document, object) && applyPatch(unpatched(resource.source), patch, document, index);
    if (!result) return [];
    return addonsOf(view, { ...resource, source: result.body })
      .filter(({ remote }) => !written.has(remote.text))
      .map(({ remote, field }): Reference => {
        const unpinnable = remote.unpinnable ?? SKIP.filledIn('version', 'a patch');
        const origin = originAt(result, field);
        return {
          file: patch.file,
          line: lineInPatch(view, patch, origin?.patch ? origin.path : [index]),
          remote: listedOnly(remote.upstream, remote.version, unpinnable),
          owner: ownerOf(view, patch.kustomization.dir),
          unpinnable,
          inspect: () => ({ files: [], references: [] }),
        };
      });
  });
}

const setIn = perViewAndKey((view: View, kustomization: Kustomization): Reference[] => {
  const patches = patchesIn(view, kustomization).filter(({ text }) => MAY_SET_VERSION.test(text));
  if (patches.length === 0 || allResources(view).length === 0) return [];
  const graph = graphOf(view);
  const builds = kustomization.isComponent ? graph.usersOf(kustomization.dir) : [kustomization];
  const files = new Set(
    builds.flatMap(({ dir }) => graph.reachable(dir)).flatMap((kustomization) => graph.filesOf(kustomization)),
  );
  for (const { file } of patches) files.delete(file);
  const resources = [...files].flatMap((file) => resourceFile(view, file).resources);
  return patches.flatMap((patch) => resources.flatMap((resource) => setBy(view, patch, resource)));
});

export function resourcePatchReferences(view: View, reachable: readonly Kustomization[]): Reference[] {
  return reachable.flatMap((kustomization) => setIn(view, kustomization));
}
