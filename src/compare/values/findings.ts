// The findings about the user's Helm values, for a change of them or of the chart that takes them.
import { isDeepStrictEqual } from 'node:util';
import { groupBy, truncate } from '../../base/collections.ts';
import { fieldOf } from '../../engines/chart/dependencies.ts';
import type { DeploymentGraph, Graphs, Instance } from '../../graph/graph.ts';
import { FIX_ADVICE, placeOf, type Finding } from '../../kube/finding.ts';
import { jumpOf } from '../../report/rules/version-jump.ts';
import { deadItemKeys, deadValues, unknownValues, withoutRefused, type DeadItemKey } from './dead.ts';
import { metadataOf, staleTags, type StaleTag } from './image-tag.ts';
import { newKeys } from './new-key.ts';
import { dotted, startsWith, type ValuePath } from './paths.ts';
import { isNamedIn } from './reads.ts';
import { releasesIn, type Configured, type Release } from './releases.ts';
import { valuesOf, type SetValue } from './settings.ts';
import { isSameChart, openSide, type ReleaseState } from './side.ts';

interface DeadValue {
  leaf: SetValue;
  /** More than one if the chart has split the key. */
  keys: readonly ValuePath[];
  /** Whether a template still names it, in a part that no longer runs or no longer prints it. */
  isStillNamed: boolean;
}

const FIND_REPLACEMENT = "Find the replacement in the chart's values.yaml or upgrade notes, or remove the value.";

/** The messages name keys and never values, which may be secrets. */
function deadFinding(group: [DeadValue, ...DeadValue[]], { name }: Release): Finding {
  const [{ leaf, keys: homes, isStillNamed }, ...others] = group;
  const [newKey] = homes;
  const keys = truncate(group.map((dead) => dotted(dead.leaf.path)));
  const [subject, it] =
    others.length > 0 ? [`values ${keys} of ${name} have`, 'them'] : [`value ${keys} of ${name} has`, 'it'];
  const target =
    newKey && (others.length > 0 ? `under ${dotted(newKey.slice(0, -1))}` : `as ${homes.map(dotted).join(' and ')}`);
  return {
    rule: 'dead-value',
    severity: 'warning',
    message: `Your ${subject} no effect with the new chart${target ? `, which likely takes ${it} ${target}` : ''}.`,
    remedy: target
      ? `Move ${it} there. ${FIX_ADVICE}`
      : isStillNamed
        ? `The chart still names ${it}. Check whether another value now has to turn ${it} on.`
        : FIND_REPLACEMENT,
    settings: group.map((dead) => dead.leaf.path.join('.')),
    ...placeOf(leaf.place),
  };
}

function itemsFinding(group: [DeadItemKey<SetValue>, ...DeadItemKey<SetValue>[]], { name }: Release): Finding {
  const keys = truncate(group.map((item) => item.name));
  const subject = group.length > 1 ? `values ${keys} of ${name} have` : `value ${keys} of ${name} has`;
  return {
    rule: 'dead-value',
    severity: 'warning',
    message: `Your ${subject} no effect with the new chart.`,
    remedy: FIND_REPLACEMENT,
    ...placeOf(group[0].list.place),
  };
}

/** Values of one mapping that move together, or go together, share a finding. `live` are the user's other values. */
function groupKey(
  { leaf: { path, place }, keys: [newKey, second], isStillNamed }: DeadValue,
  live: readonly SetValue[],
): string {
  const parents = path.slice(1).map((_key, index) => path.slice(0, index + 1));
  const allDead = parents.find((parent) => !live.some((value) => startsWith(value.path, parent)));
  if (allDead && !newKey) return JSON.stringify([place.file, allDead, isStillNamed]);
  const isAlone = path.length === 1 || second || (newKey && (newKey.length === 1 || newKey.at(-1) !== path.at(-1)));
  return JSON.stringify(isAlone ? [path] : [place.file, path.slice(0, -1), newKey?.slice(0, -1), isStillNamed]);
}

function tagFinding({ leaf, kept, to }: StaleTag<SetValue>, { name }: Release): Finding {
  return {
    rule: 'image-tag',
    severity: 'warning',
    message: `Your value ${dotted(leaf.path)} of ${name} keeps the image ${kept}, while the new chart is made for ${to}.`,
    remedy: `Remove the value, or set it to ${to}.`,
    ...placeOf(leaf.place),
  };
}

