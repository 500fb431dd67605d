// How a chart of the project is rendered where no deployer in the project names it.
import { byText, unique } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { fieldOf, readChart } from '../../engines/chart/dependencies.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import { KUBECTL } from '../../kube/deployer.ts';
import { leftOut, plainDeployment, type Deployment, type HelmSettings } from '../../model/deployment.ts';
import { isIgnored } from '../../project/policy.ts';
import type { View } from '../../project/project.ts';
import { dirname, join, relative } from '../../tree/paths.ts';
import { chartTemplates } from '../read/objects.ts';

const ENVIRONMENT_VALUES = /^(values[-._][^/]+|[^/]+[-._]values|values\/[^/]+)\.ya?ml$/;
const NOT_DEPLOYED = /\b(examples?|samples?|schema|lint|ci)\b/;

/** The files beside values.yaml that each give one environment its values, such as `values-prod.yaml`. */
function environmentFiles({ tree, config }: View, dir: string): string[] {
  return [dir, join(dir, 'values')]
    .flatMap((parent) =>
      [...(tree.list(parent) ?? [])].flatMap(([name, type]) => (type === 'file' ? [join(parent, name)] : [])),
    )
    .filter((file) => ENVIRONMENT_VALUES.test(relative(dir, file)) && !NOT_DEPLOYED.test(relative(dir, file)))
    .filter((file) => !isIgnored(config, file))
    .sort(byText);
}

/** The chart as `helm template --include-crds` renders it: with its own values, and with those of each environment. */
export function localChartDeployments(view: View, dir: string, path = dir): Deployment[] {
  const chart = attempt(() => readChart(view.tree, dir));
  const metadata = chart instanceof Failure ? undefined : chart?.metadata;
  if (fieldOf(metadata, 'type') === 'library') return [];
  // Helm allows less in the name of a release than in the name of a chart.
  const words = fieldOf(metadata, 'name')
    .toLowerCase()
    .slice(0, 53)
    .match(/[a-z\d]+/g);
  const settingsWith = (...files: string[]): HelmSettings => ({
    tool: 'helm',
    release: words?.join('-') ?? 'release-name',
    namespace: undefined,
    includeCrds: true,
    skipTests: true,
    values: files.map((source) => ({
      path: relative(dir, source),
      bytes: view.tree.read(source) ?? Buffer.alloc(0),
      source,
    })),
  });
  const files = environmentFiles(view, dir);
  // The values.yaml of a chart that wraps others holds the user's settings. That of any other holds only defaults.
  const hasOwnValues = files.length > 0 || (!(chart instanceof Failure) && Boolean(chart?.dependencies[0]));
  const common: Deployment = {
    ...plainDeployment(path),
    // Unlike kubectl, whatever deploys a chart runs its hooks. Argo CD also applies crds/, so nothing is left unseen.
    deployer: { ...KUBECTL, tool: 'argocd' },
    gaps: leftOut(hasOwnValues ? [] : [`Nothing in this repository says which values ${path} is installed with.`]),
  };
  return [
    // A chart may require a value that only the environments give.
    {
      ...common,
      spec: {
        content: { dir },
        settings: settingsWith(),
        fallback: files[0] === undefined ? undefined : settingsWith(files[0]),
      },
    },
    ...files.map((file) => ({
      ...common,
      spec: { content: { dir }, settings: settingsWith(file) },
      inputs: [file],
      destination: relative(dir, file),
    })),
  ];
}

/** The directories of the charts whose templates make Applications, except subcharts and those of kustomizations. */
export function appOfAppsCharts(view: View): string[] {
  const isChart = (dir: string): boolean => view.tree.locate(join(dir, 'Chart.yaml')) !== undefined;
  const dirs = chartTemplates(view)
    .filter((file) => /^kind: *["']?Application(Set)?\b/m.test(String(view.tree.read(file))))
    .map((file) => file.replace(/(^|\/)templates\/(?!.*\/templates\/).*/, '') || '.');
  return unique(dirs).filter(
    (dir) =>
      isChart(dir) &&
      !(/(^|\/)charts\/[^/]+$/.test(dir) && isChart(dirname(dirname(dir)))) &&
      graphOf(view).usersOf(dir).length === 0 &&
      !isIgnored(view.config, dir),
  );
}
