// Adds what the cluster of --context holds to the findings, and says what it did not let be read.
import { count, truncate, unique } from '../base/collections.ts';
import { Failure } from '../base/failure.ts';
import { crdVersions } from '../kube/crd.ts';
import type { Finding } from '../kube/finding.ts';
import { CRD, typeOf } from '../kube/identity.ts';
import type { Census, LiveCluster } from '../kube/live-cluster.ts';
import type { Comparison } from './compare/comparison.ts';

/** The name of the CRD, if the finding says that it or one of its versions goes. */
function crdAtStake({ rule, object, field }: Finding): string | undefined {
  const isLoss =
    rule === 'data-loss' || rule === 'crd-version-dropped' || (rule === 'crd-breaking' && field === 'spec.versions');
  return isLoss && object && typeOf(object) === CRD ? object.name : undefined;
}

/** The API does not show in which version an object is stored, only through which versions it was written. */
function describeCensus({ total, writtenAs }: Census, name: string, { changed }: Comparison): string {
  if (total === 0) return 'holds no object of this kind';
  const crd = changed.find(({ after }) => typeOf(after.id) === CRD && after.id.name === name)?.after;
  const served = crd && crdVersions(crd.body).flatMap((version) => (version.isServed ? [version.name] : []));
  const stale = [...writtenAs]
    .filter(([api]) => served && !served.some((version) => api.endsWith(`/${version}`)))
    .map(([api, amount]) => `, ${amount} written as ${api}`);
  return `holds ${count(total, 'object')} of this kind${stale.join('')}`;
}

function unread({ context }: LiveCluster, what: string, { message }: Failure, remedy: string): Finding {
  return {
    rule: 'cluster-unread',
    severity: 'note',
    message: `In the cluster ${context}, ${what} could not be read: ${message}.`,
    remedy,
  };
}

export function withLiveCluster(findings: readonly Finding[], comparison: Comparison): Finding[] {
  const { live } = comparison.settings;
  const { before, after, updated, added } = comparison;
  if (!live || before.length + after.length === 0) return [...findings];
  const atStake = unique(findings.flatMap((finding) => crdAtStake(finding) ?? []));
  const appliesCrd = [...added, ...updated.map((pair) => pair.after)].some(({ id }) => typeOf(id) === CRD);
  const stored = appliesCrd || atStake.length > 0 ? live.storedVersions() : undefined;
  const isAbsent = (name: string): boolean => stored !== undefined && !(stored instanceof Failure) && !stored.has(name);

  const counted = findings.map((finding) => {
    const name = crdAtStake(finding);
    if (name === undefined) return finding;
    const census = isAbsent(name) ? undefined : live.census(name);
    if (census instanceof Failure) return finding;
    const fact = census ? describeCensus(census, name, comparison) : 'does not have this CRD';
    return { ...finding, message: `${finding.message} The cluster ${live.context} ${fact}.` };
  });

  const notes: Finding[] = [];
  if (live.discoveryFailure) {
    const remedy = 'A chart that asks for one of the missing APIs may render differently in the cluster.';
    notes.push(unread(live, 'some of the APIs', live.discoveryFailure, remedy));
  }
  if (appliesCrd && stored instanceof Failure) {
    const remedy =
      'Stored versions are judged by the manifests alone. Allow the user to list customresourcedefinitions.';
    notes.push(unread(live, 'the CRDs', stored, remedy));
  }
  const uncounted = atStake.filter((name) => !isAbsent(name) && live.census(name) instanceof Failure);
  const failure = uncounted[0] && live.census(uncounted[0]);
  if (failure instanceof Failure) {
    const remedy = 'How many there are is unknown. Allow the user to list them in all namespaces.';
    notes.push(unread(live, `the objects of ${truncate(uncounted, 3)}`, failure, remedy));
  }
  return [...counted, ...notes];
}
