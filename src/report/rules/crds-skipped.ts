import { isDeepStrictEqual } from 'node:util';
import { truncate } from '../../base/collections.ts';
import { listAt, textsAt } from '../../data/access.ts';
import { crdVersions, definedType } from '../../kube/crd.ts';
import { isHelmCrd } from '../../kube/deployer.ts';
import { rejectionOf, warningOn, type Finding } from '../../kube/finding.ts';
import { CRD, typeOf } from '../../kube/identity.ts';
import { hookOf, isUnmanagedCrd, optionsFor, runsBefore } from '../../kube/lifecycle/hooks.ts';
import { containersOf } from '../../kube/pods.ts';
import { fieldsMissingFrom } from '../../kube/schema/breaks.ts';
import { arrivals, type Comparison, type Deployed, type Rule, type Skipped } from '../compare/comparison.ts';

function remedyFor({ deployer: { release } }: Deployed): string {
  const byHand = "apply the new chart's CRDs first: helm show crds CHART | kubectl apply --server-side -f -";
  return release?.runner === 'flux'
    ? `Set upgrade.crds: CreateReplace on the HelmRelease, or ${byHand}`
    : `Before the upgrade, ${byHand}`;
}

/** Whether the object uses a version that only a skipped CRD serves. */
export function needsSkippedVersion({ id, apiVersion }: Deployed, { before, after }: Skipped): boolean {
  const serves = (crd: Deployed | undefined): boolean =>
    crd !== undefined &&
    crdVersions(crd.body).some(({ name, isServed }) => isServed && apiVersion === `${id.group}/${name}`);
  return typeOf(after.id) === CRD && definedType(after.body) === typeOf(id) && serves(after) && !serves(before);
}

/** Some charts apply their own crds/, with a Job that runs before the upgrade under a role that may change CRDs. */
function jobThatApplies(crd: Deployed, { after }: Comparison): Deployed | undefined {
  if (optionsFor(crd, 'upgrade')?.runsHooks === false) return undefined;
  const hooks = after.filter((object) => {
    const hook = object.owner === crd.owner ? hookOf(object) : undefined;
    return hook && runsBefore(hook, 'upgrade');
  });
  const mayChangeCrds = (rule: unknown): boolean =>
    textsAt(rule, 'resources').includes('customresourcedefinitions') && textsAt(rule, 'verbs').includes('patch');
  const applies = ({ id, body }: Deployed): boolean =>
    id.kind === 'Job' &&
    /crd/i.test(id.name) &&
    containersOf(body).some((container) => /\bapply\b/.test(JSON.stringify([container.command, container.args])));
  return hooks.some(({ body }) => listAt(body, 'rules').some(mayChangeCrds)) ? hooks.find(applies) : undefined;
}

/** The objects that were written for the new CRD, and meet the old one or none. */
function ofUsers(crd: Skipped, comparison: Comparison): Finding[] {
  const remedy = remedyFor(crd.after);
  const users = arrivals(comparison).filter(({ after }) => typeOf(after.id) === definedType(crd.after.body));
  return users.flatMap(({ after: object }): Finding[] => {
    const { id, apiVersion, deployer } = object;
    // If the old render has such an object, the cluster has its CRD from somewhere else.
    const isServed = comparison.before.some((old) => old.apiVersion === apiVersion && old.id.kind === id.kind);
    if (!isServed && needsSkippedVersion(object, crd)) {
      const why = `${apiVersion} is served only by the new CRD in crds/, which Helm does not apply`;
      return [rejectionOf(id, 'crds-skipped', why, remedy, 'apiVersion')];
    }
    const fields = crd.before ? fieldsMissingFrom(crd.before, crd.after, object) : [];
    const [field] = fields;
    if (!field) return [];
    const sets = `sets ${truncate(fields, 3)}, which only the new CRD in crds/ has`;
    return deployer.apply === 'server-side'
      ? [rejectionOf(id, 'crds-skipped', `it ${sets}`, remedy, field)]
      : [warningOn(id, 'crds-skipped', `${sets}, so the server drops or refuses it`, remedy, field)];
  });
}

export const crdsSkipped: Rule = (comparison) =>
  comparison.skipped
    .filter(({ after }) => isHelmCrd(after))
    .flatMap((crd): Finding[] => {
      const { before, after } = crd;
      if (isUnmanagedCrd(after)) {
        const what = 'is new or changed in crds/, which this release is set to skip';
        return [
          { ...warningOn(after.id, 'crds-skipped', what, 'Update it wherever you install it from.'), severity: 'note' },
        ];
      }
      const job = jobThatApplies(after, comparison);
      if (job) {
        const what = `is new or changed in crds/, which Helm leaves to the chart's Job ${job.id.name}`;
        // Helm looks up every kind before it runs a hook, so the Job comes too late for a new kind or version.
        const refused = ofUsers(crd, comparison).filter(({ field }) => field === 'apiVersion');
        return [{ ...warningOn(after.id, 'crds-skipped', what, ''), severity: 'note', remedy: undefined }, ...refused];
      }
      const what = before
        ? 'changes in crds/, but Helm keeps the old one'
        : 'is new in crds/, but Helm does not create it in an upgrade';
      const finding = warningOn(after.id, 'crds-skipped', what, remedyFor(after));
      // New labels and annotations alone change nothing for the CRD's objects.
      const isCosmetic =
        before &&
        isDeepStrictEqual(
          { ...before.body, metadata: null, status: null },
          { ...after.body, metadata: null, status: null },
        );
      return isCosmetic
        ? [{ ...finding, severity: 'note', remedy: undefined }]
        : [finding, ...ofUsers(crd, comparison)];
    });
