import { uniqueBy } from '../../../base/collections.ts';
import { build, renderKustomization, stage } from '../../../engines/kustomize/build/render.ts';
import { graphOf } from '../../../engines/kustomize/read/graph.ts';
import { placeOf, type Finding } from '../../../kube/finding.ts';
import { clusterScopedTypes, describeObject, identify, objectKey } from '../../../kube/identity.ts';
import { parseManifests } from '../../../kube/parse.ts';
import { containersOf } from '../../../kube/pods.ts';
import { BuildFailure } from '../../../model/deployment.ts';
import type { States } from '../../../model/format.ts';
import type { Fetcher } from '../../../project/fetcher.ts';
import type { View } from '../../../project/project.ts';
import { basename, join } from '../../../tree/paths.ts';
import { Prober } from './probes.ts';

const OVERRIDES = /^(patches|image|replacements|transformers)/;

async function probe(view: View, target: string, fetcher: Fetcher) {
  const staged = await stage(view, target, (remote) => fetcher.built(remote, view.lock));
  const own = new Set(
    graphOf(view)
      .closure(target)
      .kustomizations.filter(({ steps }) => steps.some(({ field }) => OVERRIDES.test(field))),
  );
  const prober = new Prober(view, staged.assembly.files);
  for (const [dir, kustomization] of staged.assembly.kustomizations) {
    if (own.has(kustomization)) prober.instrument(kustomization, join(dir, basename(kustomization.file)));
  }
  const built = prober.probes.length + prober.containers.length > 0 ? await build(target, staged) : undefined;
  const text = built?.brief ?? built?.text ?? Buffer.alloc(0);
  const clusterScoped = clusterScopedTypes([]);
  const containers = (prober.containers.length > 0 ? parseManifests(text, target) : []).flatMap((body) => {
    const { id } = identify(body, clusterScoped);
    return containersOf(body).map(({ name, image }) => ({
      id,
      name,
      isWhole: Boolean(image),
      key: `${objectKey(id)} ${String(name)}`,
    }));
  });
  return {
    dead: prober.probes.filter(({ mark }) => !text.includes(mark)),
    alive: prober.probes.filter(({ mark }) => text.includes(mark)),
    patched: prober.containers,
    containers,
  };
}

async function compareProbes({ before, after, fetcher }: States, target: string, earlier: string): Promise<Finding[]> {
  const next = await probe(after, target, fetcher);
  const halfMade = next.containers.filter(({ isWhole }) => !isWhole);
  if (next.dead.length + halfMade.length === 0) return [];
  const old = await probe(before, earlier, fetcher);

  const countIn = (probes: typeof old.dead, identity: string): number =>
    probes.filter((one) => one.identity === identity).length;
  const died = next.dead.filter(({ identity }) => countIn(old.alive, identity) > countIn(next.alive, identity));
  const remedy = 'Point it at what upstream has now, or remove it.';
  const orphans = halfMade
    .filter(({ key }) => old.containers.some((was) => was.key === key && was.isWhole))
    .flatMap(({ id, name }) =>
      next.patched
        .filter((patch) => patch.name === name && id.name.includes(patch.workload ?? ''))
        .map(({ place, effect }) => ({ id, name, place, effect })),
    );
  const findings: Finding[] = [
    ...died.map(({ what, place }): Finding => ({
      rule: 'dead-override',
      severity: 'warning',
      message: `${what} matched before, and matches nothing now.`,
      remedy,
      ...placeOf(place),
    })),
    ...orphans.map(({ id, name, place, effect }): Finding => {
      const message = `${describeObject(id)} has no container ${String(name)} any more, so this ${effect}.`;
      return { rule: 'dead-override', severity: 'warning', object: id, message, remedy, ...placeOf(place) };
    }),
  ];
  return uniqueBy(findings, (finding) => JSON.stringify(finding));
}

/** The overrides that matched an object before, and match none now. */
export async function deadOverrides(sides: States, target: string, earlier: string): Promise<Finding[]> {
  if (
    !graphOf(sides.after)
      .closure(target)
      .kustomizations.some(({ steps }) => steps.some(({ field }) => OVERRIDES.test(field)))
  ) {
    return [];
  }
  try {
    return await compareProbes(sides, target, earlier);
  } catch (error) {
    if (!(error instanceof BuildFailure)) throw error;
    // If the target itself does not build, the report says so already.
    const builds = [
      renderKustomization(sides.before, earlier, sides.fetcher),
      renderKustomization(sides.after, target, sides.fetcher),
    ];
    if ((await Promise.allSettled(builds)).some(({ status }) => status === 'rejected')) return [];
    return [
      {
        rule: 'partial-render',
        severity: 'note',
        message: `Overrides could not be tested for matches: ${error.message}`,
      },
    ];
  }
}
