// Most upgrades take no object or container away. Then no override can lose its match, and no build need show it.
import { attempt, Failure } from '../../../base/failure.ts';
import { parseManifests } from '../../../kube/parse.ts';
import { podSpecsOf } from '../../../kube/pods.ts';
import type { View } from '../../../project/project.ts';
import { Draft } from '../../../tree/draft.ts';
import type { Fetcher } from '../../../project/fetcher.ts';
import { at, listAt, mappingAt } from '../../../yaml/data.ts';
import type { Assembly } from '../../../engines/kustomize/build/assemble.ts';
import { isImage, isResource } from '../../../engines/kustomize/read/fields.ts';
import { stage } from '../../../engines/kustomize/build/render.ts';

/** All that acts on the objects. Undefined where something matches by more than names. */
function overridesOf({ layers, otherFiles, files, mounts }: Assembly): string | undefined {
  const steps = [...layers.values()]
    .flatMap((layer) => layer.steps)
    .filter((step) => !isResource(step) && step.field !== 'components');
  const texts = [...otherFiles].map((file) => String(files.get(file))).sort();
  const all = JSON.stringify([steps.map(({ field, value }) => [field, value]), texts]);
  const isByName =
    !/(label|annotation)Selector/i.test(all) &&
    !steps.some((step) => isImage(step) || /^(helm|generators|transformers)/.test(step.field));
  return isByName && mounts.length === 1 ? all : undefined;
}

/** Each object, and each of its containers. */
function namesIn({ manifests, files }: Assembly): string[] {
  return [...manifests].flatMap((file) =>
    parseManifests(files.get(file) ?? Buffer.alloc(0), file).flatMap((body) => {
      const { name, namespace } = mappingAt(body, 'metadata');
      const id = JSON.stringify([body.apiVersion, body.kind, name, namespace]);
      const containers = podSpecsOf(body).flatMap((pod) =>
        ['containers', 'initContainers'].flatMap((list) =>
          listAt(pod, list).map((one) => JSON.stringify([list, at(one, 'name'), Boolean(at(one, 'image'))])),
        ),
      );
      return [id, ...containers.map((container) => id + container)];
    }),
  );
}

export async function keepsEveryMatch(before: View, after: View, target: string, fetcher: Fetcher): Promise<boolean> {
  // A person may move an object or a patch to another layer, which a plan never does.
  if (!(after.tree instanceof Draft)) return false;
  const assemble = async (view: View) =>
    (await stage(view, target, (remote) => fetcher.built(remote, view.lock))).assembly;
  const [old, next] = await Promise.all([assemble(before), assemble(after)]);
  const overrides = overridesOf(old);
  if (overrides === undefined || overrides !== overridesOf(next)) return false;
  const names = attempt(() => ({ had: namesIn(old), has: new Set(namesIn(next)) }));
  return !(names instanceof Failure) && names.had.every((name) => names.has.has(name));
}
