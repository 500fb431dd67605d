// Finds the string that holds each release's version, by evaluating the helmfile again with marks.
import { attempt } from '../../base/failure.ts';
import { isUnknown } from '../../data/unknown.ts';
import { Marker, wordRange } from '../../trace/marks.ts';
import type { Tree } from '../../tree/tree.ts';
import type { Release } from './releases.ts';
import { evaluate, type Run } from './runs.ts';

export interface Span {
  file: string;
  start: number;
  end: number;
  /** What a template puts before the string, such as the `v` of `v{{ .Values.version }}`. */
  prefix: string;
}

/** The text to trace: the version, or else the chart, beside which a version can be written. */
function tracedText({ version, chart }: Release): string {
  return version ?? chart;
}

export function trace(tree: Tree, run: Run): Map<Release, Span> {
  const known = run.releases.map(tracedText).filter((text) => !isUnknown(text));
  if (known.length === 0) return new Map();
  const marker = new Marker(known.flatMap((text) => [text, text.replace(/^v(?=\d)/, '')]));
  const texts = [...run.files].flatMap((file): [string, string][] => {
    const text = tree.locate(file)?.type === 'file' && attempt(() => tree.text(file));
    return typeof text === 'string' ? [[file, marker.markText(text, file)]] : [];
  });
  const marked = evaluate(tree, run, new Map(texts)).releases;
  const pairs = run.releases.flatMap((release, index): [Release, Span][] => {
    // A release's name can be the same text as its chart, so releases are matched by position.
    const twin = marked.length === run.releases.length ? marked[index] : marked.find(({ key }) => key === release.key);
    const holder = marker.holderOf(twin && tracedText(twin), tracedText(release));
    const range = holder?.suffix === '' && wordRange(tree.text(holder.file), holder);
    return holder && range ? [[release, { ...range, file: holder.file, prefix: holder.prefix }]] : [];
  });
  return new Map(pairs);
}
