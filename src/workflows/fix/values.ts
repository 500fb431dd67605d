// Moves each dead Helm value to its proven new key. One mechanism finds where a value is written, whatever the format:
// an edit is tried in a draft, and kept if each release then has exactly the values that it should.
import { isDeepStrictEqual } from 'node:util';
import { groupBy, memoize, once, unique, uniqueBy } from '../../base/collections.ts';
import { asFailure, attempt, Failure } from '../../base/failure.ts';
import { deadValues, withoutRefused } from '../../compare/values/dead.ts';
import { patchFiles } from '../../compare/values/findings.ts';
import { newKeys } from '../../compare/values/new-key.ts';
import { dotted, startsWith, withValue, type ValuePath } from '../../compare/values/paths.ts';
import { releasesIn, type Configured, type Release } from '../../compare/values/releases.ts';
import { configured, renderedPastSchema } from '../../compare/values/schema.ts';
import { textOf, valuesOf, withModuleFiles } from '../../compare/values/settings.ts';
import { isSameChart, openSide } from '../../compare/values/side.ts';
import type { Mapping } from '../../data/access.ts';
import { operationsBetween } from '../../data/operations.ts';
import type { Leaf } from '../../data/walk.ts';
import { withValueOperations } from '../../formats/kustomize/objects/settings.ts';
import { allTargets } from '../../formats/targets.ts';
import { deploymentGraph, keyOfInstance, type DeploymentGraph } from '../../graph/graph.ts';
import { instancesOfTarget, roleOf } from '../../graph/targets.ts';
import type { Target } from '../../model/format.ts';
import { draftOf, perView, type View } from '../../project/project.ts';
import type { KeyMove as Move } from '../../yaml/move-key.ts';
import type { Plan } from '../plan/plan.ts';
import type { Fix, Fixer } from './fixer.ts';
import { valueEdits, type ValueEdit } from './value-edits.ts';

/** One release of one target in one state. */
interface Deployed {
  target: Target;
  graph: DeploymentGraph;
  given: Configured;
  release: Release;
  values: Leaf[];
  files: string[];
}

type Releases = Map<string, Deployed>;

/** The releases, by a key that is equal in both states. A base's releases include the changes of its overlays. */
export async function releasesOf({ fetcher }: Plan, view: View, targets: readonly Target[]): Promise<Releases> {
  const graph = await deploymentGraph(view, fetcher).discover();
  const ofTarget = async (target: Target) => {
    const own = await instancesOfTarget(graph, target);
    const held = target.format.buildsAlone ? await Promise.all(own.map((parent) => graph.children(parent))) : [];
    const found = [...own, ...held.flat()].map(async (instance) =>
      (await configured(graph, await graph.settle(instance))).flatMap((given) =>
        releasesIn(view, given).map((release) => {
          const files = [...release.files, ...patchFiles(graph, instance)].flatMap((file) =>
            withModuleFiles(view, file),
          );
          const key = [target.path, keyOfInstance(instance), release.id].join('\n');
          return { key, target, graph, given, release, values: valuesOf(view, release), files };
        }),
      ),
    );
    return (await Promise.all(found)).flat();
  };
  const deployed = targets.filter((target) => roleOf([graph], target) === 'deployed');
  const found = await Promise.all(deployed.map((target) => ofTarget(target).catch(asFailure)));
  const groups = groupBy(
    found.flatMap((each) => (each instanceof Failure ? [] : each)),
    ({ key }) => key,
  );
  return new Map([...groups].flatMap(([key, group]) => group.map((each, index) => [`${key}\n${index}`, each])));
}

