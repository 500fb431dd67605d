// A patch or a merging generator may target an object that only a plugin makes. It gets a placeholder to act on.
import { unique } from '../../../base/collections.ts';
import { BuildFailure } from '../../../model/deployment.ts';
import { dirname, join } from '../../../tree/paths.ts';
import { scalarNode } from '../../../yaml/document.ts';
import { editKustomization, type Files, type Plugin } from './plugins.ts';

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
