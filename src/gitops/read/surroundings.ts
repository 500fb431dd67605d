import { groupBy } from '../../base/collections.ts';
import { textAt, type Mapping } from '../../data/access.ts';
import type { ObjectName } from '../../model/deployment.ts';
import { dirname, relative } from '../../tree/paths.ts';

/** The objects that a cluster is known to get along with an Argo CD or Flux object. */
export interface Surroundings {
  /** The nearest first: those of the same render, then those of the renders above it. */
  find(wanted: ObjectName): Mapping[];
  /** Whether Flux has built the object, so that a `${…}` in it is text and not a variable. */
  isSubstituted: boolean;
}

export const UNRENDERED: Surroundings = { find: () => [], isSubstituted: false };

export function surroundedBy(
  bodies: readonly Mapping[],
  outer = UNRENDERED,
  isSubstituted = outer.isSubstituted,
): Surroundings {
  const byName = groupBy(bodies, (body) => `${textAt(body, 'kind')}/${textAt(body, 'metadata', 'name')}`);
  return {
    find: (wanted) => [...(byName.get(`${wanted.kind}/${wanted.name}`) ?? []), ...outer.find(wanted)],
    isSubstituted,
  };
}

/** An object that names no namespace may get any from whatever deploys it. */
export function mayBeIn(body: Mapping, wanted: string | undefined): boolean {
  return !wanted || (textAt(body, 'metadata', 'namespace') ?? wanted) === wanted;
}

/** Each cluster can have its own object of a name, so those in the directories nearest to `file` are taken. */
export function nearest<T extends { file: string }>(file: string, candidates: readonly T[]): T[] {
  if (candidates.length < 2) return [...candidates];
  const distance = (other: T): number =>
    other.file === file ? 0 : relative(dirname(file), other.file).split('/').length;
  const least = Math.min(...candidates.map(distance));
  return candidates.filter((candidate) => distance(candidate) === least);
}
