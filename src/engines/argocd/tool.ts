// How Argo CD chooses the tool for a source.
import { byText } from '../../base/collections.ts';
import { isMapping, mappingAt, type Mapping } from '../../data/access.ts';
import { BuildFailure, type Content } from '../../model/deployment.ts';

const TOOLS = ['kustomize', 'helm', 'directory', 'plugin'] as const;
type Tool = (typeof TOOLS)[number];

/** The settings that Argo CD's NormalizeSource looks at. Others, such as `forceCommonLabels`, do not name a tool. */
const DECISIVE: Partial<Record<string, string>> = {
  kustomize:
    'namePrefix nameSuffix version namespace images replicas commonLabels commonAnnotations patches components ' +
    'kubeVersion apiVersions ignoreMissingComponents',
  helm:
    'version releaseName valueFiles parameters fileParameters values valuesObject passCredentials ' +
    'ignoreMissingValueFiles skipCrds skipTests skipSchemaValidation kubeVersion apiVersions namespace',
  directory: 'recurse jsonnet disableExtensionFilter include exclude',
};

function isSet(key: string, value: unknown): boolean {
  if (key === 'valuesObject') return isMapping(value);
  if (key === 'jsonnet') return Object.entries(mappingAt(value)).some((entry) => isSet(...entry));
  return value !== null && typeof value === 'object' ? Object.keys(value).length > 0 : Boolean(value);
}

/** Argo CD drops the settings of a tool if they are all zero, as in `directory: {recurse: false}`. */
export function withoutZeroSettings(source: Mapping): Mapping {
  return Object.fromEntries(
    Object.entries(source).filter(
      ([tool, settings]) =>
        !TOOLS.some((one) => one === tool) ||
        (DECISIVE[tool]?.split(' ').some((key) => isSet(key, mappingAt(settings)[key])) ?? true),
    ),
  );
}

function toolOfFile(name: string): Tool | undefined {
  if (['kustomization.yaml', 'kustomization.yml', 'Kustomization'].includes(name)) return 'kustomize';
  return name.endsWith('Chart.yaml') ? 'helm' : undefined;
}

/** If the source names no tool, the last telling file in name order decides, so a kustomization beats Chart.yaml. */
export function toolFor({ view: { tree }, dir }: Content, source: Mapping): Tool {
  const [named, second] = TOOLS.filter((tool) => isMapping(source[tool]));
  if (second) throw new BuildFailure(`Its source sets both ${named} and ${second}, which Argo CD refuses.`);
  const files = [...(tree.list(dir) ?? [])].flatMap(([name, type]) => (type === 'directory' ? [] : name));
  return (
    named ??
    files
      .sort(byText)
      .flatMap((name) => toolOfFile(name) ?? [])
      .at(-1) ??
    'directory'
  );
}
