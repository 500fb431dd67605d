// What an equal render does not show. A target with such a gap is not called proven.
import { count, truncate, unique } from '../../base/collections.ts';
import { at, mappingAt } from '../../data/access.ts';
import type { Plugin } from '../../engines/kustomize/build/plugins.ts';
import { pluginsOf, recordsPaths } from '../../engines/kustomize/build/render.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import { isOwnRepository } from '../../git/remotes.ts';
import { FROM_GENERATOR, sourcesOf } from '../../gitops/argocd/sources.ts';
import { deploymentsIn } from '../../gitops/deployments.ts';
import { writtenObjects, type GitopsObject } from '../../gitops/read/objects.ts';
import { withoutUnknowns } from '../../gitops/read/placeholders.ts';
import type { Finding } from '../../kube/finding.ts';
import { describeGaps } from '../../model/deployment.ts';
import type { States } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import { join } from '../../tree/paths.ts';
import type { Claim, Unproven } from './proof.ts';

/** A finding, and the targets that it keeps from being proven. */
export type Gap = Finding & { targets: string[] };

function gap(targets: string[], finding: Finding): Gap[] {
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

function unexpandedSets(view: View, paths: readonly string[]): Gap[] {
  const sets = writtenObjects(view).filter(({ kind }) => kind === 'ApplicationSet');
  return sets.flatMap((set) => {
    const templates = overriddenBy(view, set);
    const mayDeploy = (path: string): boolean => templates.some((one) => fits(join(view.tree.top, path), one));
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
  gaps: Gap[];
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
        (one) => isOwn(one) && !next.some(({ name, listedIn }) => name === one.name && listedIn === one.listedIn),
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

function inferredFromBases(paths: string[]): Gap[] {
  return gap(paths, {
    rule: 'partial-render',
    severity: 'note',
    message: `${count(paths.length, 'overlay')} were not built. Their own files are unchanged, and their bases render as before.`,
  });
}
