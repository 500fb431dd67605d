// Promises 1 and 2, checked by rendering.
import { isDeepStrictEqual } from 'node:util';
import { memoize, truncate } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { describeObject } from '../../kube/identity.ts';
import type { Deployment, Rendering, Target } from '../../model/format.ts';
import type { Fetcher } from '../../project/fetcher.ts';
import type { View } from '../../project/project.ts';
import { compare } from '../../report/compare/comparison.ts';
import { at } from '../../yaml/data.ts';
import { objectsOf, tryRender } from '../diff/rendering.ts';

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

function difference(name: string, wanted: Rendering, got: Rendering): string {
  const { removed, added, changed } = compare({ before: objectsOf(wanted, name), after: objectsOf(got, name) }, {});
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

function isSameText(one: Rendering, other: Rendering): boolean {
  return (other.brief && one.brief?.equals(other.brief)) || one.text.equals(other.text);
}

async function proveOne(
  { name, render }: Deployment,
  claim: Claim,
  after: View,
  fetcher: Fetcher,
): Promise<Unproven | undefined> {
  const [wanted, got] = await Promise.all([
    tryRender(render(claim.expected, fetcher)),
    tryRender(render(after, fetcher)),
  ]);
  if (wanted instanceof Failure) return { path: claim.target.path, name, reason: wanted.message };
  if (!(got instanceof Failure) && isSameText(wanted, got)) return undefined;
  if (!(got instanceof Failure) && wanted.mayVary) {
    const again = await render(claim.expected, fetcher);
    if (agreesWhereSteady(objectsOf(wanted, name), objectsOf(again, name), objectsOf(got, name))) return undefined;
  }
  const effect = got instanceof Failure ? `stop building (${got.message})` : difference(name, wanted, got);
  const measure = claim.isPinned ? 'Against a plain edit of the version, ' : '';
  throw new Failure(`The proof failed. ${measure}${name} would ${effect}.`, {
    remedy:
      'Nothing was changed. Pin the shared layer itself, or move what acts differently into the overlay; docs/split.md lists the known causes.',
  });
}

/** Throws if a claim is false, and returns those that could not be tested. */
export async function prove(claims: readonly Claim[], after: View, fetcher: Fetcher): Promise<Unproven[]> {
  const steady = new Map(claims.flatMap((claim) => (claim.isPinned ? [] : [[claim.target.path, claim]])));
  const proofs = new Map<Claim, Promise<Unproven | undefined>>();
  const byRendering = (claim: Claim): Promise<Unproven | undefined> => {
    const { format, path } = claim.target;
    const render = (view: View) =>
      format.render(view, path, fetcher, { against: view === after ? claim.expected : after });
    return memoize(proofs, claim, () => proveOne({ name: path, render }, claim, after, fetcher));
  };
  const byItsBases = async (claim: Claim): Promise<Unproven | undefined> => {
    const { format, path } = claim.target;
    const bases = (claim.isPinned ? undefined : format.provenBy?.(claim.expected, after, path))?.map((one) =>
      steady.get(one),
    );
    const known = bases?.filter((base) => base !== undefined) ?? [];
    const isImplied =
      known.length > 0 && known.length === bases?.length && !(await Promise.all(known.map(byRendering))).some(Boolean);
    return isImplied ? undefined : byRendering(claim);
  };
  const results = claims.flatMap((claim) => [
    byItsBases(claim),
    ...(claim.target.format.deployments?.(after, claim.target.path) ?? []).map((deployment) =>
      proveOne(deployment, claim, after, fetcher),
    ),
  ]);
  return (await Promise.all(results)).filter((result) => result !== undefined);
}