function unknownFinding(group: [SetValue, ...SetValue[]], { name }: Release): Finding {
  const keys = truncate(group.map(({ path }) => dotted(path)));
  return {
    rule: 'dead-value',
    severity: 'warning',
    message: `The chart of ${name} never reads your new ${group.length > 1 ? 'values' : 'value'} ${keys}.`,
    remedy: "Compare the spelling and the indentation with the chart's values.yaml.",
    settings: group.map(({ path }) => path.join('.')),
    ...placeOf(group[0].place),
  };
}

/** Reports jumps of `appVersion`, which the chart version may hide. A wrapper is judged by its dependencies. */
function applicationJumps(
  old: ReleaseState,
  next: ReleaseState,
  { name, entry }: Release,
  isLocal: boolean,
): Finding[] {
  const versionsIn = (state: ReleaseState) =>
    metadataOf(state)
      .charts.filter(({ file }) => file.split('/').length <= (isLocal && !entry?.reference ? 4 : 2))
      .map(({ metadata }) => [fieldOf(metadata, 'name'), fieldOf(metadata, 'appVersion')] as const);
  const earlier = new Map(versionsIn(old));
  return versionsIn(next)
    .flatMap(([chart, to]) =>
      jumpOf(`Taking the application of the chart ${chart}${chart === name ? '' : ` of ${name}`} from`, {
        from: earlier.get(chart) ?? '',
        to,
        isApplication: true,
      }),
    )
    .filter(({ severity }) => severity === 'warning');
}

/** The files of whatever deploys the instance, which may patch its values. */
export function patchFiles(graph: DeploymentGraph, { parent }: Instance): string[] {
  return parent ? [...graph.filesOf(parent), parent.deployment.place.file, ...patchFiles(graph, parent)] : [];
}

/** `instances` are those that gave the new renders. */
export async function valueFindings(
  graphs: Graphs,
  instances: readonly Instance[],
  old: readonly Configured[],
  next: readonly Configured[],
): Promise<Finding[]> {
  const releasesOf = ({ view }: DeploymentGraph, renders: readonly Configured[]) =>
    renders.flatMap((rendered) => releasesIn(view, rendered).map((release) => ({ rendered, release })));
  const earlier = groupBy(releasesOf(graphs.before, old), ({ release }) => release.id);
  const found = releasesOf(graphs.after, next).map(async ({ rendered, release }) => {
    // The sources of one Application share an id, and pair up in order.
    const partner = earlier.get(release.id)?.shift();
    if (!partner) return [];
    const previous = new Map(
      valuesOf(graphs.before.view, partner.release).map(({ path, value }) => [dotted(path), value]),
    );
    const patches = instances.flatMap((instance) => patchFiles(graphs.after, instance));
    const all = valuesOf(graphs.after.view, release, patches);
    const values = all.filter(({ path }) => previous.has(dotted(path)));
    const [was, now] = await Promise.all([
      openSide(graphs.before, partner.rendered, partner.release),
      openSide(graphs.after, rendered, release),
    ]);
    if (!was || !now) return [];
    const added = all.filter(({ path }) => !previous.has(dotted(path)));
    const unknown = groupBy(await unknownValues(now, added), ({ place }) => place.file);
    const ofAdded = [...unknown.values()].map((group) => unknownFinding(group, release));
    if (isSameChart(was, now)) return ofAdded;
    const jumps = applicationJumps(was, now, release, !rendered.deployment.spec.content.remote);
    if (values.length === 0) return [...ofAdded, ...jumps];

    const { state, refused, rest } = await withoutRefused(was, now, values);
    const dead = [...refused, ...(await deadValues(was, state, rest))];
    const keys = await newKeys(was, state, dead);
    const moved = dead.map((leaf) => ({
      leaf,
      keys: keys.get(leaf) ?? [],
      isStillNamed: !refused.includes(leaf) && isNamedIn(now.reads(), leaf.path),
    }));
    const live = values.filter((value) => !dead.includes(value));
    const kept = live.filter((leaf) => isDeepStrictEqual(previous.get(dotted(leaf.path)), leaf.value));
    const inLists = await deadItemKeys(was, now, kept);
    return [
      ...[...groupBy(moved, (value) => groupKey(value, live)).values()].map((group) => deadFinding(group, release)),
      ...[...groupBy(inLists, ({ list }) => list).values()].map((group) => itemsFinding(group, release)),
      ...(await staleTags(was, now, kept)).map((tag) => tagFinding(tag, release)),
      ...ofAdded,
      ...jumps,
    ];
  });
  return (await Promise.all(found)).flat();
}
