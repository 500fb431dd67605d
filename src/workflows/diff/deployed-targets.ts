// What deployers deploy is a target of the gate even where it holds no version that could be pinned.
import { unique, uniqueBy } from '../../base/collections.ts';
import { contentFiles } from '../../engines/inputs.ts';
import { FORMATS } from '../../formats/index.ts';
import { kustomize } from '../../formats/kustomize/index.ts';
import { allTargets, looseCharts } from '../../formats/targets.ts';
import { deployedDirectories, deploymentsOfDirectory, deploymentsOfFile } from '../../gitops/deployments.ts';
import { Fleet, type Instance } from '../../gitops/fleet/fleet.ts';
import { gitopsFile, gitopsFiles } from '../../gitops/read/objects.ts';
import type { Deployment } from '../../model/deployment.ts';
import { defineFormat, exists, type Format, type Target } from '../../model/format.ts';
import { matchesPath } from '../../project/policy.ts';
import type { View } from '../../project/project.ts';
import { generatorFiles } from './generator-files.ts';
import { pairUp, withoutEqual, type Fleets } from './pairs.ts';

function withoutVersions(description: string, deploymentsAt: (view: View, path: string) => Deployment[]): Format {
  return defineFormat({
    description,
    targets: () => [],
    read(view, path) {
      const deployments = deploymentsAt(view, path);
      const inputs = () =>
        deployments.flatMap((one) => [one.place.file, ...(one.inputs ?? []), ...contentFiles(one, view)]);
      return deployments.length > 0
        ? { references: [], problems: [], inputs, deployments: () => deployments }
        : undefined;
    },
    setVersion: async () => {},
  });
}

/** A local chart or a directory of manifests. */
export const deployedDirectory = withoutVersions('deployed directory', (view, dir) =>
  deploymentsOfDirectory(view, dir),
);

/** A file whose objects deploy something from a source that the project does not hold. */
const deployerFile = withoutVersions('file of deployers', (view, file) =>
  deploymentsOfFile(view, file).filter(({ content }) => content.remote),
);

/** Its instances come from the fleet. */
export const generatorFile = defineFormat({
  description: 'generator file',
  targets: () => [],
  read: ({ tree }, file) =>
    tree.locate(file) && { references: [], problems: [], inputs: () => [file], deployments: () => [] },
  setVersion: async () => {},
});

function directoryTarget(views: readonly View[], path: string): Target {
  const isKustomization = views.some((view) => exists(view, { format: kustomize, path }));
  return { format: isKustomization ? kustomize : deployedDirectory, path };
}

/** The targets of every format in either state, and whatever else is deployed. */
export function gateTargets({ before, after }: Fleets): Target[] {
  const views = [after.view, before.view];
  const dirs = [
    ...views.flatMap(deployedDirectories),
    ...[after, before].flatMap(({ instances }) => instances.flatMap(directoryOf)),
  ];
  const files = views.flatMap((view) => {
    const claimed = new Set(FORMATS.flatMap((format) => format.claims(view)));
    return gitopsFiles(view).filter(
      (file) => !claimed.has(file) && !gitopsFile(view, file).isTemplate && deployerFile.read(view, file),
    );
  });
  const more = [
    ...unique(dirs).map((dir) => directoryTarget(views, dir)),
    ...files.map((path) => ({ format: deployerFile, path })),
    ...views.flatMap(looseCharts),
    ...[after, before].flatMap(generatorFiles).map((path) => ({ format: generatorFile, path })),
  ];
  const isIgnored = ({ path }: Target): boolean =>
    after.view.config.ignore.some((pattern) => matchesPath(pattern, path));
  return uniqueBy([...views.flatMap(allTargets), ...more.filter((one) => !isIgnored(one))], ({ path }) => path);
}

function directoryOf({ deployment: { content } }: Instance): string[] {
  return content.remote ? [] : [content.dir];
}

/** The directories whose deployment differs, be it in their files or in the settings that a deployer gives them. */
export async function redeployedDirectories(fleets: Fleets): Promise<Set<string>> {
  const local = ({ instances }: Fleet): Instance[] =>
    instances.filter((one) => one.deployment.origin && directoryOf(one)[0]);
  const pairs = await pairUp(fleets, local(fleets.before), local(fleets.after));
  const differing = await Promise.all(pairs.map((pair) => withoutEqual(fleets, pair)));
  // A deployment whose path changes is reported once, under the new path.
  return new Set(
    differing.flatMap(({ before, after }) => (after.flatMap(directoryOf)[0] ? after : before).flatMap(directoryOf)),
  );
}
