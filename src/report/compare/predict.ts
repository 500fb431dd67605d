// Plays each object's deployer, so that the rules judge what reaches the cluster instead of what was rendered.
import { isDeepStrictEqual } from 'node:util';
import { simulateApply } from '../../kube/api-server/apply.ts';
import { claimFieldsFilledIn, VALIDATORS } from '../../kube/api-server/validation.ts';
import { droppedStoredVersions } from '../../kube/crd.ts';
import { isHelmCrd, type Manifest } from '../../kube/deployer.ts';
import { clusterScopedTypes, CRD, identify, objectKey, typeOf } from '../../kube/identity.ts';
import { deployerFor, fluxExclusion, hasFluxPolicy } from '../../kube/lifecycle/annotations.ts';
import {
  hookOf,
  isInRelease,
  isUnmanagedCrd,
  lingers,
  optionsFor,
  runsBefore,
  runsIn,
  type Operation,
} from '../../kube/lifecycle/hooks.ts';
import { removalOf } from '../../kube/lifecycle/removal.ts';
import {
  indexObjects,
  matchObjects,
  type Comparison,
  type Deployed,
  type Pair,
  type Recreated,
  type ReportSettings,
  type Sides,
  type Skipped,
} from './comparison.ts';

function whySkipped(before: Deployed | undefined, after: Deployed, operation: Operation): string | undefined {
  const options = optionsFor(after, operation);
  if (isHelmCrd(after)) {
    const isApplied = options?.crds === 'replace' || (options?.crds === 'create' && !before);
    return isApplied ? undefined : "it is in the chart's crds/";
  }
  const hook = hookOf(after);
  if (hook && options?.runsHooks === false) return 'hooks are disabled';
  if (hook) return runsIn(hook, operation) ? undefined : `it is a ${hook.events.join(', ')} hook`;
  if (after.deployer.tool !== 'flux') return undefined;
  const isCreatedOnce = before && hasFluxPolicy(after.body, 'ssa', 'IfNotPresent');
  const policy = isCreatedOnce
    ? 'kustomize.toolkit.fluxcd.io/ssa: IfNotPresent'
    : (fluxExclusion(after.body) ?? (before && fluxExclusion(before.body)));
  return policy && `it has ${policy}`;
}

function whyForced({ before, after }: Pair, settings: ReportSettings): string | undefined {
  const { force, apply } = after.deployer;
  const type = typeOf(after.id);
  if (!force) return undefined;
  // Argo CD updates CRDs and Namespaces in place, whatever the options say.
  if (apply === 'replace') return [CRD, '/Namespace'].includes(type) ? undefined : 'it has Force=true and is replaced';
  if (droppedStoredVersions(before.body, after.body, settings.live).length > 0) {
    return 'it drops its storage version and the apply is forced';
  }
  const validate = VALIDATORS[type];
  if (!validate) return undefined;
  const update = simulateApply(type, before.body, after, settings);
  const [refused] = validate(update);
  if (refused) return `${refused.field} cannot be updated and the apply is forced`;
  const [filled] = type === '/PersistentVolumeClaim' ? claimFieldsFilledIn(update) : [];
  return filled && `its new ${filled} may differ from the live one and the apply is forced`;
}

/** Helm never deletes a CRD to run it as a hook. */
function isRecreatedHook(object: Deployed): boolean {
  return hookOf(object) !== undefined && !(object.deployer.tool === 'helm' && typeOf(object.id) === CRD);
}

/** Whether the old object is in the cluster, as far as its manifest shows. */
function isLive(object: Deployed): boolean {
  const hook = hookOf(object);
  return hook ? lingers(hook) : !isUnmanagedCrd(object);
}

const OWNER_GOES = 'what deploys it is deleted or renamed';

