// Two targets can read one version from a third file. An edit that is meant for one must not move the other.
import { truncate, unique } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { allTargets } from '../../formats/targets.ts';
import { read, type Reference, type Target } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import { shellWord } from '../../system/shell.ts';
import type { Plan } from './plan.ts';

/** The references that the target has in `after` only. */
export function gainedReferences(before: View, after: View, target: Target): Reference[] {
  const { references, disabled = [] } = read(before, target);
  const keyOf = ({ remote, vendored }: Reference): string => JSON.stringify([remote.text, remote.version, vendored]);
  const known = new Set([...references, ...disabled].map(keyOf));
  return read(after, target).references.filter((reference) => !known.has(keyOf(reference)));
}

/** Whether `outer` is built from the directory `inner`, as a module's callers and tfvars files are. */
function includes(view: View, outer: Target, inner: Target): boolean {
  const [ownFile = ''] = view.tree.locate(inner.path)?.type === 'directory' ? read(view, inner).inputs() : [];
  return read(view, outer).inputs().includes(ownFile);
}

/** The files that declare what the target deploys, such as the helmfiles that a helmfile lists. */
function declaringFiles(view: View, target: Target): string[] {
  const deployments = attempt(() => read(view, target).deployments());
  return deployments instanceof Failure ? [] : deployments.map(({ place }) => place.file);
}

/** Refuses a plan that moves a target which was not named, does not inherit from a named one, and is no part of one. */
export function requireNoBystanders({ before, view, reached, editedInPlace }: Plan): void {
  const asked = [...editedInPlace.values()];
  if (asked.length === 0) return;
  const placesOf = ({ owner, file }: Reference): string[] => [owner, file];
  const parts = new Set(
    asked.flatMap((target) => [
      ...gainedReferences(before, view, target).flatMap(placesOf),
      ...declaringFiles(view, target),
    ]),
  );
  const moves = allTargets(view)
    // A kustomization only passes on the versions of the files that it lists, and those are targets themselves.
    .filter(({ path, format }) => reached.has(path) && !format.layering)
    .filter(({ path }) => !editedInPlace.has(path) && !parts.has(path))
    .flatMap((target) => gainedReferences(before, view, target).map((reference) => ({ target, reference })))
    .filter(({ reference }) => !placesOf(reference).some((path) => editedInPlace.has(path)))
    .filter(({ target }) => !asked.some((named) => includes(view, target, named) || includes(view, named, target)));
  const [first] = moves;
  if (!first) return;
  const { reference } = first;
  const others = unique(moves.map(({ target }) => target.path));
  const named = truncate(asked.map(({ path }) => path));
  throw new Failure(
    `Moving ${reference.remote.addon} in ${named} would also move ${truncate(others)}, since they share the version that is written here.`,
    {
      place: reference,
      remedy: `Nothing was changed. Give ${named} a version of its own, or name ${truncate(others.map(shellWord))} too.`,
    },
  );
}
