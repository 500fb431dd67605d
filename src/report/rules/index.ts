import type { Rule } from '../compare/comparison.ts';
import { apiRemoved } from './api-removed.ts';
import { appProject } from './app-project.ts';
import { cannotApply } from './cannot-apply.ts';
import { crdBreaking } from './crd-breaking.ts';
import { crdVersionDropped } from './crd-version-dropped.ts';
import { crdsSkipped } from './crds-skipped.ts';
import { dataLoss } from './data-loss.ts';
import { downgrade } from './downgrade.ts';
import { exposed } from './exposed.ts';
import { floatingImage } from './floating-image.ts';
import { hookOrder } from './hook-order.ts';
import { imageRegistry } from './image-registry.ts';
import { immutableField } from './immutable-field.ts';
import { invalidObject } from './invalid-object.ts';
import { unlessOldFault } from './old-faults.ts';
import { newWebhook } from './new-webhook.ts';
import { notApplied } from './not-applied.ts';
import { ownership } from './ownership.ts';
import { podSecurity } from './pod-security.ts';
import { newPolicies } from './policies.ts';
import { privileged } from './privileged.ts';
import { rbacAggregation } from './rbac-aggregation.ts';
import { rbacBindings, rbacUnbound } from './rbac-bindings.ts';
import { rbacRoles } from './rbac-roles.ts';
import { recreated } from './recreated.ts';
import { brokenReferences } from './references.ts';
import { removed } from './removed.ts';
import { sharedObject } from './shared-object.ts';
import { storedState } from './state.ts';
import { switchedOff } from './switched-off.ts';
import { tooLarge } from './too-large.ts';
import { versionJump } from './version-jump.ts';

/** Within one severity, findings appear in this order. */
export const RULES: readonly Rule[] = [
  dataLoss,
  brokenReferences,
  removed,
  ownership,
  sharedObject,
  appProject,
  podSecurity,
  crdsSkipped,
  hookOrder,
  recreated,
  immutableField,
  crdVersionDropped,
  unlessOldFault(tooLarge),
  invalidObject,
  cannotApply,
  storedState,
  unlessOldFault(apiRemoved),
  downgrade,
  crdBreaking,
  exposed,
  imageRegistry,
  switchedOff,
  privileged,
  newWebhook,
  newPolicies,
  rbacRoles,
  rbacBindings,
  rbacAggregation,
  rbacUnbound,
  floatingImage,
  notApplied,
  versionJump,
];
