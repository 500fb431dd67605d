// Reads a cluster through the user's kubectl, with get and list only.
import { groupBy, memoize, once, unique } from '../base/collections.ts';
import { perRun } from '../base/context.ts';
import { Failure } from '../base/failure.ts';
import { listAt, textAt } from '../data/access.ts';
import { isBuiltIn } from '../kube/identity.ts';
import type { Census, LiveCluster } from '../kube/live-cluster.ts';
import { API_NAME } from '../project/config-schema.ts';
import { NOT_INSTALLED, runSync, type ProcessResult } from '../system/process.ts';
import { parseJson } from '../yaml/data.ts';

/** A CRD's name comes from upstream, and must not pass for a flag or for another resource. */
const CRD_NAME = /^[a-z0-9][a-z0-9-]*(\.[a-z0-9-]+){2,}$/;

/** Blocks, because the rules ask while a report is being built. The timeout bounds each request. */
function kubectl(context: string, ...args: string[]): ProcessResult {
  return runSync('kubectl', [...args, `--context=${context}`, '--request-timeout=30s']);
}

/** kubectl logs its retries first, and ends with the reason. */
function failureOf({ stderr }: ProcessResult): Failure {
  return new Failure(stderr.split('\n').at(-1)?.trim().replace(/\.$/, '') || 'kubectl failed');
}

function linesOf({ stdout }: ProcessResult): string[][] {
  return String(stdout)
    .split('\n')
    .flatMap((line) => (line.trim() ? [line.trim().split(/\s+/)] : []));
}

/** A row of words for each object: its name, then the values at `path`. No other part of an object leaves kubectl. */
function list(context: string, resource: string, path: string): string[][] | Failure {
  const output = `--output=jsonpath={range .items[*]}{.metadata.name} {${path}}{"\\n"}{end}`;
  const outcome = kubectl(context, 'get', resource, '--all-namespaces', '--show-managed-fields', output);
  return outcome.status === 0 ? linesOf(outcome) : failureOf(outcome);
}

function versionOf(context: string): string {
  const outcome = kubectl(context, 'get', '--raw=/version');
  if (outcome.status === NOT_INSTALLED) throw new Failure('--context needs kubectl, which is not installed.');
  const version = /^v?(1\.\d+\.\d+)/.exec(textAt(parseJson(outcome.stdout), 'gitVersion') ?? '')?.[1];
  if (version) return version;
  const why = outcome.status === 0 ? 'it gives no Kubernetes version' : failureOf(outcome).message;
  throw new Failure(`The cluster of context ${context} cannot be read: ${why}.`, {
    cause: 'unreachable',
    remedy: 'Check the name with `kubectl config get-contexts`, or leave out --context.',
  });
}

function discover(context: string): Pick<LiveCluster, 'apis' | 'discoveryFailure'> {
  const [versions, resources] = [kubectl(context, 'api-versions'), kubectl(context, 'api-resources', '--no-headers')];
  const groupVersions = linesOf(versions)
    .flat()
    .filter((api) => API_NAME.test(api));
  // The last columns are APIVERSION, NAMESPACED and KIND.
  const preferred = linesOf(resources).map((columns) => `${columns.at(-3)}/${columns.at(-1)}`);
  // api-resources shows each kind in one version only. Which versions Kubernetes' own kinds have is known.
  const others = [...groupBy(groupVersions, (api) => api.slice(0, Math.max(0, api.indexOf('/'))))]
    .flatMap(([group, own]) => (own.length > 1 && !isBuiltIn({ group }) ? own : []))
    .map((api) => ({ api, outcome: kubectl(context, 'get', `--raw=/apis/${api}`) }));
  const kinds = others.flatMap(({ api, outcome }) =>
    listAt(parseJson(outcome.stdout), 'resources')
      .filter((resource) => !textAt(resource, 'name')?.includes('/'))
      .map((resource) => `${api}/${textAt(resource, 'kind')}`),
  );
  const failed = [versions, resources, ...others.map(({ outcome }) => outcome)].find(({ status }) => status !== 0);
  return {
    apis: new Set([...groupVersions, ...preferred, ...kinds].filter((api) => API_NAME.test(api))),
    discoveryFailure: failed && failureOf(failed),
  };
}

function censusOf(context: string, crdName: string): Census | Failure {
  if (!CRD_NAME.test(crdName)) return new Failure('the name of the CRD is not valid');
  const rows = list(context, crdName, '.metadata.managedFields[*].apiVersion');
  if (rows instanceof Failure) return rows;
  const writers = groupBy(
    rows.flatMap(([, ...apis]) => unique(apis)),
    (api) => api,
  );
  return { total: rows.length, writtenAs: new Map([...writers].map(([api, { length }]) => [api, length])) };
}

const clusters = perRun(() => new Map<string, LiveCluster>());

/** Throws if the cluster does not answer at all. CRDs and their objects are read only when a report needs them. */
export function liveCluster(context: string): LiveCluster {
  return memoize(clusters(), context, () => {
    const censuses = new Map<string, Census | Failure>();
    return {
      context,
      version: versionOf(context),
      ...discover(context),
      storedVersions: once(() => {
        const rows = list(context, 'customresourcedefinitions.apiextensions.k8s.io', '.status.storedVersions[*]');
        return rows instanceof Failure ? rows : new Map(rows.map(([name = '', ...stored]) => [name, stored]));
      }),
      census: (name) => memoize(censuses, name, () => censusOf(context, name)),
    };
  });
}
