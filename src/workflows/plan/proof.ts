// Proves by rendering that a pinned target changes only in its version, and that other targets do not change.
import { isDeepStrictEqual } from 'node:util';
import { memoize } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { kustomize } from '../../formats/kustomize/index.ts';
import { plainBases } from '../../formats/kustomize/split/plain-bases.ts';
import { fleetOf } from '../../gitops/fleet/fleet.ts';
import { describeObjects } from '../../kube/identity.ts';
import type { Rendering } from '../../model/deployment.ts';
import type { Target } from '../../model/format.ts';
import type { Fetcher } from '../../project/fetcher.ts';
import type { View } from '../../project/project.ts';
import { compare } from '../../report/compare/comparison.ts';
import { at } from '../../yaml/data.ts';
import { instancesOfTarget } from '../diff/instances.ts';
import { manifestsIn, renderAll, renderTarget, tryRender, type Side } from '../diff/rendering.ts';

export interface Claim {
  target: Target;
  /** The files whose render the target must match after the plan. */
  expected: View;
  isPinned: boolean;
}

export interface Unproven {
  path: string;
  name: string;
  reason: string;
}

function difference(wanted: Side, got: Side): string {
  const { removed, added, changed } = compare({ before: manifestsIn(wanted), after: manifestsIn(got) }, {});
  const effects = Object.entries({ lose: removed, gain: added, change: changed.map(({ after }) => after) }).flatMap(
    ([verb, objects]) => (objects.length > 0 ? [`${verb} ${describeObjects(objects, 3)}`] : []),
  );
  return effects.join('; ') || 'print its objects in another order';
}

/** Compares `first` and `third`, ignoring values that differ in `second`: a chart may generate passwords or keys. */
function equalsIgnoringRandomValues(first: unknown, second: unknown, third: unknown): boolean {
  if (isDeepStrictEqual(first, second)) return isDeepStrictEqual(first, third);
  if (typeof first !== 'object' || first === null) return true;
  const keys = Object.keys(first);
  return (
    keys.length === Object.keys(third ?? {}).length &&
    keys.every((key) => equalsIgnoringRandomValues(at(first, key), at(second, key), at(third, key)))
  );
}

function isSameText(wanted: Side, got: Side): boolean {
  const isSame = (one: Rendering, other: Rendering | undefined) =>
    other && ((other.brief && one.brief?.equals(other.brief)) || one.text.equals(other.text));
  const { length } = got.renders;
  return (
    length === wanted.renders.length &&
    wanted.renders.every(({ output }, index) => isSame(output, got.renders[index]?.output))
  );
}

async function proveOne(
  name: string,
  renderIn: (view: View) => Promise<Side>,
  claim: Claim,
  after: View,
): Promise<Unproven | undefined> {
  const [wanted, got] = await Promise.all([tryRender(renderIn(claim.expected)), tryRender(renderIn(after))]);
  if (wanted instanceof Failure) return { path: claim.target.path, name, reason: wanted.message };
  if (!(got instanceof Failure) && isSameText(wanted, got)) return undefined;
  if (!(got instanceof Failure) && wanted.renders.some(({ output }) => output.mayVary)) {
    const again = await renderIn(claim.expected);
    if (equalsIgnoringRandomValues(manifestsIn(wanted), manifestsIn(again), manifestsIn(got))) return undefined;
  }
  const effect = got instanceof Failure ? `stop building (${got.message})` : difference(wanted, got);
  const baseline = claim.isPinned ? 'Compared with editing the version in place, ' : '';
  throw new Failure(`The proof failed. ${baseline}${name} would ${effect}.`, {
    remedy:
      'Nothing was changed. Pin the shared kustomization itself, or move what acts differently into the overlay; docs/split.md lists the known causes.',
  });
}

/** Past this number, overlays that take the change only through plain bases are not built one by one. */
export const MOST_OVERLAYS_BUILT = 25;

export interface Proof {
  /** The claims that could not be tested. */
  untested: Unproven[];
  /** The overlays that were not built. Their own files are unchanged, and their bases render as before. */
  inferred: string[];
}

/** Throws if a claim is false. */
export async function prove(claims: readonly Claim[], after: View, fetcher: Fetcher): Promise<Proof> {
  const steady = new Map(claims.flatMap((claim) => (claim.isPinned ? [] : [[claim.target.path, claim]])));
  const plainBasesOf = ({ target: { format, path }, expected }: Claim): Claim[] => {
    const dirs = (format === kustomize && plainBases(expected, after, path)) || [];
    const bases = dirs.flatMap((dir) => steady.get(dir) ?? []);
    return bases.length === dirs.length ? bases : [];
  };
  const overlays = new Map(
    [...steady.values()].map((claim) => [claim, plainBasesOf(claim)] as const).filter(([, bases]) => bases.length > 0),
  );
  const inferred: string[] = [];
  const proofs = new Map<Claim, Promise<Unproven | undefined>>();
  const byRendering = (claim: Claim): Promise<Unproven | undefined> => {
    const renderIn = (view: View) => renderTarget(view, claim.target, fetcher, view === after ? claim.expected : after);
    return memoize(proofs, claim, () => proveOne(claim.target.path, renderIn, claim, after));
  };
  const byItsBases = async (claim: Claim): Promise<Unproven | undefined> => {
    const bases = overlays.get(claim);
    if (!bases) return byRendering(claim);
    const { path } = claim.target;
    // Over equal bases the two renders are the same, so one build shows that there is a render at all.
    const [built, ...ofBases] = await Promise.all([
      overlays.size > MOST_OVERLAYS_BUILT ? undefined : tryRender(renderTarget(after, claim.target, fetcher)),
      ...bases.map(byRendering),
    ]);
    if (built instanceof Failure || ofBases.some(Boolean)) return byRendering(claim);
    if (!built) inferred.push(path);
    return undefined;
  };
  const byDeployers = async (claim: Claim): Promise<(Unproven | undefined)[]> => {
    const fleet = claim.target.format === kustomize ? await fleetOf(claim.expected, fetcher) : undefined;
    const instances = fleet ? await instancesOfTarget(fleet, claim.target) : [];
    const proving = instances
      .filter(({ deployment }) => deployment.origin)
      .map(async (instance) => {
        const one = (await fleet?.settle(instance)) ?? instance.deployment;
        return proveOne(`${one.name} (${one.place.file})`, (view) => renderAll([one], view, fetcher), claim, after);
      });
    return Promise.all(proving);
  };
  const results = claims.flatMap((claim) => [byItsBases(claim).then((one) => [one]), byDeployers(claim)]);
  const untested = (await Promise.all(results)).flat().filter((result) => result !== undefined);
  return { untested, inferred: inferred.sort() };
}
