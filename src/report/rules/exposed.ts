import { truncate } from '../../base/collections.ts';
import { at, listAt, mappingAt, textAt, textsAt } from '../../data/access.ts';
import { warningOn, type Finding } from '../../kube/finding.ts';
import { typeOf } from '../../kube/identity.ts';
import { arrivals, isSensitive, type Comparison, type Deployed, type Pair, type Rule } from '../compare/comparison.ts';

const REMEDY = 'If you did not ask for this, turn it off with a value or a patch.';
const ANY_HOST = 'any host';

/** The annotations that keep a cloud's load balancer off the internet, with the values that do so. */
const INTERNAL: Record<string, RegExp> = {
  'service.beta.kubernetes.io/aws-load-balancer-internal': /^(?!false$)./,
  'service.beta.kubernetes.io/aws-load-balancer-scheme': /^internal$/,
  'service.beta.kubernetes.io/azure-load-balancer-internal': /^true$/,
  'service.beta.kubernetes.io/oci-load-balancer-internal': /^true$/,
  'service.beta.kubernetes.io/openstack-internal-load-balancer': /^true$/,
  'networking.gke.io/load-balancer-type': /^internal$/i,
  'cloud.google.com/load-balancer-type': /^internal$/i,
};

const SOURCE_RANGES = [
  'service.beta.kubernetes.io/load-balancer-source-ranges',
  'nginx.ingress.kubernetes.io/whitelist-source-range',
  'nginx.ingress.kubernetes.io/allowlist-source-range',
  'alb.ingress.kubernetes.io/inbound-cidrs',
];

const annotationOf = ({ body }: Deployed, name: string): string => textAt(body, 'metadata', 'annotations', name) ?? '';

function internalBy(service: Deployed): string | undefined {
  return Object.entries(INTERNAL).find(([name, value]) => value.test(annotationOf(service, name)))?.[0];
}

function limitsSources(object: Deployed): boolean {
  const ranges = [
    ...textsAt(object.body, 'spec', 'loadBalancerSourceRanges'),
    ...SOURCE_RANGES.flatMap((name) => annotationOf(object, name).split(',')),
  ].flatMap((range) => range.trim() || []);
  return ranges.length > 0 && !ranges.some((range) => range.endsWith('/0'));
}

/** How a Service is reached, from the narrowest way to the widest. */
const REACHES = ['ClusterIP', 'NodePort', 'LoadBalancer'];

function reachOf({ body }: Deployed): number {
  return Math.max(0, REACHES.indexOf(textAt(body, 'spec', 'type') ?? ''));
}

const hasExternalIps = ({ body }: Deployed): boolean => listAt(body, 'spec', 'externalIPs').length > 0;

function portsOf({ body }: Deployed): string[] {
  return listAt(body, 'spec', 'ports').map(
    (port) => `${String(at(port, 'port'))}/${textAt(port, 'protocol') ?? 'TCP'}`,
  );
}

interface Exposure {
  what: string;
  field: string;
}

function ofService(before: Deployed | undefined, after: Deployed, isShown: boolean): Exposure | undefined {
  const reach = reachOf(after);
  const outside = 'reachable from outside the cluster';
  if (reach > (before ? reachOf(before) : 0)) {
    const type = `${internalBy(after) ? 'an internal' : 'a'} ${REACHES[reach]}`;
    const what = before ? `turns from ${REACHES[reachOf(before)]} into ${type}` : `is new, and ${type}`;
    return { what: `${what}, which is ${outside}`, field: 'spec.type' };
  }
  if (hasExternalIps(after) && !(before && hasExternalIps(before))) {
    return { what: `gets external IPs, which are ${outside}`, field: 'spec.externalIPs' };
  }
  if (!before || (reach === 0 && !hasExternalIps(after))) return undefined;
  if (REACHES[reach] === 'LoadBalancer' && internalBy(before) && !internalBy(after)) {
    return { what: `is no longer kept internal by ${internalBy(before)}`, field: 'metadata.annotations' };
  }
  if (REACHES[reach] === 'LoadBalancer' && limitsSources(before) && !limitsSources(after)) {
    return { what: 'no longer limits the addresses that may connect', field: 'spec.loadBalancerSourceRanges' };
  }
  const opened = portsOf(after).filter((port) => !portsOf(before).includes(port));
  const what = `opens ${isShown ? truncate(opened) : 'another port'} to the outside of the cluster`;
  return opened.length > 0 ? { what, field: 'spec.ports' } : undefined;
}

