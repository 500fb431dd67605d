// Follows status.storedVersions of each CRD from step to step, as the API server does.
import { unique } from '../../base/collections.ts';
import { isMapping } from '../../data/access.ts';
import { crdVersions, droppedStorageVersion } from '../../kube/crd.ts';
import { bySeverity, warningOn } from '../../kube/finding.ts';
import { CRD, typeOf } from '../../kube/identity.ts';
import type { Report } from '../../report/report.ts';
import { shellWord } from '../../system/process.ts';

/** The versions that each CRD's objects may be stored in, by its name. */
export type StoredVersions = ReadonlyMap<string, readonly string[]>;

/** Writing an object back stores it in the current version. The status may change only once that has succeeded. */
function migrationOf(crd: string, storage: string): string {
  const [name, status] = [crd, JSON.stringify({ status: { storedVersions: [storage] } })].map(shellWord);
  return [
    `objects=$(kubectl get ${name} -A -o json)`,
    `{ [ -z "$(kubectl get ${name} -A -o name)" ] || printf %s "$objects" | kubectl replace -f -; }`,
    `kubectl patch crd ${name} --subresource=status --type=merge -p ${status}`,
  ].join(' && ');
}

/** Judges one step's reports by what the earlier steps have stored, and gives what is stored after it. */
export function withStoredVersions(reports: readonly Report[], earlier: StoredVersions) {
  const stored = new Map(earlier);
  const migrations: string[] = [];
  const judged = reports.map((report): Report => {
    let { findings } = report;
    for (const { id, sides } of report.changed) {
      const [old, next] = typeOf(id) === CRD ? (sides?.() ?? []) : [];
      if (!isMapping(old) || !isMapping(next)) continue;
      const [was = '', now = ''] = [old, next].map((crd) => crdVersions(crd).find(({ isStorage }) => isStorage)?.name);
      const held = unique([...(earlier.get(id.name) ?? []), was]);
      const dropped = held.filter((version) => !crdVersions(next).some(({ name }) => name === version));
      // No migration helps if the storage version itself is removed, so the report keeps its error.
      const isStuck = droppedStorageVersion(old, next) !== undefined;
      stored.set(id.name, isStuck ? [now] : unique([...(dropped.length > 0 ? [was] : held), now]));
      if (isStuck) continue;
      // An error of the report comes from the cluster of --context, which has not taken the earlier steps.
      findings = findings.filter(
        ({ rule, object, severity }) =>
          rule !== 'crd-version-dropped' || object?.name !== id.name || (dropped.length === 0 && severity !== 'error'),
      );
      if (dropped.length === 0) continue;
      const what = `drops ${dropped.join(' and ')}, which status.storedVersions still lists, so the API server refuses it until you migrate`;
      const remedy = `Before this step, rewrite the objects, and leave only ${was} in status.storedVersions.`;
      findings = [warningOn(id, 'crd-version-dropped', what, remedy, 'status.storedVersions'), ...findings];
      migrations.push(migrationOf(id.name, was));
    }
    return { ...report, findings: findings.toSorted(bySeverity) };
  });
  return { reports: judged, stored, migrations: unique(migrations) };
}
