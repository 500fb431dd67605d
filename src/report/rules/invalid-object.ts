import { truncate, uniqueBy } from '../../base/collections.ts';
import { listAt, textAt, textsAt, type KeyPath } from '../../data/access.ts';
import { crdVersions, definedType } from '../../kube/crd.ts';
import { isHelmCrd, type Deployer } from '../../kube/deployer.ts';
import { rejectionOf, warningOn, type Finding } from '../../kube/finding.ts';
import { isBuiltIn, typeOf } from '../../kube/identity.ts';
import { repeatedKeysOf } from '../../kube/parse.ts';
import { builtInSchemas, faultsOf, type Fault, type Problem } from '../../kube/schema/faults.ts';
import { arrivals, type Comparison, type Deployed, type Rule } from '../compare/comparison.ts';

const REMEDY = 'Correct the field where you set it, or override it with a value or a patch.';
const UNKNOWN: readonly Problem[] = ['unknown', 'unknown-null', 'pruned'];

function fieldName(path: KeyPath): string {
  return path.map((key, index) => (typeof key === 'number' ? `[${key}]` : `${index > 0 ? '.' : ''}${key}`)).join('');
}

/** Leaves out list positions, so that a fault is still the same after an item was inserted above it. */
function faultKey({ problem, path }: Fault): string {
  return JSON.stringify([problem, path.filter((key) => typeof key === 'string')]);
}

function refuses({ tool, apply }: Deployer, { problem, isCustom }: Fault, isNew: boolean): boolean {
  const isServerSide = apply === 'server-side';
  switch (problem) {
    case 'unknown':
      // Of the tools that do not apply server-side, only kubectl asks for strict field validation.
      return isServerSide || tool === 'kubectl';
    case 'pruned':
      return !isServerSide && tool === 'kubectl';
    case 'null':
    case 'unknown-null':
    case 'same-keys':
      return isServerSide;
    case 'not-unique':
      // A strategic merge patch can fold the two items into one.
      return isServerSide || isCustom || isNew || apply === 'replace';
    case 'wrong-type':
    case 'missing':
    case 'invalid':
    case 'repeated-key':
      return true;
  }
}

/** The schema that a CRD among `objects` gives this custom resource. */
function crdSchemaOf({ id, apiVersion }: Deployed, objects: readonly Deployed[]): unknown {
  if (isBuiltIn(id)) return undefined;
  const crd = objects.find(
    (object) => object.id.kind === 'CustomResourceDefinition' && definedType(object.body) === typeOf(id),
  );
  // Unless Helm is told to replace what is in crds/, the cluster may hold another version of that CRD.
  if (!crd || (isHelmCrd(crd) && crd.deployer.release?.upgrade.crds !== 'replace')) return undefined;
  return crdVersions(crd.body).find(({ name }) => apiVersion === `${id.group}/${name}`)?.schema;
}

/** The schema of a CRD that another deployment installs. If there are several copies, the best fit is used. */
function neighbouringSchemaOf(object: Deployed, { cluster }: Comparison): unknown {
  const schemas = (isBuiltIn(object.id) ? [] : (cluster?.neighbours ?? []))
    .filter(({ presence }) => presence !== 'unused')
    .flatMap((crd) => [crdSchemaOf(object, [crd]) ?? []].flat());
  return schemas.toSorted((a, b) => faultsOf(object.body, a).length - faultsOf(object.body, b).length)[0];
}

/** Mutating webhooks run before validation, and an operator's often fills in the required fields of its own kinds. */
function isMutated({ id }: Deployed, objects: readonly Deployed[]): boolean {
  return objects
    .filter((object) => object.id.kind === 'MutatingWebhookConfiguration')
    .flatMap(({ body }) => listAt(body, 'webhooks').flatMap((webhook) => listAt(webhook, 'rules')))
    .some((rule) => textsAt(rule, 'apiGroups').includes(id.group));
}

/** Whether the fault is there because the CRD removed or began to require the field, which crd-breaking reports. */
function isCrdBreak({ problem, path, isCustom }: Fault, object: Deployed, oldSchema: unknown): boolean {
  if (!oldSchema || !isCustom || !(problem === 'missing' || UNKNOWN.includes(problem))) return false;
  return !faultsOf(object.body, oldSchema).some((old) => old.path.every((key, index) => key === path[index]));
}

