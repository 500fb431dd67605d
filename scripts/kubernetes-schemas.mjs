// Derives a compact table of Kubernetes' field types from the declarations of kubernetes-models, which are generated
// from its OpenAPI. The package's own validators take megabytes, and are stricter than the API server.
import fs from 'node:fs';
import path from 'node:path';

export const SCHEMA_PACKAGES = ['node_modules/kubernetes-models', 'node_modules/@kubernetes-models/apimachinery'];

/** The Kubernetes minor version that the installed package describes. The package does not state it. */
const KUBE_VERSION = 36;

/** Types with a JSON form of their own. An empty schema takes any value. */
const SPECIAL = {
  string: { type: 'string' },
  number: { type: 'integer' },
  boolean: { type: 'boolean' },
  IntOrString: { 'x-kubernetes-int-or-string': true },
  Quantity: { type: 'quantity' },
  Time: { type: 'string' },
  MicroTime: { type: 'string' },
  FieldsV1: {},
  RawExtension: {},
  // A CRD's schema is most of a large manifest, so it is not walked.
  JSONSchemaProps: {},
  any: {},
};

/** Fields that OpenAPI requires, but that the API server defaults or accepts at their zero value. */
const OPTIONAL = {
  ControllerRevision: ['revision'],
  CSIDriver: ['spec'],
  CSINode: ['spec'],
  CSINodeSpec: ['drivers'],
  CustomResourceDefinitionVersion: ['served', 'storage'],
  DeviceClass: ['spec'],
  EndpointSlice: ['endpoints'],
  HTTPHeader: ['value'],
  ISCSIPersistentVolumeSource: ['lun'],
  ISCSIVolumeSource: ['lun'],
  LimitRangeSpec: ['limits'],
  PodFailurePolicy: ['rules'],
  PodFailurePolicyOnPodConditionsPattern: ['status'],
  PreferredSchedulingTerm: ['preference'],
  PriorityClass: ['value'],
  ResourceClaim: ['spec'],
  ResourceClaimTemplate: ['spec'],
  ResourceClaimTemplateSpec: ['spec'],
  RoleRef: ['apiGroup'],
  ScaleIOPersistentVolumeSource: ['secretRef'],
  ScaleIOVolumeSource: ['secretRef'],
  SleepAction: ['seconds'],
  Sysctl: ['value'],
  TokenRequest: ['audience'],
};

/** Fields that the API server requires, though OpenAPI does not. */
const REQUIRED = { Container: ['image'] };

/** Fields that only older releases have. */
const FORMER = {
  ObjectMeta: ['clusterName'],
  PodResourceClaim: ['source'],
  PodSpec: ['workloadRef'],
  ServiceSpec: ['topologyKeys'],
  VolumeResourceRequirements: ['claims'],
};

/** The fields that identify a list's items, which the declarations omit. `unique` lists are also validated. */
const LIST_KEYS = {
  'Container.env': { keys: ['name'] },
  'Container.ports': { keys: ['containerPort', 'protocol'] },
  'Container.volumeMounts': { keys: ['mountPath'], unique: true },
  'PodSpec.containers': { keys: ['name'], unique: true },
  'PodSpec.hostAliases': { keys: ['ip'] },
  'PodSpec.imagePullSecrets': { keys: ['name'] },
  'PodSpec.initContainers': { keys: ['name'], unique: true },
  'PodSpec.volumes': { keys: ['name'], unique: true },
  'ServiceSpec.ports': { keys: ['port', 'protocol'], unique: true },
};

/** Kinds that are never applied from a manifest. */
const NOT_APPLIED = /(List|Review|Event)$|^(Binding|ComponentStatus|Eviction|Node|ResourceSlice|Scale|TokenRequest)$/;

