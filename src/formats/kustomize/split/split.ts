// Splits a base: its outer file keeps the versions, and everything else moves into subdirectories.
import { groupBy } from '../../../base/collections.ts';
import { Failure } from '../../../base/failure.ts';
import { chartEdits } from '../../../engines/kustomize/read/charts.ts';
import { KustomizationDocument } from '../../../engines/kustomize/read/document.ts';
import {
  isImage,
  isResource,
  orderOf,
  OUTER_FIELDS,
  pathOfStep,
  SETTINGS,
  type Step,
} from '../../../engines/kustomize/read/fields.ts';
import { newKustomizationFile, typeHeader, valueOf } from '../../../engines/kustomize/read/file.ts';
import { graphOf, type Graph } from '../../../engines/kustomize/read/graph.ts';
import {
  entriesOf,
  isGenerated,
  placeOfStep,
  referencesIn,
  type Kustomization,
} from '../../../engines/kustomize/read/kustomization.ts';
import type { Marks } from '../../../engines/kustomize/read/marks.ts';
import type { PlanContext } from '../../../model/format.ts';
import { basename, freeName, join, relative, safeName } from '../../../tree/paths.ts';
import { scalarNode } from '../../../yaml/document.ts';
import { editValues } from '../../../yaml/source.ts';
import type { ImageOwner } from '../images/addon-images.ts';
import { fitsInto, Relocation } from './relocate.ts';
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

function planCut(graph: Graph, base: Kustomization, imageOwner: ImageOwner): Cut {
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

type ListNodes = ReadonlyMap<string, unknown[]>;

interface PartFile {
  file: string;
  document: KustomizationDocument;
  marks: Marks;
}

function openPart(graph: Graph, base: Kustomization, { dir, isComponent, holds, joins }: Part): PartFile {
  if (joins) {
    const { file, text, marks } = graph.existing(dir);
    return { file, document: new KustomizationDocument(text, file), marks: structuredClone(marks) };
  }
  const file = newKustomizationFile(dir);
  const document = new KustomizationDocument(typeHeader(isComponent), file, base.text);
  return { file, document, marks: { isCommon: !holds, holds, copies: [], replaces: [] } };
}

/** Moves the steps of a part into its file. `nodes` holds the lists of the outer file as they were before the split. */
function moveSteps(outer: KustomizationDocument, nodes: ListNodes, part: Part, to: KustomizationDocument): void {
  for (const [key, steps] of groupBy(part.steps, (step) => step.key)) {
    const items = steps.map(({ index }) => nodes.get(key)?.[index ?? -1]);
    const pair = outer.pair(key);
    const isWhole = steps[0].index === undefined || items.length === nodes.get(key)?.length;
    if (pair && isWhole && !to.pair(key)) {
      to.add(pair);
      outer.remove(key);
    } else to.setItems(key, part.joins === 'before' ? [...items, ...to.items(key)] : [...to.items(key), ...items]);
  }
  for (const [name, fields] of Object.entries(SETTINGS)) {
    const setting = outer.pair(name);
    if (setting && part.steps.some(({ field }) => fields.includes(field))) to.add(setting.clone());
  }
}

/** Moves what no step covers: empty fields, and the comments above a list that was spread over several parts. */
function moveLeftovers(
  outer: KustomizationDocument,
  base: Kustomization,
  files: readonly PartFile[],
  common: KustomizationDocument,
): void {
  const stays = new Set([...OUTER_FIELDS, 'resources', 'bases', 'components'].map((name) => name.toLowerCase()));
  for (const key of outer.keys().filter((name) => !stays.has(name.toLowerCase()))) {
    const pair = outer.pair(key);
    const holder = files.find(({ document }) => document.pair(key))?.document;
    if (pair && !holder && !base.steps.some((step) => step.key === key)) common.add(pair);
    else holder?.inheritComment(key, outer, { withSpace: false });
    outer.remove(key);
  }
}

function listParts(outer: KustomizationDocument, nodes: ListNodes, { resources, components }: Cut): void {
  const nodesOf = (items: readonly (Part | Step)[]): unknown[] =>
    items.flatMap((item) =>
      !isPart(item) ? [nodes.get(item.key)?.[item.index ?? -1]] : item.joins ? [] : [scalarNode(basename(item.dir))],
    );
  for (const field of ['resources', 'bases'] as const) {
    const isBase = (item: Part | Step): boolean => (isPart(item) ? item.steps[0] : item)?.field === 'bases';
    const items = nodesOf(resources.filter((item) => isBase(item) === (field === 'bases')));
    if (items.length > 0 || outer.items(field).length > 0) outer.setItems(field, items);
  }
  outer.setItems('components', nodesOf(components));
}

/** Splits the base in `dir`. It renders as before, and a copy of its outer file duplicates nothing but versions. */
export function split(context: PlanContext, dir: string, imageOwner: ImageOwner): void {
  const { view } = context;
  const graph = graphOf(view);
  const base = graph.existing(dir);
  const cut = planCut(graph, base, imageOwner);
  const parts = [...cut.resources, ...cut.components].filter(isPart);
  const files = new Map(parts.map((part) => [part.dir, openPart(graph, base, part)]));

  const commonDir =
    parts.find(({ holds, isComponent }) => isComponent && !holds)?.dir ??
    graph.children(base).find(({ marks, isComponent }) => marks.isCommon && isComponent)?.dir;

  const relocation = new Relocation(context, graph, base);
  for (const part of parts) files.get(part.dir)?.marks.copies.push(...relocation.moveSteps(part.steps, part.dir));
  const edits = chartEdits(base);
  const namespaced = parts.find(({ steps }) => steps.some(({ field }) => field === 'namespace'));
  for (const part of namespaced ? parts.filter((part) => part !== namespaced) : []) {
    const inherits = (step: Step): boolean =>
      edits.some(({ path }) => path.join() === [...pathOfStep(step), 'namespace'].join());
    const charts = part.steps.filter(({ field }) => field === 'helmCharts');
    if (charts.length > 0 && charts.every(inherits)) {
      Object.assign(files.get(part.dir)?.marks ?? {}, { namespaceFrom: relative(part.dir, namespaced?.dir ?? '') });
    }
  }
  const outer = new KustomizationDocument(editValues(base.text, base.file, [...relocation.edits, ...edits]), base.file);
  const order = outer.keys();
  const nodes = new Map(order.map((key) => [key, [...outer.items(key)]]));

  for (const part of parts) moveSteps(outer, nodes, part, files.get(part.dir)?.document ?? outer);
  const common = files.get(commonDir ?? '')?.document;
  moveLeftovers(outer, base, [...files.values()], common ?? outer);
  listParts(outer, nodes, cut);

  for (const { file, document, marks } of files.values()) {
    // Kustomize refuses a file with no field but its kind.
    if (!parts.some((part) => file.startsWith(`${part.dir}/`) && part.steps.length > 0)) {
      document.setItems('resources', []);
    }
    document.orderLike(order.filter((key) => !OUTER_FIELDS.includes(key)));
    view.tree.write(file, document.toText(marks), base.file);
  }
  const splitInto = base.marks.splitInto ?? basename(commonDir ?? 'common');
  view.tree.write(base.file, outer.toText({ ...base.marks, holds: undefined, splitInto }));
}
