import { ignoreMissing } from '../base/failure.ts';
import type { Fetcher } from '../project/fetcher.ts';
import type { Remote } from '../sources/remote.ts';

/** The commit or manifest digest that upstream has under the tag now. Undefined if it has no such tag. */
export async function hashOfTag(remote: Remote, tag: string, fetcher: Fetcher): Promise<string | undefined> {
  if (remote.kind !== 'git') return (await fetcher.current(remote.at(tag)).catch(ignoreMissing))?.digest;
  return (await remote.releases())?.find(({ name, isBranch }) => name === tag && !isBranch)?.commit;
}
