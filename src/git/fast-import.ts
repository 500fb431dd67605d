// Commits as input for `git fast-import`.

/** The files of a commit, by path. */
export type Entries = ReadonlyMap<string, { mode: string; id: string }>;

export interface NewCommit {
  /** Ids, or the positions of earlier commits in the same batch. The first gives the starting tree. */
  parents: (string | number)[];
  message: string;
  /** In git's raw form. */
  date: string;
  files?: { path: string; content: Buffer | string; isExecutable?: boolean }[];
  /** Paths to take from another commit, or to delete where that lacks them. */
  taken?: { from: string; paths: readonly string[] };
  notes?: { commit: string; text: string }[];
}

export function now(): string {
  return `${Math.floor(Date.now() / 1000)} +0000`;
}

function data(content: Buffer | string): Buffer[] {
  const bytes = Buffer.from(content);
  return [Buffer.from(`data ${bytes.length}\n`), bytes, Buffer.from('\n')];
}

function quoted(path: string): string {
  return `"${path.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
}

function takenLines(paths: readonly string[], source: Entries | undefined): string[] {
  const lines = paths.map((path) => {
    const entry = source?.get(path);
    return `${entry ? `M ${entry.mode} ${entry.id}` : 'D'} ${quoted(path)}\n`;
  });
  // Deletions go first, since a file may give way to a directory.
  return lines.sort();
}

/** It makes git print each commit's id. `sources` holds, for each commit, the files of the one that it takes from. */
export function importStream(
  commits: readonly NewCommit[],
  sources: readonly (Entries | undefined)[],
  identity: string,
): Buffer {
  const scratch = `refs/addonpin/import-${process.pid}`;
  const parent = (one: string | number): string => (typeof one === 'number' ? `:${one + 1}` : one);
  const stream = commits.flatMap(({ parents, message, date, taken, files = [], notes = [] }, index) => [
    `reset ${scratch}\ncommit ${scratch}\nmark :${index + 1}\ncommitter ${identity} ${date}\n`,
    ...data(message),
    ...parents.map((one, position) => `${position === 0 ? 'from' : 'merge'} ${parent(one)}\n`),
    ...takenLines(taken?.paths ?? [], sources[index]),
    ...files.flatMap(({ path, content, isExecutable }) => [
      `M ${isExecutable ? 100755 : 100644} inline ${quoted(path)}\n`,
      ...data(content),
    ]),
    ...notes.flatMap(({ commit, text }) => [`N inline ${commit}\n`, ...data(text)]),
    `\nget-mark :${index + 1}\n`,
  ]);
  // A branch that ends with no commit is never created.
  stream.push(`reset ${scratch}\n`);
  return Buffer.concat(stream.map((part) => (typeof part === 'string' ? Buffer.from(part) : part)));
}
