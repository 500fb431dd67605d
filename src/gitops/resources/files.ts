// Finds the resources of these kinds. Only a file that names one of their API groups is parsed.
import { memoize } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { at, listAt, mappingAt, textAt, type KeyPath, type Mapping } from '../../data/access.ts';
import { perView, type View } from '../../project/project.ts';
import { basename, dirname } from '../../tree/paths.ts';
import { parseLoose } from '../../yaml/data.ts';
import { parseTyped } from '../../yaml/typed.ts';
import { chartTemplates, isManifestFile, manifestFiles } from '../read/files.ts';
import type { Resource } from './addon.ts';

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

function readFile(view: View, file: string): ResourceFile {
  const found = attempt(() => (isManifestFile(view, file) ? view.tree.searchText(file) : ''));
  const raw = found instanceof Failure ? '' : found;
  if (!API_VERSION.test(raw) && !(raw && isFleetFile(file))) return { resources: [], templated: [] };
  const text = attempt(() => view.tree.text(file));
  if (text instanceof Failure) return { resources: [], templated: [], problem: text };
  const isChartTemplate = raw.includes('{{') && chartTemplates(view).includes(file);
  const resources = isChartTemplate ? undefined : attempt(() => parseResources(text, file));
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
