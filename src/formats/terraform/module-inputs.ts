// The charts that a `module` block names in its arguments, where the module's own code is not in this project.
import { byText, compact } from '../../base/collections.ts';
import { isMapping } from '../../data/access.ts';
import { isUnknown } from '../../data/unknown.ts';
import type { Attribute, Block, Expression } from '../../hcl/syntax.ts';
import { leftOut, unevaluated, type Deployment } from '../../model/deployment.ts';
import { unsupportedRemote } from '../../sources/remote.ts';
import { SKIP, type SkipReason } from '../../sources/skip-reasons.ts';
import { sha256 } from '../../system/cache.ts';
import { basename } from '../../tree/paths.ts';
import { addressOf } from './blocks.ts';
import type { Evaluator } from './evaluate.ts';
import { ofRelease, releaseDeployment } from './helm-release.ts';
import { sourceOf } from './module.ts';
import { codeOf, unknownParts } from './opaque.ts';
import { memberAt, resolve } from './resolve.ts';
import { asText } from './values.ts';
import { traceVersion, versionOf, type Installed } from './version.ts';

type Row = [repository: string, chart: string, namespace: string, release?: string];

/** The charts that aws-ia/eks-blueprints-addons installs for an input such as `argocd = { chart_version = "7.0.0" }`. */
const EKS_BLUEPRINTS: Record<string, Row> = {
  argo_rollouts: ['https://argoproj.github.io/argo-helm', 'argo-rollouts', 'argo-rollouts'],
  argo_workflows: ['https://argoproj.github.io/argo-helm', 'argo-workflows', 'argo-workflows'],
  argocd: ['https://argoproj.github.io/argo-helm', 'argo-cd', 'argocd'],
  argo_events: ['https://argoproj.github.io/argo-helm', 'argo-events', 'argo-events'],
  aws_cloudwatch_metrics: ['https://aws.github.io/eks-charts', 'aws-cloudwatch-metrics', 'amazon-cloudwatch'],
  aws_efs_csi_driver: ['https://kubernetes-sigs.github.io/aws-efs-csi-driver/', 'aws-efs-csi-driver', 'kube-system'],
  aws_for_fluentbit: ['https://aws.github.io/eks-charts', 'aws-for-fluent-bit', 'kube-system'],
  aws_fsx_csi_driver: ['https://kubernetes-sigs.github.io/aws-fsx-csi-driver/', 'aws-fsx-csi-driver', 'kube-system'],
  aws_load_balancer_controller: ['https://aws.github.io/eks-charts', 'aws-load-balancer-controller', 'kube-system'],
  aws_node_termination_handler: [
    'https://aws.github.io/eks-charts',
    'aws-node-termination-handler',
    'aws-node-termination-handler',
  ],
  aws_privateca_issuer: ['https://cert-manager.github.io/aws-privateca-issuer', 'aws-privateca-issuer', 'cert-manager'],
  cert_manager: ['https://charts.jetstack.io', 'cert-manager', 'cert-manager'],
  cluster_autoscaler: ['https://kubernetes.github.io/autoscaler', 'cluster-autoscaler', 'kube-system'],
  cluster_proportional_autoscaler: [
    'https://kubernetes-sigs.github.io/cluster-proportional-autoscaler',
    'cluster-proportional-autoscaler',
    'kube-system',
  ],
  external_dns: ['https://kubernetes-sigs.github.io/external-dns/', 'external-dns', 'external-dns'],
  external_secrets: ['https://charts.external-secrets.io', 'external-secrets', 'external-secrets'],
  gatekeeper: ['https://open-policy-agent.github.io/gatekeeper/charts', 'gatekeeper', 'gatekeeper-system'],
  ingress_nginx: ['https://kubernetes.github.io/ingress-nginx', 'ingress-nginx', 'ingress-nginx'],
  karpenter: ['oci://public.ecr.aws/karpenter', 'karpenter', 'karpenter'],
  kube_prometheus_stack: [
    'https://prometheus-community.github.io/helm-charts',
    'kube-prometheus-stack',
    'kube-prometheus-stack',
  ],
  metrics_server: ['https://kubernetes-sigs.github.io/metrics-server/', 'metrics-server', 'kube-system'],
  secrets_store_csi_driver: [
    'https://kubernetes-sigs.github.io/secrets-store-csi-driver/charts',
    'secrets-store-csi-driver',
    'kube-system',
  ],
  secrets_store_csi_driver_provider_aws: [
    'https://aws.github.io/secrets-store-csi-driver-provider-aws',
    'secrets-store-csi-driver-provider-aws',
    'kube-system',
  ],
  velero: ['https://vmware-tanzu.github.io/helm-charts/', 'velero', 'velero'],
  vpa: ['https://charts.fairwinds.com/stable', 'vpa', 'vpa'],
  aws_gateway_api_controller: [
    'oci://public.ecr.aws/aws-application-networking-k8s',
    'aws-gateway-controller-chart',
    'aws-application-networking-system',
    'aws-gateway-api-controller',
  ],
};

