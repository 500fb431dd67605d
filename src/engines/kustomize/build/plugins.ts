// Takes exec and KRM plugins out of a staged build, since running one would run code of the checkout.
import { unique } from '../../../base/collections.ts';
import { attemptList } from '../../../base/failure.ts';
import { isMapping, textAt } from '../../../data/access.ts';
import { BuildFailure } from '../../../model/deployment.ts';
import { sha256 } from '../../../system/cache.ts';
import { basename, dirname, isWithin, join } from '../../../tree/paths.ts';
import { firstDocument, parseLoose } from '../../../yaml/data.ts';
import { scalarNode } from '../../../yaml/document.ts';
import { parseNodes } from '../../../yaml/source.ts';
import { KustomizationDocument } from '../read/document.ts';
import { isInline, isPlugin, isResource, stepsOf, type Field } from '../read/fields.ts';
import { listOf } from '../read/file.ts';
import { NO_MARKS } from '../read/marks.ts';
import type { Assembly } from './assemble.ts';

// A patch or a merging generator may target an object that only a plugin makes. It gets a placeholder to act on.

/** How kustomize names the missing target of a patch, and of a generator. */
const MISSING_TARGET = [
  /no matches for Id (?<kind>\w+)\.(?<version>\w+)\.(?<group>[^/\s]+)\/(?<name>\S+)\.(?<namespace>[^.;\s]+);/,
  /Group:\\*"(?<group>[\w.-]*)\\*", Version:\\*"(?<version>\w+)\\*", Kind:\\*"(?<kind>\w+)\\*".*? Name:\\*"(?<name>[^"\\]+)\\*", Namespace:\\*"(?<namespace>[\w-]*)\\*"\} does not exist/,
];

const MOST_PLACEHOLDERS = 100;

interface Placeholder {
  title: string;
  manifest: string;
}

function placeholderFor(error: unknown): Placeholder | undefined {
  if (!(error instanceof BuildFailure)) return undefined;
  const found = MISSING_TARGET.map((pattern) => pattern.exec(error.message)?.groups).find(Boolean);
  if (!found) return undefined;
  const { kind, version, name } = found;
  const [group, namespace] = [found.group, found.namespace].map((part) =>
    part && !part.startsWith('[') ? part : undefined,
  );
  // Kustomize leaves an object with this annotation out of its output.
  const metadata = { name, namespace, annotations: { 'config.kubernetes.io/local-config': 'true' } };
  const manifest = JSON.stringify({ apiVersion: group ? `${group}/${version}` : version, kind, metadata });
  return { title: `${kind} ${name}`, manifest };
}

function withPlaceholder(files: Files, kustomization: string, { manifest }: Placeholder): Files {
  const name = `addonpin-placeholder-${files.size}.yaml`;
  const edited = new Map(files).set(join(dirname(kustomization), name), Buffer.from(manifest));
  editKustomization(edited, kustomization, (document) =>
    document.setItems('resources', [...document.items('resources'), scalarNode(name)]),
  );
  return edited;
}

/** Builds, adding placeholders until no target is missing. `assumed` names the objects that got one. */
export async function buildWithPlaceholders<Output>(
  start: Files,
  plugins: readonly Plugin[],
  build: (files: Files) => Promise<Output>,
): Promise<{ output: Output; assumed: string[] }> {
  const hosts = unique(plugins.flatMap(({ field, stagedFile }) => (field === 'validators' ? [] : stagedFile)));
  const added: Placeholder[] = [];
  let [files, without, host] = [start, start, 0];
  for (;;) {
    try {
      return { output: await build(files), assumed: added.map(({ title }) => title) };
    } catch (error) {
      const missing = placeholderFor(error);
      if (!missing || added.length >= MOST_PLACEHOLDERS) throw error;
      // The patch may not reach the kustomization that got the placeholder, so the next one with a plugin is tried.
      if (missing.manifest === added.at(-1)?.manifest) host++;
      else {
        added.push(missing);
        [without, host] = [files, 0];
      }
      const kustomization = hosts[host];
      if (!kustomization) throw error;
      files = withPlaceholder(without, kustomization, missing);
    }
  }
}

