// Files that only look like targets. They get a warning, so that they do not stop a command for the whole project.
import { isUtf8 } from 'node:buffer';
import { attempt, Failure } from '../base/failure.ts';
import { contentFiles } from '../engines/inputs.ts';
import { isKustomizationFile } from '../engines/kustomize/read/file.ts';
import { graphOf } from '../engines/kustomize/read/graph.ts';
import { deployedDirectories, deploymentsOfDirectory } from '../gitops/deployments.ts';
import { placeOf, type Finding } from '../kube/finding.ts';
import { read, type Target } from '../model/format.ts';
import type { View } from '../project/project.ts';
import { parseLoose } from '../yaml/data.ts';
import { argocd } from './argocd/index.ts';
import { kustomize } from './kustomize/index.ts';
import { terraform } from './terraform/index.ts';
import { configurationOf } from './terraform/target.ts';

/** A tag of Jinja or of a Go template. */
const TEMPLATE_TAG = /\{\{.*\}\}|\{%.*%\}/;

function isYaml({ tree }: View, file: string): boolean {
  return !(attempt(() => parseLoose(tree.text(file), file)) instanceof Failure);
}

function isDeployed(view: View, file: string): boolean {
  return (
    graphOf(view).usersOf(file).length > 0 ||
    deployedDirectories(view).some((dir) =>
      deploymentsOfDirectory(view, dir).some((deployment) => contentFiles(deployment, view).has(file)),
    )
  );
}

/** Whether the target cannot be read, and nothing shows that it is deployed. A change to it still fails `diff --base`. */
export function isSkipped(view: View, target: Target): boolean {
  const { references, problems } = read(view, target);
  if (problems.length === 0 || references.length > 0) return false;
  // A file that is only saved in another encoding is a real Application.
  if (target.format === argocd) {
    return isUtf8(view.tree.read(target.path) ?? Buffer.alloc(0)) && !isDeployed(view, target.path);
  }
  const isInTemplate = ({ place }: Failure): boolean => TEMPLATE_TAG.test(String(place && view.tree.read(place.file)));
  if (target.format === kustomize) {
    const isSyntaxError = (failure: Failure): boolean =>
      failure.place !== undefined && isKustomizationFile(failure.place.file) && !isYaml(view, failure.place.file);
    return (
      problems.every((problem) => isSyntaxError(problem) && isInTemplate(problem)) &&
      deploymentsOfDirectory(view, target.path).length === 0
    );
  }
  if (target.format !== terraform) return false;
  return configurationOf(view, target.path)?.isAmbiguous === true || problems.every(isInTemplate);
}

export function skippedFindings(view: View, targets: readonly Target[]): Finding[] {
  return targets
    .filter((target) => isSkipped(view, target))
    .flatMap((target) =>
      read(view, target).problems.map(({ message, remedy, place }): Finding => ({
        rule: 'unmanaged',
        severity: 'warning',
        message: `${target.path} is skipped. ${message}`,
        remedy: `${remedy ?? 'Fix the file.'} If it deploys no addon, list it under ignore in .addonpinrc.`,
        ...placeOf(place ?? { file: target.path }),
        targets: [target.path],
      })),
    );
}