/** The addons of the module aws-ia/eks-data-addons, by input name without the suffix `_helm_config`. */
const DATA_ADDONS: Record<string, Row> = {
  aws_efa_k8s_device_plugin: ['https://aws.github.io/eks-charts', 'aws-efa-k8s-device-plugin', 'kube-system'],
  cnpg_operator: ['https://cloudnative-pg.github.io/charts', 'cloudnative-pg', 'cnpg-system', 'cnpg'],
  jupyterhub: ['https://jupyterhub.github.io/helm-chart/', 'jupyterhub', 'jupyterhub'],
  kubecost: ['oci://public.ecr.aws/kubecost', 'cost-analyzer', 'kubecost', 'kubecost'],
  kuberay_operator: ['https://ray-project.github.io/kuberay-helm/', 'kuberay-operator', 'kuberay-operator'],
  nvidia_device_plugin: [
    'https://nvidia.github.io/k8s-device-plugin',
    'nvidia-device-plugin',
    'nvidia-device-plugin',
    'neuron-device-plugin',
  ],
  nvidia_gpu_operator: ['https://helm.ngc.nvidia.com/nvidia', 'gpu-operator', 'gpu-operator', 'nvidia-gpu-operator'],
  qdrant: ['https://qdrant.github.io/qdrant-helm', 'qdrant', 'qdrant'],
  spark_operator: ['https://kubeflow.github.io/spark-operator', 'spark-operator', 'spark-operator'],
  strimzi_kafka_operator: [
    'https://strimzi.io/charts/',
    'strimzi-kafka-operator',
    'strimzi-kafka-operator',
    'strimzi-operator',
  ],
  volcano: ['https://volcano-sh.github.io/helm-charts', 'volcano', 'volcano-system'],
  yunikorn: ['https://apache.github.io/yunikorn-release', 'yunikorn', 'yunikorn'],
};

export interface KnownInput {
  /** The key that the module takes the version from. It ignores the other one. */
  versionKey: 'chart_version' | 'version';
  /** What the module uses for the keys that the input leaves out. */
  defaults: Record<string, string>;
  /** The argument that must be true for the chart to be installed. */
  enabledBy?: string;
}

function defaultsOf([repository, chart, namespace, name = chart]: Row): Record<string, string> {
  return { repository, chart, namespace, name };
}

function rowOf(table: Record<string, Row>, name: string): Row | undefined {
  return Object.hasOwn(table, name) ? table[name] : undefined;
}

function knownInput(source: string, input: string): KnownInput | undefined {
  if (/aws-ia\/(terraform-aws-)?eks-data-addons\b/.test(source)) {
    const [, name = ''] = /^(.+)_helm_config$/.exec(input) ?? [];
    const row = rowOf(DATA_ADDONS, name);
    return row && { versionKey: 'version', defaults: defaultsOf(row), enabledBy: `enable_${name}` };
  }
  const row = rowOf(EKS_BLUEPRINTS, input);
  const known: KnownInput | undefined = row && { versionKey: 'chart_version', defaults: defaultsOf(row) };
  if (/aws-ia\/(terraform-aws-)?eks-blueprints-addons\b/.test(source)) {
    return known && { ...known, enabledBy: `enable_${input}` };
  }
  const isBridge = /gitops-bridge-dev\/(gitops-bridge\/helm|terraform-helm-gitops-bridge)\b/.test(source);
  return isBridge && input === 'argocd' ? known : undefined;
}

type Inputs = Map<string, Expression>;

/** The inputs that describe one release: the arguments of the block, or the keys of an object in them. */
interface Group {
  path: string[];
  inputs: Inputs;
  known?: KnownInput | undefined;
}