async function provenMoves(old: Deployed | undefined, next: Deployed): Promise<Move[]> {
  const earlier = new Set(old?.values.map(({ path }) => dotted(path)));
  const kept = next.values.filter(({ path }) => earlier.has(dotted(path)));
  if (!old || kept.length === 0) return [];
  const open = async ({ graph, given, release }: Deployed) =>
    openSide(graph, await renderedPastSchema(graph, given), release);
  const [was, now] = await Promise.all([open(old), open(next)]);
  if (!was || !now || isSameChart(was, now)) return [];
  const { state, refused, rest } = await withoutRefused(was, now, kept);
  const keys = await newKeys(was, state, [...refused, ...(await deadValues(was, state, rest))]);
  // A value that the user has already set under the new key is never overwritten.
  const isFree = (to: ValuePath) => !next.values.some(({ path }) => startsWith(path, to) || startsWith(to, path));
  // Of the parts of a split key, all but the last get a copy.
  return [...keys].flatMap(([{ path }, homes]) =>
    homes.every(isFree) ? homes.map((to, index) => ({ from: path, to, isCopy: index < homes.length - 1 })) : [],
  );
}

function afterMove(path: ValuePath, { from, to }: Move): ValuePath {
  return startsWith(path, from) ? [...to, ...path.slice(from.length)] : path;
}

function valuesAfter(values: readonly Leaf[], move: Move): Leaf[] {
  const moved = values.map(({ path, value }) => ({ path: [...afterMove(path, move)], value }));
  return move.isCopy ? [...values, ...moved] : moved;
}

/** The move, after those of the mappings above it that would bring it about. The outermost comes first. */
function withMappings(move: Move): Move[] {
  const { from, to } = move;
  const canRise = from.length > 1 && to.length > 1 && from.at(-1) === to.at(-1);
  return [...(canRise ? withMappings({ ...move, from: from.slice(0, -1), to: to.slice(0, -1) }) : []), move];
}

/** Later edits shift lines, so the new key is looked up once all are made. */
function lineOfKey(text: string, { to }: Move, near = 1): number | undefined {
  const lines = valueEdits(text, { from: to, to: [...to.slice(0, -1), `${to.at(-1)}-moved`] }).map(({ line }) => line);
  return lines.sort((a, b) => Math.abs(a - near) - Math.abs(b - near))[0];
}

/** The move, and then the same move as seen from each mapping that holds both keys, which may be written apart. */
function fromWithin(move: Move): Move[] {
  const [[first, ...from], [other, ...to]] = [move.from, move.to];
  return [move, ...(first === other && from.length > 0 && to.length > 0 ? fromWithin({ ...move, from, to }) : [])];
}

type Placed = Omit<Fix, 'description'>;

function placesIn(view: View, files: readonly string[], edits: (text: string) => ValueEdit[]): Placed[] {
  return files.flatMap((file) =>
    edits(textOf(view, file)).map(({ line }, index) => ({
      file,
      line,
      apply: (text: string) => edits(text)[index]?.text,
    })),
  );
}

/** A value that a canary's patch has moved once is written nowhere under its present key. */
function inCanaryPatches(view: View, files: readonly string[], values: readonly Leaf[], move: Move): Placed[] {
  const asMapping = (leaves: readonly Leaf[]) =>
    leaves.reduce<Mapping>((all, { path, value }) => withValue(all, path, value), {});
  const operations = operationsBetween(asMapping(values), asMapping(valuesAfter(values, move)));
  return placesIn(view, files, (text) => withValueOperations(text, operations));
}

/** The releases of all that the plan moves, each with its proven moves. */
async function survey(plan: Plan) {
  const targets = allTargets(plan.view).filter(({ path }) => plan.reached.has(path) && !plan.parts.has(path));
  const [before, now] = await Promise.all([
    releasesOf(plan, plan.before, targets),
    releasesOf(plan, plan.view, targets),
  ]);
  const moves = new Map([...now].map(([key, next]) => [key, once(() => provenMoves(before.get(key), next))]));
  return { targets, now, movesOf: async (key: string): Promise<Move[]> => (await moves.get(key)?.()) ?? [] };
}

const surveys = perView(() => new Map<Plan, ReturnType<typeof survey>>());

