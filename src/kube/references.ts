// How objects name each other: what each needs, and what each offers.
import { at, listAt, mappingAt, textAt, type Mapping } from '../data/access.ts';
import { isFilledInLater } from '../data/unknown.ts';
import { typeOf, type KubeObject } from './identity.ts';
import { matchesSelector, podTemplateOf } from './pods.ts';

export interface Need {
  kind: string;
  /** Empty where any namespace will do, or where the object's own is not known. */
  namespace: string;
  name?: string | undefined;
  selector?: Mapping | undefined;
  /** What it needs of that object, such as `key password` or `port 80`. */
  part?: string | undefined;
  /** The field that holds the reference. */
  field: string;
  /** What happens while the need is not met, as a clause. */
  harm: string;
  /** Whether the referring object still works if the reference is broken. */
  isSoft: boolean;
}

export interface Offer {
  kind: string;
  namespace: string;
  name: string;
  labels: Mapping;
  /** Undefined where the manifest does not show them. */
  parts: string[] | undefined;
  source: KubeObject;
}

interface Target {
  kind: string | undefined;
  name?: unknown;
  namespace?: unknown;
  selector?: unknown;
  part?: string | undefined;
}

/** `paths` are dotted and separated by white space, and `[]` stands for the items of a list. */
type Row = [paths: string, targetsOf: (value: unknown, owner: KubeObject) => Target | Target[]];

const partOf = (label: string, value: unknown): string | undefined =>
  typeof value === 'string' || typeof value === 'number' ? `${label} ${value}` : undefined;

/** A reference of the usual shape. `kind` is what it names unless it says otherwise. */
const objectRef = (kind?: string) => (ref: unknown) => ({
  kind: textAt(ref, 'kind') ?? kind,
  name: at(ref, 'name'),
  namespace: at(ref, 'namespace'),
});
const named = (kind: string) => (name: unknown) => ({ kind, name });

/** A ConfigMap or Secret, and the keys that are read from it. */
function dataRef(kind: string) {
  return (ref: unknown): Target[] => {
    const keys = [ref, ...listAt(ref, 'items')].flatMap((item) => partOf('key', at(item, 'key')) ?? []);
    const name = at(ref, 'name') ?? at(ref, 'secretName');
    return at(ref, 'optional') === true ? [] : (keys[0] ? keys : [undefined]).map((part) => ({ kind, name, part }));
  };
}

function serviceRef(ref: unknown): Target {
  const port = at(ref, 'port', 'number') ?? at(ref, 'port', 'name') ?? at(ref, 'port');
  return { ...objectRef('Service')(ref), part: partOf('port', port) };
}

/** A reference to a kind whose `Cluster` twin is in no namespace. */
function scopedRef(usual: string) {
  return (ref: unknown): Target => {
    const kind = textAt(ref, 'kind') ?? usual;
    // An issuer of another group, such as a cloud's, may have the same kind.
    const isForeign = (textAt(ref, 'group') || 'cert-manager.io') !== 'cert-manager.io';
    const namespace = kind.startsWith('Cluster') ? '' : undefined;
    return { kind: isForeign ? undefined : kind, name: at(ref, 'name'), namespace };
  };
}

function parentRef(ref: unknown): Target[] {
  const parent = objectRef('Gateway')(ref);
  return parent.kind === 'Gateway' ? [{ ...parent, part: partOf('listener', at(ref, 'sectionName')) }] : [];
}

function issuersIn(annotations: unknown): Target[] {
  const [name, kind, group] = ['', '-kind', '-group'].map((end) => at(annotations, `cert-manager.io/issuer${end}`));
  const shared = { kind: 'ClusterIssuer', name: at(annotations, 'cert-manager.io/cluster-issuer') };
  return [{ name, kind, group }, shared].map(scopedRef('Issuer'));
}

function scraped(kind: string, endpoints: string) {
  return (spec: unknown): Target[] =>
    listAt(spec, endpoints).map((endpoint) => ({
      kind,
      selector: at(spec, 'selector'),
      namespace: Object.keys(mappingAt(spec, 'namespaceSelector')).length > 0 ? '' : undefined,
      part: partOf('port', at(endpoint, 'port')),
    }));
}