/** The names that modules give to the attributes of their `helm_release`. */
const SPELLINGS = {
  chart: ['chart', 'chart_name', 'helm_chart', 'helm_chart_name'],
  repository: ['repository', 'chart_repository', 'helm_repository', 'helm_repo_url'],
  version: ['chart_version', 'helm_chart_version', 'version'],
  name: ['release_name', 'helm_release_name', 'name'],
  namespace: ['namespace', 'kubernetes_namespace'],
};
const SAME_NAME = [
  'values',
  'set',
  'set_list',
  'set_sensitive',
  'postrender',
  'devel',
  'skip_crds',
  'force_update',
  'disable_webhooks',
  'take_ownership',
  'reuse_values',
  'reset_values',
];
const FLAGS = ['create', 'create_release', 'create_kubernetes_resources', 'enabled'];
const META_ARGUMENTS = ['source', 'version', 'count', 'for_each', 'providers', 'depends_on'];
/** Inputs that change no object of a release. */
const HARMLESS = /^(description|tags|timeout|wait|wait_for_jobs|atomic|max_history|repository_(username|password))$/;

function argumentsOf({ attributes }: Block): Inputs {
  return new Map(
    [...attributes].flatMap(([name, { value }]) => (META_ARGUMENTS.includes(name) ? [] : [[name, value]])),
  );
}

function firstOf(inputs: Inputs, names: readonly string[]): string | undefined {
  return names.find((name) => inputs.has(name));
}

function groupsIn(evaluator: Evaluator, source: string, path: string[], inputs: Inputs): Group[] {
  const known = path.length === 1 ? knownInput(source, path[0] ?? '') : undefined;
  if (known) {
    const ignored = SPELLINGS.version.filter((key) => key !== known.versionKey);
    return inputs.has(known.versionKey) ? [{ path, inputs: without(inputs, ...ignored), known }] : [];
  }
  const [chart, repository, version] = [SPELLINGS.chart, SPELLINGS.repository, SPELLINGS.version].map((names) =>
    firstOf(inputs, names),
  );
  const namesChart =
    version === 'version' ? chart || path.at(-1)?.endsWith('helm_config') : version || (chart && repository);
  const inner = [...inputs].flatMap(([name, expression]): Group[] => {
    if (name === version || SAME_NAME.includes(name)) return [];
    const value = evaluator.value(expression);
    if (typeof value === 'object' && value !== null) {
      const keys = (isMapping(value) ? Object.keys(value) : [...Object.values(value).keys()]).filter(
        (key) => !isUnknown(key),
      );
      const members = new Map(keys.map((key) => [String(key), memberAt(expression, [key])]));
      return groupsIn(evaluator, source, [...path, name], members);
    }
    // A version such as `argocd_chart_version`, or one inside a `for` expression.
    const isHidden =
      isUnknown(value) && codeOf(evaluator, resolve(evaluator, expression).expression).includes('chart_version=');
    const isVersion = isHidden || (name.endsWith('_chart_version') && value !== null);
    return isVersion ? [{ path: [...path, name], inputs: new Map([['chart_version', expression]]) }] : [];
  });
  return namesChart ? [{ path, inputs }, ...inner] : inner;
}

function without(inputs: Inputs, ...names: string[]): Inputs {
  return new Map([...inputs].filter(([name]) => !names.includes(name)));
}

function groupsOf(evaluator: Evaluator, call: Block): Group[] {
  // Most arguments have nothing to do with an addon, so their errors are not for `check` to report.
  return evaluator.quietly(() => groupsIn(evaluator, sourceOf(call), [], argumentsOf(call)));
}

/** Stands for inputs whose effect is unknown. It is a checksum, since an input may be a secret. */
function checksumOfInputs(evaluator: Evaluator, inputs: Inputs): string {
  const relevant = [...inputs].filter(([name]) => !HARMLESS.test(name)).sort(([a], [b]) => byText(a, b));
  return evaluator.unknowns.digestOf(relevant.map(([name, expression]) => [name, evaluator.traced(expression)]));
}

/** A checksum of the arguments that belong to no release. Undefined where the whole block is one release. */
export function otherArguments(evaluator: Evaluator, call: Block): string | undefined {
  const groups = groupsOf(evaluator, call);
  if (groups.some(({ path }) => path.length === 0)) return undefined;
  const covered = groups.flatMap(({ path, known }) => [path[0] ?? '', known?.enabledBy ?? '']);
  return checksumOfInputs(evaluator, without(argumentsOf(call), ...covered));
}

