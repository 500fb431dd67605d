import { Failure } from '../../base/failure.ts';
import { adoptTemplate } from '../../formats/kustomize/envsubst/template.ts';
import { kustomize } from '../../formats/kustomize/index.ts';
import { substituteKustomization } from '../../formats/kustomize/move.ts';
import { noTarget, requireReadable, targetAt } from '../../formats/targets.ts';
import type { Acceptable } from '../../model/accepted-risks.ts';
import { BuildFailure } from '../../model/deployment.ts';
import { read } from '../../model/format.ts';
import { matchesAddon } from '../../project/policy.ts';
import { log, printVerbatim } from '../../system/terminal.ts';
import { requireLockedContent } from '../../upstream/verify.ts';
import { renderAll, tryRender } from '../../workflows/diff/rendering.ts';
import { toVersion } from '../../workflows/plan/destinations.ts';
import { selectAddon, usesOf } from '../../workflows/plan/uses.ts';
import { openPlan } from './planning.ts';

interface BuildOptions {
  set?: { addon: string; version: string }[];
  accept?: Acceptable[];
}

export async function run([argument = '']: readonly string[], { set = [], accept }: BuildOptions): Promise<number> {
  // The plan is never applied: its draft is only built.
  const plan = await openPlan({ dryRun: true, accept }, [argument]);
  const { view, fetcher } = plan;
  const path = plan.project.pathOf(argument);
  adoptTemplate(plan, path, (remote) => set.some(({ addon }) => matchesAddon(addon, remote)));
  const target = targetAt(view, path);
  if (!target) throw noTarget(view, path);

  for (const { addon, version } of set) {
    for (const use of selectAddon(usesOf(view, [{ target }]), addon, [argument], { single: true })) {
      const destinations = await toVersion(plan, use, version);
      await plan.lock(target, use.references, destinations);
      const move = { target: target.path, upstream: use.upstream, destinations, vendor: false };
      await (target.format === kustomize ? substituteKustomization : target.format.setVersion)(plan, move);
    }
  }
  await Promise.all(requireReadable(view, target).map((reference) => requireLockedContent(view, fetcher, reference)));
  const renderAllOf = async () => renderAll(read(view, target).deployments(), view, fetcher, true);
  const rendering = await tryRender(renderAllOf());
  if (rendering instanceof BuildFailure) throw new Failure(`${target.path} cannot be built: ${rendering.message}`);
  for (const caveat of rendering.unknowns) log(caveat);
  for (const { output } of rendering.renders) {
    const needsMarker = target.format !== kustomize && output.text.toString('latin1', 0, 4) !== '---\n';
    printVerbatim(needsMarker ? Buffer.concat([Buffer.from('---\n'), output.text]) : output.text);
  }
  return 0;
}
