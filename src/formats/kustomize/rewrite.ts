// Writes a move's destinations into layers, in place.
import { groupBy } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { basename, dirname, join, leavesTree, relative } from '../../tree/paths.ts';
import { removeVendored, vendorInto, vendorName } from '../../upstream/vendor.ts';
import { editValues, type Edit } from '../../yaml/source.ts';
import type { VersionChange, PlanContext } from '../../model/format.ts';
import type { Remote } from '../../sources/remote.ts';
import { keepCommentTrue } from '../../upstream/version-comment.ts';
import { pullDirectory } from '../../engines/kustomize/read/charts.ts';
import { isResource } from '../../engines/kustomize/read/fields.ts';
import type { Graph } from '../../engines/kustomize/read/graph.ts';
import { KUSTOMIZATION } from '../../engines/kustomize/read/file.ts';
import { isGenerated, writtenAs, type Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import { slotsOf, type Slot } from './split/overlay-copy.ts';
import { isUnset, withVersion } from './envsubst/template.ts';

/** Vendored copies lie in the base that first held the reference, where every overlay can list them. */
function vendorHome(graph: Graph, layer: Kustomization): string {
  let home = graph.lineage(layer).at(-1) ?? layer;
  while (isGenerated(home.marks) && home.dir !== '.' && graph.layer(dirname(home.dir))) {
    home = graph.existing(dirname(home.dir));
  }
  return leavesTree(home.dir) ? layer.dir : home.dir;
}

async function vendoredValue(
  planning: PlanContext,
  home: string,
  { layer, entry, reference }: Slot,
  remote: Remote,
): Promise<string> {
  const { lock } = planning.view;
  const isListed = isResource(entry.step) || remote.kind === 'git';
  const name = vendorName(lock, remote);
  // A file must lie under the root that lists it.
  const dir = join(isListed ? home : layer.dir, 'vendor', name);
  await vendorInto(planning, reference, remote, dir, name);
  const file = Object.keys(lock.get(remote)?.vendored?.files ?? {}).find(
    (one) => one !== KUSTOMIZATION && one !== '.gitattributes',
  );
  return relative(layer.dir, isListed ? dir : join(dir, file ?? ''));
}

/** A chart is vendored by lying in the chart home, so its entry names the version either way. */
async function chartValue(
  planning: PlanContext,
  { layer, entry, reference }: Slot,
  remote: Remote,
  vendor: boolean,
): Promise<string> {
  const dir = join(layer.dir, pullDirectory(entry, remote));
  const known = planning.view.lock.get(remote)?.vendored;
  if (vendor && (leavesTree(dir) || !remote.version)) {
    throw new Failure('Only a chart with a version, and a chart home in the project, can be vendored.', {
      place: reference,
    });
  }
  if (vendor) await vendorInto(planning, reference, remote, dir, basename(dir));
  else if (known && reference.vendored === dir) removeVendored(planning, dir, known);
  return writtenAs(remote);
}

export async function rewrite(
  planning: PlanContext,
  graph: Graph,
  layers: readonly Kustomization[],
  move: VersionChange,
): Promise<void> {
  const { tree } = planning.view;
  const slots = slotsOf(layers).map((slot) => ({ slot, home: vendorHome(graph, slot.layer) }));
  const edits: (Edit & { file: string })[] = [];
  for (const { slot, home } of slots) {
    const { reference, entry } = slot;
    const to = move.destinations.get(reference.remote.text);
    if (!to || !entry.path) continue;
    const vendor = move.vendor ?? reference.vendored !== undefined;
    const value = entry.chartHome
      ? await chartValue(planning, slot, to.remote, vendor)
      : vendor
        ? await vendoredValue(planning, home, slot, to.remote)
        : writtenAs(to.remote);
    if (value !== entry.text) {
      edits.push({
        file: entry.file,
        path: entry.path,
        value: entry.prefix + value,
        comment: keepCommentTrue(planning.view.lock, reference.remote, to),
      });
    }
  }
  for (const [file, list] of groupBy(edits, (edit) => edit.file)) {
    tree.write(file, editValues(tree.text(file), file, list));
  }
  for (const { slot } of slots) {
    const [{ remote }, { file }] = [slot.reference, slot.layer];
    const to = move.destinations.get(remote.text);
    if (to && isUnset(remote.version ?? '')) tree.write(file, withVersion(tree.text(file), remote, to));
  }
}