/** The `helm_release` that the module is taken to make of these inputs. */
function releaseBlock(evaluator: Evaluator, call: Block, { path, inputs, known }: Group): Block {
  const { file, start, end } = call;
  const attributes = new Map<string, Attribute>();
  const set = (name: string, value: Expression): unknown => attributes.set(name, { ...value, value });
  for (const [name, value] of Object.entries(known?.defaults ?? {})) {
    set(name, { kind: 'literal', value, file, start, end });
  }
  for (const [name, spellings] of [
    ...Object.entries(SPELLINGS),
    ...SAME_NAME.map((input) => [input, [input]] as const),
  ]) {
    const expression = inputs.get(firstOf(inputs, spellings) ?? '');
    const value = expression && evaluator.value(expression);
    const isEmpty = value === null || (typeof value === 'object' && Object.keys(value).length === 0);
    // Some modules take values as one object or string, where the provider takes a list of strings.
    const isSingle = name === 'values' && !Array.isArray(value);
    if (!expression || isEmpty) continue;
    const text: Expression = isMapping(value)
      ? { ...expression, kind: 'call', name: 'yamlencode', args: [expression] }
      : expression;
    set(name, isSingle ? { ...expression, kind: 'tuple', items: [text] } : expression);
  }
  const written = attributes.get('chart');
  const chart = asText(written && evaluator.value(written.value));
  const name = path.length === 2 ? path[1] : isUnknown(chart) ? [...call.labels, ...path].join('.') : basename(chart);
  return { ...call, labels: ['helm_release', name ?? ''], attributes, blocks: [] };
}

/** A version with no chart to go with it, or the reverse. It is listed, and a change to it cannot be rendered. */
function unidentified(evaluator: Evaluator, block: Block, name: string, reason: SkipReason): Installed {
  const written = block.attributes.get('version')?.value;
  const value = written && asText(evaluator.value(written));
  const remote = { ...unsupportedRemote(name, reason, block.labels[1]), version: isUnknown(value) ? undefined : value };
  const holder = written ? traceVersion(evaluator, written) : ({ kind: 'absent', after: block } as const);
  return {
    versions: [{ ...versionOf(evaluator, {}, remote, holder), remote }],
    deployments: () => [releaseDeployment(evaluator, block, { remote, dir: '.' })],
  };
}

function switchesOf(call: Block, { inputs, known }: Group): Expression[] {
  const given = argumentsOf(call);
  const { file, start } = call;
  const unset: Expression = { kind: 'literal', value: false, file, start, end: start };
  const flags = FLAGS.flatMap((name) => compact([given.get(name), inputs.get(name)]));
  return known?.enabledBy ? [...flags, given.get(known.enabledBy) ?? unset] : flags;
}

function ofGroup(evaluator: Evaluator, call: Block, group: Group): Installed {
  const block = releaseBlock(evaluator, call, group);
  const address = [addressOf(evaluator, call), ...group.path].join('.');
  const valueOf = (name: string): string | undefined => {
    const attribute = block.attributes.get(name);
    return attribute && asText(evaluator.value(attribute.value));
  };
  const chart = valueOf('chart');
  // Without `repository`, only a URL or a path identifies the chart. A bare name uses the module's default repository.
  const isNamed = chart !== undefined && (block.attributes.has('repository') || /^\.|:\/\//.test(chart));
  const hasVersion = block.attributes.has('version') || chart?.startsWith('.') === true;
  const missing = isNamed
    ? "the module's default version"
    : `the ${chart ? 'repository' : 'chart'} that the module uses`;
  const found =
    (isNamed && hasVersion ? ofRelease(evaluator, block) : undefined) ??
    unidentified(evaluator, block, address, SKIP.notEvaluated(missing));
  const flags = switchesOf(call, group);
  const used = [
    ...Object.values(SPELLINGS).flatMap((names) => firstOf(group.inputs, names) ?? []),
    ...SAME_NAME,
    ...FLAGS,
  ];
  const withModule = (deployment: Deployment): Deployment => ({
    ...deployment,
    gaps: [
      ...deployment.gaps,
      ...leftOut([`${address} is rendered from its inputs alone. Its module may add values of its own.`]),
      ...unevaluated([
        group.path.length === 0 ? moduleVersion(evaluator, call) : undefined,
        checksumOfInputs(evaluator, without(group.inputs, ...used)),
        evaluator.unknowns.digestOf(flags.flatMap((flag) => unknownParts(evaluator.traced(flag)))),
      ]),
    ],
  });
  return {
    ...found,
    key: group.path.join('.'),
    disabledBy: flags.filter((flag) => asText(evaluator.value(flag)) === 'false'),
    deployments: () => found.deployments().map(withModule),
  };
}

/** A checksum of the `source` and `version` of the module itself. */
export function moduleVersion(evaluator: Evaluator, call: Block): string {
  const version = call.attributes.get('version')?.value;
  return sha256(JSON.stringify([sourceOf(call), version && evaluator.value(version)]));
}

export function ofModuleInputs(evaluator: Evaluator, call: Block): Installed[] {
  return groupsOf(evaluator, call).map((group) => ofGroup(evaluator, call, group));
}
