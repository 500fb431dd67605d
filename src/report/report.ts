import { byText, groupBy, unique } from '../base/collections.ts';
import { textAt } from '../data/access.ts';
import { servedVersion } from '../kube/api-server/apis.ts';
import { bySeverity, type Finding, type Severity } from '../kube/finding.ts';
import { objectKey, type KubeObject, type ObjectId } from '../kube/identity.ts';
import { imagesOf } from '../kube/images.ts';
import { heldBy, removalOf } from '../kube/lifecycle/removal.ts';
import { isLongRunning, rollsPods, splitImage } from '../kube/pods.ts';
import type { RuleName } from '../kube/rules.ts';
import { hideKnown } from '../secrets/known.ts';
import { masked } from '../secrets/values.ts';
import { isSensitive, type Pair, type ReportSettings, type Sides, type VersionMove } from './compare/comparison.ts';
import { changedFields, type FieldChange } from './compare/fields.ts';
import { predict } from './compare/predict.ts';
import { withLiveCluster } from './live.ts';
import { RULES } from './rules/index.ts';

export type Verdict = 'blocked' | 'review' | 'clear';

export function verdictOf(findings: readonly Finding[]): Verdict {
  if (findings.some(({ severity }) => severity === 'error')) return 'blocked';
  return findings.some(({ severity }) => severity === 'warning') ? 'review' : 'clear';
}

export interface ImageChange {
  name: string;
  /** Tags or digests; none on the side that lacks the image. */
  before: string[];
  after: string[];
}

export interface RemovedObject {
  id: ObjectId;
  /** The version to delete the object with, or undefined if it cannot be deleted. */
  apiVersion: string | undefined;
  hint: string | undefined;
  /** What deleting it would take along, such as "every object of its kind". */
  holds: string | undefined;

  /** Why its deployer keeps it although it deletes others, as a clause that can follow "because". */
  keptBecause: string | undefined;
}

export interface ChangedObject {
  id: ObjectId;
  fields: FieldChange[];
  /** The old and the new object with credentials masked, made on demand. Absent if all of it is secret. */
  sides?: (() => unknown[]) | undefined;
}

export interface ReportFinding extends Finding {
  /** Set where an exception or --accept has turned the finding into a note. */
  allowedBy?: 'exception' | 'accept';
  /** Its severity in a run without --accept. */
  acceptedSeverity?: Severity;
}

/** Plain data. Text, JSON and the other formats are views of it. */
export interface Report {
  path: string;
  /** The other targets that stand for the same deployment, such as the overlay that holds a release. */
  otherPaths?: string[];
  /** The Application, Kustomization or release that the report is about, unless the path names all there is. */
  deployment?: string | undefined;
  cluster?: string | undefined;
  versions: VersionMove[];
  removed: RemovedObject[];
  added: ObjectId[];
  changed: ChangedObject[];
  /** An added or removed object with credentials masked, made on demand. Undefined if all of it is secret. */
  bodyOf?: (id: ObjectId) => unknown;
  /** The workloads whose pods the change replaces. */
  restarts?: ObjectId[];
  /** Every object of the new side. */
  present: ObjectId[];
  images: ImageChange[];
  findings: ReportFinding[];
  /** False if the objects are upstream's own, without the user's names and namespaces applied. */
  isRendered: boolean;
}

function imageChanges(before: readonly KubeObject[], after: readonly KubeObject[]): ImageChange[] {
  const byName = (objects: readonly KubeObject[]) =>
    groupBy(unique(objects.flatMap(({ body }) => imagesOf(body))).sort(), (image) => splitImage(image).name);
  const [old, next] = [byName(before), byName(after)];
  const tags = (name: string, images: readonly string[] = []): string[] =>
    images.map((image) => image.slice(name.length).replace(/^:/, '') || 'latest');
  const hide = (text: string): string => hideKnown(text, 'value');
  return unique([...old.keys(), ...next.keys()])
    .sort(byText)
    .map((name) => ({ name, before: tags(name, old.get(name)), after: tags(name, next.get(name)) }))
    .filter((change) => change.before.join() !== change.after.join())
    .map((change) => ({ name: hide(change.name), before: change.before.map(hide), after: change.after.map(hide) }));
}

function changeOf(pair: Pair, { verbose }: ReportSettings): ChangedObject {
  const { before, after } = pair;
  const hideValues = isSensitive(pair);
  return {
    id: after.id,
    fields: changedFields(before.body, after.body, { expandSchemas: verbose, hideValues }),
    sides: hideValues || after.id.kind === 'Secret' ? undefined : () => masked([before.body, after.body]),
  };
}

export function buildReport(
  path: string,
  sides: Sides,
  settings: ReportSettings,
  more: readonly Finding[] = [],
): Report {
  const comparison = predict(sides, settings);
  const { versions, removed, added, changed, before, after } = comparison;
  const sensitive = new Set(
    [...before, ...after].filter(({ isSensitive }) => isSensitive).map(({ id }) => objectKey(id)),
  );
  const isShown = ({ id }: KubeObject): boolean => !sensitive.has(objectKey(id));
  const findings = [
    ...more,
    ...withLiveCluster(
      RULES.flatMap((rule) => rule(comparison)),
      comparison,
    ),
  ];
  const refused = new Set(findings.flatMap(({ rejected, object }) => (rejected && object ? objectKey(object) : [])));
  const restarted = [
    ...comparison.updated.filter((pair) => rollsPods(pair.before, pair.after)),
    ...comparison.recreated.filter((pair) => isLongRunning(pair.after)),
  ];
  const oneSided = new Map([...added, ...removed].map((object) => [objectKey(object.id), object]));
  return {
    path,
    versions,
    removed: removed.map((object) => ({
      id: object.id,
      apiVersion: textAt(object.body, 'metadata', 'name') && servedVersion(object, settings.kubeVersion),
      hint: object.hint,
      holds: heldBy(object),

      keptBecause: removalOf(object).reason,
    })),
    added: added.map(({ id }) => id),
    changed: changed.map((pair) => changeOf(pair, settings)),
    bodyOf: (id) => {
      const object = oneSided.get(objectKey(id));
      return object && isShown(object) && id.kind !== 'Secret' ? masked([object.body])[0] : undefined;
    },
    restarts: restarted.map((pair) => pair.after.id).filter((id) => !refused.has(objectKey(id))),
    present: after.map(({ id }) => id),
    images: imageChanges(before.filter(isShown), after.filter(isShown)),
    findings: findings
      .map((finding) => ({ ...finding, message: hideKnown(finding.message, 'message') }))
      .sort(bySeverity),
    isRendered: true,
  };
}

export function hasRule({ findings }: Report, ...rules: RuleName[]): boolean {
  return findings.some(({ rule }) => rules.includes(rule));
}

/** The report's own path, and those of the other targets that stand for its deployment. */
export function pathsOfReport({ path, otherPaths = [] }: Report): string[] {
  return [path, ...otherPaths];
}
