import { Failure } from '../../base/failure.ts';
import { adoptTemplate, noTarget, requireReadable, targetAt } from '../../formats/targets.ts';
import type { Acceptable } from '../../model/accepted-risks.ts';
import { BuildFailure } from '../../model/format.ts';
import { matchesAddon } from '../../project/policy.ts';
import { log, printVerbatim } from '../../system/terminal.ts';
import { requireLockedContent } from '../../upstream/verify.ts';
import { tryRender } from '../../workflows/diff/rendering.ts';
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
      await (target.format.substitute ?? target.format.move)(plan, move);
    }
  }
  await Promise.all(requireReadable(view, target).map((reference) => requireLockedContent(view, fetcher, reference)));
  const rendering = await tryRender(target.format.render(view, target.path, fetcher, { exact: true }));
  if (rendering instanceof BuildFailure) throw new Failure(`${target.path} cannot be built: ${rendering.message}`);
  for (const caveat of rendering.caveats ?? []) log(caveat);
  printVerbatim(rendering.text);
  return 0;
}
