// What changed files can reach, found without rendering what they deploy.
import { memoize } from '../base/collections.ts';
import { attempt } from '../base/failure.ts';
import { graphOf } from '../engines/kustomize/read/graph.ts';
import type { States } from '../model/format.ts';
import type { View } from '../project/project.ts';
import { dirname, isWithin, join } from '../tree/paths.ts';
import { DeploymentGraph, directoryOf, type Graphs } from './graph.ts';
import { Pairing, type InstancePair } from './pairing.ts';

const DOCUMENT = /\.(md|markdown|rst|adoc|png|jpe?g|gif|svg|pdf)$|(^|\/)(LICEN[CS]E|NOTICE|CODEOWNERS|OWNERS)$/i;

/** Whether a kustomization, a chart, a template or an expression of the view could read the document. */
function mayReadDocument(view: View, file: string): boolean {
  const { tree } = view;
  if (graphOf(view).usersOf(file).length > 0) return true;
  for (let dir = dirname(file); ; dir = dirname(dir)) {
    if (tree.locate(join(dir, 'Chart.yaml'))) return true;
    if (dir === '.') break;
  }
  // A generator of an ApplicationSet lists directories, and a link can give the document another name.
  if (tree.locate(dirname(file))?.path !== dirname(file) || tree.isLink(file)) return true;
  if (tree.files().some((other) => tree.isLink(other) && isWithin(file, tree.locate(other)?.path ?? other))) {
    return true;
  }
  const readers = tree.files().filter((other) => /\.(ya?ml|json|tpl|gotmpl|tf|tofu|\w*sonnet)$/.test(other));
  tree.prefetch(readers);
  const readsAnyFile = (reader: string): boolean => /\.(gotmpl|tf|tofu|\w*sonnet)$|helmfile/.test(reader);
  return readers.some((reader) => {
    const text = attempt(() => tree.read(reader));
    if (!(text instanceof Buffer)) return false;
    if (readsAnyFile(reader) && /file\w*\(|readFile|readDir|importstr/.test(String(text))) return true;
    return text.includes('fileParameters') && !text.includes('openAPIV3Schema');
  });
}

/** False only for documentation that nothing can read. Then no deployer has to be rendered to find out what is deployed. */
export function mayReachDeployment({ before, after }: States, file: string): boolean {
  return (
    !DOCUMENT.test(file) ||
    mayReadDocument(after, file) ||
    !before.tree.list(dirname(file)) ||
    !after.tree.list(dirname(file))
  );
}

/**
 * The instances of the graphs that differ, be it in their files or in the settings that a deployer gives them. Each is
 * listed under its directory, or else under the changed file that it comes from.
 */
export async function redeployedInstances(
  graphs: Graphs,
  changed: ReadonlySet<string>,
): Promise<Map<string, InstancePair>> {
  const pairing = new Pairing(graphs, { before: graphs.before.instances, after: graphs.after.instances });
  const deployed = ({ instances }: DeploymentGraph) => instances.filter(({ deployment }) => deployment.origin);
  const pairs = await pairing.pairUp({ before: deployed(graphs.before), after: deployed(graphs.after) });
  const byPath = new Map<string, InstancePair>();
  for (const { before, after } of await Promise.all(pairs.map((pair) => pairing.withoutEqual(pair)))) {
    // A deployment whose path changes is reported once, under the new path.
    const dirs = [after, before].map((side) => side.flatMap((instance) => directoryOf(instance) ?? []));
    const inputs = [...after, ...before].flatMap(({ deployment }) => [
      deployment.place.file,
      ...(deployment.inputs ?? []),
    ]);
    const path = dirs.flat()[0] ?? inputs.find((file) => changed.has(file)) ?? inputs[0];
    if (path === undefined) continue;
    const listed = memoize(byPath, path, (): InstancePair => ({ before: [], after: [] }));
    listed.before.push(...before);
    listed.after.push(...after);
  }
  return byPath;
}
