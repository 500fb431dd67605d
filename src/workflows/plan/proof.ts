// Proves by rendering that a pinned target changes only in its version, and that other targets do not change.
import { count, memoize, truncate, unique } from '../../base/collections.ts';
import { asFailure, attempt, Failure } from '../../base/failure.ts';
import { compareStates, selectTarget, type Difference, type Selection } from '../../compare/compare-states.ts';
import { at, mappingAt } from '../../data/access.ts';
import type { Plugin } from '../../engines/kustomize/build/plugins.ts';
import { pluginsOf, recordsPaths } from '../../engines/kustomize/build/render.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import { isOwnRepository } from '../../git/remotes.ts';
import { FROM_GENERATOR, sourcesOf } from '../../gitops/argocd/sources.ts';
import { deploymentsIn } from '../../gitops/deployments.ts';
import { writtenObjects, type GitopsObject } from '../../gitops/read/objects.ts';
import { withoutUnknowns } from '../../gitops/read/placeholders.ts';
import { rootInstance } from '../../graph/graph.ts';
import { renderTarget } from '../../graph/targets.ts';
import type { Finding } from '../../kube/finding.ts';
import { describeObjects } from '../../kube/identity.ts';
import { BuildFailure, describeGaps } from '../../model/deployment.ts';
import { read, type States, type Target } from '../../model/format.ts';
import type { Fetcher } from '../../project/fetcher.ts';
import type { View } from '../../project/project.ts';
import { compare } from '../../report/compare/comparison.ts';
import { join } from '../../tree/paths.ts';

// Changes that comparing two renders cannot reveal. A target with such a gap is not reported as proven.

/** A finding, and the targets that it keeps from being proven. */
export type ProofGap = Finding & { targets: string[] };

function gap(targets: string[], finding: Finding): ProofGap[] {
  return targets.length > 0 ? [{ ...finding, targets }] : [];
}

/** The path templates of the directories that an ApplicationSet may deploy with overrides that the proof could not apply. */
function overriddenBy(view: View, set: GitopsObject): string[] {
  const { pattern } = FROM_GENERATOR;
  const isExpanded = deploymentsIn([set], view).every(
    (deployment) => deployment.spec.content.remote?.kind !== 'unsupported' && describeGaps(deployment).length === 0,
  );
  return (isExpanded ? [] : sourcesOf(set)).flatMap(({ source }) => {
    const { repoURL = '', path } = source;
    if (!path || !(pattern.test(repoURL) || isOwnRepository(repoURL, () => true))) return [];
    const overrides = mappingAt(source, 'kustomize');
    const dropped: string[] = [];
    withoutUnknowns(overrides, pattern, dropped);
    const isTemplate = pattern.test(path) || pattern.test(repoURL);
    const isHidden = dropped.length > 0 || (isTemplate && Object.keys(overrides).length > 0);
    return isHidden || at(set.body, 'spec', 'templatePatch') ? [join(path)] : [];
  });
}

/** Whether the generator's values could turn the template into this path. */
function fits(path: string, template: string): boolean {
  const fixed = template.split(/\{\{.*\}\}/s);
  return fixed.length === 1 ? path === template : path.startsWith(fixed[0] ?? '') && path.endsWith(fixed[1] ?? '');
}

function unexpandedSets(view: View, paths: readonly string[]): ProofGap[] {
  const sets = writtenObjects(view).filter(({ kind }) => kind === 'ApplicationSet');
  return sets.flatMap((set) => {
    const templates = overriddenBy(view, set);
    const mayDeploy = (path: string): boolean =>
      templates.some((template) => fits(join(view.tree.top, path), template));
    const targets = paths.filter(mayDeploy);
    return gap(targets, {
      rule: 'unproven',
      severity: 'warning',
      message: `ApplicationSet ${set.name} in ${set.file} cannot be expanded, and may deploy ${truncate(targets)} with kustomize overrides. An override acts differently on a base once it is split.`,
      remedy: 'Compare its Applications with `argocd app diff` before you merge.',
      file: set.file,
    });
  });
}

