// A manifest that `data "http"` downloads.
import { isUnknown, UNKNOWN } from '../../data/unknown.ts';
import type { Block, Expression } from '../../hcl/syntax.ts';
import { leftOut, type Deployment } from '../../model/deployment.ts';
import { unsupportedRemote, type Remote } from '../../sources/remote.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { parseRemote } from '../../sources/url/parse.ts';
import { bareVersion } from '../../versions/version.ts';
import { addressOf, attributeValue, disabledBy, instancesOf } from './blocks.ts';
import type { Evaluator } from './evaluate.ts';
import { applySettings } from './objects.ts';
import { argumentGaps, META_ARGUMENT, reachedFrom, wholly } from './opaque.ts';
import { resolve } from './resolve.ts';
import { asText } from './values.ts';
import { traceVersion, versionOf, type Installed, type Origin } from './version.ts';

export interface Download {
  source: Block;
  /** The resources that apply its body. */
  appliedBy: Block[];
}

/** Functions whose result is still the document in their first argument. */
const PASSING = new Set([
  'yamldecode',
  'yamlencode',
  'jsondecode',
  'jsonencode',
  'replace',
  'chomp',
  'trimspace',
  'merge',
]);
const MANIFEST_URL = /\b(install|crds?|manifests?|deploy|operator|bundle|components)\b[^/]*(\/[^/]+)?\.ya?ml(\?|$)/i;

/** The expression that gives a resource its whole document. Undefined if the document is written in this project. */
function documentOf(evaluator: Evaluator, body: Expression): Expression | undefined {
  const { expression } = resolve(evaluator, body);
  if (expression.kind === 'template') {
    const [only, second] = expression.parts.filter((part) => typeof part !== 'string' || part.trim() !== '');
    return typeof only === 'object' && only.kind === 'value' && !second ? documentOf(evaluator, only.value) : undefined;
  }
  if (expression.kind === 'call' && PASSING.has(expression.name)) {
    return expression.args[0] && documentOf(evaluator, expression.args[0]);
  }
  const isWritten = expression.kind === 'call' && ['file', 'templatefile', 'format'].includes(expression.name);
  return isWritten || expression.kind === 'object' ? undefined : expression;
}

/** Whether the resource applies the download itself. One that only quotes it, such as an IP address, does not. */
function applies(evaluator: Evaluator, resource: Block, source: Block): boolean {
  const { labels, attributes } = resource;
  const body = attributes.get(labels[0] === 'kubectl_manifest' ? 'yaml_body' : 'manifest')?.value;
  if (!body || !['kubectl_manifest', 'kubernetes_manifest'].includes(labels[0] ?? '')) return false;
  if (!reachedFrom(evaluator, resource).has(source)) return false;
  const [instance = evaluator] = instancesOf(evaluator, resource);
  const document = documentOf(instance, body);
  if (!document) return false;
  const reached = [document, attributes.get('for_each')?.value ?? document].flatMap((expression) => [
    ...reachedFrom(evaluator, expression),
  ]);
  // `kubectl_path_documents` reads local files, and takes a download only as a variable for them.
  const isLocal = [...evaluator.module.dataSources.values()].some(
    (dataSource) => dataSource.labels[0] === 'kubectl_path_documents' && reached.includes(dataSource),
  );
  return reached.includes(source) && !isLocal;
}

export function downloadsOf(evaluator: Evaluator): Download[] {
  const resources = [...evaluator.module.resources.values()];
  return [...evaluator.module.dataSources.values()].flatMap((source) => {
    if (source.labels[0] !== 'http') return [];
    const appliedBy = resources.filter((resource) => applies(evaluator, resource, source));
    const isPlainManifest = (): boolean =>
      instancesOf(evaluator, source).every((instance) =>
        MANIFEST_URL.test(asText(attributeValue(instance, source, 'url'))),
      ) &&
      !resources.some(
        (resource) => resource.labels[0] === 'helm_release' && reachedFrom(evaluator, resource).has(source),
      );
    return appliedBy.length > 0 || isPlainManifest() ? [{ source, appliedBy }] : [];
  });
}

/** The string that holds the version of a URL: the whole URL, or a part that is put into it. */
function traceUrl(evaluator: Evaluator, url: Expression, version: string): Origin {
  const { expression, variable } = resolve(evaluator, url);
  const parts =
    expression.kind === 'template'
      ? expression.parts.flatMap((part) => (typeof part === 'object' && part.kind === 'value' ? [part.value] : []))
      : expression.kind === 'call' && expression.name === 'format'
        ? expression.args
        : undefined;
  if (!parts) return traceVersion(evaluator, url);
  const part = parts.find((part) => asText(evaluator.value(part)).includes(bareVersion(version)));
  const origin: Origin = part ? traceUrl(evaluator, part, version) : { kind: 'computed', at: expression };
  return origin.kind === 'written' ? { ...origin, variable: variable ?? origin.variable } : origin;
}

function deploymentOf(evaluator: Evaluator, download: Download, remote: Remote, all: readonly Download[]): Deployment {
  const { source, appliedBy } = download;
  const name = addressOf(evaluator, source);
  const [resource] = appliedBy;
  const isShared = all.some((other) => other !== download && other.appliedBy[0] === resource);
  return {
    id: resource && !isShared ? addressOf(evaluator, resource) : name,
    name,
    place: { file: source.file },
    ...applySettings(evaluator, resource ?? source, {
      // The entry of a file's snapshot is the file, so its parent is the directory to render.
      content: { remote, dir: '..' },
      settings: { tool: 'directory', recurse: false, disableExtensionFilter: true },
    }),
    gaps: [
      ...leftOut([
        `All objects of ${name} are shown as upstream publishes them. Terraform may filter or edit them first.`,
      ]),
      ...argumentGaps(evaluator, source, (key) => key === 'url'),
      ...appliedBy.flatMap((block) =>
        argumentGaps(
          evaluator,
          block,
          (key) => key === 'for_each' || !META_ARGUMENT.test(key),
          wholly,
          all.map((download) => addressOf(evaluator, download.source)),
        ),
      ),
    ],
  };
}

export function ofDownload(evaluator: Evaluator, download: Download, all: readonly Download[]): Installed | undefined {
  const url = download.source.attributes.get('url')?.value;
  if (!url) return undefined;
  const text = asText(evaluator.value(url));
  const remote = isUnknown(text)
    ? unsupportedRemote(
        text === UNKNOWN ? addressOf(evaluator, download.source) : text.replaceAll(UNKNOWN, '*'),
        SKIP.notEvaluated('its URL'),
      )
    : (parseRemote(text, 'file', evaluator.view.config.upstreams) ?? unsupportedRemote(text, SKIP.notUrl));
  const holder = traceUrl(evaluator, url, remote.version ?? text);
  const version = versionOf(evaluator, {}, remote, holder);
  const switches = download.appliedBy.map((resource) => disabledBy(evaluator, resource));
  return {
    versions: [remote.unpinnable ? { ...version, remote } : version],
    disabledBy: switches.every(({ length }) => length > 0) ? switches.flat() : [],
    deployments: () => [deploymentOf(evaluator, download, remote, all)],
  };
}