export interface Plugin {
  /** Its kind and name, such as `ksops secrets`. */
  name: string;
  field: Field;
  /** The kustomization that lists it, as the user knows it. */
  listedIn: string;
  /** That kustomization in the assembly. */
  stagedFile: string;
  /** Covers its config and the files that plugin configs of that kustomization name, wherever they are. */
  digest: string;
}

export type Files = Map<string, Buffer>;

function configsIn(text: string): unknown[] {
  return attemptList(() => parseLoose(text, ''));
}

function isExternal(config: unknown): boolean {
  return (textAt(config, 'apiVersion') ?? 'builtin') !== 'builtin';
}

function builtinsOf(text: string): string {
  const documents = parseNodes(text);
  const kept = documents.filter((document) => document.get('apiVersion') === 'builtin');
  return kept.map(({ range }) => text.slice(range[0], range[2])).join('\n---\n');
}

function editKustomization(files: Files, file: string, edit: (document: KustomizationDocument) => void): void {
  const document = new KustomizationDocument(String(files.get(file)), file);
  edit(document);
  files.set(file, Buffer.from(document.toText(NO_MARKS)));
}

/** The files of configs behind an entry, which names a file or a kustomization that lists files. */
function configFiles(assembly: Assembly, path: string): string[] {
  const kustomization = assembly.kustomizations.get(path);
  if (!kustomization) return assembly.files.has(path) ? [path] : [];
  const [data] = configsIn(firstDocument(String(assembly.files.get(join(path, basename(kustomization.file))))));
  const listed = isMapping(data) ? stepsOf(data).filter(isResource) : [];
  return listed.flatMap(({ value }) => configFiles(assembly, join(path, String(value))));
}

/** The assembly's files without the configs of plugins that are not built into kustomize, and those plugins. */
export function withoutPlugins(assembly: Assembly): { files: Files; plugins: Plugin[] } {
  const files = new Map(assembly.files);
  const plugins: Plugin[] = [];
  for (const [dir, { file: listedIn, steps, entries }] of assembly.kustomizations) {
    const stagedFile = join(dir, basename(listedIn));
    const named = entries.filter(({ step, path }) => isPlugin(step) && !path).map(({ text }) => join(dir, text));
    for (const field of new Set(steps.filter(isPlugin).map((step) => step.field))) {
      const [data] = configsIn(firstDocument(String(assembly.files.get(stagedFile))));
      const known = plugins.length;
      const kept = listOf(data, field)
        .map(String)
        .flatMap((item) => {
          const path = join(dir, item);
          const sources = isInline(item) ? [] : configFiles(assembly, path);
          const texts = isInline(item) ? [item] : sources.map((source) => String(assembly.files.get(source)));
          const configs = texts.flatMap(configsIn).filter((config) => config !== null);
          if (!configs.some(isExternal)) return [item];
          // A kustomization of configs may patch them.
          const inside = assembly.kustomizations.has(path)
            ? [...files.keys()].filter((file) => isWithin(file, path)).sort()
            : [];
          const inputs = [...named, ...inside].map((input) => sha256(assembly.files.get(input) ?? ''));
          for (const config of configs.filter(isExternal)) {
            const name = [textAt(config, 'kind'), textAt(config, 'metadata', 'name')].join(' ').trim();
            plugins.push({
              name,
              field,
              listedIn,
              stagedFile,
              digest: sha256(JSON.stringify([field, config, inputs])),
            });
          }
          if (configs.every(isExternal)) return [];
          sources.forEach((source, index) => files.set(source, Buffer.from(builtinsOf(texts[index] ?? ''))));
          return [isInline(item) ? builtinsOf(item) : item];
        });
      if (plugins.length === known) continue;
      editKustomization(files, stagedFile, (document) => document.setItems(field, kept.map(scalarNode)));
    }
  }
  return { files, plugins };
}
