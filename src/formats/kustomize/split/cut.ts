// Plans the split of a base: which steps stay in its outer file, and which subdirectory each other step moves to.
import { Failure } from '../../../base/failure.ts';
import { isImage, isResource, orderOf, SETTINGS, type Step } from '../../../engines/kustomize/read/fields.ts';
import { valueOf } from '../../../engines/kustomize/read/file.ts';
import type { Graph } from '../../../engines/kustomize/read/graph.ts';
import {
  entriesOf,
  isGenerated,
  placeOfStep,
  referencesIn,
  type Kustomization,
} from '../../../engines/kustomize/read/kustomization.ts';
import { basename, freeName, join, safeName } from '../../../tree/paths.ts';
import type { ImageOwner } from '../images/addon-images.ts';
import { fitsInto } from './relocate.ts';
import { includesLocalDir, isIncludeField, upstreamsIn, upstreamsOfStep } from './steps.ts';

type Side = 'before' | 'after';

/** A subdirectory of the base that takes some of its steps. */
export interface Part {
  dir: string;
  isComponent: boolean;
  /** The upstream whose version it holds; absent where every version shares it. */
  holds?: string | undefined;
  steps: Step[];
  /** For a part that exists already: whether the steps run before its own or after them. */
  joins?: Side;
}

/** The outer file's two lists after the split, in order: parts, and steps that stay in that file. */
export interface Cut {
  resources: (Part | Step)[];
  components: (Part | Step)[];
}

export function isPart(item: Part | Step): item is Part {
  return 'steps' in item;
}

const STAYS = Symbol('stays');
const SHARED = Symbol('shared');
type Role = typeof STAYS | typeof SHARED | string;

function roleOf(graph: Graph, base: Kustomization, step: Step, imageOwner: ImageOwner, hasOneAddon: boolean): Role {
  const [upstream, second] = upstreamsOfStep(graph, base, step, imageOwner);
  if (includesLocalDir(base, step)) {
    return upstream || graph.children(base, step).some(({ marks }) => isGenerated(marks)) ? STAYS : SHARED;
  }
  if (second) {
    const message = 'This entry loads from two upstreams, so they cannot be pinned separately.';
    throw new Failure(message, { place: placeOfStep(base, step), remedy: 'Give each upstream an entry of its own.' });
  }
  return upstream === undefined ? SHARED : hasOneAddon && isIncludeField(step) ? STAYS : upstream;
}

function usesSettings(base: Kustomization, steps: readonly Step[]): boolean {
  return Object.entries(SETTINGS).some(
    ([name, fields]) => valueOf(base.data, name) && steps.some(({ field }) => fields.includes(field)),
  );
}

/** Whether steps that were added to the outer file would have the same effect in the adjacent common part. */
function canJoin(graph: Graph, base: Kustomization, steps: Step[], common: Kustomization, side: Side): boolean {
  const collides = steps.some(
    (step) => step.index === undefined && common.steps.some(({ field }) => field === step.field),
  );
  const [first] = steps;
  const isEarly = steps.every((step) => orderOf(step) <= orderOf({ field: 'components' }));
  const isInOrder =
    side === 'before' ? isEarly : common.steps.every((step) => first && orderOf(step) <= orderOf(first));
  const hasSettings = usesSettings(base, steps) || usesSettings(common, steps);
  return isInOrder && !collides && !hasSettings && fitsInto(graph, base, steps, common.dir);
}

function commonPartOf(graph: Graph, base: Kustomization, item: Part | Step | undefined): Kustomization | undefined {
  const [entry] = item && !isPart(item) ? entriesOf(base, item) : [];
  const child = entry && graph.child(entry);
  if (!child?.marks.isCommon || !child.isComponent || child.marks.splitInto) return undefined;
  return child.dir === join(base.dir, basename(child.dir)) ? child : undefined;
}

function joinExistingParts(graph: Graph, base: Kustomization, items: readonly (Part | Step)[]): void {
  items.forEach((item, index) => {
    if (!isPart(item) || item.holds) return;
    for (const side of ['before', 'after'] as const) {
      const common = commonPartOf(graph, base, items[side === 'before' ? index + 1 : index - 1]);
      if (!item.joins && common && canJoin(graph, base, item.steps, common, side)) {
        Object.assign(item, { dir: common.dir, joins: side });
      }
    }
  });
}

function partName(base: Kustomization, { holds, isComponent, steps: [step] }: Part): string {
  if (!holds || !step) return isComponent ? 'common' : 'resources';
  const reference = referencesIn([base]).find(({ remote }) => remote.upstream === holds);
  const addon = safeName(reference?.remote.addon ?? basename(holds));
  if (isResource(step) || step.field.startsWith('helm')) return addon;
  if (isImage(step)) return `${addon}-images`;
  return `${addon}-${step.field.startsWith('patches') ? 'patches' : step.field.replace(/(config|secret).*/, 'files')}`;
}

export function hasFifoOrder(graph: Graph): boolean {
  return graph.all().some(({ data }) => valueOf(valueOf(data, 'sortOptions'), 'order') === 'fifo');
}

export function planCut(graph: Graph, base: Kustomization, imageOwner: ImageOwner): Cut {
  const hasOneAddon = upstreamsIn(graph, base, imageOwner).length < 2;
  const roles = new Map(base.steps.map((step) => [step, roleOf(graph, base, step, imageOwner, hasOneAddon)]));
  const cut: Cut = { resources: [], components: [] };
  // With fifo ordering, a resource that is listed before the last remote has to stay before it.
  const keepsOrder = hasFifoOrder(graph);
  const lastVersioned = base.steps.findLastIndex((step) => isResource(step) && roles.get(step) !== SHARED);

  base.steps.forEach((step, position) => {
    const role = roles.get(step);
    // A chart only adds objects, so it needs no place among the components.
    const isListed =
      isResource(step) || (step.field === 'helmCharts' && role !== SHARED && !keepsOrder && !base.isComponent);
    const isComponent = !isListed || (role === SHARED && !(keepsOrder && position < lastVersioned));
    const list = isComponent ? cut.components : cut.resources;
    const holds = typeof role === 'string' ? role : undefined;
    const last = list.at(-1);
    if (role === STAYS) list.push(step);
    else if (last && isPart(last) && last.holds === holds && (isComponent || last.steps[0]?.field === step.field)) {
      last.steps.push(step);
    } else list.push({ dir: '', isComponent, holds, steps: [step] });
  });

  joinExistingParts(graph, base, cut.components);
  // Always create a common part, as the place for later edits that every version should get.
  const hasCommon = cut.components.some((item) =>
    isPart(item) ? !item.holds : graph.children(base, item).some(({ marks }) => marks.isCommon),
  );
  if (!hasCommon) cut.components.push({ dir: '', isComponent: true, steps: [] });

  const taken = new Set<string>();
  for (const part of [...cut.resources, ...cut.components].filter(isPart).filter(({ joins }) => !joins)) {
    part.dir = freeName(join(base.dir, partName(base, part)), (dir) => taken.has(dir) || graph.view.tree.isTaken(dir));
    taken.add(part.dir);
  }
  return cut;
}
