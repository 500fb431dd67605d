// What deployers deploy is a target of reports and of `build`, even where it holds no version that could be pinned.
import { unique, uniqueBy } from '../base/collections.ts';
import { filesOfDeployment } from '../engines/inputs.ts';
import { deployedDirectories, deploymentsOfDirectory, deploymentsOfFile } from '../gitops/deployments.ts';
import { gitopsFile, gitopsFiles } from '../gitops/read/objects.ts';
import type { Deployment } from '../model/deployment.ts';
import { defineFormat, exists, type Format, type Target } from '../model/format.ts';
import { isIgnored } from '../project/policy.ts';
import type { View } from '../project/project.ts';
import { FORMATS } from './index.ts';
import { kustomize } from './kustomize/index.ts';
import { allTargets, looseCharts, targetAt } from './targets.ts';

function withoutVersions(description: string, deploymentsAt: (view: View, path: string) => Deployment[]): Format {
  return defineFormat({
    description,
    targets: () => [],
    read(view, path) {
      const deployments = deploymentsAt(view, path);
      if (deployments.length === 0) return undefined;
      const inputs = () => deployments.flatMap((deployment) => filesOfDeployment(deployment, view));
      return { references: [], problems: [], inputs, deployments: () => deployments };
    },
    setVersion: async () => {},
  });
}

/** A local chart or a directory of manifests. */
const deployedDirectory = { ...withoutVersions('deployed directory', deploymentsOfDirectory), isDirectory: true };

/** A file of Applications or Flux objects. */
const deployerFile = withoutVersions('file of deployers', (view, file) =>
  gitopsFile(view, file).isTemplate ? [] : deploymentsOfFile(view, file),
);

export function directoryTarget(views: readonly View[], path: string): Target {
  const isKustomization = views.some((view) => exists(view, { format: kustomize, path }));
  return { format: isKustomization ? kustomize : deployedDirectory, path };
}

/** The target at `path`, or else the directory or file that a deployer's object names or is written in. */
export function deployedTargetAt(view: View, path: string): Target | undefined {
  const others = [deployerFile, deployedDirectory].map((format) => ({ format, path }));
  return targetAt(view, path) ?? others.find((target) => exists(view, target));
}

/** The targets of every format in any of the views, and whatever else their files are seen to deploy. */
export function writtenTargets(views: readonly [View, ...View[]]): Target[] {
  const files = views.flatMap((view) => {
    const claimed = new Set(FORMATS.flatMap((format) => format.claims(view)));
    return gitopsFiles(view).filter((file) => !claimed.has(file) && deployerFile.read(view, file));
  });
  const more = [
    ...unique(views.flatMap(deployedDirectories)).map((dir) => directoryTarget(views, dir)),
    ...files.map((path) => ({ format: deployerFile, path })),
    ...views.flatMap(looseCharts),
  ].filter(({ path }) => !isIgnored(views[0].config, path));
  return uniqueBy([...views.flatMap(allTargets), ...more], ({ path }) => path);
}