function schemaFaults(before: Deployed | undefined, after: Deployed, comparison: Comparison): Fault[] {
  // SOPS turns every value into a string, and the deployer decrypts them before it applies the object.
  if (after.body.sops) return [];
  const known = [...comparison.after, ...(comparison.cluster?.neighbours ?? [])];
  const schema = crdSchemaOf(after, comparison.after) ?? neighbouringSchemaOf(after, comparison);
  const faults = faultsOf(after.body, schema, before?.body).filter((fault) => refuses(after.deployer, fault, !before));
  if (faults.length === 0) return [];
  const earlier = new Set(before ? faultsOf(before.body, schema).map(faultKey) : []);
  const oldSchema = crdSchemaOf(after, comparison.before);
  return faults.filter(
    (fault) =>
      !earlier.has(faultKey(fault)) &&
      !isCrdBreak(fault, after, oldSchema) &&
      !(['missing', 'invalid'].includes(fault.problem) && fault.isCustom && isMutated(after, known)),
  );
}

/** Flux passes every object through kustomize, which refuses a repeated key. Other deployers take the last one. */
function repeatedKeyFaults(before: Deployed | undefined, after: Deployed): Fault[] {
  const { tool, release } = after.deployer;
  const isFlux = tool === 'flux' || (release?.runner === 'flux' && !after.isFromCrds);
  if (!isFlux) return [];
  const faultsIn = ({ body }: Deployed): Fault[] =>
    repeatedKeysOf(body)
      // kustomize rewrites an object's own annotations before it looks for repeats.
      .filter((path) => path.length > 3 || path[0] !== 'metadata' || path[1] !== 'annotations')
      .map((path) => ({ problem: 'repeated-key', path, detail: 'is a repeated YAML key', isCustom: false }));
  const known = new Set(before ? faultsIn(before).map(faultKey) : []);
  return faultsIn(after).filter((fault) => !known.has(faultKey(fault)));
}

/** Only a quantity is shown, since its mistake is usually a typo in the unit. Any other value may be a secret. */
function shownValue({ body, isSensitive }: Deployed, { path, detail }: Fault): string {
  const value = textAt(body, ...path) ?? '';
  return detail.includes('quantity') && !isSensitive && /^[\d.]+ ?[a-z]{1,4}$/i.test(value) ? ` is ${value}, and` : '';
}

function findingsFor(object: Deployed, faults: readonly Fault[], kubeVersion = Infinity): Finding[] {
  // Below the top level, a sensitive object's keys may come from a Secret.
  const fieldOf = ({ path }: Fault): string => fieldName(object.isSensitive ? path.slice(0, 1) : path);
  const describe = (fault: Fault): string =>
    `${object.isSensitive && fault.path.length > 1 ? 'a field in ' : ''}${fieldOf(fault)}${shownValue(object, fault)} ${fault.detail}`;
  const summary = (some: readonly Fault[]): string => truncate(uniqueBy(some, fieldOf).map(describe), 3);
  const mayBeNewer = ({ problem, isCustom }: Fault): boolean =>
    UNKNOWN.includes(problem) && !isCustom && kubeVersion > builtInSchemas().kubeVersion;

  const certain = faults.filter((fault) => !mayBeNewer(fault));
  if (certain[0]) return [rejectionOf(object.id, 'invalid-object', summary(certain), REMEDY, fieldOf(certain[0]))];
  if (!faults[0]) return [];
  const what = `will be refused by Kubernetes 1.${builtInSchemas().kubeVersion} and older: ${summary(faults)}`;
  const remedy = 'Unless your cluster is newer and has the field, remove it with a value or a patch.';
  return [warningOn(object.id, 'invalid-object', what, remedy, fieldOf(faults[0]))];
}

export const invalidObject: Rule = (comparison) => {
  const arriving = new Set(arrivals(comparison).map(({ after }) => after));
  const previous = new Map(comparison.kept.map(({ before, after }) => [after, before]));
  return comparison.after.flatMap((after) => {
    const before = previous.get(after);
    // A repeated key can leave the parsed object unchanged, so it is looked for in all objects.
    const faults = [
      ...repeatedKeyFaults(before, after),
      ...(arriving.has(after) ? schemaFaults(before, after, comparison) : []),
    ];
    return faults.length > 0 ? findingsFor(after, faults, comparison.settings.kubeVersion) : [];
  });
};
