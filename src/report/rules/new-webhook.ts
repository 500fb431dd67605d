import { truncate, unique } from '../../base/collections.ts';
import { listAt, textAt, textsAt } from '../../data/access.ts';
import { crdVersions } from '../../kube/crd.ts';
import { warningOn, type Finding } from '../../kube/finding.ts';
import { CRD, typeOf, type KubeObject } from '../../kube/identity.ts';
import { arrivals, isSensitive, type Rule } from '../compare/comparison.ts';

const REMEDY = 'Unless its failurePolicy is Ignore, those requests fail whenever the webhook is down.';

function webhooksOf({ id, body }: KubeObject): unknown[] {
  return id.group === 'admissionregistration.k8s.io' ? listAt(body, 'webhooks') : [];
}

function resourcesOf(webhook: unknown): string[] {
  return unique(listAt(webhook, 'rules').flatMap((rule) => textsAt(rule, 'resources')));
}

function covers(pattern: string, resource: string): boolean {
  const [wanted, held] = [resource.split('/'), pattern.split('/')];
  return (
    pattern === '*/*' ||
    (held.length === wanted.length && held.every((part, index) => part === '*' || part === wanted[index]))
  );
}

function policyOf(webhook: unknown): string {
  return textAt(webhook, 'failurePolicy') ?? 'Fail';
}

function converts(object: KubeObject | undefined): boolean {
  return (
    object !== undefined &&
    typeOf(object.id) === CRD &&
    crdVersions(object.body).length > 1 &&
    textAt(object.body, 'spec', 'conversion', 'strategy') === 'Webhook'
  );
}

/** Whether the webhook gains only kinds that this change brings, of which no object exists yet. */
function gainsOnlyNewKinds(webhook: unknown, gained: readonly string[], added: readonly KubeObject[]): boolean {
  const names = listAt(webhook, 'rules').flatMap((rule) =>
    textsAt(rule, 'resources')
      .filter((resource) => gained.includes(resource))
      .flatMap((resource) => textsAt(rule, 'apiGroups').map((group) => `${resource.split('/')[0]}.${group}`)),
  );
  return names.length > 0 && names.every((name) => added.some(({ id }) => typeOf(id) === CRD && id.name === name));
}

export const newWebhook: Rule = (comparison) => {
  const keyOf = ({ id }: KubeObject, webhook: unknown): string => `${id.kind} ${textAt(webhook, 'name')}`;
  const known = new Map(
    comparison.before.flatMap((object) => webhooksOf(object).map((webhook) => [keyOf(object, webhook), webhook])),
  );
  return arrivals(comparison).flatMap(({ before, after }): Finding[] => {
    const finding = (what: string): Finding => warningOn(after.id, 'new-webhook', what, REMEDY);
    if (converts(after) && !converts(before)) {
      const remedy = 'Reading its objects in another version fails whenever the webhook is down.';
      return [{ ...finding('converts its versions through a webhook'), remedy }];
    }
    const findings = webhooksOf(after).flatMap((webhook) => {
      const [name, policy] = [textAt(webhook, 'name'), policyOf(webhook)];
      const own = before && webhooksOf(before).find((webhook) => textAt(webhook, 'name') === name);
      const old = own ?? known.get(keyOf(after, webhook));
      const gained = resourcesOf(webhook).filter((resource) => !resourcesOf(old).some((had) => covers(had, resource)));
      // A validating webhook that is ignored when it is down can neither stop requests by failing nor change objects.
      const isIgnored = policy === 'Ignore' && after.id.kind === 'ValidatingWebhookConfiguration';
      const isMild = isIgnored || gainsOnlyNewKinds(webhook, gained, comparison.added);
      const reaching = (what: string): Finding[] => {
        const found = finding(`${what} ${truncate(gained)} (failurePolicy ${policy})`);
        return [isMild ? { ...found, severity: 'note', remedy: undefined } : found];
      };
      if (!old) return reaching(`adds the webhook ${name} on`);
      if (gained.length > 0) return reaching(`extends the webhook ${name} to`);
      return policy === 'Fail' && policyOf(old) !== policy
        ? [finding(`gives the webhook ${name} failurePolicy Fail`)]
        : [];
    });
    return findings.length > 0 && isSensitive({ before, after }) ? [finding('adds or extends a webhook')] : findings;
  });
};