/** The hosts for which an Ingress or a route takes traffic from outside. Other objects have none. */
function hostsOf({ id, body }: Deployed): string[] {
  const spec = mappingAt(body, 'spec');
  if (typeOf(id) === 'networking.k8s.io/Ingress') {
    const hosts = listAt(spec, 'rules').map((rule) => textAt(rule, 'host') || ANY_HOST);
    return hosts.length === 0 && (spec.defaultBackend ?? spec.backend) ? [ANY_HOST] : hosts;
  }
  if (typeOf(id) === 'route.openshift.io/Route') return [textAt(spec, 'host') || 'a generated host'];
  if (id.group === 'gateway.networking.k8s.io' && id.kind.endsWith('Route')) {
    // A route whose parent is a Service belongs to a mesh.
    if (listAt(spec, 'parentRefs').every((parent) => textAt(parent, 'kind') === 'Service')) return [];
    return listAt(spec, 'hostnames').length > 0 ? textsAt(spec, 'hostnames') : ["its Gateway's hosts"];
  }
  if (/^traefik\.(io|containo\.us)$/.test(id.group) && id.kind.startsWith('IngressRoute')) {
    // Traefik's chart does not publish the entry point of its dashboard.
    if (textsAt(spec, 'entryPoints').join() === 'traefik') return [];
    return listAt(spec, 'routes').map((route) => textAt(route, 'match') ?? ANY_HOST);
  }
  return [];
}

function ofRoute(
  before: Deployed | undefined,
  after: Deployed,
  gone: readonly Deployed[],
  isShown: boolean,
): Exposure | undefined {
  const [hosts, had] = [hostsOf(after), before ? hostsOf(before) : []];
  if (hosts.length === 0) return undefined;
  if (before && had.length > 0) {
    if (hosts.includes(ANY_HOST) && !had.includes(ANY_HOST)) {
      return { what: 'now answers for any host', field: 'spec.rules' };
    }
    return limitsSources(before) && !limitsSources(after)
      ? { what: 'no longer limits the addresses that may connect', field: 'metadata.annotations' }
      : undefined;
  }
  const fresh = hosts.filter((host) => !gone.some((old) => hostsOf(old).includes(host)));
  const what = `${before ? 'now' : 'is new, and'} takes traffic from outside the cluster${isShown ? ` for ${truncate(fresh, 3)}` : ''}`;
  return fresh.length > 0 ? { what, field: 'spec' } : undefined;
}

/** The object whose address a new one takes over, so that a rename or a move is judged as a change. */
function predecessorOf(object: Deployed, { removed, changed }: Comparison): Deployed | undefined {
  const retreats = ({ before, after }: Pair) =>
    reachOf(after) < reachOf(before) || hostsOf(after).length < hostsOf(before).length;
  const givers = [...removed, ...changed.filter(retreats).map(({ before }) => before)];
  const addresses = typeOf(object.id) === '/Service' ? portsOf : hostsOf;
  const own = addresses(object);
  return givers
    .filter((old) => typeOf(old.id) === typeOf(object.id) && own.length > 0)
    .filter((old) => own.every((address) => addresses(old).includes(address)))
    .toSorted((a, b) => reachOf(b) - reachOf(a))[0];
}

export const exposed: Rule = (comparison) => {
  // Whoever installs an addon for the first time has no earlier behaviour to rely on.
  if (comparison.before.length === 0) return [];
  return arrivals(comparison).flatMap((pair): Finding[] => {
    const { after } = pair;
    const isOpened = !pair.before || reachOf(after) > reachOf(pair.before);
    const before = (isOpened ? predecessorOf(after, comparison) : undefined) ?? pair.before;
    const isShown = !isSensitive({ before, after });
    const exposure =
      typeOf(after.id) === '/Service'
        ? ofService(before, after, isShown)
        : ofRoute(before, after, comparison.removed, isShown);
    return exposure ? [warningOn(after.id, 'exposed', exposure.what, REMEDY, exposure.field)] : [];
  });
};
