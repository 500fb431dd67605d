// What the patches of a target's own kustomizations hit, in each version of upstream.
import { rewriteFields } from '../../../engines/kustomize/build/overrides.ts';
import { build, stage } from '../../../engines/kustomize/build/render.ts';
import { isInline } from '../../../engines/kustomize/read/fields.ts';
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
import { isPatchStep, patchOf } from '../objects/trace.ts';
import { probing } from './dead-overrides.ts';

function patchingIn(view: View, target: string): Kustomization[] {
  const { kustomizations } = graphOf(view).closure(target);
  return kustomizations.filter(({ steps }) => steps.some(isPatchStep));
}

/** `text` is the assembly's copy of `owner`. */
function withProbes(view: View, owner: Kustomization, text: string, probes: HitProbes): string {
  return rewriteFields({ ...owner, text }, (data, set) => {
    const probed = (field: string): unknown[] =>
      listOf(data, field).flatMap((item, index) => {
        const entry = typeof item === 'string' ? { [isInline(item) ? 'patch' : 'path']: item } : item;
        const step = owner.steps.find((other) => other.field === field && other.index === index);
        if (!step) return [entry];
        const patch = patchOf(view, owner, step);
        const placeOf: Hit['placeOf'] = (path) => ({ file: patch.file, line: lineInPatch(view, patch, path) });
        return [...probes.before(patch.text, patch.target, placeOf), entry];
      });
    // `patchesStrategicMerge` has no room for a probe, and runs just before `patches`.
    set('patches', [...probed('patchesStrategicMerge'), ...probed('patches')]);
    delete data[keyOf(data, 'patchesStrategicMerge') ?? ''];
    if (keyOf(data, 'patchesJson6902')) set('patchesJson6902', probed('patchesJson6902'));
  });
}

export async function hitsOfPatches(view: View, target: string, fetcher: Fetcher): Promise<Hit[]> {
  const staged = await stage(view, target, (remote) => fetcher.built(remote, view.lock));
  const { files, kustomizations } = staged.assembly;
  const [own, probes] = [patchingIn(view, target), new HitProbes()];
  for (const [dir, owner] of [...kustomizations].filter(([, kustomization]) => own.includes(kustomization))) {
    const file = join(dir, basename(owner.file));
    files.set(file, Buffer.from(withProbes(view, owner, String(files.get(file)), probes)));
  }
  return probes.hitsIn(await build(target, staged));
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