function readDeclaration(file) {
  const text = fs.readFileSync(`${file}.d.ts`, 'utf8').replace(/^\s*\/\*\*[^]*?^\s*\*\/$/gm, '');
  const body = /^export interface \w+[^{]*\{$([^]*?)^\}/m.exec(text)?.[1] ?? '';
  const matches = [...body.matchAll(/^ {4}"([^"]+)"(\??): ((?:Array<)?\{$[^]*?^ {4}\}>?|.*);$/gm)];
  // A field that is skipped here would be reported as unknown.
  if (matches.length !== body.split('\n    "').length - 1) {
    throw new Error(`${file} has a field that is not understood.`);
  }
  const fields = matches.map(([, name, optional, type]) => ({
    name,
    isRequired: !optional,
    type: type.replace(/\s+/g, ' '),
  }));
  const imports = [...text.matchAll(/^import \{ (\w+) \} from "(.*?)(?:\.js)?";/gm)].map(([, name, from]) => [
    name,
    from.startsWith('.') ? path.join(path.dirname(file), from) : path.join('node_modules', from),
  ]);
  return { fields, imports: new Map(imports) };
}

export function kubernetesSchemas() {
  const types = { ...SPECIAL };
  const names = new Map();

  function schemaOf(type, imports) {
    const [, item] = /^Array<(.*)>$/.exec(type) ?? [];
    if (item) return { type: 'array', items: schemaOf(item, imports) };
    const [, value] = /^\{ \[key: string\]: (.*); \}$/.exec(type) ?? [];
    if (value) return { type: 'object', additionalProperties: schemaOf(value, imports) };
    // A StatefulSet's claim templates are declared inline, as claims whose apiVersion and kind are optional.
    if (type.startsWith('{ "apiVersion"?:') && type.includes('PersistentVolumeClaimSpec')) {
      return define(path.join(SCHEMA_PACKAGES[0], 'v1/PersistentVolumeClaim'));
    }
    if (type.startsWith('"')) return 'string';
    if (Object.hasOwn(SPECIAL, type)) return type;
    if (!imports.has(type)) throw new Error(`kubernetes-models declares a type that is not understood: ${type}`);
    return define(imports.get(type));
  }

  /** Adds the type that a file declares to the table, and returns its name there. */
  function define(file) {
    const base = path.basename(file);
    if (Object.hasOwn(SPECIAL, base)) return base;
    if (names.has(file)) return names.get(file);
    const name = Object.hasOwn(types, base) ? `${base}${names.size}` : base;
    names.set(file, name);
    const properties = Object.fromEntries((FORMER[base] ?? []).map((field) => [field, 'any']));
    const required = [...(REQUIRED[base] ?? [])];
    types[name] = { type: 'object', properties, required };

    const { fields, imports } = readDeclaration(file);
    if (fields.length === 0) types[name] = {};
    const isKind = fields.some((field) => field.name === 'apiVersion' && field.type.startsWith('"'));
    for (const field of fields) {
      // The API server discards the status of an applied object.
      const schema = isKind && field.name === 'status' ? 'any' : schemaOf(field.type, imports);
      const listKeys = LIST_KEYS[`${base}.${field.name}`];
      properties[field.name] = listKeys ? { ...schema, ...listKeys } : schema;
      const isTypeMeta = isKind && ['apiVersion', 'kind'].includes(field.name);
      if (field.isRequired && !isTypeMeta && !OPTIONAL[base]?.includes(field.name)) required.push(field.name);
    }
    return name;
  }

  const kinds = {};
  const [root] = SCHEMA_PACKAGES;
  for (const entry of fs.readdirSync(root, { recursive: true }).sort()) {
    const [, group = '', version, kind] =
      /^(?:([\w.]+)\/)?(v\d+)\/([A-Z]\w+)\.d\.ts$/.exec(entry.replaceAll(path.sep, '/')) ?? [];
    if (!kind || NOT_APPLIED.test(kind)) continue;
    const file = path.join(root, group, version, kind);
    const apiVersion = readDeclaration(file).fields.find(({ name }) => name === 'apiVersion')?.type;
    if (apiVersion?.startsWith('"')) kinds[`${JSON.parse(apiVersion)}/${kind}`] = define(file);
  }
  return { kubeVersion: KUBE_VERSION, kinds, types };
}
