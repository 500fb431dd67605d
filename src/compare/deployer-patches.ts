// `patch-drift` for the patches that a HelmRelease's post-renderers, a Flux Kustomization or an Application holds.
import { asFailure, describeFailure, Failure } from '../base/failure.ts';
import { at, listAt, mappingAt, textAt, type Mapping } from '../data/access.ts';
import { leavesOf } from '../data/walk.ts';
import { graphOf } from '../engines/kustomize/read/graph.ts';
import type { Rendered } from '../engines/render.ts';
import { movesUpstream } from '../formats/kustomize/overrides/patch-drift.ts';
import type { DeploymentGraph, Side } from '../graph/graph.ts';
import type { Finding } from '../kube/finding.ts';
import type { Deployment, DeploymentSpec } from '../model/deployment.ts';
import type { States } from '../model/format.ts';
import type { View } from '../project/project.ts';
import { patchDrift } from '../trace/drift.ts';
import { HitProbes, type Hit } from '../trace/hits.ts';
import { lineInPatch, parsePatch } from '../trace/patches.ts';

/** A patch that an overlay has given the deployer is not in the deployer's file, and is shown at the deployer. */
function placeIn(view: View, { place }: Deployment, text: string): Hit['placeOf'] {
  return (path) => {
    const { file } = place;
    const leaves = leavesOf(parsePatch(String(view.tree.read(file) ?? ''), file), 'items');
    const inline = leaves
      .find(({ value }) => value === text)
      ?.path.map((key) => (/^\d+$/.test(key) ? Number(key) : key));
    return inline ? { file, line: lineInPatch(view, { file, inline, text }, path) } : place;
  };
}

/** Undefined if the deployment has no patches. */
function probedSettings(view: View, deployment: Deployment, probes: HitProbes): DeploymentSpec['settings'] | undefined {
  const { settings } = deployment.spec;
  const hasPatches = (holder: unknown): boolean => listAt(holder, 'patches').length > 0;
  const probed = (holder: unknown): Mapping => ({
    ...mappingAt(holder),
    patches: listAt(holder, 'patches').flatMap((entry) => {
      const text = textAt(entry, 'patch') ?? '';
      return [...probes.before(text, at(entry, 'target'), placeIn(view, deployment, text)), entry];
    }),
  });
  if (settings.tool === 'helm' && settings.postRenderers?.some(hasPatches)) {
    return { ...settings, postRenderers: settings.postRenderers.map(probed) };
  }
  if (settings.tool === 'kustomize' && hasPatches(settings.overrides)) {
    return { ...settings, overrides: probed(settings.overrides) };
  }
  if (settings.tool !== 'argocd' || !hasPatches(settings.source.kustomize)) return undefined;
  return { ...settings, source: { ...settings.source, kustomize: probed(settings.source.kustomize) } };
}

function isMoved(states: States, { spec: { content: was } }: Deployment, { spec: { content: now } }: Deployment) {
  if (was.remote || now.remote) return ['url', 'version'].some((key) => at(was.remote, key) !== at(now.remote, key));
  const areKustomizations =
    graphOf(states.before).kustomization(was.dir) && graphOf(states.after).kustomization(now.dir);
  return Boolean(areKustomizations) && movesUpstream(states, now.dir, was.dir);
}

export async function driftOfDeployerPatches(
  graphs: Record<Side, DeploymentGraph>,
  deployments: Record<Side, readonly Deployment[]>,
  render: (side: Side, probed: Deployment) => Promise<Rendered[] | Failure>,
): Promise<Finding[]> {
  const states = { before: graphs.before.view, after: graphs.after.view, fetcher: graphs.after.fetcher };
  const prober = (side: Side, deployment: Deployment) => {
    const probes = new HitProbes();
    const settings = probedSettings(states[side], deployment, probes);
    if (!settings) return undefined;
    return async (): Promise<Hit[]> => {
      const renders = await render(side, { ...deployment, spec: { ...deployment.spec, settings } });
      if (renders instanceof Failure) throw renders;
      return renders.flatMap(({ output }) => probes.hitsIn(output));
    };
  };
  const comparing = deployments.after.map(async (now): Promise<Finding[]> => {
    const was = deployments.before.find(({ spec }) => spec.sourceIndex === now.spec.sourceIndex);
    const [old, next] = [was && prober('before', was), prober('after', now)];
    if (!was || !old || !next || !isMoved(states, was, now)) return [];
    const hits = await Promise.all([old(), next()]).catch(asFailure);
    if (!(hits instanceof Failure)) return patchDrift(...hits);
    const message = `The patches of ${now.name} could not be compared with both versions of upstream: ${describeFailure(hits)}`;
    return [{ rule: 'partial-render', severity: 'note', message }];
  });
  return (await Promise.all(comparing)).flat();
}
