// Which version each reference of a new copy gets, from the copy that it replaces.
import { groupBy } from '../../../base/collections.ts';
import type { Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import type { Remote } from '../../../sources/remote.ts';
import { slotsOf, thingOf, type Slot } from './overlay-copy.ts';

/** Whether a copy keeps its own file where the original names another, which would be `wanted` at the copy's version. */
export type KeepsOwnFile = (wanted: Remote) => boolean;

export interface Carried {
  /** The slot whose value is taken over. Absent where `remote` is new. */
  from: Slot | undefined;
  remote: Remote;
}

function kindOf({ entry, reference }: Slot): string {
  return `${reference.remote.upstream} ${entry.step.field.replace('bases', 'resources')}`;
}

function pair(slots: readonly Slot[], old: readonly Slot[]): (Slot | undefined)[] {
  const free = new Set(old);
  const matches: (Slot | undefined)[] = [];
  for (const keyOf of [(slot: Slot) => `${kindOf(slot)} ${thingOf(slot.reference.remote)}`, kindOf]) {
    const waiting = groupBy(free, keyOf);
    slots.forEach((slot, index) => {
      const match = (matches[index] ??= waiting.get(keyOf(slot))?.shift());
      if (match) free.delete(match);
    });
  }
  return matches;
}

/** One answer for each of `slots`, which are those of the originals. */
export function carryOver(
  slots: readonly Slot[],
  copies: readonly Kustomization[],
  keepsOwnFile: KeepsOwnFile,
): Carried[] {
  const old = slotsOf(copies);
  const matches = pair(slots, old);
  return slots.map((slot, index) => {
    const { remote, unpinnable } = slot.reference;
    const match = matches[index];
    const { version } = (match ?? old.find(({ reference }) => reference.remote.upstream === remote.upstream) ?? slot)
      .reference.remote;
    const wanted = version && version !== remote.version && !unpinnable ? remote.at(version) : remote;
    if (!match) return { from: wanted === remote ? slot : undefined, remote: wanted };

    const [own, other] = [match.reference.remote, remote].map(thingOf);
    const isKnown =
      own === other ||
      copies.some(({ marks }) => marks.replaces.some((one) => one.own === own && one.original === other));
    return isKnown || keepsOwnFile(wanted)
      ? { from: match, remote: match.reference.remote }
      : { from: undefined, remote: wanted };
  });
}
