// The charts of the Flux rows, and a Helm repository that serves them.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { create } from 'tar';
import { stringify } from 'yaml';
import { writeFiles } from '../../fixtures/forge.mjs';
import { names } from './stage.mjs';

const PROBE = { failureThreshold: 4, initialDelaySeconds: 5, periodSeconds: 15, timeoutSeconds: 3 };

/** Forty values that both versions of Traefik's chart accept. */
const TRAEFIK_VALUES = {
  image: { pullPolicy: 'Always' },
  commonLabels: { team: 'edge' },
  deployment: { replicas: 3, revisionHistoryLimit: 4, terminationGracePeriodSeconds: 90, minReadySeconds: 5 },
  podDisruptionBudget: { enabled: true, minAvailable: 2 },
  ingressClass: { isDefaultClass: false, name: 'edge' },
  ingressRoute: { dashboard: { enabled: true }, healthcheck: { enabled: true } },
  updateStrategy: { rollingUpdate: { maxUnavailable: 1, maxSurge: 2 } },
  readinessProbe: PROBE,
  livenessProbe: PROBE,
  providers: {
    kubernetesCRD: { allowCrossNamespace: true, allowExternalNameServices: true },
    kubernetesIngress: { allowExternalNameServices: true, ingressClass: 'edge' },
  },
  logs: { general: { level: 'WARN', format: 'json' }, access: { enabled: true, format: 'json' } },
  metrics: { prometheus: { addRoutersLabels: true, service: { enabled: true } } },
  ports: { web: { exposedPort: 8081 }, websecure: { exposedPort: 8444 } },
  resources: { requests: { cpu: '200m', memory: '128Mi' }, limits: { memory: '256Mi' } },
  service: { annotations: { tier: 'public' } },
  nodeSelector: { pool: 'edge' },
  priorityClassName: 'edge',
};

/** A chart of ConfigMaps, each of which shows one value. */
export function madeUpChart({ directory }, size) {
  const settings = (value) => Object.fromEntries(names(size).map((name) => [name, value]));
  const template = (name) => [
    `buoy/templates/${name}.yaml`,
    `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}-${name}\ndata:\n  built: "{{ .Chart.Version }}"\n  depth: {{ .Values.${name} }}\n`,
  ];
  const releases = ['1.0.0', '2.0.0'].map((version) => {
    const cwd = directory();
    writeFiles(cwd, {
      'buoy/Chart.yaml': stringify({ apiVersion: 'v2', name: 'buoy', version }),
      'buoy/values.yaml': stringify(settings('shallow')),
      ...Object.fromEntries(names(size).map(template)),
    });
    const file = path.join(cwd, 'buoy.tgz');
    create({ cwd, file, gzip: true, sync: true }, ['buoy']);
    return { version, file };
  });
  return { name: 'buoy', releases, values: settings('deep') };
}

/** Traefik's chart, if the directory that CHART_ARCHIVES names holds both versions. */
export function traefikChart() {
  const dir = process.env.CHART_ARCHIVES;
  if (!dir) return undefined;
  const releases = ['34.0.0', '40.3.0'].map((version) => ({
    version,
    file: path.resolve(dir, `traefik-${version}.tgz`),
  }));
  return releases.every(({ file }) => fs.existsSync(file))
    ? { name: 'traefik', releases, values: TRAEFIK_VALUES }
    : undefined;
}

/** Serves the chart's releases from memory, and returns the repository's URL. */
export function publishChart({ forge }, { name, releases }) {
  const serve = (file, body) => forge.routes.set(`/charts/${file}`, (_request, response) => response.end(body));
  const entries = releases.toReversed().map(({ version, file }) => {
    const [archive, url] = [fs.readFileSync(file), `${name}-${version}.tgz`];
    serve(url, archive);
    return { apiVersion: 'v2', name, version, digest: createHash('sha256').update(archive).digest('hex'), urls: [url] };
  });
  serve('index.yaml', stringify({ apiVersion: 'v1', entries: { [name]: entries } }));
  return `${forge.url}/charts`;
}