/** Deleting an Application or a Flux Kustomization deletes its objects, unless their new owner happens to sync first. */
function goesWithOwner({ before, after }: Pair): boolean {
  const { tool, isDeleted } = before.deployer;
  const cascades = isDeleted === true && (tool === 'argocd' || tool === 'flux');
  return cascades && before.owner !== after.owner && removalOf(before).removal !== 'stays';
}

export function predict(
  { before, after, versions = [], causes = versions, restOfCluster: rest }: Sides,
  settings: ReportSettings,
): Comparison {
  const clusterScoped = clusterScopedTypes([...before, ...after].map(({ body }) => body));
  const old = indexObjects(before, clusterScoped, settings);
  const next = indexObjects(after, clusterScoped, settings);
  const installed = new Set(before.filter(({ deployer }) => deployer.tool === 'helm').map(({ owner }) => owner));
  const operationOf = ({ deployer, owner }: Manifest): Operation =>
    deployer.tool !== 'helm' ? 'sync' : installed.has(owner) ? 'upgrade' : 'install';
  const entryOf = ({ body, owner }: Manifest): string =>
    `${objectKey(identify(body, clusterScoped, settings.namespace).id)}\n${owner}`;
  const recorded = new Set(after.filter(isInRelease).map(entryOf));
  /** Helm deletes what leaves its release, even if crds/, a hook or another deployment now has the object. */
  const isDropped = (object: Deployed): boolean =>
    isInRelease(object) && !recorded.has(entryOf(object)) && removalOf(object).removal !== 'stays';

  const skipped: Skipped[] = [];
  for (const [key, rendered] of next) {
    const was = old.get(key);
    const live = was && isLive(was) ? was : undefined;
    const object = { ...rendered, deployer: deployerFor(rendered, live?.body) };
    const operation = operationOf(object);
    const reason = whySkipped(live, object, operation);
    const hook = hookOf(object);
    next.set(key, object);
    if (live && isInRelease(live) && isHelmCrd(object) && live.owner === object.owner) {
      // Flux applies crds/ before the upgrade, so Helm reads helm.sh/resource-policy from the new copy.
      const found = reason ? live : { ...live, body: object.body };
      if (isDropped(found)) {
        old.set(key, found);
        next.delete(key);
        continue;
      }
    }
    const isEarlyHook = hook && operation === 'upgrade' && runsBefore(hook, operation);
    if (live && isDropped(live) && (reason || isEarlyHook)) {
      next.delete(key);
    } else if (reason) {
      if (!isDeepStrictEqual(was?.body, object.body)) {
        skipped.push({ before: live, after: object, rendered: was, reason });
      }
      if (live) next.set(key, live);
      else next.delete(key);
    }
  }
  for (const [key, object] of old) if (!next.has(key) && !isLive(object)) old.delete(key);

  const matches = matchObjects(old, next);
  const recreated: Recreated[] = [];
  const updated: Pair[] = [];
  for (const pair of matches.kept) {
    if (pair.before === pair.after) continue;
    const oldHook = hookOf(pair.before);
    if (oldHook && !lingers(oldHook)) continue;
    const forced = whyForced(pair, settings);
    if (isDropped(pair.before)) recreated.push({ ...pair, cause: 'owner', reason: 'it leaves its release' });
    else if (isRecreatedHook(pair.after)) recreated.push({ ...pair, cause: 'hook', reason: 'it is a hook' });
    else if (goesWithOwner(pair)) recreated.push({ ...pair, cause: 'owner', reason: OWNER_GOES });
    else if (!forced) updated.push(pair);
    // Forcing an unchanged object is what every sync has done before.
    else if (matches.changed.includes(pair)) recreated.push({ ...pair, cause: 'force', reason: forced });
  }
  const cluster = rest && {
    ...rest,
    neighbours: rest.neighbours.map((manifest) => ({
      ...manifest,
      ...identify(manifest.body, clusterScoped, settings.namespace),
    })),
  };
  return { ...matches, settings, clusterScoped, versions, causes, cluster, skipped, recreated, updated, operationOf };
}
