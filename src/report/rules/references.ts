// References that this change breaks: by taking away what they name, or by naming what nothing defines.
import { groupBy, truncate, unique, uniqueBy } from '../../base/collections.ts';
import { at, listAt, mappingAt, textAt, textsAt } from '../../data/access.ts';
import type { Neighbour } from '../../kube/deployer.ts';
import { warningOn, type Finding } from '../../kube/finding.ts';
import { describeObject, isBuiltIn, typeOf, type KubeObject } from '../../kube/identity.ts';
import { isTestHook } from '../../kube/lifecycle/hooks.ts';
import { removalOf } from '../../kube/lifecycle/removal.ts';
import { containersOf } from '../../kube/pods.ts';
import {
  isNamedBy,
  mayShareNamespace,
  meets,
  NAMED_KINDS,
  needsOf,
  offersOf,
  SECRET_MAKERS,
  SHARED_KINDS,
  type Need,
  type Offer,
} from '../../kube/references.ts';
import { arrivals, type Comparison, type Deployed, type Rule } from '../compare/comparison.ts';

interface Use {
  user: Deployed & Partial<Neighbour>;
  need: Need;
}

/** Of the other kinds, a cluster or its operators bring many that no repository shows. */
const USUALLY_WRITTEN =
  /^(Secret|ConfigMap|PersistentVolumeClaim|ServiceAccount|Service|Certificate|Kustomization|Helm\w+|\w+Repository|Bucket|AppProject)$/;

/** These labels change with every release, and no selector uses them. */
const RELEASE_LABEL = /version|chart|checksum|hash/i;

const keyOfNeed = ({ kind, namespace, name, selector, part }: Need): string =>
  JSON.stringify([kind, namespace, name, selector, part]);

function usesIn(objects: readonly Deployed[]): Use[] {
  return objects.filter((user) => !isTestHook(user)).flatMap((user) => needsOf(user).map((need) => ({ user, need })));
}

/** Finds the offers that a need names. */
function offersAmong(objects: readonly KubeObject[]): (need: Need) => Offer[] {
  const byKind = groupBy(objects.flatMap(offersOf), ({ kind }) => kind);
  return (need) => (byKind.get(need.kind) ?? []).filter((offer) => isNamedBy(offer, need));
}

/** What the old side offered and the new side does not, each with the words by which a user would name it. */
export function withdrawnOffers({ removed, changed, added }: Comparison): { offer: Offer; words: string[] }[] {
  const next = groupBy([...added, ...changed.map(({ after }) => after)].flatMap(offersOf), ({ name }) => name);
  const old = [...removed, ...changed.map(({ before }) => before)].flatMap(offersOf);
  return old.flatMap((offer) => {
    if (!NAMED_KINDS.test(offer.kind)) return [];
    const now = next
      .get(offer.name)
      ?.find(({ kind, namespace }) => kind === offer.kind && namespace === offer.namespace);
    const losesPart = !now || (now.parts && offer.parts?.some((part) => !now.parts?.includes(part)));
    const labels = Object.entries(/^(Pod|Service)$/.test(offer.kind) ? offer.labels : {}).filter(
      ([key, value]) => !RELEASE_LABEL.test(key) && (now ? now.labels[key] !== value : /(^|\/|-)(app|name)$/.test(key)),
    );
    const words = [...(losesPart ? [offer.name] : []), ...labels.flatMap(([, value]) => textAt(value) || [])];
    return words.length > 0 ? [{ offer, words }] : [];
  });
}

/** The references that the change brings, and that its own render does not resolve. */
export function openUses(comparison: Comparison): Use[] {
  const uses = usesIn(arrivals(comparison).map(({ after }) => after));
  if (uses.length === 0) return [];
  const known = new Set(usesIn(comparison.before).map(({ need }) => keyOfNeed(need)));
  const fresh = uses.filter(({ need }) => !known.has(keyOfNeed(need)));
  const offered = fresh.length > 0 ? offersAmong(comparison.after) : () => [];
  return fresh.filter(({ need }) => !offered(need).some((offer) => meets(offer, need)));
}

/** The kinds whose products are known, or that make nothing. */
const MAKES_NOTHING_ELSE = /fluxcd\.io\/|^argoproj\.io\/App|Route|Monitor$|Rule$|Policy$/;

