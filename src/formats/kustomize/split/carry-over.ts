// Carries versions over from an existing overlay copy to the regenerated one.
import { groupBy } from '../../../base/collections.ts';
import type { Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import type { Remote } from '../../../sources/remote.ts';
import { editableIn, versionlessPath, type Editable } from './overlay-copy.ts';

/** Whether a copy keeps its upstream file when the base names another. `wanted` is that one at the copy's version. */
export type KeepsOwnFile = (wanted: Remote) => boolean;

export interface Carried {
  /** The reference whose value is reused. Undefined if `remote` is new. */
  from: Editable | undefined;
  remote: Remote;
}

function kindOf({ entry, reference }: Editable): string {
  return `${reference.remote.upstream} ${entry.step.field.replace('bases', 'resources')}`;
}

function matchUp(originals: readonly Editable[], old: readonly Editable[]): (Editable | undefined)[] {
  const free = new Set(old);
  const matches: (Editable | undefined)[] = [];
  for (const keyOf of [(one: Editable) => `${kindOf(one)} ${versionlessPath(one.reference.remote)}`, kindOf]) {
    const waiting = groupBy(free, keyOf);
    originals.forEach((one, index) => {
      const match = (matches[index] ??= waiting.get(keyOf(one))?.shift());
      if (match) free.delete(match);
    });
  }
  return matches;
}

/** Returns the version that the copy gets for each reference in `originals`. */
export function carryOver(
  originals: readonly Editable[],
  copies: readonly Kustomization[],
  keepsOwnFile: KeepsOwnFile,
): Carried[] {
  const old = editableIn(copies);
  const matches = matchUp(originals, old);
  return originals.map((one, index) => {
    const { remote, unpinnable } = one.reference;
    const match = matches[index];
    const { version } = (match ?? old.find(({ reference }) => reference.remote.upstream === remote.upstream) ?? one)
      .reference.remote;
    const wanted = version && version !== remote.version && !unpinnable ? remote.at(version) : remote;
    if (!match) return { from: wanted === remote ? one : undefined, remote: wanted };

    const [own, other] = [match.reference.remote, remote].map(versionlessPath);
    const isKnown =
      own === other ||
      copies.some(({ marks }) => marks.replaces.some((one) => one.own === own && one.original === other));
    return isKnown || keepsOwnFile(wanted)
      ? { from: match, remote: match.reference.remote }
      : { from: undefined, remote: wanted };
  });
}
