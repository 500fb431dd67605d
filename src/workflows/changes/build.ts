import { Failure } from '../../base/failure.ts';
import { deployedTargetAt } from '../../formats/deployed.ts';
import { adoptTemplate } from '../../formats/kustomize/envsubst/template.ts';
import { kustomize } from '../../formats/kustomize/index.ts';
import { substituteKustomization } from '../../formats/kustomize/move.ts';
import { noTarget, requireReadable } from '../../formats/targets.ts';
import { renderTarget } from '../../graph/targets.ts';
import type { Acceptable } from '../../model/accepted-risks.ts';
import { BuildFailure } from '../../model/deployment.ts';
import { matchesAddon } from '../../project/policy.ts';
import { Project } from '../../project/project.ts';
import { requireLockedContent } from '../../upstream/verify.ts';
import { toVersion } from '../plan/destinations.ts';
import { Plan } from '../plan/plan.ts';
import { selectAddon, usesOf } from '../plan/uses.ts';

export interface BuildOptions {
  set?: { addon: string; version: string }[];
  accept?: Acceptable[];
}

/** Renders one target, at the versions that --set gives. The edits are made in a draft that is never written. */
export async function buildTarget(
  project: Project,
  argument: string,
  { set = [], accept }: BuildOptions,
): Promise<{ text: Buffer; omissions: string[] }> {
  const plan = await Plan.open(project, { accept });
  const { view, fetcher } = plan;
  const path = plan.project.pathOf(argument);
  adoptTemplate(plan, path, (remote) => set.some(({ addon }) => matchesAddon(addon, remote)));
  const target = deployedTargetAt(view, path);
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
  const rendering = await renderTarget(view, target, fetcher, true).catch((error: unknown) => {
    throw error instanceof BuildFailure ? new Failure(`${target.path} cannot be built: ${error.message}`) : error;
  });
  if (rendering.renders.length === 0) {
    throw new Failure(`${target.path} has nothing to build. ${rendering.omissions.join(' ')}`.trim(), {
      remedy: 'If it deploys a directory of this repository, name that directory.',
    });
  }
  const documents = rendering.renders.flatMap(({ output: { text } }) =>
    target.format.buildsAlone || text.toString('latin1', 0, 4) === '---\n' ? [text] : [Buffer.from('---\n'), text],
  );
  return { text: Buffer.concat(documents), omissions: rendering.omissions };
}
