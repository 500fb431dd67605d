// Where the version of a source is written, and how to write another there.
import { Failure, type Place } from '../../base/failure.ts';
import type { KeyPath } from '../../data/access.ts';
import type { Destination } from '../../model/format.ts';
import type { DraftView, View } from '../../project/project.ts';
import { withoutTagPrefix } from '../../sources/git/revision.ts';
import type { Remote } from '../../sources/remote.ts';
import type { SkipReason } from '../../sources/skip-reasons.ts';
import { wordRange } from '../../trace/marks.ts';
import { keepCommentTrue } from '../../upstream/version-comment.ts';
import { editValues, lazyPlace, lineAt, splice, type Splice } from '../../yaml/source.ts';

export interface VersionField {
  remote: Remote;
  /** Empty for a word of a file that is a template as a whole. */
  path: KeyPath;
  unpinnable?: SkipReason | undefined;
  variable?: string | undefined;
  applications?: string[] | undefined;
  tagPrefix?: string | undefined;
  /** What a template writes around the string. */
  prefix?: string;
  suffix?: string;
  /** Where the version is a word inside a template: that word, and how often it comes earlier in the template. */
  text?: string;
  occurrence?: number;
}

export function placeOfField({ tree }: View, file: string, field: VersionField): Place {
  const range = field.occurrence === undefined ? undefined : wordRange(tree.text(file), field);
  return range ? { file, line: lineAt(tree.text(file), range.start) } : lazyPlace(tree, file, field.path);
}

export function writeVersions(view: DraftView, file: string, moves: readonly [VersionField, Destination][]): void {
  const source = view.tree.text(file);
  const valueOf = (field: VersionField, { remote }: Destination): string => {
    const { prefix = '', suffix = '' } = field;
    const version = withoutTagPrefix(remote.version ?? '', field.tagPrefix);
    if (version.startsWith(prefix) && version.endsWith(suffix)) {
      return version.slice(prefix.length, version.length - suffix.length);
    }
    throw new Failure(`The template writes this version as ${prefix}…${suffix}, which cannot give ${version}.`, {
      place: placeOfField(view, file, field),
    });
  };
  const words = moves.flatMap(([field, to]): Splice[] => {
    if (field.occurrence === undefined) return [];
    const [range, text] = [wordRange(source, field), valueOf(field, to)];
    // The word may stand in any kind of quotes, or in none.
    if (range && /^\w[\w.+/:@-]*$/.test(text)) return [{ ...range, text }];
    throw new Failure(`${text} cannot be written safely inside this template.`, {
      place: placeOfField(view, file, field),
      remedy: 'Edit it by hand, and run `addonpin sync`.',
    });
  });
  const edits = moves
    .filter(([{ occurrence }]) => occurrence === undefined)
    .map(([field, to]) => ({
      path: field.path,
      value: valueOf(field, to),
      comment: keepCommentTrue(view.lock, field.remote, to),
    }));
  view.tree.write(file, editValues(splice(source, words), file, edits));
}
