// The generator files of ApplicationSets that only come out of a render, so that no format can find them.
import { unique } from '../../base/collections.ts';
import { argocd } from '../../formats/argocd/index.ts';
import { allTargets } from '../../formats/targets.ts';
import type { Fleet, Instance } from '../../gitops/fleet/fleet.ts';
import { read } from '../../model/format.ts';

function generatedByRender({ instances }: Fleet): Instance[] {
  return instances.filter(
    ({ parent, deployment: { origin, content } }) => parent && content.remote && origin?.kind === 'ApplicationSet',
  );
}

export function generatorFiles(fleet: Fleet): string[] {
  const files = unique(generatedByRender(fleet).flatMap(({ deployment }) => deployment.inputs ?? []));
  const written = files.length > 0 ? allTargets(fleet.view).filter(({ format }) => format === argocd) : [];
  const known = new Set(written.flatMap((target) => read(fleet.view, target).inputs()));
  return files.filter((file) => !known.has(file));
}

export function instancesFromFile(fleet: Fleet, file: string): Instance[] {
  return generatedByRender(fleet).filter(({ deployment }) => deployment.inputs?.includes(file));
}
