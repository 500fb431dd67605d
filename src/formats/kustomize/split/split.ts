// Splits a base: its outer file keeps the versions, and everything else moves into subdirectories.
import { groupBy } from '../../../base/collections.ts';
import { chartEdits } from '../../../engines/kustomize/read/charts.ts';
import { KustomizationDocument } from '../../../engines/kustomize/read/document.ts';
import { OUTER_FIELDS, pathOfStep, SETTINGS, type Step } from '../../../engines/kustomize/read/fields.ts';
import { newKustomizationFile, typeHeader } from '../../../engines/kustomize/read/file.ts';
import { graphOf, type Graph } from '../../../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import type { Marks } from '../../../engines/kustomize/read/marks.ts';
import type { PlanContext } from '../../../model/format.ts';
import { basename, relative } from '../../../tree/paths.ts';
import { scalarNode } from '../../../yaml/document.ts';
import { editValues } from '../../../yaml/source.ts';
import type { ImageOwner } from '../images/addon-images.ts';
import { isPart, planCut, type Cut, type Part } from './cut.ts';
import { Relocation } from './relocate.ts';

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
  for (const part of namespaced ? parts.filter((one) => one !== namespaced) : []) {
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
