// Takes exec and KRM plugins out of a staged build, since running one would run code of the checkout.
import { attempt, Failure } from '../../../base/failure.ts';
import { isMapping, textAt } from '../../../data/access.ts';
import { sha256 } from '../../../system/cache.ts';
import { basename, isWithin, join } from '../../../tree/paths.ts';
import { firstDocument, parseLoose } from '../../../yaml/data.ts';
import { scalarNode } from '../../../yaml/document.ts';
import { parseNodes } from '../../../yaml/source.ts';
import { KustomizationDocument } from '../read/document.ts';
import { isInline, isPlugin, isResource, stepsOf, type Field } from '../read/fields.ts';
import { listOf } from '../read/file.ts';
import { NO_MARKS } from '../read/marks.ts';
import type { Assembly } from './assemble.ts';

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
  const configs = attempt(() => parseLoose(text, ''));
  return configs instanceof Failure ? [] : configs;
}

function isExternal(config: unknown): boolean {
  return (textAt(config, 'apiVersion') ?? 'builtin') !== 'builtin';
}

function builtinsOf(text: string): string {
  const documents = parseNodes(text);
  const kept = documents.filter((document) => document.get('apiVersion') === 'builtin');
  return kept.map(({ range }) => text.slice(range[0], range[2])).join('\n---\n');
}

export function editKustomization(files: Files, file: string, edit: (document: KustomizationDocument) => void): void {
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
            ? [...files.keys()].filter((one) => isWithin(one, path)).sort()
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
