// The sources of an Application or ApplicationSet, and the remote that each names.
import { isOwnRepository } from '../../git/remotes.ts';
import { locateInRepository } from '../../gitops/documents.ts';
import type { View } from '../../project/project.ts';
import { repositoryRemote } from '../../sources/git/remote.ts';
import { chartRemote } from '../../sources/helm/remote.ts';
import { ociRemote } from '../../sources/oci/remote.ts';
import { unsupportedRemote, type Remote } from '../../sources/remote.ts';
import { SKIP, type SkipReason } from '../../sources/skip-reasons.ts';
import { basename, join } from '../../tree/paths.ts';
import { at, isMapping, listAt, mappingAt, textAt, type KeyPath, type Mapping } from '../../yaml/data.ts';

export interface SourceAt {
  /** From the top of the document. */
  path: KeyPath;
  source: Mapping;
  /** The Application's spec, or the template's. */
  spec: Mapping;
  /** The path of what has that spec. */
  holder: KeyPath;
}

export function isApplication(document: unknown): document is Mapping {
  return (
    Boolean(textAt(document, 'apiVersion')?.startsWith('argoproj.io/')) &&
    /^Application(Set)?$/.test(textAt(document, 'kind') ?? '')
  );
}

function inSpec(document: unknown, holder: KeyPath): SourceAt[] {
  const spec = mappingAt(document, ...holder, 'spec');
  const listed = listAt(spec, 'sources').map((_source, index) => ['sources', index]);
  // Each of these hides those after it.
  const paths = spec.sourceHydrator ? [['sourceHydrator', 'drySource']] : listed.length > 0 ? listed : [['source']];
  return paths.flatMap((path) =>
    [at(spec, ...path)]
      .filter(isMapping)
      .map((source) => ({ path: [...holder, 'spec', ...path], source, spec, holder })),
  );
}

function templatesIn(value: unknown, path: KeyPath): KeyPath[] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, child]) =>
    key === 'template' ? [[...path, key]] : templatesIn(child, [...path, Array.isArray(value) ? Number(key) : key]),
  );
}

export function sourcesOf(document: unknown): SourceAt[] {
  if (textAt(document, 'kind')?.endsWith('List')) {
    return listAt(document, 'items').flatMap((item, index) =>
      sourcesOf(item).map((one) => ({
        ...one,
        path: ['items', index, ...one.path],
        holder: ['items', index, ...one.holder],
      })),
    );
  }
  if (!isApplication(document)) return [];
  if (document.kind === 'Application') return inSpec(document, []);
  const main = inSpec(document, ['spec', 'template']);
  // A generator's own template is laid over the main one.
  const overrides = templatesIn(at(document, 'spec', 'generators'), ['spec', 'generators']).flatMap((holder) =>
    inSpec(document, holder),
  );
  const versioned = overrides.filter(({ source }) => source.targetRevision);
  return [
    ...main,
    ...versioned.map((one) => ({
      ...one,
      source: { ...main[0]?.source, ...Object.fromEntries(Object.entries(one.source).filter(([, value]) => value)) },
    })),
  ];
}

function addonNameOf(source: Mapping): string {
  return basename(textAt(source, 'chart') ?? (textAt(source, 'repoURL') ?? '').replace(/(\.git)?\/*$/, ''));
}

/** A source that is listed with the reason why its version cannot be known. */
export function unknownSource(source: Mapping, reason: SkipReason): Remote {
  const address = [textAt(source, 'repoURL'), textAt(source, 'chart') ?? []].flat().join('/');
  return { ...unsupportedRemote(address, reason, addonNameOf(source)), version: textAt(source, 'targetRevision') };
}

export function isOwnSource(view: View, { source, spec }: Pick<SourceAt, 'source' | 'spec'>): boolean {
  const [url = '', path = '', revision = ''] = ['repoURL', 'path', 'targetRevision'].map((key) => textAt(source, key));
  if (source.chart || !url || url.startsWith('oci://')) return false;
  return isOwnRepository(url, () => {
    const shared = [...JSON.stringify(spec).matchAll(/"\$([\w-]+)\/([^"]+)"/g)].flatMap(([, name, file = '']) =>
      name === source.ref ? [file] : [],
    );
    const paths = [path.replace(/\/?[^/]*\{\{.*/, ''), ...shared].filter((one) => join(`./${one}`) !== '.');
    return !/\d\.\d/.test(revision) && paths.some((one) => locateInRepository(view, one) !== undefined);
  });
}

const GENERATED = /\{\{/;

export function remoteOfSource(source: Mapping): Remote {
  const [url = '', chart, path = '', revision] = ['repoURL', 'chart', 'path', 'targetRevision'].map(
    (key) => textAt(source, key) || undefined,
  );
  const generated = ['targetRevision', 'repoURL', 'chart'].find((key) => GENERATED.test(textAt(source, key) ?? ''));
  if (generated) return unknownSource(source, SKIP.filledIn(generated, 'a generator'));
  if (!url) return unknownSource(source, SKIP.noRepoUrl);
  if (chart) return chartRemote(url, chart, revision);
  const dir = GENERATED.test(path) ? '.' : join(`./${path}`);
  return url.startsWith('oci://')
    ? ociRemote({ repository: url, version: revision ?? 'latest', isChart: false, path: dir })
    : repositoryRemote(url, dir, revision);
}
