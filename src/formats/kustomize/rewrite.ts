// Writes the new versions into kustomizations, in place.
import { groupBy } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { bundleUpstream } from '../../engines/kustomize/build/bundle.ts';
import { pullDirectory } from '../../engines/kustomize/read/charts.ts';
import { isResource } from '../../engines/kustomize/read/fields.ts';
import { KUSTOMIZATION } from '../../engines/kustomize/read/file.ts';
import { graphOf, type Graph } from '../../engines/kustomize/read/graph.ts';
import { isGenerated, writtenAs, type Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import { deployedDirectories } from '../../gitops/deployments.ts';
import type { PlanContext, VersionChange } from '../../model/format.ts';
import type { Remote } from '../../sources/remote.ts';
import { basename, dirname, isWithin, join, leavesTree, relative } from '../../tree/paths.ts';
import { removeVendored, vendorInto, vendorName } from '../../upstream/vendor.ts';
import { keepCommentTrue } from '../../upstream/version-comment.ts';
import { editFile, type Edit } from '../../yaml/source.ts';
import { isUnset, withVersion } from './envsubst/template.ts';
import { editableIn, type Editable } from './split/overlay-copy.ts';

/** Vendored copies go in the base that first held the reference, where every overlay can list them. */
function vendorHome(graph: Graph, kustomization: Kustomization): string {
  let home = graph.lineage(kustomization).at(-1) ?? kustomization;
  while (isGenerated(home.marks) && home.dir !== '.' && graph.kustomization(dirname(home.dir))) {
    home = graph.existing(dirname(home.dir));
  }
  return leavesTree(home.dir) ? kustomization.dir : home.dir;
}

async function vendoredValue(context: PlanContext, home: string, editable: Editable, remote: Remote): Promise<string> {
  const { kustomization, entry } = editable;
  const { lock } = context.view;
  const isListed = isResource(entry.step) || remote.kind === 'git';
  const name = vendorName(lock, remote);
  // Kustomize loads a single file only from below the kustomization that lists it.
  const dir = join(isListed ? home : kustomization.dir, 'vendor', name);
  await vendorInto(context, bundleUpstream, remote, dir, name);
  const files = Object.keys(lock.get(remote)?.vendored?.files ?? {});
  const file = files.find((file) => file !== KUSTOMIZATION && file !== '.gitattributes');
  return relative(kustomization.dir, isListed ? dir : join(dir, file ?? ''));
}

/** A vendored chart is unpacked into the chart home, so its entry names the version whether vendored or not. */
async function chartValue(context: PlanContext, editable: Editable, remote: Remote, vendor: boolean): Promise<string> {
  const { kustomization, entry, reference } = editable;
  const dir = join(kustomization.dir, pullDirectory(entry, remote));
  const known = context.view.lock.get(remote)?.vendored;
  if (vendor && (leavesTree(dir) || !remote.version)) {
    throw new Failure('Only a chart with a version, and a chart home in the project, can be vendored.', {
      place: reference,
    });
  }
  if (vendor) await vendorInto(context, bundleUpstream, remote, dir, basename(dir));
  else if (known && reference.vendored === dir) {
    // Kustomize would go on using the copy if it stayed.
    const deployed = deployedDirectories(context.view).find((directory) =>
      isWithin(context.view.tree.locate(directory)?.path ?? directory, dir),
    );
    if (deployed) {
      throw new Failure(`The vendored chart cannot be removed: an Application or a Flux object deploys ${deployed}.`, {
        place: reference,
        remedy: 'Point that at the upstream chart first.',
      });
    }
    removeVendored(context, dir, known);
  }
  return writtenAs(remote);
}

export async function rewrite(context: PlanContext, scope: Kustomization[], move: VersionChange): Promise<void> {
  const graph = graphOf(context.view);
  const { tree } = context.view;
  const editables = editableIn(scope).map((editable) => ({
    editable,
    home: vendorHome(graph, editable.kustomization),
  }));
  const edits: (Edit & { file: string })[] = [];
  for (const { editable, home } of editables) {
    const { reference, entry } = editable;
    const to = move.destinations.get(reference.remote.text);
    if (!to || !entry.path) continue;
    const vendor = move.vendor ?? reference.vendored !== undefined;
    const value = entry.chartHome
      ? await chartValue(context, editable, to.remote, vendor)
      : vendor
        ? await vendoredValue(context, home, editable, to.remote)
        : writtenAs(to.remote);
    if (value === entry.text) continue;
    const comment = keepCommentTrue(context.view.lock, reference.remote, to);
    edits.push({ file: entry.file, path: entry.path, value: entry.prefix + value, comment });
  }
  for (const [file, list] of groupBy(edits, (edit) => edit.file)) editFile(tree, file, list);
  for (const { editable } of editables) {
    const [{ remote }, { file }] = [editable.reference, editable.kustomization];
    const to = move.destinations.get(remote.text);
    if (to && isUnset(remote.version ?? '')) tree.write(file, withVersion(tree.text(file), remote, to));
  }
}