const inContainers = (path: string): string => `containers[].${path} initContainers[].${path}`;

const IN_PODS: Row[] = [
  [inContainers('envFrom[].secretRef'), dataRef('Secret')],
  [inContainers('envFrom[].configMapRef'), dataRef('ConfigMap')],
  [inContainers('env[].valueFrom.secretKeyRef'), dataRef('Secret')],
  [inContainers('env[].valueFrom.configMapKeyRef'), dataRef('ConfigMap')],
  ['volumes[].secret volumes[].projected.sources[].secret', dataRef('Secret')],
  ['volumes[].configMap volumes[].projected.sources[].configMap', dataRef('ConfigMap')],
  ['volumes[].persistentVolumeClaim.claimName', named('PersistentVolumeClaim')],
  ['serviceAccountName', named('ServiceAccount')],
  ['priorityClassName', named('PriorityClass')],
];

const NO_TRAFFIC = 'it has nowhere to send requests';
const NO_CERTIFICATE = 'its certificate is not issued or renewed';

/** The references of each type of object, what a broken one does, and whether the object still works without it. */
const REFERENCES: [types: RegExp, rows: Row[], harm: string, isSoft?: boolean][] = [
  [
    /^networking\.k8s\.io\/Ingress$/,
    [['spec.defaultBackend.service spec.rules[].http.paths[].backend.service', serviceRef]],
    NO_TRAFFIC,
  ],
  [/^gateway\.networking\.k8s\.io\/\w+Route$/, [['spec.rules[].backendRefs[]', serviceRef]], NO_TRAFFIC],
  [/^gateway\.networking\.k8s\.io\/\w+Route$/, [['spec.parentRefs[]', parentRef]], 'it gets no requests from there'],
  [/^cert-manager\.io\/Certificate$/, [['spec.issuerRef', scopedRef('Issuer')]], NO_CERTIFICATE],
  [/networking\.k8s\.io\/(Ingress|Gateway)$/, [['metadata.annotations', issuersIn]], NO_CERTIFICATE],
  [
    /^external-secrets\.io\/ExternalSecret$/,
    [['spec.secretStoreRef', scopedRef('SecretStore')]],
    'its Secret is not made or refreshed',
  ],
  [/^traefik\.[\w.]+\/IngressRoute/, [['spec.routes[].services[]', serviceRef]], NO_TRAFFIC],
  [/^route\.openshift\.io\/Route$/, [['spec.to', serviceRef]], NO_TRAFFIC],
  [
    /WebhookConfiguration$|\/APIService$|\/CustomResourceDefinition$/,
    [
      [
        'webhooks[].clientConfig.service spec.service spec.conversion.webhook.clientConfig.service',
        (ref) => serviceRef({ port: 443, ...mappingAt(ref) }),
      ],
      [
        'metadata.annotations',
        (annotations) => {
          const [namespace, name] = textAt(annotations, 'cert-manager.io/inject-ca-from')?.split('/') ?? [];
          return { kind: 'Certificate', namespace, name };
        },
      ],
    ],
    'the API server cannot call it',
  ],
  [
    /^\/Service$/,
    [
      [
        'spec',
        (spec) =>
          listAt(spec, 'ports').map((port) => ({
            kind: 'Pod',
            selector: Object.keys(mappingAt(spec, 'selector')).length > 0 && { matchLabels: at(spec, 'selector') },
            part: partOf('port', textAt(port, 'targetPort')),
          })),
      ],
    ],
    'it has no endpoints',
    true,
  ],
  [
    /^policy\/PodDisruptionBudget$/,
    [['spec.selector', (selector) => ({ kind: 'Pod', selector })]],
    'it protects nothing',
    true,
  ],
  [/\/ServiceMonitor$/, [['spec', scraped('Service', 'endpoints')]], 'it scrapes nothing', true],
  [/\/PodMonitor$/, [['spec', scraped('Pod', 'podMetricsEndpoints')]], 'it scrapes nothing', true],
  [/^autoscaling\/HorizontalPodAutoscaler$/, [['spec.scaleTargetRef', objectRef()]], 'it scales nothing', true],
  [/^\/PersistentVolumeClaim$/, [['spec.storageClassName', named('StorageClass')]], 'it gets no new volume', true],
  [
    /^rbac\.authorization\.k8s\.io\/\w+Binding$/,
    [
      ['roleRef', objectRef()],
      ['subjects[]', (subject) => (at(subject, 'kind') === 'ServiceAccount' ? objectRef()(subject) : [])],
    ],
    'it grants nothing',
    true,
  ],
  [
    /\.toolkit\.fluxcd\.io\/(Kustomization|HelmRelease|HelmChart)$/,
    [
      ['spec.dependsOn[]', (ref, { id }) => objectRef(id.kind)(ref)],
      ['spec.sourceRef spec.chartRef spec.chart.spec.sourceRef', objectRef()],
    ],
    'Flux waits for it, and deploys nothing',
  ],
  [
    /^argoproj\.io\/Application$/,
    [['spec.project', (name) => ({ kind: 'AppProject', name, namespace: '' })]],
    'Argo CD does not sync it',
  ],
];

