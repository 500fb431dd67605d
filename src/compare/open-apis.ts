// A chart may render some objects only where the cluster serves an API. If that is unknown, both answers are compared.
import { isDeepStrictEqual } from 'node:util';
import { truncate, unique } from '../base/collections.ts';
import { Failure } from '../base/failure.ts';
import { groupVersionOf } from '../engines/helm/capabilities.ts';
import type { Finding } from '../kube/finding.ts';
import { describeObject, objectKey, type ObjectId } from '../kube/identity.ts';
import type { Sides } from '../report/compare/comparison.ts';
import { buildReport, type Report } from '../report/report.ts';

function keysOf({ removed, added, changed, findings }: Report) {
  const loud = findings.filter(({ severity }) => severity !== 'note');
  return {
    loud: new Map(
      loud.map((finding) => [
        `${finding.rule} ${finding.object ? objectKey(finding.object) : finding.message}`,
        finding,
      ]),
    ),
    objects: new Map(
      [...removed.map(({ id }) => id), ...added, ...changed.map(({ id }) => id)].map((id) => [objectKey(id), id]),
    ),
  };
}

/** The APIs of the objects' own groups, where the chart asks for those, and otherwise all that are open. */
function describeApis(apis: readonly string[], objects: readonly ObjectId[]): string {
  const own = apis.filter((api) => objects.some(({ group }) => api.startsWith(`${group}/`)));
  return truncate(unique((own.length > 0 ? own : apis).map(groupVersionOf)), 3);
}

/** What the change does only in a cluster that serves `apis`. `served` is the comparison for such a cluster. */
export function openApiFindings(
  name: string,
  apis: readonly string[],
  without: Sides,
  served: Sides | Failure,
): Finding[] {
  const remedy = 'If the cluster does, list the API under cluster.apiVersions in .addonpinrc, or pass --context.';
  if (served instanceof Failure) {
    const message = `If the cluster serves ${describeApis(apis, [])}, ${name} no longer builds: ${served.message}`;
    return [{ rule: 'partial-render', severity: 'warning', message, remedy }];
  }
  const bodiesOf = ({ before, after }: Sides) => [before, after].map((side) => side.map(({ body }) => body));
  if (isDeepStrictEqual(bodiesOf(without), bodiesOf(served))) return [];
  const [plain, other] = [keysOf(buildReport(name, without, {})), keysOf(buildReport(name, served, {}))];
  const loud = [...other.loud].flatMap(([key, finding]) => (plain.loud.has(key) ? [] : [finding]));
  const objects = [...other.objects].flatMap(([key, id]) => (plain.objects.has(key) ? [] : [id]));
  const warnings = loud.map(({ message, object }): Finding => ({
    rule: 'partial-render',
    severity: 'warning',
    object,
    message: `If the cluster serves ${describeApis(apis, object ? [object] : objects)}: ${message}`,
    remedy,
  }));
  if (warnings.length > 0 || objects.length === 0) return warnings;
  const message = `If the cluster serves ${describeApis(apis, objects)}, this also adds or changes ${truncate(objects.map(describeObject), 3)}.`;
  return [{ rule: 'partial-render', severity: 'note', message, remedy }];
}
