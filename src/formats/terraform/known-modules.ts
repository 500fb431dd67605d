// The charts that well-known modules install for an input such as `argocd = { chart_version = "7.0.0" }`.

type Row = [repository: string, chart: string, namespace: string, release?: string];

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

/** Of aws-ia/eks-data-addons, by the input without its `_helm_config`. */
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

export function knownInput(source: string, input: string): KnownInput | undefined {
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
