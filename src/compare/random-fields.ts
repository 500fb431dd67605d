// A chart may make up a password or a certificate at each render. That is not a change.
import { isDeepStrictEqual } from 'node:util';
import { at, isMapping, mappingAt } from '../data/access.ts';
import type { Side } from '../graph/graph.ts';
import type { Manifest } from '../kube/deployer.ts';
import type { Sides } from '../report/compare/comparison.ts';

/** `next`, with `old`'s value wherever `old` and `again`, two renders of one state, disagree. */
function withOldRandomValues(old: unknown, again: unknown, next: unknown): unknown {
  if (isDeepStrictEqual(old, again) || next === undefined) return next;
  const inner = (key: string | number, child: unknown): unknown =>
    withOldRandomValues(at(old, key), at(again, key), child);
  if (Array.isArray(next) && Array.isArray(old)) return next.map((item, index) => inner(index, item));
  if (isMapping(next) && isMapping(old)) {
    return Object.fromEntries(Object.entries(next).map(([key, child]) => [key, inner(key, child)]));
  }
  return typeof next === typeof old ? old : next;
}

function nameOf({ body }: Manifest): string {
  return JSON.stringify([body.kind, at(body, 'metadata', 'namespace'), at(body, 'metadata', 'name')]);
}

/** Some charts give a Job a new name at each render, so that it runs again. */
function withoutRandomJobs(manifests: readonly Manifest[], again: readonly Manifest[]): Manifest[] {
  const names = new Set(again.map(nameOf));
  return manifests.filter((manifest) => manifest.body.kind !== 'Job' || names.has(nameOf(manifest)));
}

/** Most changes move only images and version labels. Then no random value has shown, and no second render is needed. */
function differOnlyInVersions(before: readonly Manifest[], after: readonly Manifest[]): boolean {
  const textOf = (side: readonly Manifest[]): string =>
    JSON.stringify(
      side.map(({ body }) => body),
      (key, value: unknown) =>
        typeof value === 'bigint'
          ? String(value)
          : typeof value === 'string' && /^(image|helm\.sh\/chart|app\.kubernetes\.io\/version)$/.test(key)
            ? ''
            : value,
    );
  return before.length === after.length && textOf(before) === textOf(after);
}

/** Masks the fields that vary from render to render on both sides. `renderAgain` renders one side afresh. */
export async function stabilizeRandomFields(
  { before, after }: Sides,
  renderAgain: (side: Side) => Promise<Manifest[]>,
): Promise<Sides> {
  if (differOnlyInVersions(before, after)) return { before, after };
  const again = await renderAgain('before');
  const [first, second] = [before, again].map(
    (manifests) => new Map(manifests.map((manifest) => [nameOf(manifest), manifest.body])),
  );
  const old = withoutRandomJobs(before, again);
  const next = old.length < before.length ? withoutRandomJobs(after, await renderAgain('after')) : after;
  return {
    before: old,
    after: next.map((object) => {
      const [was, wasToo] = [first?.get(nameOf(object)), second?.get(nameOf(object))];
      const body = was && wasToo ? mappingAt(withOldRandomValues(was, wasToo, object.body)) : object.body;
      return { ...object, body };
    }),
  };
}