/** Whether an operator, a hook or a StatefulSet may make what no manifest defines. */
function mayBeMade(need: Need, own: readonly Deployed[], all: readonly Deployed[]): boolean {
  const { kind, name = '' } = need;
  if (!/^(Secret|ConfigMap|PersistentVolumeClaim|Service(Account)?)$/.test(kind)) return false;
  const makes = ({ id, body }: Deployed): boolean => {
    const annotations = mappingAt(body, 'metadata', 'annotations');
    // Reflector and its like copy an object to other namespaces.
    if (id.name === name && Object.keys(annotations).some((key) => /reflect|replicat|sync$/.test(key))) return true;
    if (!mayShareNamespace(id, need)) return false;
    if (Object.entries(annotations).some(([key, value]) => value === name && !/reload|helm/.test(key))) return true;
    if (id.kind === 'StatefulSet') return kind === 'PersistentVolumeClaim' && name.includes(`-${id.name}-`);
    if (id.kind === 'Job') {
      const given = containersOf(body).map(({ command, args, env }) => [
        command,
        args,
        listAt(env).map((item) => at(item, 'value')),
      ]);
      return JSON.stringify(given).includes(name);
    }
    if (isBuiltIn(id) || SECRET_MAKERS.has(id.kind) || MAKES_NOTHING_ELSE.test(typeOf(id))) return false;
    const isNamedAfter = [id.name, id.kind.toLowerCase()].some((stem) => `-${name}-`.includes(`-${stem}-`));
    return (
      id.name === name ||
      (kind !== 'ConfigMap' && isNamedAfter) ||
      JSON.stringify(body.spec ?? '').includes(`"${name}"`)
    );
  };
  const mayCreate = (rule: unknown): boolean =>
    textsAt(rule, 'resources').some((resource) => ['*', `${kind.toLowerCase()}s`].includes(resource)) &&
    textsAt(rule, 'verbs').some((verb) => ['*', 'create'].includes(verb));
  return (
    all.some(makes) || own.some(({ id, body }) => id.kind.endsWith('Role') && listAt(body, 'rules').some(mayCreate))
  );
}

function describeTarget({ kind, namespace, name, selector }: Need): string {
  const labels = Object.entries(mappingAt(selector, 'matchLabels')).map(([key, value]) => `${key}=${String(value)}`);
  return name
    ? describeObject({ group: '', kind, namespace, name })
    : `a ${kind} with ${truncate(labels, 2) || 'its labels'}`;
}

function describeUser({ id, deployment }: Use['user']): string {
  return describeObject(id) + (deployment ? ` (from ${deployment})` : '');
}

function takenAway(
  comparison: Comparison,
  all: readonly Deployed[],
  isMet: (need: Need) => boolean,
): Map<Finding, Use[]> {
  const withdrawn = withdrawnOffers(comparison);
  const uses = withdrawn.length > 0 ? usesIn(all).filter(({ user }) => user.presence !== 'unused') : [];
  const broken = withdrawn.flatMap(({ offer }) =>
    uses.filter(({ need }) => meets(offer, need) && !isMet(need)).map((use) => ({ ...use, offer })),
  );
  const entries = [...groupBy(broken, ({ offer }) => offer)].map(([offer, users]): [Finding, Use[]] => {
    const [{ need }] = users;
    const gone = comparison.removed.find(({ id }) => id === offer.source.id);
    const stays = gone && removalOf(gone).removal === 'stays';
    const parts = unique(users.flatMap((use) => use.need.part ?? []));
    const isStillNamed = offersAmong(comparison.after)(need).length > 0;
    const made =
      offer.source.id.kind === offer.kind
        ? ''
        : ` and with it ${offer.kind === 'Pod' ? 'its pods' : `Secret ${offer.name}`}`;
    const loss = isStillNamed
      ? `loses ${truncate(parts, 3)}`
      : need.selector
        ? 'loses its labels'
        : `no longer makes ${describeTarget(need)}`;
    const names = truncate(unique(users.map(({ user }) => describeUser(user))), 3);
    const what = `${gone ? `is removed${made && `,${made}`}` : loss}, but ${names} still names it in ${need.field}, so ${need.harm}`;
    const isCertain = users.some((use) => !use.need.isSoft && use.user.presence !== 'likely');
    const isError = isCertain && !stays && (isStillNamed || !mayBeMade(need, comparison.after, all));
    const finding = warningOn(
      offer.source.id,
      'broken-reference',
      what,
      'Change or remove that reference in the same change.',
    );
    return [{ ...finding, severity: isError ? 'error' : 'warning' }, users];
  });
  return new Map(entries);
}

