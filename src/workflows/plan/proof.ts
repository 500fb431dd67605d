// Proves by rendering that a pinned target changes only in its version, and that other targets do not change.
import { memoize } from '../../base/collections.ts';
import { asFailure, attempt, Failure } from '../../base/failure.ts';
import { compareStates, selectTarget, type Difference, type Selection } from '../../compare/compare-states.ts';
import { rootInstance } from '../../graph/graph.ts';
import { renderTarget } from '../../graph/targets.ts';
import { describeObjects } from '../../kube/identity.ts';
import { BuildFailure } from '../../model/deployment.ts';
import { read, type States, type Target } from '../../model/format.ts';
import type { Fetcher } from '../../project/fetcher.ts';
import type { View } from '../../project/project.ts';
import { compare } from '../../report/compare/comparison.ts';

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

/** What the difference would do, as words that can follow "would". Undefined if it lies only in a chart's random values. */
function effectOf(difference: Difference): string | undefined {
  if (difference.failure?.after) return `stop building (${difference.failure.after.message})`;
  const { removed, added, changed } = compare(difference, {});
  const effects = Object.entries({ lose: removed, gain: added, change: changed.map(({ after }) => after) }).flatMap(
    ([verb, objects]) => (objects.length > 0 ? [`${verb} ${describeObjects(objects, 3)}`] : []),
  );
  return effects.join('; ') || (difference.mayVary ? undefined : 'print its objects in another order');
}

/** Throws unless the comparison is empty. Returns what could not be compared. */
async function requireNoDifference(
  states: States,
  selection: Selection,
  { isPinned }: Claim,
  isStandalone = false,
): Promise<Unproven[]> {
  const { path } = selection;
  const differences = await compareStates(states, [{ ...selection, isShallow: true }], { isProof: true, isStandalone });
  return [...differences.values()].flat().flatMap((difference) => {
    const { before, after } = difference.failure ?? {};
    const unreachable = [before, after].find((failure) => failure && !(failure instanceof BuildFailure));
    if (unreachable) throw unreachable;
    const [deployer] = difference.deployments.before.filter(({ origin }) => origin);
    const name = deployer ? `${deployer.name} (${deployer.place.file})` : path;
    if (before) return [{ path, name, reason: before.message }];
    const effect = effectOf(difference);
    if (effect === undefined) return [];
    const baseline = isPinned ? 'Compared with editing the version in place, ' : '';
    throw new Failure(`The proof failed. ${baseline}${name} would ${effect}.`, {
      remedy:
        'Nothing was changed. Pin the shared kustomization itself, or move what acts differently into the overlay; docs/split.md lists the known causes.',
    });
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
    const dirs = format.layering?.plainBases(expected, after, path) ?? [];
    const bases = dirs.flatMap((dir) => steady.get(dir) ?? []);
    return bases.length === dirs.length ? bases : [];
  };
  const overlays = new Map(
    [...steady.values()].map((claim) => [claim, plainBasesOf(claim)] as const).filter(([, bases]) => bases.length > 0),
  );
  const inferred: string[] = [];
  const statesOf = ({ expected }: Claim): States => ({ before: expected, after, fetcher });

  const proofs = new Map<Claim, Promise<Unproven[]>>();
  const asWritten = (claim: Claim): Promise<Unproven[]> =>
    memoize(proofs, claim, () => {
      const rootsIn = (view: View) => attempt(() => read(view, claim.target).deployments().map(rootInstance));
      const instances = { before: rootsIn(claim.expected), after: rootsIn(after) };
      return requireNoDifference(statesOf(claim), { path: claim.target.path, instances }, claim, true);
    });
  const byItsBases = async (claim: Claim): Promise<Unproven[]> => {
    const bases = overlays.get(claim);
    if (!bases) return asWritten(claim);
    // Over equal bases the two renders are the same, so one build shows that there is a render at all.
    const [built, ...ofBases] = await Promise.all([
      overlays.size > MOST_OVERLAYS_BUILT ? undefined : renderTarget(after, claim.target, fetcher).catch(asFailure),
      ...bases.map(asWritten),
    ]);
    if (built instanceof Failure || ofBases.flat().length > 0) return asWritten(claim);
    if (!built) inferred.push(claim.target.path);
    return [];
  };
  const byDeployers = async (claim: Claim): Promise<Unproven[]> => {
    if (!claim.target.format.buildsAlone) return [];
    const selection = await selectTarget(statesOf(claim), claim.target);
    const { before } = selection.instances;
    const hasDeployer = before instanceof Failure || before[0]?.deployment.origin;
    return hasDeployer ? requireNoDifference(statesOf(claim), selection, claim) : [];
  };
  const results = claims.flatMap((claim) => [byItsBases(claim), byDeployers(claim)]);
  return { untested: (await Promise.all(results)).flat(), inferred: inferred.sort() };
}
