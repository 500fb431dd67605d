// The cluster generator. Argo CD reads its clusters from Secrets, which few repositories hold.
import { uniqueBy } from '../../../base/collections.ts';
import { attempt, attemptList } from '../../../base/failure.ts';
import { at, listAt, mappingAt, textAt, type Mapping } from '../../../data/access.ts';
import { show } from '../../../gotemplate/values.ts';
import { perView } from '../../../project/project.ts';
import { parseLoose } from '../../../yaml/data.ts';
import { manifestFiles } from '../../read/objects.ts';
import {
  flatten,
  normalize,
  notExpanded,
  parameters,
  withValues,
  type Context,
  type Parameters,
} from './parameters.ts';

// Kubernetes label selectors.

export interface Requirement {
  key: string;
  operator: string;
  values: string[];
}

export function requirementsOf(selector: unknown): Requirement[] {
  return [
    ...Object.entries(mappingAt(selector, 'matchLabels')).map(([key, value]) => ({
      key,
      operator: 'In',
      values: [show(value)],
    })),
    ...listAt(selector, 'matchExpressions').map((expression) => ({
      key: textAt(expression, 'key') ?? '',
      operator: textAt(expression, 'operator') ?? '',
      values: listAt(expression, 'values').map(show),
    })),
  ];
}

export function isMet({ key, operator, values }: Requirement, labels: Record<string, string>): boolean {
  const value = textAt(labels, key);
  if (operator === 'Exists' || operator === 'DoesNotExist') return (value !== undefined) === (operator === 'Exists');
  return (value !== undefined && values.includes(value)) === (operator === 'In');
}

/** The labels that everything which meets these requirements has. */
function impliedLabels(requirements: readonly Requirement[]): Record<string, string> {
  return Object.fromEntries(
    requirements.flatMap(({ key, operator, values: [value, second] }) =>
      operator === 'In' && value !== undefined && second === undefined ? [[key, value]] : [],
    ),
  );
}

export function describeSelector(requirements: readonly Requirement[]): string {
  const describe = ({ key, operator, values }: Requirement): string => {
    if (operator === 'Exists' || operator === 'DoesNotExist') return operator === 'Exists' ? key : `!${key}`;
    return `${key}${operator === 'In' ? '=' : '!='}${values.join('|')}`;
  };
  return requirements.map(describe).sort().join(',');
}

const TYPE_LABEL = 'argocd.argoproj.io/secret-type';
const LOCAL = { name: 'in-cluster', server: 'https://kubernetes.default.svc', project: '' };

interface Cluster {
  name: string;
  server: string;
  project: string;
  metadata?: { labels: Mapping; annotations: Mapping };
  file?: string;
}

/** The credentials in the Secret's `config` are never read. */
function clusterOf(secret: unknown, file: string): Cluster {
  const [name = '', server = '', project = ''] = ['name', 'server', 'project'].map((key) => {
    const encoded = textAt(secret, 'data', key) ?? '';
    return textAt(secret, 'stringData', key) ?? (at(secret, 'sops') ? '' : Buffer.from(encoded, 'base64').toString());
  });
  const [labels = {}, annotations = {}] = ['labels', 'annotations'].map((key) => mappingAt(secret, 'metadata', key));
  return { name, server, project, metadata: { labels, annotations }, file };
}

/** Empty unless each Secret can be read and names a cluster of its own, as encrypted ones and templates do not. */
export const writtenClusters = perView((view): Cluster[] => {
  const clusters = manifestFiles(view).flatMap((file) => {
    if (attempt(() => view.tree.searchText(file).includes(TYPE_LABEL)) !== true) return [];
    const text = view.tree.text(file);
    return attemptList(() => parseLoose(text, file))
      .filter(
        (document) => at(document, 'kind') === 'Secret' && at(document, 'metadata', 'labels', TYPE_LABEL) === 'cluster',
      )
      .map((secret) => clusterOf(secret, file));
  });
  const isReadable = ({ name, server }: Cluster): boolean => /^[^{[]+$/.test(name) && /^https?:[^{]+$/.test(server);
  return clusters.every(isReadable) && uniqueBy(clusters, ({ name }) => name).length === clusters.length
    ? clusters
    : [];
});

export function clusterParameters(context: Context, generator: Mapping, outer: Parameters | undefined): Parameters[] {
  if (generator.flatList === true) return [notExpanded(generator, 'A flatList of clusters is not evaluated')];
  const requirements = requirementsOf(generator.selector);
  const selector = describeSelector(requirements);
  const shaped = (data: Mapping): Mapping => (context.isGoTemplate ? data : flatten(data));
  const written = writtenClusters(context.view);
  const addsLocal = written[0] && !selector && !written.some(({ server }) => server === LOCAL.server);
  const known = [...written, ...(addsLocal ? [LOCAL] : [])]
    .filter(({ metadata }: Cluster) =>
      requirements.every((requirement) => isMet(requirement, flatten(metadata?.labels ?? {}))),
    )
    .map(({ file, ...cluster }: Cluster) =>
      parameters(shaped({ ...cluster, nameNormalized: normalize(cluster.name) }), {
        files: file ? [file] : [],
        notes: ['Clusters whose Secrets are not in this repository are left out.'],
        opaque: [selector],
        isKnownCluster: true,
      }),
    );
  const unknown = parameters(shaped({ metadata: { labels: impliedLabels(requirements) } }), {
    unknown: ['name', 'nameNormalized', 'server', 'project', 'metadata'],
    notes: ['Its clusters are not in this repository, so it is rendered once for all that share their settings.'],
    opaque: [selector],
    selector,
  });
  return (known.length > 0 ? known : [unknown]).map((row) =>
    withValues(context, row, mappingAt(generator, 'values'), outer),
  );
}
