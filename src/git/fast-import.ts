// Commits as input for `git fast-import`.

/** The files of a commit, by path. */
export type Entries = ReadonlyMap<string, { mode: string; id: string }>;

export interface NewCommit {
  /** Commit ids, or indexes of earlier commits in the same batch. The first parent supplies the starting tree. */
  parents: (string | number)[];
  message: string;
  /** In git's raw date format: seconds and a time zone offset. */
  date: string;
  /** Content that is a function is read only when git is ready for it. */
  files?: { path: string; content: Buffer | string | (() => Buffer[]); isExecutable?: boolean }[];
  /** Paths to copy from another commit. A path that the other commit lacks is deleted. */
  taken?: { from: string; paths: readonly string[] };
  /** Blobs that the repository already holds. A path without one is deleted. */
  blobs?: { paths: readonly string[]; entries: Entries };
  notes?: { commit: string; text: string }[];
}

export function now(): string {
  return `${Math.floor(Date.now() / 1000)} +0000`;
}

export function sizeOf(chunks: readonly (Buffer | string)[]): number {
  return chunks.reduce((size, chunk) => size + Buffer.byteLength(chunk), 0);
}

function data(...chunks: (Buffer | string)[]): (Buffer | string)[] {
  return [`data ${sizeOf(chunks)}\n`, ...chunks, '\n'];
}

function quoted(path: string): string {
  return `"${path.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
}

function takenLines(paths: readonly string[], source: Entries | undefined): string[] {
  const lines = paths.map((path) => {
    const entry = source?.get(path);
    return `${entry ? `M ${entry.mode} ${entry.id}` : 'D'} ${quoted(path)}\n`;
  });
  // Sorting puts deletions first, which matters when a directory replaces a file.
  return lines.sort();
}

/** The stream makes git print each commit's id. `sources[i]` lists the files of `commits[i].taken.from`. */
export function* importStream(
  commits: readonly NewCommit[],
  sources: readonly (Entries | undefined)[],
  identity: string,
): Generator<Buffer | string> {
  const scratch = `refs/addonpin/import-${process.pid}`;
  const parent = (id: string | number): string => (typeof id === 'number' ? `:${id + 1}` : id);
  for (const [index, { parents, message, date, taken, blobs, files = [], notes = [] }] of commits.entries()) {
    yield `reset ${scratch}\ncommit ${scratch}\nmark :${index + 1}\ncommitter ${identity} ${date}\n`;
    yield* data(message);
    yield* parents.map((id, position) => `${position === 0 ? 'from' : 'merge'} ${parent(id)}\n`);
    yield* takenLines(taken?.paths ?? [], sources[index]);
    yield* takenLines(blobs?.paths ?? [], blobs?.entries);
    for (const { path, content, isExecutable } of files) {
      yield `M ${isExecutable ? 100755 : 100644} inline ${quoted(path)}\n`;
      yield* typeof content === 'function' ? data(...content()) : data(content);
    }
    yield* notes.flatMap(({ commit, text }) => [`N inline ${commit}\n`, ...data(text)]);
    yield `\nget-mark :${index + 1}\n`;
  }
  // Resetting the scratch ref at the end keeps git from creating it.
  yield `reset ${scratch}\n`;
}
