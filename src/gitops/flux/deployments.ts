import { kustomizationFiles } from '../../engines/kustomize/read/file.ts';
import { BuildFailure, type Deployment } from '../../model/deployment.ts';
import type { View } from '../../project/project.ts';
import type { Remote } from '../../sources/remote.ts';
import { join } from '../../tree/paths.ts';
import { dumpYaml, listAt } from '../../yaml/data.ts';
import { locateInRepository } from '../read/files.ts';
import { describeUnknowns, PLACEHOLDER, withoutUnknowns } from '../read/placeholders.ts';
import { kustomizationDeployer, releaseDeployer } from './deployer.ts';
import { remoteOfObject } from './remotes.ts';
import type { FluxObject } from './schema.ts';

function releaseDeployment(object: FluxObject, remote: Remote, dir: string): Deployment {
  const { name, namespace, file, spec, chart } = object;
  const dropped: string[] = [];
  const values = dumpYaml(withoutUnknowns(spec.values ?? {}, PLACEHOLDER, dropped));
  const release = spec.releaseName ?? (spec.targetNamespace ? `${spec.targetNamespace}-${name}` : name);
  const leftOut = ['valuesFrom', 'postRenderers'].filter((key) => listAt(spec, key).length > 0);
  return {
    name: `HelmRelease ${name}`,
    place: { file },
    content: { remote, dir },
    settings: ({ view: { tree }, root }) => ({
      tool: 'helm',
      release,
      namespace: spec.targetNamespace ?? namespace,
      includeCrds: spec.install.crds !== 'Skip',
      values: [
        ...chart.valuesFiles.map((path, index) => {
          const bytes = tree.read(join(root, `./${path}`));
          if (!bytes) throw new BuildFailure(`The values file ${path} does not exist.`);
          return { path: `values/${index}.yaml`, bytes };
        }),
        { path: 'inline-values.yaml', bytes: Buffer.from(values) },
      ],
    }),
    declared: [release, values, chart.valuesFiles, spec.install.crds],
    namespace: spec.targetNamespace ?? namespace,
    deployer: releaseDeployer(object),
    unknowns: [
      ...describeUnknowns(name, dropped, { pattern: PLACEHOLDER, origin: 'a variable' }),
      ...leftOut.map((key) => `${name}: its ${key} are left out.`),
    ],
  };
}

export function kustomizationDeployment(object: FluxObject, content: Deployment['content']): Deployment {
  const { name, file, spec } = object;
  return {
    name: `Kustomization ${name}`,
    place: { file },
    content,
    settings: ({ view, dir }) =>
      kustomizationFiles(view.tree, dir).length > 0
        ? { tool: 'kustomize', overrides: { ...spec, namespace: spec.targetNamespace } }
        : { tool: 'directory', recurse: true },
    declared: spec,
    namespace: spec.targetNamespace,
    deployer: kustomizationDeployer(object),
    unknowns: [],
  };
}

/** What a HelmRelease or a Flux Kustomization deploys from `source`. A source that the project lacks is taken for its own. */
export function fluxDeployments(view: View, object: FluxObject, source: FluxObject | undefined): Deployment[] {
  const own = object.kind === 'HelmRelease' ? remoteOfObject(view, object, source && [source]) : undefined;
  const remote = own ?? (source && remoteOfObject(view, source));
  if (object.kind === 'HelmRelease') {
    return remote ? [releaseDeployment(object, remote, own ? '.' : join(`./${object.chart.chart ?? ''}`))] : [];
  }
  if (object.kind !== 'Kustomization') return [];
  if (remote) return [kustomizationDeployment(object, { remote, dir: join(`./${object.spec.path ?? ''}`) })];
  const found = locateInRepository(view, object.spec.path ?? '.');
  return found?.type === 'directory' ? [kustomizationDeployment(object, { dir: found.path })] : [];
}
