// What the patches of a target's own kustomizations hit, in each version of upstream.
import { rewriteFields } from '../../../engines/kustomize/build/overrides.ts';
import { build, stage } from '../../../engines/kustomize/build/render.ts';
import { isPatchStep, isInline } from '../../../engines/kustomize/read/fields.ts';
import { keyOf, listOf } from '../../../engines/kustomize/read/file.ts';
import { graphOf } from '../../../engines/kustomize/read/graph.ts';
import { referencesIn, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import type { Finding } from '../../../kube/finding.ts';
import type { States } from '../../../model/format.ts';
import type { Fetcher } from '../../../project/fetcher.ts';
import type { View } from '../../../project/project.ts';
import { patchDrift } from '../../../trace/drift.ts';
import { HitProbes, type Hit } from '../../../trace/hits.ts';
import { lineInPatch } from '../../../trace/patches.ts';
import { basename, join } from '../../../tree/paths.ts';
import { patchOf, type KustomizePatch } from '../objects/trace.ts';
import { probing } from './dead-overrides.ts';

export function patchingIn(view: View, target: string): Kustomization[] {
  const { kustomizations } = graphOf(view).closure(target);
  return kustomizations.filter(({ steps }) => steps.some(isPatchStep));
}

/** `text` is the assembly's copy of `owner`. */
function withProbes(
  view: View,
  owner: Kustomization,
  text: string,
  probes: HitProbes,
  patches: Map<Hit['placeOf'], KustomizePatch>,
): string {
  return rewriteFields({ ...owner, text }, (data, set) => {
    const probed = (field: string): unknown[] =>
      listOf(data, field).flatMap((item, index) => {
        const entry = typeof item === 'string' ? { [isInline(item) ? 'patch' : 'path']: item } : item;
        const step = owner.steps.find((other) => other.field === field && other.index === index);
        if (!step) return [entry];
        const patch = patchOf(view, owner, step);
        const placeOf: Hit['placeOf'] = (path) => ({ file: patch.file, line: lineInPatch(view, patch, path) });
        patches.set(placeOf, patch);
        return [...probes.before(patch.text, patch.target, placeOf), entry];
      });
    // `patchesStrategicMerge` has no room for a probe, and runs just before `patches`.
    set('patches', [...probed('patchesStrategicMerge'), ...probed('patches')]);
    delete data[keyOf(data, 'patchesStrategicMerge') ?? ''];
    if (keyOf(data, 'patchesJson6902')) set('patchesJson6902', probed('patchesJson6902'));
  });
}

/** Builds the target with the text of each of its own kustomizations that has patches rewritten. */
async function buildWith(
  view: View,
  target: string,
  fetcher: Fetcher,
  rewrite: (owner: Kustomization, text: string) => string,
) {
  const staged = await stage(view, target, (remote) => fetcher.built(remote, view.lock));
  const { files, kustomizations } = staged.assembly;
  const own = patchingIn(view, target);
  for (const [dir, owner] of [...kustomizations].filter(([, kustomization]) => own.includes(kustomization))) {
    const file = join(dir, basename(owner.file));
    files.set(file, Buffer.from(rewrite(owner, String(files.get(file)))));
  }
  return build(target, staged);
}

export interface PatchHit extends Hit {
  patch: KustomizePatch;
}

export async function hitsOfPatches(view: View, target: string, fetcher: Fetcher): Promise<PatchHit[]> {
  const [probes, patches] = [new HitProbes(), new Map<Hit['placeOf'], KustomizePatch>()];
  const output = await buildWith(view, target, fetcher, (owner, text) =>
    withProbes(view, owner, text, probes, patches),
  );
  return probes.hitsIn(output).flatMap((hit) => {
    const patch = patches.get(hit.placeOf);
    return patch ? { ...hit, patch } : [];
  });
}

export function buildUnpatched(view: View, target: string, fetcher: Fetcher) {
  return buildWith(view, target, fetcher, (owner, text) =>
    rewriteFields({ ...owner, text }, (data, set) => {
      for (const { key } of owner.steps.filter(isPatchStep)) delete data[key];
      // Kustomize refuses a kustomization with no field.
      set('resources', listOf(data, 'resources'));
    }),
  );
}

/** Whether the kustomization in `target` takes something from upstream in place of what `earlier` took. */
export function movesUpstream({ before, after }: States, target: string, earlier: string): boolean {
  const taken = (view: View, dir: string): string[] =>
    referencesIn(graphOf(view).closure(dir).kustomizations).map(({ remote }) =>
      JSON.stringify([remote.text, remote.version, view.lock.releaseOf(remote)]),
    );
  const kept = taken(after, target);
  return taken(before, earlier).some((remote) => !kept.includes(remote));
}

export async function driftingPatches(states: States, target: string, earlier: string): Promise<Finding[]> {
  const { before, after, fetcher } = states;
  if (patchingIn(after, target).length === 0 || !movesUpstream(states, target, earlier)) return [];
  return probing(states, target, earlier, 'Patches could not be compared with both versions of upstream', async () =>
    patchDrift(
      ...(await Promise.all([hitsOfPatches(before, earlier, fetcher), hitsOfPatches(after, target, fetcher)])),
    ),
  );
}
