// The edits that give a Flux object a new version.
import { Failure } from '../../base/failure.ts';
import type { KeyPath } from '../../data/access.ts';
import type { Destination } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import type { Remote } from '../../sources/remote.ts';
import { keepCommentTrue } from '../../upstream/version-comment.ts';
import { isCommit, isDigest } from '../../versions/version.ts';
import type { Edit } from '../../yaml/source.ts';
import { REF_FIELDS } from './remotes.ts';
import type { FluxObject } from './schema.ts';

/** `path` leads to the field that decides the version now. A version has to be in the field for its kind, and no stronger field may remain. */
export function versionEdits(view: View, object: FluxObject, path: KeyPath, from: Remote, to: Destination): Edit[] {
  const version = to.remote.version ?? '';
  const comment = keepCommentTrue(view.lock, from, to);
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
    const labels = [
      ...(now !== 'tag' && ref.tag ? [{ path: sibling('tag'), value: to.release ?? '' }] : []),
      ...(now === 'commit' && ref.name?.startsWith('refs/tags/')
        ? [{ path: sibling('name'), value: `refs/tags/${to.release}` }]
        : []),
    ];
    return [{ path, value, comment }, ...(to.release ? labels : [])];
  }
  if (!ref[now] || (wanted === 'commit' && now === 'branch')) return [{ path: sibling(wanted), value }];
  const fields = REF_FIELDS.get(object.kind) ?? [];
  const rival = fields.slice(0, fields.indexOf(wanted) + 1).find((field) => field !== now && ref[field]);
  if (!rival) return [{ path, value, key: wanted }];
  const winner = rival === wanted ? now : rival;
  throw new Failure(`${object.name} has both ${now} and ${rival} in its ref, and ${winner} would win.`, {
    place: { file: object.file },
    remedy: `Remove ${winner}.`,
  });
}
