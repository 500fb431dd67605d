// A value that is dead and that the upgrade notes name gets one finding, with both facts.
import type { Finding } from '../../kube/finding.ts';

export function withNotesFolded<T extends Finding>(findings: readonly T[]): T[] {
  const dead = findings.filter(({ rule }) => rule === 'dead-value');
  const covers = (one: Finding, note: Finding, setting: string): boolean =>
    one.file === note.file && one.settings?.includes(setting) === true;
  const folded = findings.filter(
    (note) => note.quote && note.settings?.every((setting) => dead.some((one) => covers(one, note, setting))),
  );
  return findings.flatMap((finding) => {
    if (folded.includes(finding)) return [];
    const notes = folded.filter((note) => note.settings?.some((setting) => covers(finding, note, setting)));
    const [first] = notes;
    if (!first || !dead.includes(finding)) return [finding];
    const message = [finding.message, ...notes.map(({ quote }) => quote)].join(' ');
    return [{ ...finding, message, remedy: first.remedy, links: first.links }];
  });
}
