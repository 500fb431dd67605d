import { attempt, Failure } from '../base/failure.ts';
import { perView, type View } from '../project/project.ts';
import { dirname, join } from '../tree/paths.ts';
import type { Located } from '../tree/tree.ts';
import { vendoredDirectoryOf } from '../upstream/vendor.ts';

const candidates = perView(({ tree, lock }) => {
  const vendored = lock.vendored();
  const charts = new Set(
    tree
      .files()
      .filter((file) => /(^|\/)Chart\.yaml$/.test(file))
      .map(dirname),
  );
  const isTemplate = (file: string): boolean =>
    [...file.matchAll(/(^|\/)templates\//g)].some(({ index }) => charts.has(file.slice(0, index) || '.'));
  const files = tree.files().filter((file) => /\.(ya?ml|json)$/.test(file) && !vendoredDirectoryOf(vendored, file));
  tree.prefetch(files);
  const templates = new Set(charts.size > 0 ? files.filter(isTemplate) : []);
  return { manifests: files.filter((file) => !templates.has(file)), templates: [...templates] };
});

export function chartTemplates(view: View): string[] {
  return candidates(view).templates;
}

/** The project's own manifest files that hold one of `texts`. It is a cheap sieve before parsing; chart templates are left out. */
export function filesMentioning(view: View, ...texts: string[]): string[] {
  // A file in UTF-16 must get its error, not be passed over.
  const [narrow = [], wide = []] = (['utf8', 'utf16le'] as const).map((encoding) =>
    texts.map((text) => Buffer.from(text, encoding)),
  );
  return candidates(view).manifests.filter((file) => {
    const bytes = attempt(() => view.tree.read(file));
    if (!bytes || bytes instanceof Failure) return false;
    return ((bytes[0] ?? 0) < 0xfe ? narrow : wide).some((needle) => bytes.includes(needle));
  });
}

export function isManifestFile({ tree }: View, file: string): boolean {
  return /\.(ya?ml|json)$/.test(file) && tree.locate(file)?.type === 'file';
}

/** Such a path starts at the top of the repository, which may lie above the project. */
export function locateInRepository({ tree }: View, path: string): Located | undefined {
  const segments = join(`./${path}`).split('/');
  return segments.map((_segment, up) => tree.locate(join('../'.repeat(up), ...segments))).find(Boolean);
}

/** What Terraform, Flux or envsubst fills in. */
export const PLACEHOLDER = /\$\{[^}]*\}/;

/** A template as YAML of the same length: each placeholder becomes a word, and a line that is only one goes blank. */
export function withoutPlaceholders(text: string): string {
  return text.replace(/(?<![$%])[$%]\{(?:[^{}\n]|\{[^{}\n]*\})*\}/g, (whole, start: number) => {
    const line =
      text.slice(text.lastIndexOf('\n', start) + 1, start) +
      /^.*/.exec(text.slice(start + whole.length, start + whole.length + 80))?.[0];
    return (whole.startsWith('%') || line.trim() === '' ? ' ' : 'x').repeat(whole.length);
  });
}