/** What a cluster, Flux's bootstrap or Argo CD's installation makes by itself, by kind and name. */
const GIVEN =
  /^(ServiceAccount default|ConfigMap (kube-root-ca|openshift-service-ca)\.crt|Service kubernetes|\w*Role (system:.*|extension-apiserver-authentication-reader)|PriorityClass system-.*|AppProject default|\w+ flux-system)$/;

function valuesAt(value: unknown, [step, ...rest]: readonly string[]): unknown[] {
  if (value === undefined || value === null) return [];
  if (step === undefined) return [value];
  const children = step.endsWith('[]') ? listAt(value, step.slice(0, -2)) : [at(value, step)];
  return children.flatMap((child) => valuesAt(child, rest));
}

function needsIn(root: unknown, rows: readonly Row[], owner: KubeObject, harm: string, isSoft = false): Need[] {
  return rows.flatMap(([paths, targetsOf]) =>
    paths.split(' ').flatMap((path) =>
      valuesAt(root, path.split('.'))
        .flatMap((value) => targetsOf(value, owner))
        .flatMap(({ kind, part, ...target }): Need[] => {
          const [name, namespace] = [textAt(target.name), textAt(target.namespace) ?? owner.id.namespace];
          const selector = target.selector ? mappingAt(target.selector) : undefined;
          const isOpen = isFilledInLater(JSON.stringify([name, namespace, part, selector]));
          if (!kind || !(name || selector) || isOpen || GIVEN.test(`${kind} ${name}`)) return [];
          return [{ kind, name, namespace, selector, part, field: path.replaceAll('[]', ''), harm, isSoft }];
        }),
    ),
  );
}

export function needsOf(object: KubeObject): Need[] {
  const type = typeOf(object.id);
  return [
    ...needsIn(podTemplateOf(object)?.spec, IN_PODS, object, 'its pods cannot start'),
    ...REFERENCES.flatMap(([types, rows, harm, isSoft]) =>
      types.test(type) ? needsIn(object.body, rows, object, harm, isSoft) : [],
    ),
  ];
}

function keysIn(...mappings: unknown[]): string[] | undefined {
  const keys = mappings.flatMap((mapping) => Object.keys(mappingAt(mapping)));
  // An object written without data is assumed to be filled in by a controller, so its keys are unknown.
  return keys.length > 0 ? keys.map((key) => `key ${key}`) : undefined;
}

function portsIn(ports: readonly unknown[]): string[] {
  return ports.flatMap((port) => ['port', 'name'].flatMap((key) => partOf('port', at(port, key)) ?? []));
}

