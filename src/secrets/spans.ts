// Where secrets are in a text, and the one placeholder that stands for them.

export interface SecretSpan {
  start: number;
  end: number;
}

export const HIDDEN = '(hidden)';

export function shiftSpans<T extends SecretSpan>(spans: readonly T[], offset: number): T[] {
  return spans.map((span) => ({ ...span, start: offset + span.start, end: offset + span.end }));
}

/** Replaces each span. Spans that overlap count as one. */
export function replaceSpans(text: string, spans: readonly SecretSpan[], replace: (secret: string) => string): string {
  const merged: SecretSpan[] = [];
  for (const { start, end } of spans.toSorted((a, b) => a.start - b.start)) {
    const last = merged.at(-1);
    if (last && start < last.end) last.end = Math.max(last.end, end);
    else if (start < end) merged.push({ start, end });
  }
  const parts = merged.map(({ start, end }, index) => {
    return text.slice(merged[index - 1]?.end ?? 0, start) + replace(text.slice(start, end));
  });
  return parts.join('') + text.slice(merged.at(-1)?.end ?? 0);
}

/** The text with the spans hidden. Every line keeps its number and its indentation. */
export function hideSpans(text: string, spans: readonly SecretSpan[]): string {
  return replaceSpans(text, spans, (secret) => secret.replace(/\S[^\r\n]*/g, HIDDEN));
}
