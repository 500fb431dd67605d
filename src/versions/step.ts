// How far one update may go.
import type { Numbered } from './select.ts';
import { LEVELS, type Version } from './version.ts';

export const STEPS = ['next-minor', ...LEVELS] as const;
export type Step = (typeof STEPS)[number];

function sharesPlaces(one: Version, other: Version, places: number): boolean {
  return one.numbers.slice(0, places).every((number, place) => number === other.numbers[place]);
}

export function isSameMinor(one: Version, other: Version): boolean {
  return sharesPlaces(one, other, 2);
}

/** Those of the newer releases, newest first, that are at most one such step from `current`. After 2.14, the next minor can be 3.0. */
export function withinStep(current: Version, newer: readonly Numbered[], step: Step): Numbered[] {
  const places = { patch: 2, 'next-minor': 0, minor: 1, latest: 0 }[step];
  const near = newer.filter(({ version }) => sharesPlaces(current, version, places));
  const next = near.findLast(({ version }) => !isSameMinor(current, version))?.version;
  if (step !== 'next-minor' || !next) return near;
  return near.filter(({ version }) => isSameMinor(version, next) || isSameMinor(version, current));
}
