// Commits that any clone can recognise as addonpin's own, untouched work.
import type { NewCommit } from './fast-import.ts';
import type { Repository } from './repository.ts';

/** The trailer names the commit's tree. Amending or rebasing keeps the message but changes the tree. */
const TRAILER = 'Addonpin-Tree';

/** Writes the commit with its trailer. If one of `existing` has the same tree, parent and message, returns that instead. */
export async function writeSealed(
  repository: Repository,
  commit: NewCommit,
  existing: readonly string[],
): Promise<string> {
  const [draft = ''] = await repository.write([commit]);
  const tree = await repository.treeOf(draft);
  for (const candidate of existing) {
    const raw = await repository.rawCommit(candidate);
    const isSame =
      raw.startsWith(`tree ${tree}\nparent ${commit.parents[0]}\nauthor `) && raw.includes(`\n\n${commit.message}\n`);
    if (isSame && (await isSealed(repository, candidate))) return candidate;
  }
  const [sealed = ''] = await repository.write([{ ...commit, message: `${commit.message}\n\n${TRAILER}: ${tree}\n` }]);
  return sealed;
}

export async function isSealed(repository: Repository, commit: string): Promise<boolean> {
  const [first = '', ...lines] = (await repository.rawCommit(commit)).split('\n');
  return lines.includes(`${TRAILER}: ${first.slice('tree '.length)}`);
}
