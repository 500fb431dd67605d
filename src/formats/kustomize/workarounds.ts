// Finds and removes the two ways in which people try to give an overlay another version than its base:
// listing the manifest a second time, and applying the whole manifest as a patch.
import { isDeepStrictEqual } from 'node:util';
import { compact, groupBy, memoize, unique, uniqueBy } from '../../base/collections.ts';
import { asFailure, attempt, Failure } from '../../base/failure.ts';
import { isMapping, mappingAt, type Mapping } from '../../data/access.ts';
import { renderKustomization } from '../../engines/kustomize/build/render.ts';
import { isResource, pathOfStep, stepsOf } from '../../engines/kustomize/read/fields.ts';
import { newKustomizationFile } from '../../engines/kustomize/read/file.ts';
import { graphOf, type Graph } from '../../engines/kustomize/read/graph.ts';
import { placeOfStep, type Entry, type Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import { ownerOf } from '../../engines/kustomize/read/read.ts';
import type { Finding } from '../../kube/finding.ts';
import { describeObject, identify } from '../../kube/identity.ts';
import { parseManifests } from '../../kube/parse.ts';
import { BuildFailure } from '../../model/deployment.ts';
import type { Reference } from '../../model/format.ts';
import type { Fetcher } from '../../project/fetcher.ts';
import { draftOf, type DraftView, type View } from '../../project/project.ts';
import type { Remote } from '../../sources/remote.ts';
import { shellWord } from '../../system/process.ts';
import { freeName } from '../../tree/paths.ts';
import { shortVersion } from '../../versions/version.ts';
import { dumpYaml, parseLoose } from '../../yaml/data.ts';
import { lineEnding } from '../../yaml/source.ts';
import { removeEntry } from '../../yaml/structure.ts';

/** An upstream's manifest or git base that a build has loaded. */
interface Loaded {
  reference: Reference;
  /** The fields that have changed the names or the namespace of its objects since. */
  renamedBy: string[];
}

export interface Workaround {
  form: 'resource' | 'patch';
  entry: Entry;
  /** The kustomization or component that has the entry. */
  holder: Kustomization;
  /** The holder or, if that is a component, the kustomization that uses it. */
  root: string;
  /** What the entry repeats. */
  original: Loaded;
  /** What the entry holds. Undefined for a downloaded copy that equals no release. */
  remote: Remote | undefined;
  /** False if it may be a second instance in another namespace, which only a build can tell. */
  isCertain: boolean;
}

/** Objects by kind and name. */
type Objects = Map<string, Mapping>;

const RENAMING_FIELDS = ['namespace', 'namePrefix', 'nameSuffix'];
const MOST_VERSIONS_TRIED = 4;

/** Whether kustomize refused a build because two resources have one identity. */
export function isDuplicateFailure(failure: Failure): boolean {
  return failure instanceof BuildFailure && /already registered id|ID conflict/.test(failure.message);
}

function formOf({ step }: Entry): Workaround['form'] | undefined {
  if (isResource(step)) return 'resource';
  return step.field === 'patches' || step.field === 'patchesStrategicMerge' ? 'patch' : undefined;
}

function mayRepeat({ view }: Graph, { reference, local }: Entry, form: Workaround['form'], { remote }: Reference) {
  if (reference) return reference.remote.upstream === remote.upstream;
  // Comparing a file with a git base takes a build, which is too slow for each of the user's own resources.
  if (local?.type !== 'file' || (form === 'resource' && remote.kind === 'git')) return false;
  const bytes = attempt(() => view.tree.read(local.path));
  return bytes instanceof Buffer && bytes.indexOf('kind') !== bytes.lastIndexOf('kind');
}

/** Pairs each resource and patch with the upstream manifests that its build also loads, and that it may repeat. */
function candidatesIn(graph: Graph, targets: readonly string[], withCopies: boolean): Workaround[] {
  const candidates: Workaround[] = [];
  const known = new Map<Kustomization, Loaded[]>();
  const load = (holder: Kustomization, root: string, inherited: readonly Loaded[]): Loaded[] => {
    const fromBases = holder.entries.flatMap((entry) => {
      const base = isResource(entry.step) && graph.child(entry);
      return base ? loadedBy(base) : [];
    });
    let loaded = [...inherited, ...fromBases];
    for (const entry of holder.entries) {
      const { reference, step } = entry;
      const component = step.field === 'components' && graph.child(entry);
      if (component) loaded = load(component, root, loaded);
      const form = formOf(entry);
      if (!form || (reference ? reference.remote.kind === 'unsupported' : !withCopies)) continue;
      for (const original of loaded.filter((other) => mayRepeat(graph, entry, form, other.reference))) {
        candidates.push({ form, entry, holder, root, original, remote: reference?.remote, isCertain: true });
      }
      if (form === 'resource' && reference) loaded.push({ reference, renamedBy: [] });
    }
    const renames = holder.steps.flatMap(({ field }) => (RENAMING_FIELDS.includes(field) ? [field] : []));
    return uniqueBy(loaded, ({ reference }) => reference).map((item) => ({
      ...item,
      renamedBy: [...item.renamedBy, ...renames],
    }));
  };
  const loadedBy = (base: Kustomization): Loaded[] => memoize(known, base, () => load(base, base.dir, []));
  for (const target of targets) {
    const { kustomizations, problems } = graph.closure(target);
    // A cycle is among the unreadable problems.
    if (kustomizations[0] && problems.every(({ cause }) => cause !== 'unreadable')) loadedBy(kustomizations[0]);
  }
  return candidates;
}

function byIdentity(bodies: readonly Mapping[]): Objects {
  return new Map(bodies.map((body) => [describeObject({ ...identify(body, new Set()).id, namespace: '' }), body]));
}

/** Empty if the remote cannot be fetched or built, which the check or the report of that reference says. */
async function objectsAt(view: View, fetcher: Fetcher, remote: Remote): Promise<Objects> {
  const read = async (): Promise<Buffer> => {
    if (remote.kind === 'file') return fetcher.current(remote).then(({ tree, entry }) => tree.readEntry(entry));
    const draft = draftOf(view);
    const dir = freeName('upstream', (path) => view.tree.isTaken(path));
    draft.tree.write(newKustomizationFile(dir), dumpYaml({ resources: [remote.text] }));
    return (await renderKustomization(draft, dir, fetcher)).text;
  };
  const bodies = await read()
    .then((bytes) => parseManifests(bytes, remote.url))
    .catch(asFailure);
  return byIdentity(bodies instanceof Failure ? [] : bodies);
}

/** Whether two addresses, such as a release asset and a file in git, give the same objects at one version. */
async function isSameManifest(view: View, fetcher: Fetcher | undefined, first: Remote, second: Remote) {
  if (first.path === second.path) return true;
  const [fixed, moved] = first.floating ? [second, first] : [first, second];
  if (!fetcher || !fixed.version || moved.unpinnable) return false;
  const [ours, theirs] = await Promise.all([
    objectsAt(view, fetcher, fixed),
    objectsAt(view, fetcher, moved.at(fixed.version)),
  ]);
  return ours.size > 0 && isDeepStrictEqual(ours, theirs);
}

/** Whether `copy` repeats the object, where a patch would name only the fields that it changes. */
function repeatsObject(copy: unknown, original: Mapping): boolean {
  const has = (outer: unknown, inner: unknown, depth: number): boolean[] => {
    if (!isMapping(inner) || depth === 0) return [outer !== undefined];
    return Object.keys(inner).flatMap((key) => has(mappingAt(outer)[key], inner[key], depth - 1));
  };
  const fields = has(copy, original, 4);
  return fields.filter(Boolean).length > fields.length * 0.9;
}

/** A local file is a copy if it equals a release, or repeats most objects of the manifest in full. */
async function asCopy(view: View, fetcher: Fetcher, candidate: Workaround, file: string, wanted: readonly string[]) {
  const { remote } = candidate.original.reference;
  const bodies = attempt(() => parseManifests(view.tree.readEntry(file), file));
  if (bodies instanceof Failure || bodies.length < 2) return undefined;
  const [ours, theirs] = [byIdentity(bodies), await objectsAt(view, fetcher, remote)];
  const shared = [...theirs].filter(([name]) => ours.has(name));
  if (shared.length === 0 || shared.length < Math.min(ours.size, theirs.size) / 2) return undefined;
  if (isDeepStrictEqual(ours, theirs)) return { ...candidate, remote };
  const repeated = shared.filter(([name, body]) => repeatsObject(ours.get(name), body));
  if (repeated.length < 2 || repeated.length <= shared.length / 2) return undefined;

  // A release names its own version in image tags and labels.
  const mentions = `${file} ${view.tree.text(file)}`.match(/\d+\.\d+\.\d+(?:-(?:rc|alpha|beta)[.\d]*\d)?/g) ?? [];
  const mentioned = [...groupBy(mentions, (version) => version)].sort(([, a], [, b]) => b.length - a.length);
  const versions = unique([...wanted, ...mentioned.map(([version]) => version)].map((text) => text.replace(/^v/, '')));
  for (const version of remote.unpinnable ? [] : versions.slice(0, MOST_VERSIONS_TRIED)) {
    for (const release of [remote.at(`v${version}`), remote.at(version)]) {
      if (isDeepStrictEqual(ours, await objectsAt(view, fetcher, release))) return { ...candidate, remote: release };
    }
  }
  return repeated.length > theirs.size / 2 ? candidate : undefined;
}

/** Kustomize decides whether the two listings collide. If they do not, the second is another instance of the addon. */
async function ifColliding(view: View, fetcher: Fetcher | undefined, found: Workaround, all: readonly Workaround[]) {
  const { root, original, remote } = found;
  const others = all.filter(({ original: other }) => other.reference !== original.reference);
  const built = await (fetcher &&
    renderKustomization(withoutWorkarounds(view, others), root, fetcher).catch(asFailure));
  if (built && !(built instanceof Failure)) return undefined;
  if (original.renamedBy.length === 0 || (built && isDuplicateFailure(built))) return found;
  const isLikely =
    original.renamedBy.every((field) => field === 'namespace') && remote?.version !== original.reference.remote.version;
  return isLikely ? { ...found, isCertain: false } : undefined;
}

/** Without a fetcher, finds only entries that name the same file as the original. `wanted` are versions that a copy may have. */
export async function findWorkarounds(
  view: View,
  targets: readonly string[],
  fetcher: Fetcher | undefined,
  wanted: readonly string[] = [],
): Promise<Workaround[]> {
  const repeating = candidatesIn(graphOf(view), targets, fetcher !== undefined).map(async (candidate) => {
    const { remote, entry, original } = candidate;
    if (!remote) return fetcher && entry.local && asCopy(view, fetcher, candidate, entry.local.path, wanted);
    return (await isSameManifest(view, fetcher, remote, original.reference.remote)) ? candidate : undefined;
  });
  const all = uniqueBy(compact(await Promise.all(repeating)), ({ root, holder, entry }) =>
    JSON.stringify([root, holder.dir, entry.path]),
  );
  const judged = all.map(async (found) => (found.form === 'patch' ? found : ifColliding(view, fetcher, found, all)));
  return compact(await Promise.all(judged));
}

export function removeWorkarounds({ tree }: DraftView, workarounds: readonly Workaround[]): void {
  for (const [file, group] of groupBy(workarounds, ({ holder }) => holder.file)) {
    // The last item goes first, so that the others keep their indexes.
    const steps = unique(group.map(({ entry }) => entry.step)).sort((a, b) => (b.index ?? 0) - (a.index ?? 0));
    const text = steps.reduce((rest, step) => removeEntry(rest, pathOfStep(step)), tree.text(file));
    const data = mappingAt(parseLoose(text, file)[0]);
    // Kustomize refuses a component that has no fields.
    const isEmpty = stepsOf(data).length === 0 && !steps.some(({ key }) => key in data);
    const eol = lineEnding(text);
    tree.write(file, isEmpty ? `${text.trimEnd()}${eol}resources: []${eol}` : text);
  }
}

/** The project as it would be without these entries. */
export function withoutWorkarounds(view: View, workarounds: readonly Workaround[]): View {
  if (workarounds.length === 0) return view;
  const draft = draftOf(view);
  removeWorkarounds(draft, workarounds);
  return draft;
}

/** The objects that a patch left in the render although its version no longer has them. */
export async function keptBy(view: View, fetcher: Fetcher, { form, remote, original }: Workaround): Promise<string[]> {
  if (form !== 'patch' || !remote) return [];
  const [old, next] = await Promise.all([
    objectsAt(view, fetcher, original.reference.remote),
    objectsAt(view, fetcher, remote),
  ]);
  return next.size === 0 ? [] : [...old.keys()].filter((name) => !next.has(name));
}

/** Such as "argo-cd v2.9.0 as a patch over v2.8.21 of base". */
export function describeWorkaround({ form, entry, remote, original: { reference } }: Workaround): string {
  const release = `${reference.remote.addon}${remote ? ` ${shortVersion(remote.version)}` : ''}`;
  const what = entry.reference ? release : `${entry.text}, ${remote ? 'a' : 'an edited'} copy of ${release},`;
  const how = form === 'patch' ? 'as a patch over' : 'as a second resource beside';
  return `${what} ${how} ${shortVersion(reference.remote.version)} of ${reference.owner}`;
}

/** The command that replaces the workaround for these targets. */
export function commandFor({ remote, original }: Workaround, targets: readonly string[]): string {
  const flags = `--addon ${shellWord(original.reference.remote.addon)} --version ${shellWord(remote?.version ?? 'VERSION')}`;
  return `\`addonpin pin ${flags} ${targets.map((path) => shellWord(path.replace(/^-/, './-'))).join(' ')}\``;
}

export function workaroundFinding(view: View, workaround: Workaround): Finding {
  const { form, isCertain, holder, entry, root } = workaround;
  const harm =
    form === 'patch'
      ? 'The whole manifest overwrites earlier patches, keeps the objects that its version removed, and fails if that adds one.'
      : `Kustomize refuses to build that${isCertain ? '' : ', unless all of the objects land in different namespaces'}.`;
  return {
    rule: 'workaround',
    severity: form === 'resource' && isCertain ? 'error' : 'warning',
    message: `${root} lists ${describeWorkaround(workaround)}. ${harm}`,
    remedy: `Replace it with a pin: ${commandFor(workaround, [ownerOf(view, root)])}.`,
    ...placeOfStep(holder, entry.step),
  };
}

/** The workarounds that a build of the target runs into. */
export function workaroundsOf(view: View, target: string, all: readonly Workaround[]): Workaround[] {
  return all.filter(({ root }) =>
    graphOf(view)
      .reachable(target)
      .some(({ dir }) => dir === root),
  );
}

export async function checkWorkarounds(view: View, targets: readonly string[], fetcher?: Fetcher): Promise<Finding[]> {
  const all = await findWorkarounds(view, targets, fetcher);
  return targets.flatMap((target) =>
    workaroundsOf(view, target, all).map((found) => ({ ...workaroundFinding(view, found), targets: [target] })),
  );
}
