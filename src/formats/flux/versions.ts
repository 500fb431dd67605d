// Writes a new version into a Flux object.
import { Failure } from '../../base/failure.ts';
import { completed } from '../../gitops/flux/objects.ts';
import type { FluxObject } from '../../gitops/flux/schema.ts';
import type { Destination, Reference } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import { keepCommentTrue } from '../../upstream/version-comment.ts';
import { isCommit, isDigest } from '../../versions/version.ts';
import type { KeyPath } from '../../yaml/data.ts';
import type { Edit } from '../../yaml/source.ts';

export interface Versioned {
  /** The object as its file has it, which may be only a patch. */
  object: FluxObject;
  reference: Reference;
  /** The path of the field that decides the version, whether or not it is written. */
  path: KeyPath;
}

/** A version has to be in the field for its kind, and no stronger field may remain. */
export function editsFor(view: View, { object: written, reference, path }: Versioned, to: Destination): Edit[] {
  const object = completed(view, written);
  const version = to.remote.version ?? '';
  const comment = keepCommentTrue(view.lock, reference.remote, to);
  if (path.at(-1) === 'version') return [{ path, value: version }];
  const [now, ref] = [String(path.at(-1)), object.spec.ref];
  const isBranch =
    to.remote.ref?.startsWith('refs/heads/') || (object.kind === 'GitRepository' && !to.release && !isCommit(version));
  const wanted = isCommit(version)
    ? 'commit'
    : isDigest(version)
      ? 'digest'
      : now === 'name'
        ? 'name'
        : isBranch
          ? 'branch'
          : 'tag';
  const value = wanted === 'name' ? `refs/${isBranch ? 'heads' : 'tags'}/${version}` : version;
  const sibling = (field: string): KeyPath => [...path.slice(0, -1), field];

  // A weaker tag beside a hash says which release that is.
  if (wanted === now) {
    return [
      { path, value, comment },
      ...(now !== 'tag' && ref.tag && to.release ? [{ path: sibling('tag'), value: to.release }] : []),
    ];
  }
  if (!ref[now] || (wanted === 'commit' && now === 'branch')) return [{ path: sibling(wanted), value }];
  if (!ref[wanted]) return [{ path, value, key: wanted }];
  throw new Failure(`${object.name} has both ${now} and ${wanted} in its ref, and ${now} would win.`, {
    place: { file: object.file },
    remedy: `Remove ${now}.`,
  });
}
