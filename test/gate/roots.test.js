// Clusters that start from something other than a file of Argo CD or Flux objects.
import yaml from 'js-yaml';
import { expect } from 'vitest';
import {
  application,
  claim,
  configMap,
  documents,
  findingsOf,
  fleetBox,
  fluxKustomization,
  object,
  OWN,
} from '../support/flux.js';
import { renderTest } from '../support/tools.js';

const GATE = 'diff --base HEAD --fail-on error';
// The directory's name must not make it look like test data.
const PATH = 'clusters/test';
const sync = { kind: 'GitRepository', url: OWN, ref: 'refs/heads/main', path: PATH };
const instance = (spec) =>
  documents(object('fluxcd.controlplane.io/v1', 'FluxInstance', 'flux', { spec }, 'flux-system'));
const patching = (path, value) => ({
  patches: [{ target: { kind: 'Kustomization' }, patch: yaml.dump([{ op: 'add', path, value }]) }],
});
const CHART = 'oci://registry.example/charts';
const argoResource = (extra = '') => `resource "argocd_application" "root" {
  metadata {
    name = "root"
  }
  ${extra}
  spec {
    destination {
      server = "https://kubernetes.default.svc"
    }
    source {
      repo_url = "${OWN}"
      path     = "${PATH}"
    }
    sync_policy {
      automated {
        prune = true
      }
    }
  }
}
`;

const ROOTS = {
  'a FluxInstance': { 'boot/flux.yaml': instance({ sync }) },
  'a FluxInstance that an overlay completes': {
    'boot/base/flux.yaml': instance({ sync: { url: OWN } }),
    'boot/base/kustomization.yaml': 'resources: [flux.yaml]\n',
    'boot/live/kustomization.yaml': yaml.dump({
      resources: ['../base'],
      patches: [{ target: { kind: 'FluxInstance' }, patch: `- {op: add, path: /spec/sync/path, value: ${PATH}}` }],
    }),
  },
  'a HelmRelease of flux-instance that the cluster itself deploys': {
    [`${PATH}/flux.yaml`]: documents(fluxKustomization('flux', { path: './flux' })),
    'flux/release.yaml': documents(
      object('helm.toolkit.fluxcd.io/v2', 'HelmRelease', 'flux-instance', {
        spec: { chartRef: { kind: 'OCIRepository', name: 'flux-instance' }, values: { instance: { sync } } },
      }),
    ),
  },
  'a helmfile release of flux-instance': {
    'boot/helmfile.yaml': yaml.dump({
      releases: [{ name: 'flux', chart: `${CHART}/flux-instance`, version: '1.0.0', values: [{ instance: { sync } }] }],
    }),
  },
  'a helm_release of flux-instance': {
    'boot/main.tf': `resource "helm_release" "flux" {
  name       = "flux"
  namespace  = "flux-system"
  repository = "${CHART}"
  chart      = "flux-instance"
  version    = "1.0.0"
  set = [{ name = "instance.sync.url", value = var.url }, { name = "instance.sync.path", value = "${PATH}" }]
}
variable "url" {}
`,
  },
  flux_bootstrap_git: {
    'boot/main.tf': 'variable "name" {}\nresource "flux_bootstrap_git" "this" {\n  path = "clusters/${var.name}"\n}\n',
    'boot/terraform.tfvars': 'name = "test"\n',
  },
  argocd_application: { 'boot/main.tf': argoResource() },
  argocd_application_set: {
    'boot/main.tf': `resource "argocd_application_set" "all" {
  metadata {
    name = "all"
  }
  spec {
    generator {
      list {
        elements = [{ site = "test" }]
      }
    }
    template {
      metadata {
        name = "{{site}}"
      }
      spec {
        destination {
          server = "https://kubernetes.default.svc"
        }
        source {
          repo_url = "${OWN}"
          path     = "clusters/{{site}}"
        }
      }
    }
  }
}
`,
  },
  'an Application that Terraform applies': {
    'boot/main.tf': `resource "kubectl_manifest" "root" {\n  yaml_body = <<-YAML\n${documents(application('root', { path: PATH }))}YAML\n}\n`,
  },
};

