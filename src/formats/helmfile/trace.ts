// Finds the one string that holds each release's version. Every occurrence of a version in the files gets a label of
// its own, and the helmfile is evaluated again: the label that comes out names the string, whatever anchors, values
// and templates lie in between.
import { unique } from '../../base/collections.ts';
import { attempt } from '../../base/failure.ts';
import type { Tree } from '../../tree/tree.ts';
import { splice } from '../../yaml/source.ts';
import type { Release } from './releases.ts';
import { evaluate, type Run } from './runs.ts';
import { isUnknown } from '../../gitops/partial-template.ts';

export interface Span {
  file: string;
  start: number;
  end: number;
  /** What a template puts before the string, such as the `v` of `v{{ .Values.version }}`. */
  prefix: string;
}

const LABELLED = /^(.*)-addonpin(\d+)$/;

/** The text to trace: the version, or else the chart, beside which a version can be written. */
function tracedText({ version, chart }: Release): string {
  return version ?? chart;
}

function occurrences(text: string, wanted: string): number[] {
  const found: number[] = [];
  for (let start = text.indexOf(wanted); start >= 0; start = text.indexOf(wanted, start + 1)) {
    const [before, after] = [text.charAt(start - 1), text.charAt(start + wanted.length)];
    if (/^[\s"'`:[,]?$/.test(before) && /^[\s"'`,\]}]?$/.test(after)) found.push(start);
  }
  return found;
}

export function trace(tree: Tree, run: Run): Map<Release, Span> {
  const known = run.releases.map(tracedText).filter((text) => !isUnknown(text));
  const wanted = unique(known.flatMap((text) => [text, text.replace(/^v(?=\d)/, '')]));
  const spans: Omit<Span, 'prefix'>[] = [];
  const replaced = new Map<string, string>();
  for (const file of wanted.length > 0 ? run.files : []) {
    const text = tree.locate(file)?.type === 'file' && attempt(() => tree.text(file));
    if (typeof text !== 'string') continue;
    const own = wanted.flatMap((one) =>
      occurrences(text, one).map((start) => ({ file, start, end: start + one.length })),
    );
    // Of two that end together, such as a range and its last version, the longer is labelled.
    const labels = own
      .sort((a, b) => b.start - a.start)
      .map((span) => ({ start: span.end, end: span.end, text: `-addonpin${spans.push(span) - 1}` }));
    replaced.set(file, splice(text, labels));
  }
  const labelled = spans.length > 0 ? evaluate(tree, run, replaced).releases : [];
  // A release's name can be the same text as its chart, so releases are matched by position.
  const pairs = run.releases.flatMap((release, index): [Release, Span][] => {
    const twin =
      labelled.length === run.releases.length ? labelled[index] : labelled.find(({ key }) => key === release.key);
    const [, text, label] = LABELLED.exec(twin ? tracedText(twin) : '') ?? [];
    const span = spans[Number(label)];
    if (!span || text !== tracedText(release)) return [];
    const written = tree.text(span.file).slice(span.start, span.end);
    return text.endsWith(written) ? [[release, { ...span, prefix: text.slice(0, -written.length) }]] : [];
  });
  return new Map(pairs);
}