function keysOfExternalSecret(spec: unknown): string[] | undefined {
  const template = mappingAt(spec, 'target', 'template');
  if (template.templateFrom || template.mergePolicy === 'Merge') return undefined;
  const fetched = listAt(spec, 'data').map((item) => [textAt(item, 'secretKey'), true]);
  return keysIn(template.data) ?? (at(spec, 'dataFrom') ? undefined : keysIn(Object.fromEntries(fetched)));
}

/** The kinds from which a controller makes a Secret, with its name if that is not their own, and its keys. */
export const SECRET_MAKERS = new Map<
  string,
  (spec: unknown) => [name: string | undefined, parts?: string[] | undefined]
>([
  ['ExternalSecret', (spec) => [textAt(spec, 'target', 'name'), keysOfExternalSecret(spec)]],
  ['SealedSecret', (spec) => [undefined, keysIn(at(spec, 'encryptedData'), at(spec, 'template', 'data'))]],
  ['Certificate', (spec) => [textAt(spec, 'secretName')]],
]);

function partsOf({ id, body }: KubeObject): string[] | undefined {
  if (id.kind === 'Gateway') {
    return listAt(body, 'spec', 'listeners').flatMap((listener) => partOf('listener', at(listener, 'name')) ?? []);
  }
  if (typeOf(id) === '/Service') {
    return at(body, 'spec', 'type') === 'ExternalName' ? undefined : portsIn(listAt(body, 'spec', 'ports'));
  }
  return /^\/(Secret|ConfigMap)$/.test(typeOf(id)) ? keysIn(body.data, body.stringData, body.binaryData) : undefined;
}

/** The object itself, and the pods or the Secret that are made from it. */
export function offersOf(source: KubeObject): Offer[] {
  const { id, body } = source;
  // No route can name Istio's own kind of Gateway.
  if (typeOf(id) === 'networking.istio.io/Gateway') return [];
  const own: Offer = { ...id, labels: mappingAt(body, 'metadata', 'labels'), parts: partsOf(source), source };
  const pod = podTemplateOf(source);
  if (pod) {
    const ports = valuesAt(pod.spec, ['containers[]', 'ports[]']).concat(
      valuesAt(pod.spec, ['initContainers[]', 'ports[]']),
    );
    const pods = { ...own, kind: 'Pod', labels: mappingAt(pod, 'metadata', 'labels'), parts: portsIn(ports) };
    return id.kind === 'Pod' ? [pods] : [own, pods];
  }
  const secret = SECRET_MAKERS.get(id.kind)?.(body.spec);
  return secret ? [own, { ...own, kind: 'Secret', name: secret[0] || id.name, parts: secret[1] }] : [own];
}

export function mayShareNamespace(a: { namespace: string }, b: { namespace: string }): boolean {
  return a.namespace === b.namespace || [a, b].some(({ namespace }) => !namespace || isFilledInLater(namespace));
}

/** Whether the offer is the object that the need names, even if it lacks the needed key or port. */
export function isNamedBy(offer: Offer, need: Need): boolean {
  if (offer.kind !== need.kind || !mayShareNamespace(offer, need)) return false;
  return need.selector ? matchesSelector(need.selector, offer.labels) : offer.name === need.name;
}

export function meets(offer: Offer, need: Need): boolean {
  const hasPart = !need.part || !offer.parts || offer.parts.includes(need.part) || offer.parts.some(isFilledInLater);
  return hasPart && isNamedBy(offer, need);
}

/** The kinds that some reference can name, so that losing one can break something. */
export const NAMED_KINDS =
  /^(Secret|ConfigMap|PersistentVolumeClaim|ServiceAccount|PriorityClass|StorageClass|Service|Pod|Certificate|(Cluster)?Role|Kustomization|Helm(Release|Chart|Repository)|(Git|OCI)Repository|Bucket|AppProject|Gateway|(Cluster)?(Issuer|SecretStore))$/;

/** A cluster has few of these and many users of each. They often come from the repository of a platform team. */
export const SHARED_KINDS = /^(Gateway|(Cluster)?(Issuer|SecretStore))$/;
