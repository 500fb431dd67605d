// The Kubernetes version and the APIs that a deployer would pass to a chart.
import { memoize, unique } from '../../base/collections.ts';
import { perRun } from '../../base/context.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { at, listAt, textAt, type Mapping } from '../../data/access.ts';
import { servedKinds } from '../../kube/api-server/apis.ts';
import { isBuiltIn } from '../../kube/identity.ts';
import { parseManifests } from '../../kube/parse.ts';
import type { ClusterFacts } from '../../model/deployment.ts';
import { API_NAME } from '../../project/config-schema.ts';
import { isIgnored } from '../../project/policy.ts';
import { perView } from '../../project/project.ts';
import { KUBE_VERSION } from '../../versions/version.ts';
import { allowedVersion, requireAllowedVersion, type ChartLimits } from '../chart/kube-version.ts';
import { REPEATABLE } from '../chart/reuse-render.ts';
import { helmTemplate, helmVersion } from '../chart/run.ts';
import { HAS_CALL } from '../chart/source.ts';

/** The minor version of Kubernetes that the user's helm assumes. Helm 3 shows it only to a template. */
const defaultMinor = perRun(async (): Promise<number> => {
  const stated = /KubeClientVersion:"v1\.(\d+)/.exec(await helmVersion())?.[1];
  if (stated) return Number(stated);
  const files = new Map([
    ['chart/Chart.yaml', Buffer.from('apiVersion: v2\nname: capabilities\nversion: 1.0.0\n')],
    ['chart/templates/version.yaml', Buffer.from('minor: {{ .Capabilities.KubeVersion.Minor }}\n')],
  ]);
  const output = await helmTemplate({ files, chart: 'chart', release: 'capabilities', flags: [], reuse: REPEATABLE });
  return Number(/^minor: (\d+)/m.exec(output.toString())?.[1]);
});

export interface KubeVersion {
  /** If undefined, helm uses its default Kubernetes version. */
  version: string | undefined;
  assumption?: string;
}

export async function kubeVersionFor(limits: ChartLimits, configured: string | undefined): Promise<KubeVersion> {
  if (configured) return { version: requireAllowedVersion(configured, limits) };
  if (!limits.range) return { version: undefined };
  const minor = await defaultMinor();
  const version = Array.from({ length: minor + 20 }, (_, index) => index)
    .sort((a, b) => Math.abs(a - minor) - Math.abs(b - minor))
    .reduce<string | undefined>(
      (found, candidate) => found ?? allowedVersion(`1.${candidate}`, limits.range),
      undefined,
    );
  if (!version || version === `1.${minor}.0`) return { version: undefined };
  const assumption =
    `The chart ${limits.name} requires kubeVersion ${limits.range}, so it was rendered for Kubernetes ${version}. ` +
    'Give --kube-version to check it against your cluster.';
  return { version, assumption };
}

function kindsOfCrd(body: Mapping): string[] {
  if (body.kind !== 'CustomResourceDefinition') return [];
  const listed = listAt(body, 'spec', 'versions');
  const versions =
    listed.length > 0
      ? listed.filter((version) => at(version, 'served') === true).map((version) => textAt(version, 'name'))
      : [textAt(body, 'spec', 'version')];
  const [group, kind] = [textAt(body, 'spec', 'group'), textAt(body, 'spec', 'names', 'kind')];
  return group && kind
    ? versions.map((version) => `${group}/${version}/${kind}`).filter((api) => API_NAME.test(api))
    : [];
}

const objectFiles = perView(({ tree, config }): string[] => {
  const files = tree.files().filter((file) => /\.(ya?ml|json)$/.test(file) && !isIgnored(config, file));
  tree.prefetch(files);
  return files;
});

/** Files that do not parse, such as a chart's templates, are skipped. */
const kindsOfCrds = perView((view): string[] =>
  objectFiles(view).flatMap((file) => {
    const kinds = attempt(() => {
      const bytes = view.tree.read(file);
      return bytes?.includes('CustomResourceDefinition') ? parseManifests(bytes, file).flatMap(kindsOfCrd) : [];
    });
    return kinds instanceof Failure ? [] : kinds;
  }),
);

/** Whether an API is one of Kubernetes' own, which the cluster's version decides. */
export function isBuiltInApi(api: string): boolean {
  return isBuiltIn({ group: groupVersionOf(api).replace(/\/?[^/]*$/, '') });
}

const API_VERSION = /^(?:\uFEFF?apiVersion|  "apiVersion"): *["']?([\w./-]+)/m;
const KIND = /^(?:\uFEFF?kind|  "kind"): *["']?(\w+)/m;

/** The custom kinds of which the project has an object. The cluster serves them, or that object would not apply. */
const kindsInUse = perView((view): string[] => {
  const kinds = objectFiles(view)
    .filter((file) => !/(^|\/)(templates|tests?|examples?)\//.test(file))
    .flatMap((file) => String(attempt(() => view.tree.read(file))).split(/^---/m))
    .map((document) => `${API_VERSION.exec(document)?.[1]}/${KIND.exec(document)?.[1]}`);
  return unique(kinds).filter((api) => API_NAME.test(api) && !isBuiltInApi(api));
});

/** `group/version` of an API that may also name a kind. */
export function groupVersionOf(api: string): string {
  return api.replace(/\/[A-Z]\w*$/, '');
}

/** Deployers list each API both as `group/version` and as `group/version/Kind`. */
export function withGroupVersions(apis: readonly string[]): string[] {
  return unique(apis.flatMap((api) => [groupVersionOf(api), api]));
}

export async function knownApis(
  { project, states = [project] }: ClusterFacts,
  kubeVersion: string | undefined,
): Promise<string[]> {
  const minor = Number(KUBE_VERSION.exec(kubeVersion ?? '')?.[1] ?? (await defaultMinor()));
  return withGroupVersions([
    ...servedKinds(minor),
    ...kindsOfCrds(project),
    ...states.flatMap(kindsInUse),
    ...(project.config.cluster.apiVersions ?? []),
  ]);
}

const questions = new WeakMap<Buffer, { text: string; asked: string[]; variants: Map<string, Buffer> }>();

/**
 * `helm template` adds every version of Kubernetes' own groups to the APIs it is given, removed ones too, while
 * `helm upgrade` takes the cluster's list alone. No flag removes them, so the templates are made to ask for another name.
 */
export function withOnlyApis(files: ReadonlyMap<string, Buffer>, apis: readonly string[]): Map<string, Buffer> {
  const served = new Set(apis);
  const edit = (bytes: Buffer): Buffer => {
    const { text, asked, variants } = memoize(questions, bytes, () => {
      const source = bytes.includes('APIVersions.Has') ? bytes.toString('latin1') : '';
      return {
        text: source,
        asked: [...source.matchAll(HAS_CALL)].flatMap(([, api]) => api ?? []),
        variants: new Map(),
      };
    });
    // Helm adds no API of a custom group, so a question about one needs no edit.
    const hidden = asked.filter((api) => !served.has(api) && (isBuiltInApi(api) || api.includes('.k8s.io/')));
    const hide = (call: string, api = ''): string =>
      hidden.includes(api) ? call.replace(api, `not-served.${api}`) : call;
    return hidden.length > 0
      ? memoize(variants, hidden.join(), () => Buffer.from(text.replace(HAS_CALL, hide), 'latin1'))
      : bytes;
  };
  return new Map([...files].map(([file, bytes]) => [file, file.includes('/templates/') ? edit(bytes) : bytes]));
}
