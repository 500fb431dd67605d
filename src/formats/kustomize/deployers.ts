// The Applications and Flux Kustomizations of the project that point at its own directories.
import { attempt, Failure } from '../../base/failure.ts';
import type { Overrides } from '../../engines/kustomize/build/overrides.ts';
import { filesMentioning, locateInRepository } from '../../gitops/documents.ts';
import { perView, type View } from '../../project/project.ts';
import { at, listAt, mappingAt, textAt } from '../../yaml/data.ts';
import { parseTyped } from '../../yaml/typed.ts';
import { sourceWithOverrideFiles } from '../argocd/source-files.ts';

export interface Deployer {
  name: string;
  dir: string;
  overrides: Overrides;
}

function directoryOf(view: View, path: string | undefined): string | undefined {
  const found = path === undefined ? undefined : locateInRepository(view, path);
  return found?.type === 'directory' ? found.path : undefined;
}

function deployersIn(view: View, file: string, document: unknown): Deployer[] {
  const kind = textAt(document, 'kind');
  const name = `${kind} ${textAt(document, 'metadata', 'name')} (${file})`;
  if (kind === 'Kustomization' && textAt(document, 'apiVersion')?.includes('fluxcd')) {
    const spec = mappingAt(document, 'spec');
    const dir = directoryOf(view, textAt(spec, 'path') ?? '.');
    return dir === undefined ? [] : [{ name, dir, overrides: { ...spec, namespace: spec.targetNamespace } }];
  }
  const spec =
    kind === 'ApplicationSet'
      ? at(document, 'spec', 'template', 'spec')
      : kind === 'Application' && at(document, 'spec');
  return [at(spec, 'source'), at(spec, 'sourceHydrator', 'drySource'), ...listAt(spec, 'sources')].flatMap((source) => {
    const dir = directoryOf(view, textAt(source, 'path'));
    if (dir === undefined) return [];
    return [
      { name, dir, overrides: mappingAt(sourceWithOverrideFiles(view.tree, dir, source, document), 'kustomize') },
    ];
  });
}

export const deployersOf = perView((view): Deployer[] => {
  const files = filesMentioning(view, 'argoproj.io/v1alpha1', 'kustomize.toolkit.fluxcd.io/');
  return files.flatMap((file) => {
    // `check` reports a file that does not parse. Such a file deploys nothing.
    const found = attempt(() =>
      parseTyped(view.tree.text(file), file).flatMap((document) => deployersIn(view, file, document)),
    );
    return found instanceof Failure ? [] : found;
  });
});
