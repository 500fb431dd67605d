// Decides how a shared layer is cut: what stays in its outer file, and which directory each other step goes to.
import { Failure } from '../../../base/failure.ts';
import {
  isImage,
  isResource,
  orderOf,
  pathOfStep,
  SETTINGS,
  type Step,
} from '../../../engines/kustomize/read/fields.ts';
import { valueOf } from '../../../engines/kustomize/read/file.ts';
import type { Graph } from '../../../engines/kustomize/read/graph.ts';
import { entriesOf, isGenerated, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { NO_MARKS } from '../../../engines/kustomize/read/marks.ts';
import { basename, freeName, join, safeName } from '../../../tree/paths.ts';
import { lazyPlace } from '../../../yaml/source.ts';
import type { ImageOwner } from '../images/addon-images.ts';
import { fitsInto } from './relocate.ts';
import { isListing, listsKustomization, upstreamsBelow, upstreamsOfStep } from './steps.ts';

/** A directory below the layer that takes some of its steps. */
export interface Part {
  dir: string;
  isComponent: boolean;
  /** The upstream whose version it holds; absent where every version shares it. */
  holds?: string | undefined;
  steps: Step[];
  /** For a part that exists already: whether the steps run before its own or after them. */
  joins?: 'before' | 'after';
}

/** The outer file's two lists, in order. A step is one that stays there. */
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

function roleOf(
  graph: Graph,
  kustomization: Kustomization,
  step: Step,
  imageOwner: ImageOwner,
  hasOneAddon: boolean,
): Role {
  const [upstream, second] = upstreamsOfStep(graph, kustomization, step, imageOwner);
  if (listsKustomization(kustomization, step)) {
    const isPiece = entriesOf(kustomization, step).some((entry) => isGenerated(graph.child(entry)?.marks ?? NO_MARKS));
    return upstream || isPiece ? STAYS : SHARED;
  }
  if (second) {
    const place = lazyPlace(graph.view.tree, kustomization.file, pathOfStep(step));
    throw new Failure('This entry loads from two upstreams, which could then not be pinned apart.', {
      place,
      remedy: 'Give each an entry of its own.',
    });
  }
  return upstream === undefined ? SHARED : hasOneAddon && isListing(step) ? STAYS : upstream;
}

function usesSettings(kustomization: Kustomization, steps: readonly Step[]): boolean {
  return Object.entries(SETTINGS).some(
    ([name, fields]) => valueOf(kustomization.data, name) && steps.some(({ field }) => fields.includes(field)),
  );
}

/** Whether steps that were added to the outer file act the same inside the common part next to them. */
function canJoin(
  graph: Graph,
  kustomization: Kustomization,
  steps: readonly Step[],
  common: Kustomization,
  side: 'before' | 'after',
): boolean {
  const collides = steps.some(
    (step) => step.index === undefined && common.steps.some(({ field }) => field === step.field),
  );
  const [first] = steps;
  const isEarly = steps.every((step) => orderOf(step) <= orderOf({ field: 'components' }));
  const isInOrder =
    side === 'before' ? isEarly : common.steps.every((step) => first && orderOf(step) <= orderOf(first));
  return (
    isInOrder &&
    !collides &&
    !usesSettings(kustomization, steps) &&
    !usesSettings(common, steps) &&
    fitsInto(graph, kustomization, steps, common.dir)
  );
}

function commonPartOf(
  graph: Graph,
  kustomization: Kustomization,
  item: Part | Step | undefined,
): Kustomization | undefined {
  const [entry] = item && !isPart(item) ? entriesOf(kustomization, item) : [];
  const child = entry && graph.child(entry);
  return child?.marks.isCommon &&
    child.isComponent &&
    !child.marks.splitInto &&
    child.dir === join(kustomization.dir, basename(child.dir))
    ? child
    : undefined;
}

function joinExistingParts(graph: Graph, kustomization: Kustomization, items: readonly (Part | Step)[]): void {
  items.forEach((item, index) => {
    if (!isPart(item) || item.holds) return;
    for (const [side, neighbour] of [
      ['before', items[index + 1]],
      ['after', items[index - 1]],
    ] as const) {
      const common = commonPartOf(graph, kustomization, neighbour);
      if (!item.joins && common && canJoin(graph, kustomization, item.steps, common, side)) {
        Object.assign(item, { dir: common.dir, joins: side });
      }
    }
  });
}

function partName(kustomization: Kustomization, { holds, isComponent, steps: [step] }: Part): string {
  if (!holds || !step) return isComponent ? 'common' : 'resources';
  const addon = safeName(
    kustomization.entries.find(({ reference }) => reference?.remote.upstream === holds)?.reference?.remote.addon ??
      basename(holds),
  );
  if (isResource(step) || step.field.startsWith('helm')) return addon;
  return `${addon}-${isImage(step) ? 'images' : step.field.startsWith('patches') ? 'patches' : step.field.replace(/(config|secret).*/, 'files')}`;
}

export function planCut(graph: Graph, kustomization: Kustomization, imageOwner: ImageOwner): Cut {
  const hasOneAddon = upstreamsBelow(graph, kustomization, imageOwner).length < 2;
  const roles = new Map(
    kustomization.steps.map((step) => [step, roleOf(graph, kustomization, step, imageOwner, hasOneAddon)]),
  );
  const cut: Cut = { resources: [], components: [] };
  // Under fifo, a resource that stood before the last remote has to stay before it.
  const keepsOrder = graph.all().some(({ data }) => valueOf(valueOf(data, 'sortOptions'), 'order') === 'fifo');
  const lastCarrier = kustomization.steps.findLastIndex((step) => isResource(step) && roles.get(step) !== SHARED);

  kustomization.steps.forEach((step, position) => {
    const role = roles.get(step);
    // A chart only adds objects, so it needs no place among the components.
    const isListed =
      isResource(step) || (step.field === 'helmCharts' && role !== SHARED && !keepsOrder && !kustomization.isComponent);
    const isComponent = !isListed || (role === SHARED && !(keepsOrder && position < lastCarrier));
    const list = isComponent ? cut.components : cut.resources;
    const holds = typeof role === 'string' ? role : undefined;
    const last = list.at(-1);
    if (role === STAYS) list.push(step);
    else if (last && isPart(last) && last.holds === holds && (isComponent || last.steps[0]?.field === step.field)) {
      last.steps.push(step);
    } else list.push({ dir: '', isComponent, holds, steps: [step] });
  });

  joinExistingParts(graph, kustomization, cut.components);
  // There is always a place for later edits that every version sees.
  const hasCommon = cut.components.some((item) =>
    isPart(item) ? !item.holds : entriesOf(kustomization, item).some((entry) => graph.child(entry)?.marks.isCommon),
  );
  if (!hasCommon) cut.components.push({ dir: '', isComponent: true, steps: [] });

  const taken = new Set<string>();
  for (const part of [...cut.resources, ...cut.components].filter(isPart).filter(({ joins }) => !joins)) {
    part.dir = freeName(
      join(kustomization.dir, partName(kustomization, part)),
      (dir) => taken.has(dir) || graph.view.tree.isTaken(dir),
    );
    taken.add(part.dir);
  }
  return cut;
}
