/** One conflict that git has marked in a file, with our side and theirs as its groups. */
export const CONFLICT = /^<{7}.*\r?\n([^]*?)(?:^\|{7}.*\r?\n[^]*?)?^={7}\r?\n([^]*?)^>{7}.*(?:\r?\n|$)/gm;

/** The whole text as each side of the merge has it. Without a conflict, that is one text. */
export function conflictSides(text: string): string[] {
  return [...new Set(['$1', '$2'].map((side) => text.replace(CONFLICT, side)))];
}
