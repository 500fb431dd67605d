// The values files that a render has to leave out. A change in what the repository shows of them is still reported.
import { textsAt } from '../../data/access.ts';
import { splitValuesFile } from '../../engines/argocd/value-files.ts';
import type { View } from '../../project/project.ts';
import { sha256 } from '../../system/cache.ts';
import { join } from '../../tree/paths.ts';
import type { Unknowns } from '../read/placeholders.ts';
import { filesMatching } from './generators/git.ts';
import { isOwnSource, type AppSource } from './sources.ts';

export interface UnreadValues {
  /** The files of the project that they may be. */
  files: string[];
  opaque: unknown[];
}

/** `lent` has the `$ref/path` names that were found in the working tree. */
export function unreadValues(
  view: View,
  { source, application }: AppSource,
  lent: readonly string[],
  unknowns: Unknowns | undefined,
): UnreadValues {
  const found = textsAt(source, 'helm', 'valueFiles').map((name): UnreadValues => {
    const { ref, path } = splitValuesFile(name);
    const holder = ref ? application.spec.sources.find((one) => one.ref === ref) : source;
    if (!holder || name.includes('://')) return { files: [], opaque: [name] };
    const revision = holder.targetRevision?.replace(/^(HEAD|main|master)$/, '');
    if (lent.includes(name)) return { files: [], opaque: revision ? [revision] : [] };
    if (!ref && !unknowns?.pattern.test(name)) return { files: [], opaque: [] };

    const mayBeOwn =
      isOwnSource(view, { source: holder, application }) ||
      (!holder.chart && unknowns?.pattern.test(holder.repoURL ?? ''));
    const spelled = ref || path.startsWith('/') ? path : `${holder.path ?? '.'}/${path}`;
    const pattern = join(`./${unknowns ? spelled.replace(new RegExp(unknowns.pattern, 'g'), '*') : spelled}`);
    // A placeholder at the start often stands for an empty prefix.
    const files = mayBeOwn && /\w/.test(pattern) ? filesMatching(view, pattern.replace(/^\*\//, '*')) : [];
    const digests = files.map((file) => [file, sha256(view.tree.read(file) ?? '')]);
    return { files, opaque: [...(ref && !mayBeOwn ? [name, holder.repoURL, revision] : []), ...digests] };
  });
  return { files: found.flatMap(({ files }) => files), opaque: found.flatMap(({ opaque }) => opaque) };
}
