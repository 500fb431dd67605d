// Writes a move's destinations into layers, in place.
import { groupBy } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { bundleUpstream } from '../../engines/kustomize/build/bundle.ts';
import { pullDirectory } from '../../engines/kustomize/read/charts.ts';
import { isResource } from '../../engines/kustomize/read/fields.ts';
import { KUSTOMIZATION } from '../../engines/kustomize/read/file.ts';
import type { Graph } from '../../engines/kustomize/read/graph.ts';
import { isGenerated, writtenAs, type Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import type { PlanContext, VersionChange } from '../../model/format.ts';
import type { Remote } from '../../sources/remote.ts';
import { basename, dirname, join, leavesTree, relative } from '../../tree/paths.ts';
import { removeVendored, vendorInto, vendorName } from '../../upstream/vendor.ts';
import { keepCommentTrue } from '../../upstream/version-comment.ts';
import { editValues, type Edit } from '../../yaml/source.ts';
import { isUnset, withVersion } from './envsubst/template.ts';
import { slotsOf, type Slot } from './split/overlay-copy.ts';

/** Vendored copies lie in the base that first held the reference, where every overlay can list them. */
function vendorHome(graph: Graph, kustomization: Kustomization): string {
  let home = graph.lineage(kustomization).at(-1) ?? kustomization;
  while (isGenerated(home.marks) && home.dir !== '.' && graph.kustomization(dirname(home.dir))) {
    home = graph.existing(dirname(home.dir));
  }
  return leavesTree(home.dir) ? kustomization.dir : home.dir;
}

async function vendoredValue(
  context: PlanContext,
  home: string,
  { kustomization, entry }: Slot,
  remote: Remote,
): Promise<string> {
  const { lock } = context.view;
  const isListed = isResource(entry.step) || remote.kind === 'git';
  const name = vendorName(lock, remote);
  // A file must lie under the root that lists it.
  const dir = join(isListed ? home : kustomization.dir, 'vendor', name);
  await vendorInto(context, bundleUpstream, remote, dir, name);
  const file = Object.keys(lock.get(remote)?.vendored?.files ?? {}).find(
    (one) => one !== KUSTOMIZATION && one !== '.gitattributes',
  );
  return relative(kustomization.dir, isListed ? dir : join(dir, file ?? ''));
}

/** A chart is vendored by lying in the chart home, so its entry names the version either way. */
async function chartValue(
  context: PlanContext,
  { kustomization, entry, reference }: Slot,
  remote: Remote,
  vendor: boolean,
): Promise<string> {
  const dir = join(kustomization.dir, pullDirectory(entry, remote));
  const known = context.view.lock.get(remote)?.vendored;
  if (vendor && (leavesTree(dir) || !remote.version)) {
    throw new Failure('Only a chart with a version, and a chart home in the project, can be vendored.', {
      place: reference,
    });
  }
  if (vendor) await vendorInto(context, bundleUpstream, remote, dir, basename(dir));
  else if (known && reference.vendored === dir) removeVendored(context, dir, known);
  return writtenAs(remote);
}

export async function rewrite(
  context: PlanContext,
  graph: Graph,
  kustomizations: readonly Kustomization[],
  move: VersionChange,
): Promise<void> {
  const { tree } = context.view;
  const slots = slotsOf(kustomizations).map((slot) => ({ slot, home: vendorHome(graph, slot.kustomization) }));
  const edits: (Edit & { file: string })[] = [];
  for (const { slot, home } of slots) {
    const { reference, entry } = slot;
    const to = move.destinations.get(reference.remote.text);
    if (!to || !entry.path) continue;
    const vendor = move.vendor ?? reference.vendored !== undefined;
    const value = entry.chartHome
      ? await chartValue(context, slot, to.remote, vendor)
      : vendor
        ? await vendoredValue(context, home, slot, to.remote)
        : writtenAs(to.remote);
    if (value !== entry.text) {
      edits.push({
        file: entry.file,
        path: entry.path,
        value: entry.prefix + value,
        comment: keepCommentTrue(context.view.lock, reference.remote, to),
      });
    }
  }
  for (const [file, list] of groupBy(edits, (edit) => edit.file)) {
    tree.write(file, editValues(tree.text(file), file, list));
  }
  for (const { slot } of slots) {
    const [{ remote }, { file }] = [slot.reference, slot.kustomization];
    const to = move.destinations.get(remote.text);
    if (to && isUnset(remote.version ?? '')) tree.write(file, withVersion(tree.text(file), remote, to));
  }
}
