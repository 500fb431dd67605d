// A file of Applications or Flux objects that nothing deploys is in no render, and its references can break too.
import { attemptList } from '../../base/failure.ts';
import { restOfCluster } from '../../compare/cluster-questions.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import { gitopsFile } from '../../gitops/read/objects.ts';
import { graphsOf, type Side } from '../../graph/graph.ts';
import { appliedBy } from '../../kube/deployer.ts';
import { parseManifests } from '../../kube/parse.ts';
import type { States } from '../../model/format.ts';
import { isIgnored } from '../../project/policy.ts';
import type { ReportSettings } from '../../report/compare/comparison.ts';
import { predict } from '../../report/compare/predict.ts';
import { buildReport, type Report } from '../../report/report.ts';
import { appProject } from '../../report/rules/app-project.ts';
import { brokenReferences } from '../../report/rules/references.ts';
import { dirname } from '../../tree/paths.ts';

export async function rootFileReports(
  states: States,
  files: readonly string[],
  settings: ReportSettings,
): Promise<Report[]> {
  const graphs = graphsOf(states);
  const isRootFile = (side: Side, file: string): boolean => {
    const view = states[side];
    const isLoose = graphs[side].readersOf(file).length === 0 && graphOf(view).usersOf(file).length === 0;
    return isLoose && !isIgnored(view.config, file) && !gitopsFile(view, file).isTemplate;
  };
  const manifestsIn = (side: Side, file: string) =>
    appliedBy(attemptList(() => parseManifests(states[side].tree.read(file) ?? Buffer.alloc(0), file)));
  const reports = files
    .filter((file) => isRootFile('before', file) && isRootFile('after', file))
    .filter((file) => [states.before, states.after].some((view) => gitopsFile(view, file).objects[0]))
    .map(async (file) => {
      const sides = { before: manifestsIn('before', file), after: manifestsIn('after', file) };
      const change = { ...sides, cluster: dirname(file), instances: { before: [], after: [] } };
      const comparison = predict(
        { ...sides, restOfCluster: await restOfCluster(graphs.after, change, [], settings) },
        settings,
      );
      const findings = [...brokenReferences(comparison), ...appProject(comparison)].map((finding) => ({
        ...finding,
        file,
      }));
      return findings.length > 0 ? [buildReport(file, { before: [], after: [] }, settings, findings)] : [];
    });
  return (await Promise.all(reports)).flat();
}
