// Gives the file that an undo has merged the layout that it had before the split.
import { byText } from '../../../base/collections.ts';
import { attempt, Failure } from '../../../base/failure.ts';
import { isMapping } from '../../../data/access.ts';
import { KustomizationDocument } from '../../../engines/kustomize/read/document.ts';
import { readMarks } from '../../../engines/kustomize/read/marks.ts';
import { parseLoose } from '../../../yaml/data.ts';
import { lineEnding } from '../../../yaml/source.ts';
import { canonical } from './overlay-copy.ts';

/** A split respells the path of a directory, without a leading ./ or a trailing /. */
function withPlainPaths(text: string): string {
  return text.replace(/(?<=(?:^|[\s'"[,])-?)\.\/|(?<=\w)\/(?=['"]?\s*(?:[#,\]]|$))/g, '');
}

function sharedPrefix(one: string, other: string): number {
  let length = 0;
  while (length < one.length && one[length] === other[length]) length++;
  return length;
}

/** The lines of `merged` in the order and spacing of `earlier`. Undefined if lines were added or removed since. */
function arrangedLike(merged: string, earlier: string): string | undefined {
  const bare = (line: string): string => withPlainPaths(line).replace(/\s/g, '');
  const free = merged.split(/\r?\n/).filter(bare);
  const take = (index: number): string | undefined => (index < 0 ? undefined : free.splice(index, 1)[0]);
  const lines = earlier.split(/\r?\n/);
  const edited = lines.map((line) => bare(line) !== '' && !take(free.findIndex((one) => bare(one) === bare(line))));
  if (free.length !== edited.filter(Boolean).length) return undefined;
  // What is left has been edited since, most often in its version.
  const closest = (line: string): string | undefined => {
    const lengths = free.map((one) => sharedPrefix(one.trim(), line.trim()));
    return take(lengths.indexOf(Math.max(...lengths)));
  };
  return lines.map((line, index) => (edited[index] ? closest(line) : line)).join(lineEnding(merged));
}

function meaningOf(text: string, file: string, keepsOrder: boolean): string | Failure {
  return attempt(() => {
    const [data] = parseLoose(text, file);
    const fields = Object.entries(isMapping(data) ? data : {}).map(([key, value]) => {
      if (!Array.isArray(value) || !/^(resources|bases|components|helmCharts)$/i.test(key)) return [key, value];
      const items = value.map((item) => (typeof item === 'string' ? withPlainPaths(item) : canonical({ item })));
      // A split lists the remote entries before the others. Only components run in their order, unless that is kept.
      return [key, keepsOrder || /^components$/i.test(key) ? items : items.sort(byText)];
    });
    return canonical({ fields: Object.fromEntries(fields) });
  });
}

/** `earlier` is the file before its split. Where its lines no longer fit, only its order of fields is taken over. */
export function withEarlierLayout(merged: string, earlier: string, file: string, keepsOrder: boolean): string {
  const arranged = arrangedLike(merged, earlier);
  if (arranged && meaningOf(arranged, file, keepsOrder) === meaningOf(merged, file, keepsOrder)) return arranged;
  const model = attempt(() => new KustomizationDocument(earlier, file));
  if (model instanceof Failure) return merged;
  const document = new KustomizationDocument(merged, file);
  document.orderLike(model.keys());
  return document.toText(readMarks(merged));
}
