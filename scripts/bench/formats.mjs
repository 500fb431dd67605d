// How `list` grows with the number of targets, in each format.
import { medians, names } from './stage.mjs';

const REPOSITORY = 'https://charts.example';

/** For each format, the files that its targets share, and the files of one target. */
const LAYOUTS = {
  kustomize: [
    {
      'base/kustomization.yaml': 'resources:\n- https://raw.githubusercontent.com/harbour/addon/v1.0.0/install.yaml\n',
    },
    (name) => ({ [`overlays/${name}/kustomization.yaml`]: `namespace: ${name}\nresources: [../../base]\n` }),
  ],
  'Argo CD': [
    {},
    (name) => ({
      [`apps/${name}.yaml`]: `apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: { name: ${name} }\nspec:\n  source: { repoURL: '${REPOSITORY}', chart: buoy, targetRevision: 1.0.0 }\n`,
    }),
  ],
  Flux: [
    {
      'source.yaml':
        'apiVersion: source.toolkit.fluxcd.io/v1\nkind: OCIRepository\nmetadata: { name: buoy }\nspec: { url: oci://charts.example/buoy, ref: { tag: 1.0.0 } }\n',
    },
    (name) => ({
      [`apps/${name}.yaml`]: `apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: { name: ${name} }\nspec:\n  chartRef: { kind: OCIRepository, name: buoy }\n`,
    }),
  ],
  Helm: [
    {},
    (name) => ({
      [`charts/${name}/Chart.yaml`]: `apiVersion: v2\nname: ${name}\nversion: 1.0.0\ndependencies:\n- { name: buoy, version: 1.0.0, repository: '${REPOSITORY}' }\n`,
    }),
  ],
  helmfile: [
    (all) => ({
      'helmfile.yaml.gotmpl': `environments:\n${all.map((name) => `  ${name}: { values: [env/${name}.yaml] }\n`).join('')}---\nrepositories: [{ name: sea, url: '${REPOSITORY}' }]\nreleases:\n- name: buoy\n  chart: sea/buoy\n  version: {{ .Values.version }}\n`,
    }),
    (name) => ({ [`env/${name}.yaml`]: 'version: 1.0.0\n' }),
  ],
  Terraform: [
    {
      'module/main.tf': `variable "chart_version" {}\nresource "helm_release" "buoy" {\n  name = "buoy"\n  repository = "${REPOSITORY}"\n  chart = "buoy"\n  version = var.chart_version\n}\n`,
    },
    (name) => ({
      [`roots/${name}/main.tf`]: 'module "buoy" {\n  source = "../../module"\n  chart_version = "1.0.0"\n}\n',
    }),
  ],
};

export async function formats({ repository, addonpin }, { runs }) {
  const rows = [];
  for (const [format, [shared, filesOf]] of Object.entries(LAYOUTS)) {
    const measures = [names(1000), names(100)].map((all) => {
      const dir = repository(
        Object.assign({}, typeof shared === 'function' ? shared(all) : shared, ...all.map(filesOf)),
      );
      return () => addonpin(dir, 'list');
    });
    const [work, baseline] = await medians(runs, ...measures);
    rows.push({ name: `list, 1,000 of ${format}`, work, baseline, against: 'for 100', goal: 10 });
  }
  return rows;
}
