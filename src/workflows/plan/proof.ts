// Promises 1 and 2, checked by rendering.
import { isDeepStrictEqual } from 'node:util';
import { memoize, truncate } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { kustomize } from '../../formats/kustomize/index.ts';
import { plainBases } from '../../formats/kustomize/split/plain-bases.ts';
import { deploymentsOfDirectory } from '../../gitops/deployments.ts';
import { describeObject } from '../../kube/identity.ts';
import type { Rendering } from '../../model/deployment.ts';
import type { Target } from '../../model/format.ts';
import type { Fetcher } from '../../project/fetcher.ts';
import type { View } from '../../project/project.ts';
import { compare } from '../../report/compare/comparison.ts';
import { at } from '../../yaml/data.ts';
import { manifestsIn, renderAll, renderTarget, tryRender, type Side } from '../diff/rendering.ts';

export interface Claim {
  target: Target;
  /** A state in which the target renders as it must after the plan. */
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
  const lists = Object.entries({ lose: removed, gain: added, change: changed.map(({ after }) => after) }).filter(
    ([, objects]) => objects.length > 0,
  );
  return (
    lists
      .map(
        ([verb, objects]) =>
          `${verb} ${truncate(
            objects.map(({ id }) => describeObject(id)),
            3,
          )}`,
      )
      .join('; ') || 'print its objects in another order'
  );
}

/** A chart may make up a password or a certificate. Where two renders of one state differ, a third may too. */
function agreesWhereSteady(first: unknown, second: unknown, third: unknown): boolean {
  if (isDeepStrictEqual(first, second)) return isDeepStrictEqual(first, third);
  if (typeof first !== 'object' || first === null) return true;
  const keys = Object.keys(first);
  return (
    keys.length === Object.keys(third ?? {}).length &&
    keys.every((key) => agreesWhereSteady(at(first, key), at(second, key), at(third, key)))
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
    if (agreesWhereSteady(manifestsIn(wanted), manifestsIn(again), manifestsIn(got))) return undefined;
  }
  const effect = got instanceof Failure ? `stop building (${got.message})` : difference(wanted, got);
  const measure = claim.isPinned ? 'Against a plain edit of the version, ' : '';
  throw new Failure(`The proof failed. ${measure}${name} would ${effect}.`, {
    remedy:
      'Nothing was changed. Pin the shared kustomization itself, or move what acts differently into the overlay; docs/split.md lists the known causes.',
  });
}

/** Throws if a claim is false, and returns those that could not be tested. */
export async function prove(claims: readonly Claim[], after: View, fetcher: Fetcher): Promise<Unproven[]> {
  const steady = new Map(claims.flatMap((claim) => (claim.isPinned ? [] : [[claim.target.path, claim]])));
  const proofs = new Map<Claim, Promise<Unproven | undefined>>();
  const byRendering = (claim: Claim): Promise<Unproven | undefined> => {
    const renderIn = (view: View) => renderTarget(view, claim.target, fetcher, view === after ? claim.expected : after);
    return memoize(proofs, claim, () => proveOne(claim.target.path, renderIn, claim, after));
  };
  const byItsBases = async (claim: Claim): Promise<Unproven | undefined> => {
    const { format, path } = claim.target;
    const dirs = (format === kustomize && !claim.isPinned && plainBases(claim.expected, after, path)) || [];
    const bases = dirs.flatMap((dir) => steady.get(dir) ?? []);
    const isImplied =
      bases.length > 0 && bases.length === dirs.length && !(await Promise.all(bases.map(byRendering))).some(Boolean);
    return isImplied ? undefined : byRendering(claim);
  };
  const byDeployers = (claim: Claim): Promise<Unproven | undefined>[] =>
    deploymentsOfDirectory(after, claim.target.path).map((one) =>
      proveOne(`${one.name} (${one.place.file})`, (view) => renderAll([one], view, fetcher), claim, after),
    );
  const results = claims.flatMap((claim) => [byItsBases(claim), ...byDeployers(claim)]);
  return (await Promise.all(results)).filter((result) => result !== undefined);
}
