// The objects that an upgrade leaves behind, as a file for `kubectl delete -f`.
import { groupBy, truncate, unique } from '../base/collections.ts';
import { Failure } from '../base/failure.ts';
import { mappingAt } from '../data/access.ts';
import { identify, isBuiltIn, objectKey, type ObjectId } from '../kube/identity.ts';
import { oneLine } from '../system/terminal.ts';
import { decodeText, dumpYaml, parseLoose } from '../yaml/data.ts';
import { hasRule, type Report } from './report.ts';

const HEADER = '# Written by addonpin. After applying the upgrade: kubectl delete --ignore-not-found -f THIS_FILE\n';
const HELD = '# Not deleted: ';

interface Leftover {
  id: ObjectId;
  apiVersion: string;
  /** Why the entry is commented out, so that kubectl does not delete the object. */
  reason: string | undefined;
}

function parse(bytes: Buffer | undefined, file: string): Leftover[] {
  const text = bytes ? decodeText(bytes, file).replaceAll('\r\n', '\n') : '';
  if (text.trim() !== '' && !text.includes(HEADER)) {
    throw new Failure('This is not a prune file, and would be overwritten.', {
      place: { file },
      remedy: 'Give --prune-file another name.',
    });
  }
  return text.split(/^---\n/m).flatMap((chunk) => {
    const reason = chunk
      .split('\n')
      .find((line) => line.startsWith(HELD))
      ?.slice(HELD.length);
    const body = mappingAt(parseLoose(chunk.replace(/^#\| /gm, ''), file)[0]);
    return body.kind ? [{ ...identify(body), reason: /^#\| /m.test(chunk) ? reason : undefined }] : [];
  });
}

function asDocument({ id: { kind, name, namespace }, apiVersion, reason }: Leftover): string {
  const manifest = dumpYaml(
    { apiVersion, kind, metadata: { name, ...(namespace && { namespace }) } },
    { forceQuotes: /[^\w.:-]/.test(name + namespace + kind) },
  );
  return `---\n${reason ? `${HELD}${oneLine(reason)}\n${manifest.replace(/^(?=.)/gm, '#| ')}` : manifest}`;
}

function nameOf(id: ObjectId): string {
  return objectKey({ ...id, namespace: '' });
}

/** Kustomize adds a namespace even to cluster-scoped custom kinds, and `kubectl -n` fills in a missing one. */
function mayBeSame(id: ObjectId, other: ObjectId): boolean {
  return id.namespace === other.namespace || !id.namespace || !other.namespace || !isBuiltIn(id);
}

/** A target that may share the cluster, with the objects that it deploys. */
export type Neighbour = Pick<Report, 'path' | 'present'>;

function isPartial(report: Report): boolean {
  return hasRule(report, 'partial-render', 'unproven', 'build-broken');
}

function leftoversOf({ removed }: Report): Leftover[] {
  // The entry for a StatefulSet that owns its claims would look harmless, so it is not offered even as a comment.
  const listed = removed.filter(({ id, holds }) => !(holds && id.kind === 'StatefulSet'));
  return listed.flatMap(({ id, apiVersion, holds, keptBecause }) => {
    const reason = holds ? `that would delete ${holds}.` : keptBecause && `${keptBecause}.`;
    return apiVersion ? [{ id, apiVersion, reason }] : [];
  });
}

/** Adds the removed objects to the prune file, and drops the entries whose objects were added again. */
export function updatePruneFile(
  existing: Buffer | undefined,
  file: string,
  reports: readonly Report[],
  neighbours: readonly Neighbour[] = [],
): Buffer {
  const unrendered = reports.find(({ isRendered, removed }) => !isRendered && removed.length > 0);
  if (unrendered) {
    throw new Failure(`${unrendered.path} could not be rendered, so the final names for the prune file are unknown.`);
  }
  const leftovers = new Map(parse(existing, file).map((leftover) => [objectKey(leftover.id), leftover]));
  for (const id of reports.flatMap(({ added }) => added)) leftovers.delete(objectKey(id));
  for (const leftover of reports.filter((report) => !isPartial(report)).flatMap(leftoversOf)) {
    leftovers.set(objectKey(leftover.id), leftover);
  }
  const omissions = reports
    .filter((report) => isPartial(report) && leftoversOf(report).length > 0)
    .map(({ path }) => `# The objects that ${oneLine(path)} removes are left out, because its render is partial.\n`);
  // The file may be applied to the cluster of any of these targets.
  const present = [...reports, ...neighbours].map(({ path, present: ids }) => ({ path, byName: groupBy(ids, nameOf) }));
  for (const leftover of leftovers.values()) {
    const holds = (ids: readonly ObjectId[] = []): boolean => ids.some((id) => mayBeSame(id, leftover.id));
    const users = unique(
      present.filter(({ byName }) => holds(byName.get(nameOf(leftover.id)))).map(({ path }) => path),
    );
    if (users.length > 0) leftover.reason = `${truncate(users)} still has it, or may.`;
  }
  return Buffer.from(HEADER + omissions.join('') + [...leftovers.values()].map(asDocument).join(''));
}