/** Why a new reference will not resolve, if the repository shows that. */
function whyDangling({ user, need }: Use, named: readonly Offer[], comparison: Comparison, all: readonly Deployed[]) {
  const { cluster, after, before, changed } = comparison;
  if (named.length > 0) {
    return need.kind === 'Secret' && mayBeMade(need, after, []) ? undefined : `which has no ${need.part}`;
  }
  const [namesake] = need.name ? offersAmong(need.isSoft ? after : all)({ ...need, namespace: '' }) : [];
  const previous = changed.find((pair) => pair.after === user)?.before;
  const wasMet = needsOf(previous ?? { ...user, body: {} }).some(
    (old) => old.field === need.field && old.kind === need.kind && offersAmong(before)(old).length > 0,
  );
  if (need.selector) return wasMet ? 'which no longer selects anything' : undefined;
  if (need.isSoft) {
    const isSplit =
      namesake &&
      need.kind === 'ServiceAccount' &&
      !usesIn(after).some(
        (other) => other.user === user && other.need.name === need.name && meets(namesake, other.need),
      );
    return isSplit ? `but that account is in the namespace ${namesake.namespace}` : undefined;
  }
  const isWrittenHere = SHARED_KINDS.test(need.kind)
    ? all.flatMap(offersOf).some(({ kind }) => kind === need.kind)
    : USUALLY_WRITTEN.test(need.kind);
  if (!cluster || !isWrittenHere || cluster.mayHide(need.name ?? '') || mayBeMade(need, after, all)) return undefined;
  // What is already relied on is in the cluster, wherever it came from and whichever key or port is used.
  const others = cluster.neighbours.filter(({ isChanged, presence }) => !isChanged && presence !== 'unused');
  const reliers = offersAmong(before)(need).length > 0 ? others : [...others, ...before];
  const wholeOf = (other: Need): string => keyOfNeed({ ...other, part: undefined });
  if (usesIn(reliers).some((other) => wholeOf(other.need) === wholeOf(need))) return undefined;
  return namesake ? `but that is in the namespace ${namesake.namespace}` : 'which nothing in this repository defines';
}

function lostPorts({ changed, added }: Comparison, reported: readonly Finding[]): Finding[] {
  const numbersOf = ({ body }: Deployed) => listAt(body, 'spec', 'ports').map((port) => String(at(port, 'port')));
  return changed
    .filter(({ before }) => typeOf(before.id) === '/Service' && !reported.some(({ object }) => object === before.id))
    .flatMap(({ before, after }) => {
      // The clients of a load balancer go by its address, which a new Service may take over.
      const isBalancer = ({ body }: Deployed) => at(body, 'spec', 'type') === 'LoadBalancer';
      const kept = [after, ...(isBalancer(before) && !isBalancer(after) ? added.filter(isBalancer) : [])].flatMap(
        numbersOf,
      );
      const lost = unique(numbersOf(before).filter((port) => !kept.includes(port)));
      const what = `no longer has port ${truncate(lost)}, so its clients cannot connect there`;
      return lost[0]
        ? [warningOn(after.id, 'port-removed', what, 'Point its clients at another port.', 'spec.ports')]
        : [];
    });
}

export const brokenReferences: Rule = (comparison) => {
  const all = [...comparison.after, ...(comparison.cluster?.neighbours ?? [])];
  const offered = offersAmong(all);
  const isMet = (need: Need): boolean => offered(need).some((offer) => meets(offer, need));
  const losses = takenAway(comparison, all, isMet);
  const explained = new Set([...losses.values()].flat().map(({ need }) => keyOfNeed(need)));
  const open = openUses(comparison).filter(({ need }) => !isMet(need) && !explained.has(keyOfNeed(need)));
  const dangling = open.flatMap((use) => {
    const { user, need } = use;
    const why = whyDangling(use, offered(need), comparison, all);
    const what = `names ${describeTarget(need)} in ${need.field}, ${why}, so ${need.harm}`;
    const remedy =
      'Correct the reference, or add what it names. If that is made outside this repository, make it first.';
    return why
      ? [
          {
            finding: warningOn(user.id, 'broken-reference', what, remedy, need.field),
            cause: describeTarget(need) + why,
          },
        ]
      : [];
  });
  const findings = [...losses.keys(), ...uniqueBy(dangling, ({ cause }) => cause).map(({ finding }) => finding)];
  return [...findings, ...lostPorts(comparison, findings)];
};
