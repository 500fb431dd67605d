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
import { keyMoves } from '../../yaml/move-key.ts';
import { lineAt } from '../../yaml/source.ts';
import type { Plan } from '../plan/plan.ts';
import type { Fix, Fixer } from './fixer.ts';

interface Move {
  from: ValuePath;
  to: ValuePath;
}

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
  return [...keys].flatMap(([{ path }, to]) => (isFree(to) ? { from: path, to } : []));
}

function afterMove(path: ValuePath, { from, to }: Move): ValuePath {
  return startsWith(path, from) ? [...to, ...path.slice(from.length)] : path;
}

/** The move, after those of the mappings above it that would bring it about. The outermost comes first. */
function withMappings(move: Move): Move[] {
  const { from, to } = move;
  const canRise = from.length > 1 && to.length > 1 && from.at(-1) === to.at(-1);
  return [...(canRise ? withMappings({ from: from.slice(0, -1), to: to.slice(0, -1) }) : []), move];
}

/** Each way to make the move in a text: in a mapping, or in a name such as `--set` takes. */
function editsIn(text: string, { from, to }: Move): { line: number; text: string }[] {
  const spellings = [(name: string) => name, (name: string) => JSON.stringify(name).slice(1, -1)];
  const names = [...text.matchAll(/(?<=\b(?:name|targetPath)"?[ \t]*[:=][ \t]*["']?)[^\s"',}[]+/g)];
  const renamed = names.flatMap(({ 0: name, index }) => {
    const spell = spellings.find((spelling) => spelling(dotted(from)) === name);
    if (!spell) return [];
    return {
      line: lineAt(text, index),
      text: text.slice(0, index) + spell(dotted(to)) + text.slice(index + name.length),
    };
  });
  // A canary's patch holds a whole string of values on one line.
  const inStrings = [...text.matchAll(/"(?:\\.|[^"\\\n])*"/g)].flatMap(({ 0: quoted, index }) => {
    const inner: unknown = quoted.includes('\\n') && attempt((): unknown => JSON.parse(quoted));
    return (typeof inner === 'string' ? keyMoves(inner, from, to) : []).map((moved) => ({
      line: lineAt(text, index),
      text: text.slice(0, index) + JSON.stringify(moved.text) + text.slice(index + quoted.length),
    }));
  });
  return [...keyMoves(text, from, to), ...renamed, ...inStrings];
}

/** Later edits shift lines, so the new key is looked up once all are made. */
function lineOfKey(text: string, { to }: Move, near = 1): number | undefined {
  const lines = editsIn(text, { from: to, to: [...to.slice(0, -1), `${to.at(-1)}-moved`] }).map(({ line }) => line);
  return lines.sort((a, b) => Math.abs(a - near) - Math.abs(b - near))[0];
}

/** A value may be set in several layers, which must all move. Otherwise one of the places is the right one. */
function waysToMake(move: Move, view: View, files: readonly string[], values: readonly Leaf[]): Fix[][] {
  const description = `Moved the value ${dotted(move.from)} to ${dotted(move.to)}.`;
  const fixAt = (file: string, line: number, index: number): Fix => ({
    file,
    line,
    description,
    apply: (text) => editsIn(text, move)[index]?.text,
  });
  const places = files.flatMap((file) =>
    editsIn(textOf(view, file), move).map(({ line }, index) => fixAt(file, line, index)),
  );
  // A value that a canary's patch has moved once is written nowhere under its present key.
  const asMapping = (keyOf: (path: ValuePath) => ValuePath) =>
    values.reduce<Mapping>((all, { path, value }) => withValue(all, keyOf(path), value), {});
  const operations = operationsBetween(
    asMapping((path) => path),
    asMapping((path) => afterMove(path, move)),
  );
  const inPatches = files.flatMap((file) =>
    withValueOperations(textOf(view, file), operations).map(({ line }, index) => [
      { file, line, description, apply: (text: string) => withValueOperations(text, operations)[index]?.text },
    ]),
  );
  // From the last to the first, so that an edit leaves the numbers of the others as they are.
  return [...places.map((fix) => [fix]), ...(places.length > 1 ? [places.toReversed()] : []), ...inPatches];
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
  const moved = (values: readonly Leaf[], move: Move) =>
    values.map(({ path, value }) => ({ path: [...afterMove(path, move)], value }));
  const isProven = async (key: string, { values }: Deployed, move: Move): Promise<boolean> => {
    const proven = await movesOf(key);
    const inside = values.filter(({ path }) => startsWith(path, move.from));
    const has = (from: ValuePath) =>
      proven.some((other) => isDeepStrictEqual(other, { from, to: afterMove(from, move) }));
    return inside.length > 0 && inside.every(({ path }) => has(path));
  };

  let state: { view: View; releases: Releases } = { view: plan.view, releases: now };
  const made: { fix: Fix; move: Move }[] = [];
  /** Keeps the fixes if the release gets the move, and each other release gets it with a proof or stays as it is. */
  const keeps = async (fixes: readonly Fix[], move: Move, ownKey: string): Promise<boolean> => {
    const view = draftOf(state.view);
    for (const { file, apply } of fixes) {
      const edited = apply(textOf(view, file));
      if (!edited || attempt(() => view.tree.write(file, edited)) instanceof Failure) return false;
    }
    const releases = await releasesOf(plan, view, targets).catch(asFailure);
    if (releases instanceof Failure || releases.size !== now.size) return false;
    for (const [key, was] of state.releases) {
      const values = releases.get(key)?.values;
      const has = (wanted: readonly Leaf[]) => values && isDeepStrictEqual(byKey(values), byKey(wanted));
      if (key !== ownKey && has(was.values)) continue;
      if (!has(moved(was.values, move)) || !(await isProven(key, was, move))) return false;
    }
    state = { view, releases };
    made.push(...fixes.map((fix) => ({ fix, move })));
    return true;
  };

  for (const [key] of [...now].filter(([, release]) => release.target.path === target.path)) {
    const moves = (await movesOf(key)).flatMap(withMappings);
    for (const move of uniqueBy(moves, (each) => JSON.stringify(each))) {
      const own = state.releases.get(key);
      if (!own || !(await isProven(key, own, move))) continue;
      const sharers = [...now.values()].filter(({ release }) => release.name === own.release.name);
      const files = unique([own, ...sharers].flatMap((each) => each.files));
      for (const fixes of waysToMake(move, state.view, files, own.values)) if (await keeps(fixes, move, key)) break;
    }
  }
  return made.map(({ fix, move }) => ({
    ...fix,
    line: lineOfKey(textOf(state.view, fix.file), move, fix.line) ?? fix.line,
  }));
};
