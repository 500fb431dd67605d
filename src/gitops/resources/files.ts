// Finds the resources of these kinds. Only a file that names one of their API groups is parsed.
import { memoize } from '../../base/collections.ts';
import { perRun } from '../../base/context.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { at, listAt, mappingAt, textAt, type KeyPath, type Mapping } from '../../data/access.ts';
import type { HelmSettings } from '../../model/deployment.ts';
import { perView, type View } from '../../project/project.ts';
import { chartRemote } from '../../sources/helm/remote.ts';
import { unsupportedRemote, type Remote } from '../../sources/remote.ts';
import { SKIP, type SkipReason } from '../../sources/skip-reasons.ts';
import { basename, dirname } from '../../tree/paths.ts';
import { parseLoose } from '../../yaml/data.ts';
import { parseTyped } from '../../yaml/typed.ts';
import type { UpgradeFlags } from '../helm-upgrade.ts';
import { chartTemplates, isManifestFile, manifestFiles } from '../read/objects.ts';

/** One object of a file, or a whole fleet.yaml. */
export interface Resource {
  file: string;
  /** The API group and the kind, such as `helm.cattle.io/HelmChart`. */
  type: string;
  name: string;
  namespace: string | undefined;
  body: Mapping;
  /** The object with every scalar as text, so that the version `1.10` is not read as 1.1. */
  source: Mapping;
  /** Where it is in the file, starting with the number of its document. */
  path: KeyPath;
}

export interface Release extends UpgradeFlags {
  name: string;
  namespace: string | undefined;
  values: (string | Mapping)[];
  parameters?: HelmSettings['parameters'];
  /** The fields that give further values, which the repository does not hold. */
  unread: Mapping;
  inputs?: string[];
  /** The clusters that get it, where one file describes several. */
  destination?: string | undefined;
}

/** An addon that a resource installs. */
export interface Addon {
  remote: Remote;
  /** The path of its version in the resource, whether or not that is written. */
  field: KeyPath;
  release?: () => Release;
}

/** `neighbours` gives the other resources that the same cluster may get. */
export type Reader = (resource: Resource, view: View, neighbours: () => readonly Resource[]) => Addon[];

/** An addon that is listed with its version, and cannot be fetched. */
export function listedOnly(name: string, version: string | undefined, reason: SkipReason): Remote {
  const { upstream, addon } = unsupportedRemote(name, reason);
  return { ...unsupportedRemote(version ? `${name}@${version}` : name, reason, addon), upstream, version };
}

/** The chart that `helm install CHART --repo REPOSITORY --version VERSION` takes. */
export function chartAt(repository: string | undefined, chart: string, version: string | undefined): Remote {
  const address = repository ? `${repository}/${chart}` : chart;
  if (/\$\{|\{\{/.test(address + version)) return listedOnly(address, version, SKIP.inTemplate);
  if (chart.startsWith('oci://')) {
    const [name = '', tag] = basename(chart).split(/[:@](.*)/);
    return tag
      ? listedOnly(`${dirname(chart)}/${name}`, tag, SKIP.filledIn('version', 'the address of its chart'))
      : chartRemote(dirname(chart), name, version);
  }
  if (chart.includes('://')) return listedOnly(chart, version, SKIP.archiveUrl);
  return repository?.includes('://')
    ? chartRemote(repository, chart, version)
    : listedOnly(address, version, SKIP.helmAlias);
}

export const FLEET = 'fleet.yaml';

const API_VERSION =
  /apiVersion["']?\s*:\s*["']?(helm\.cattle\.io|(?:pkg|helm|helm\.m)\.crossplane\.io|operators\.coreos\.com|helm\.fluxcd\.io|flux\.weave\.works)\//;

export interface ResourceFile {
  resources: Resource[];
  /** The resources of a file that is YAML only once a template engine has filled it in. */
  templated: { type: string; line: number }[];
  problem?: Failure;
}

function isFleetFile(file: string): boolean {
  return /^fleet\.ya?ml$/.test(basename(file));
}

export function typeOf(body: Mapping): string {
  return `${dirname(textAt(body, 'apiVersion') ?? '')}/${textAt(body, 'kind')}`;
}

export function parseResources(text: string, file: string): Resource[] {
  const [typed, loose] = [parseTyped(text, file), parseLoose(text, file)];
  const find = (path: KeyPath): Resource[] => {
    const [body, source] = [mappingAt(typed, ...path), mappingAt(loose, ...path)];
    const kind = textAt(body, 'kind');
    if (kind === 'List') return listAt(body, 'items').flatMap((_item, index) => find([...path, 'items', index]));
    const isFleet = !kind && isFleetFile(file);
    const type = isFleet ? FLEET : typeOf(body);
    const name = isFleet ? (textAt(source, 'name') ?? dirname(file)) : (textAt(source, 'metadata', 'name') ?? '');
    return [{ file, type, name, namespace: textAt(source, 'metadata', 'namespace'), body, source, path }];
  };
  return typed.flatMap((_document, index) => (at(typed, index) ? find([index]) : []));
}

function templatedResources(text: string, file: string): ResourceFile['templated'] {
  if (isFleetFile(file) && /^helm:/m.test(text)) return [{ type: FLEET, line: 1 }];
  let line = 1;
  return text.split(/^(?=---)/m).flatMap((document) => {
    const [group, kind] = [API_VERSION.exec(document)?.[1], /^kind:\s*["']?(\w+)/m.exec(document)?.[1]];
    const found = group && kind ? [{ type: `${group}/${kind}`, line }] : [];
    line += document.split('\n').length - 1;
    return found;
  });
}

/** Parsed files are cached, since most files are the same in both states. */
const parsed = perRun(() => new Map<string, Resource[] | Failure>());

function readFile(view: View, file: string): ResourceFile {
  const found = attempt(() => (isManifestFile(view, file) ? view.tree.searchText(file) : ''));
  const raw = found instanceof Failure ? '' : found;
  if (!API_VERSION.test(raw) && !(raw && isFleetFile(file))) return { resources: [], templated: [] };
  const text = attempt(() => view.tree.text(file));
  if (text instanceof Failure) return { resources: [], templated: [], problem: text };
  const isChartTemplate = raw.includes('{{') && chartTemplates(view).includes(file);
  const parse = () => attempt(() => parseResources(text, file));
  const resources = isChartTemplate ? undefined : memoize(parsed(), `${file}\n${text}`, parse);
  return !resources || resources instanceof Failure
    ? { resources: [], templated: templatedResources(raw, file) }
    : { resources, templated: [] };
}

const files = perView(() => new Map<string, ResourceFile>());

export function resourceFile(view: View, file: string): ResourceFile {
  return memoize(files(view), file, () => readFile(view, file));
}

export function candidateFiles(view: View): string[] {
  return [...manifestFiles(view), ...chartTemplates(view)];
}

export const allResources = perView((view) =>
  manifestFiles(view).flatMap((file) => resourceFile(view, file).resources),
);