export interface Gaps {
  gaps: ProofGap[];
  /** The targets with a plugin that the plan moves. Nothing shows that it works in its new place. */
  unproven: Unproven[];
}

/** `inferred` are the overlays that the proof did not build. */
export async function gapsIn(
  { before, after, fetcher }: States,
  claims: readonly Claim[],
  inferred: string[],
): Promise<Gaps> {
  const own = claims.filter(({ target }) => target.format.layering);
  const paths = own.flatMap(({ target, isPinned }) => (isPinned ? [] : [target.path]));
  const skipped = new Set(inferred);
  const built = own.map(({ target }) => target.path).filter((path) => !skipped.has(path));
  const plugins = await Promise.all(
    built.map(async (path) => {
      const [old, next] = await Promise.all([pluginsOf(before, path, fetcher), pluginsOf(after, path, fetcher)]);
      const isOwn = ({ stagedFile }: Plugin): boolean => !stagedFile.startsWith('remotes/');
      const moved = old.filter(
        (plugin) =>
          isOwn(plugin) && !next.some(({ name, listedIn }) => name === plugin.name && listedIn === plugin.listedIn),
      );
      return { path, names: old.map(({ name }) => name), moved };
    }),
  );
  const withPlugins = plugins.filter(
    ({ path, names, moved }) => names.length > 0 && moved.length === 0 && paths.includes(path),
  );
  const partial = withPlugins.map(({ path }) => path);
  const withOrigins = paths.filter((path) => recordsPaths(graphOf(before).kustomization(path)));
  return {
    gaps: [
      ...gap(partial, {
        rule: 'partial-render',
        severity: 'note',
        message: `The render of ${truncate(partial)} was compared without the plugin ${truncate(unique(withPlugins.flatMap(({ names }) => names)))}, whose files stay where they are.`,
      }),
      ...gap(withOrigins, {
        rule: 'partial-render',
        severity: 'note',
        message: `The render of ${truncate(withOrigins)} was compared without its buildMetadata annotations. They hold paths, so they change when files move.`,
      }),
      ...unexpandedSets(before, paths),
      ...inferredFromBases(inferred),
    ],
    unproven: plugins.flatMap(({ path, moved: [first] }) =>
      first
        ? [
            {
              path,
              name: path,
              reason: `The plugin ${first.name} moves out of ${first.listedIn}, and addonpin runs no plugin.`,
            },
          ]
        : [],
    ),
  };
}

function inferredFromBases(paths: string[]): ProofGap[] {
  return gap(paths, {
    rule: 'partial-render',
    severity: 'note',
    message: `${count(paths.length, 'overlay')} were not built. Their own files are unchanged, and their bases render as before.`,
  });
}

export interface Claim {
  target: Target;
  /** The files whose render the target must match after the plan. */
  expected: View;
  isPinned: boolean;
}

export interface Unproven {
  path: string;
  name: string;
  reason: string;
}

/** What the difference would do, as words that can follow "would". Undefined if it lies only in a chart's random values. */
function effectOf(difference: Difference): string | undefined {
  if (difference.failure?.after) return `stop building (${difference.failure.after.message})`;
  const { removed, added, changed } = compare(difference, {});
  const effects = Object.entries({ lose: removed, gain: added, change: changed.map(({ after }) => after) }).flatMap(
    ([verb, objects]) => (objects.length > 0 ? [`${verb} ${describeObjects(objects, 3)}`] : []),
  );
  return effects.join('; ') || (difference.mayVary ? undefined : 'print its objects in another order');
}

