// Changes to stored state that a revert does not undo.
import { truncate } from '../../base/collections.ts';
import { at, listAt, textAt } from '../../data/access.ts';
import { crdVersions } from '../../kube/crd.ts';
import { warningOn, type Finding } from '../../kube/finding.ts';
import { CRD, describeObject, typeOf } from '../../kube/identity.ts';
import { imagesOf } from '../../kube/images.ts';
import { podTemplateOf, splitImage } from '../../kube/pods.ts';
import type { Comparison, Deployed, Pair, Rule } from '../compare/comparison.ts';

/** The images whose files on disk belong to one major version, by the last part of their names. */
const DATABASES: [name: string, image: RegExp, major: RegExp][] = [
  ['PostgreSQL', /^(timescaledb(-ha)?|pgvector|pgvecto-rs|vchord-postgres|paradedb)$/, /pg(\d+)/],
  ['PostgreSQL', /^(postgres(ql)?(-repmgr)?|postgis|cloudnative-(vectorchord|pgvecto\.rs))$/, /^v?(\d+)/],
  ['MySQL', /^(mysql(-server)?|percona-server|percona-xtradb-cluster)$/, /^(\d+\.\d+|\d+$)/],
  ['MariaDB', /^mariadb(-galera)?$/, /^(\d+)/],
  ['MongoDB', /^(mongo(db)?(-sharded)?|percona-server-mongodb)$/, /^(\d+)/],
  ...['Elasticsearch', 'OpenSearch', 'Cassandra', 'CouchDB', 'InfluxDB', 'RabbitMQ', 'Kafka'].map(
    (name): [string, RegExp, RegExp] => [name, new RegExp(`^${name}$`, 'i'), /^v?(\d+)/],
  ),
];

const claimTemplatesOf = ({ body }: Deployed): string[] =>
  listAt(body, 'spec', 'volumeClaimTemplates').flatMap((claim) => textAt(claim, 'metadata', 'name') ?? []);

/** An operator's resource asks for its claims under `storage`. */
function hasClaim(object: Deployed): boolean {
  const mountsOne = listAt(podTemplateOf(object), 'spec', 'volumes').some((volume) =>
    at(volume, 'persistentVolumeClaim'),
  );
  return mountsOne || claimTemplatesOf(object).length > 0 || at(object.body, 'spec', 'storage') !== undefined;
}

/** Init containers and Jobs run these images as clients. */
function databasesOf(object: Deployed): Map<string, string> {
  const pod = podTemplateOf(object);
  const images = pod
    ? listAt(pod, 'spec', 'containers').flatMap((container) => textAt(container, 'image') ?? [])
    : imagesOf(object.body);
  const found = (object.id.kind.endsWith('Job') ? [] : images).map(splitImage).flatMap(({ name, tag = '' }) =>
    DATABASES.flatMap(([database, image, major]) => {
      const version = image.test(name.split('/').at(-1) ?? '') && major.exec(tag)?.[1];
      return version ? [[database, version] as const] : [];
    }),
  );
  return new Map(found);
}

function databaseUpgrades({ before, after }: Pair): Finding[] {
  const old = hasClaim(before) && hasClaim(after) ? databasesOf(before) : new Map<string, string>();
  return [...(old.size > 0 ? databasesOf(after) : [])].flatMap(([database, major]) => {
    const what = `moves ${database} from version ${old.get(database)} to ${major} on the same volume, which the new version may refuse or convert for good`;
    const remedy = "Back up the data, and follow the database's own upgrade steps. Or keep the old image.";
    return (old.get(database) ?? major) === major ? [] : [warningOn(after.id, 'stored-state', what, remedy, 'image')];
  });
}

function renamedStatefulSets({ removed, added }: Comparison): Finding[] {
  return removed.flatMap((old) => {
    const claims = claimTemplatesOf(old);
    const next = added.find((object) => claimTemplatesOf(object).some((name) => claims.includes(name)));
    if (!next) return [];
    const left = truncate(claims.map((name) => `${name}-${old.id.name}-N`));
    const what = `starts on empty volumes, since the claims ${left} belong to ${describeObject(old.id)}, which it replaces`;
    return [warningOn(next.id, 'stored-state', what, 'Keep the old name, or move the data to the new claims first.')];
  });
}

function storedVersions({ before, after }: Pair, { settings }: Comparison): Finding[] {
  const [old, next] = [crdVersions(before.body), crdVersions(after.body)];
  const [was, now] = [old, next].map((versions) => versions.find(({ isStorage }) => isStorage)?.name);
  const has = (versions: typeof old, wanted: string | undefined) => versions.some(({ name }) => name === wanted);
  // A served version that goes is reported by crd-breaking, and the cluster of --context says what it has stored.
  const dropped = settings.live
    ? []
    : old.filter(({ name, isServed }) => !isServed && name !== was && !has(next, name));
  const findings: Finding[] = [];
  if (dropped.length > 0) {
    const names = dropped.map(({ name }) => name).join(' and ');
    const what = `drops ${names}, which the API server refuses if an earlier release stored objects in it`;
    const remedy = `Check status.storedVersions of the CRD, or pass --context. If it lists ${names}, rewrite the objects and take that out first.`;
    findings.push(warningOn(after.id, 'crd-version-dropped', what, remedy, 'spec.versions'));
  }
  if (was !== now && has(next, was) && !has(old, now)) {
    const what = `now stores its objects as ${now}, which the old CRD lacks, so the API server will refuse a rollback`;
    findings.push(warningOn(after.id, 'stored-state', what, 'Back up its objects first.', 'spec.versions'));
  }
  return findings;
}

export const storedState: Rule = (comparison) => [
  ...comparison.changed.flatMap((pair) =>
    typeOf(pair.after.id) === CRD ? storedVersions(pair, comparison) : databaseUpgrades(pair),
  ),
  ...renamedStatefulSets(comparison),
];