export const moveValues: Fixer = async (plan, target) => {
  const { targets, now, movesOf } = await memoize(surveys(plan.view), plan, () => survey(plan));
  const byKey = (values: readonly Leaf[]) => new Map(values.map(({ path, value }) => [dotted(path), value]));
  const isProven = async (key: string, { values }: Deployed, move: Move): Promise<boolean> => {
    const proven = await movesOf(key);
    const inside = values.filter(({ path }) => startsWith(path, move.from));
    const has = (from: ValuePath) =>
      proven.some((other) => isDeepStrictEqual(other, { ...move, from, to: afterMove(from, move) }));
    return inside.length > 0 && inside.every(({ path }) => has(path));
  };

  let state: { view: View; releases: Releases } = { view: plan.view, releases: now };
  const made: { fix: Fix; move: Move }[] = [];
  /**
   * Keeps the edits if the release gets the move, and each other release gets it with a proof or stays as it is.
   * `partial` edits give the new key a value but are not enough, and `broken` ones leave a release unreadable.
   */
  const tryOut = async (places: readonly Placed[], move: Move, ownKey: string) => {
    const view = draftOf(state.view);
    for (const { file, apply } of places) {
      const edited = apply(textOf(view, file));
      if (!edited || attempt(() => view.tree.write(file, edited)) instanceof Failure) return 'wrong';
    }
    const releases = await releasesOf(plan, view, targets).catch(asFailure);
    if (releases instanceof Failure || releases.size !== now.size) return 'broken';
    const failure = releases.get(ownKey)?.values.some(({ path }) => startsWith(path, move.to)) ? 'partial' : 'wrong';
    for (const [key, was] of state.releases) {
      const values = releases.get(key)?.values;
      const has = (wanted: readonly Leaf[]) => values && isDeepStrictEqual(byKey(values), byKey(wanted));
      if (key !== ownKey && has(was.values)) continue;
      if (!has(valuesAfter(was.values, move)) || !(await isProven(key, was, move))) return failure;
    }
    state = { view, releases };
    const description = `${move.isCopy ? 'Copied' : 'Moved'} the value ${dotted(move.from)} to ${dotted(move.to)}.`;
    made.push(...places.map((place) => ({ fix: { ...place, description }, move })));
    return 'kept';
  };
  /** One of the places is the right one, unless the value is set in several layers, which must all move. */
  const makes = async (places: readonly Placed[], move: Move, key: string): Promise<boolean> => {
    const outcomes = new Map<Placed, string>();
    for (const place of places) {
      outcomes.set(place, await tryOut([place], move, key));
      if (outcomes.get(place) === 'kept') return true;
    }
    const having = (...wanted: string[]) => places.filter((place) => wanted.includes(outcomes.get(place) ?? ''));
    const oncePerLine = uniqueBy(having('partial', 'broken'), ({ file, line }) => `${file}:${line}`);
    for (const layers of uniqueBy([having('partial'), oncePerLine, places], ({ length }) => length)) {
      // From the last to the first, so that an edit leaves the numbers of the others as they are.
      if (layers.length > 1 && (await tryOut(layers.toReversed(), move, key)) === 'kept') return true;
    }
    return false;
  };

  for (const [key] of [...now].filter(([, release]) => release.target.path === target.path)) {
    const proven = await movesOf(key);
    const moves = [true, false].flatMap((isCopy) =>
      proven.filter((move) => move.isCopy === isCopy).flatMap(withMappings),
    );
    for (const move of uniqueBy(moves, (each) => JSON.stringify(each))) {
      const own = state.releases.get(key);
      if (!own || !(await isProven(key, own, move))) continue;
      const isSet = (path: ValuePath): boolean => own.values.some((leaf) => startsWith(leaf.path, path));
      // A split key stays until its other parts are set, and no value is written twice.
      const lacksCopy = proven.some(({ from, to, isCopy }) => isCopy && startsWith(from, move.from) && !isSet(to));
      if (move.isCopy ? isSet(move.to) : lacksCopy) continue;
      const sharers = [...now.values()].filter(({ release }) => release.name === own.release.name);
      const files = unique([own, ...sharers].flatMap((each) => each.files));
      const ways = [
        ...fromWithin(move).map((inner) => placesIn(state.view, files, (text) => valueEdits(text, inner))),
        inCanaryPatches(state.view, files, own.values, move),
      ];
      for (const places of ways) if (await makes(places, move, key)) break;
    }
  }
  return made.map(({ fix, move }) => ({
    ...fix,
    line: lineOfKey(textOf(state.view, fix.file), move, fix.line) ?? fix.line,
  }));
};