/** Throws unless the comparison is empty. Returns what could not be compared. */
async function requireNoDifference(
  states: States,
  selection: Selection,
  { isPinned }: Claim,
  isStandalone = false,
): Promise<Unproven[]> {
  const { path } = selection;
  const differences = await compareStates(states, [{ ...selection, isShallow: true }], { isProof: true, isStandalone });
  return [...differences.values()].flat().flatMap((difference) => {
    const { before, after } = difference.failure ?? {};
    const unreachable = [before, after].find((failure) => failure && !(failure instanceof BuildFailure));
    if (unreachable) throw unreachable;
    const [deployer] = difference.deployments.before.filter(({ origin }) => origin);
    const name = deployer ? `${deployer.name} (${deployer.place.file})` : path;
    if (before) return [{ path, name, reason: before.message }];
    const effect = effectOf(difference);
    if (effect === undefined) return [];
    const baseline = isPinned ? 'Compared with editing the version in place, ' : '';
    throw new Failure(`The proof failed. ${baseline}${name} would ${effect}.`, {
      remedy:
        'Nothing was changed. Pin the shared kustomization itself, or move what acts differently into the overlay; docs/kustomize.md lists the known causes.',
    });
  });
}

/** Past this number, overlays that take the change only through plain bases are not built one by one. */
export const MOST_OVERLAYS_BUILT = 25;

export interface Proof {
  /** The claims that could not be tested. */
  untested: Unproven[];
  /** The overlays that were not built. Their own files are unchanged, and their bases render as before. */
  inferred: string[];
}

/** Throws if a claim is false. */
export async function prove(claims: readonly Claim[], after: View, fetcher: Fetcher): Promise<Proof> {
  const steady = new Map(claims.flatMap((claim) => (claim.isPinned ? [] : [[claim.target.path, claim]])));
  const plainBasesOf = ({ target: { format, path }, expected }: Claim): Claim[] => {
    const dirs = format.layering?.plainBases(expected, after, path) ?? [];
    const bases = dirs.flatMap((dir) => steady.get(dir) ?? []);
    return bases.length === dirs.length ? bases : [];
  };
  const overlays = new Map(
    [...steady.values()].map((claim) => [claim, plainBasesOf(claim)] as const).filter(([, bases]) => bases.length > 0),
  );
  const inferred: string[] = [];
  const statesOf = ({ expected }: Claim): States => ({ before: expected, after, fetcher });

  const proofs = new Map<Claim, Promise<Unproven[]>>();
  const asWritten = (claim: Claim): Promise<Unproven[]> =>
    memoize(proofs, claim, () => {
      const rootsIn = (view: View) => attempt(() => read(view, claim.target).deployments().map(rootInstance));
      const instances = { before: rootsIn(claim.expected), after: rootsIn(after) };
      return requireNoDifference(statesOf(claim), { path: claim.target.path, instances }, claim, true);
    });
  const byItsBases = async (claim: Claim): Promise<Unproven[]> => {
    const bases = overlays.get(claim);
    if (!bases) return asWritten(claim);
    // Over equal bases the two renders are the same, so one build shows that there is a render at all.
    const [built, ...ofBases] = await Promise.all([
      overlays.size > MOST_OVERLAYS_BUILT ? undefined : renderTarget(after, claim.target, fetcher).catch(asFailure),
      ...bases.map(asWritten),
    ]);
    if (built instanceof Failure || ofBases.flat().length > 0) return asWritten(claim);
    if (!built) inferred.push(claim.target.path);
    return [];
  };
  const byDeployers = async (claim: Claim): Promise<Unproven[]> => {
    if (!claim.target.format.buildsAlone) return [];
    const selection = await selectTarget(statesOf(claim), claim.target);
    const { before } = selection.instances;
    const hasDeployer = before instanceof Failure || before[0]?.deployment.origin;
    return hasDeployer ? requireNoDifference(statesOf(claim), selection, claim) : [];
  };
  const results = claims.flatMap((claim) => [byItsBases(claim), byDeployers(claim)]);
  return { untested: (await Promise.all(results)).flat(), inferred: inferred.sort() };
}