const CLUSTER = {
  [`${PATH}/claim.yaml`]: documents(claim('shells')),
  [`${PATH}/tide.yaml`]: documents(configMap('tide', { height: 'low' })),
  [`${PATH}/db.yaml`]: documents(fluxKustomization('db', { path: './db', targetNamespace: 'sea' })),
  'db/claim.yaml': documents(claim('pearls')),
  'retired/.keep': '',
};

async function committed(files) {
  const { box } = await fleetBox();
  box.write(files).commit();
  return box;
}

const lostIn = (report) => findingsOf(report).flatMap(({ rule, object }) => (rule === 'data-loss' ? object.name : []));

for (const [name, root] of Object.entries(ROOTS)) {
  renderTest(`files that leave the path of ${name} are removed, and a harmless edit there is clear`, async () => {
    const box = await committed({ ...CLUSTER, ...root });
    box.edit(`${PATH}/tide.yaml`, 'low', 'high');
    box.git('mv', `${PATH}/claim.yaml`, `${PATH}/volume.yaml`);
    const harmless = await box.json(GATE, 0);
    expect(harmless.verdict).toBe('clear');
    expect(harmless.targets.flatMap(({ changed }) => changed.map((found) => found.name))).toEqual(['tide']);

    box.git('mv', `${PATH}/volume.yaml`, `${PATH}/db.yaml`, 'retired');
    expect(lostIn(await box.json(GATE, 1)).sort()).toEqual(['pearls', 'shells']);
  });
}

for (const [name, file] of [
  ['a FluxInstance', 'boot/flux.yaml'],
  ['flux_bootstrap_git', 'boot/main.tf'],
  ['argocd_application', 'boot/main.tf'],
]) {
  renderTest(`removing ${name} loses what it syncs`, async () => {
    const box = await committed({ ...CLUSTER, ...ROOTS[name] });
    box.git('rm', file);
    expect(lostIn(await box.json(GATE, 1))).toContain('shells');
  });
}

renderTest('pointing a FluxInstance at another path loses what that path lacks', async () => {
  const box = await committed({
    ...CLUSTER,
    ...ROOTS['a FluxInstance'],
    'clusters/lean/a.yaml': documents(configMap('tide')),
  });
  box.edit('boot/flux.yaml', PATH, 'clusters/lean');
  expect(lostIn(await box.json(GATE, 1)).sort()).toEqual(['pearls', 'shells']);
});

renderTest('removing a root that deletes nothing is not clear', async () => {
  const box = await committed({ ...CLUSTER, 'boot/main.tf': argoResource('cascade = false') });
  box.git('rm', 'boot/main.tf');
  expect((await box.json(GATE, 0)).verdict).not.toBe('clear');
});

renderTest('a patch of the FluxInstance that turns pruning off keeps the claim', async () => {
  const box = await committed({
    ...CLUSTER,
    'boot/flux.yaml': instance({ sync, kustomize: patching('/spec/prune', false) }),
  });
  box.git('rm', `${PATH}/claim.yaml`);
  expect(lostIn(await box.json(GATE, 0))).toEqual([]);
});

for (const [file, ignore, lost] of [
  ['manifests/claim.yaml', [], ['shells']],
  ['examples/claim.yaml', [], []],
  ['manifests/claim.yaml', ['manifests'], []],
]) {
  renderTest(`deleting ${file} with no known deployer and ignore [${ignore}] loses [${lost}]`, async () => {
    const box = await committed({ [file]: documents(claim('shells')), '.addonpinrc': yaml.dump({ ignore }) });
    box.git('rm', file);
    expect(lostIn(await box.json(GATE, lost.length))).toEqual(lost);
  });
}
