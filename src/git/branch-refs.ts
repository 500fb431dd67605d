import { once } from '../base/collections.ts';
import { textAt } from '../data/access.ts';
import { parseJson } from '../yaml/data.ts';
import type { GitRemote } from './remotes.ts';
import { headRef, isOurs, NOTES, type Refs, type Repository } from './repository.ts';

export interface Destination {
  repository: Repository;
  /** Undefined if the repository has no remote. */
  remote: GitRemote | undefined;
  /** Whether local branches mirror this remote. */
  isOwn: boolean;
}

/** A snapshot of the branches and hydrator notes, with their commits fetched. */
export class BranchRefs {
  readonly repository: Repository;
  readonly remote: GitRemote | undefined;
  readonly published: Refs;
  /** The branch that the remote's HEAD names. */
  readonly head: string | undefined;
  readonly #local: Refs;

  private constructor({ repository, remote }: Destination, published: Refs, head: string | undefined, local: Refs) {
    this.repository = repository;
    this.remote = remote;
    this.published = published;
    this.head = head;
    this.#local = local;
  }

  /** `locals` picks the local refs that fill in for those the remote lacks. `users` omits what addonpin wrote. */
  static async read(
    destination: Destination,
    branches: readonly string[],
    locals: 'all' | 'users' | 'none',
    unpushed: Refs = new Map(),
  ): Promise<BranchRefs> {
    const { repository, remote, isOwn } = destination;
    const [{ refs, head }, local] = await Promise.all([
      remote ? repository.remoteRefs(remote) : Promise.resolve({ refs: new Map<string, string>(), head: undefined }),
      repository.localRefs(),
    ]);
    const wanted = new Set([NOTES, ...branches.map(headRef)]);
    const tips = new Map([...refs].filter(([ref]) => wanted.has(ref)));
    if (remote) await repository.fetch(remote, tips).then(() => repository.deepen(remote, tips));
    const isUsable = (ref: string): boolean =>
      !remote || (isOwn && (locals === 'all' || (locals === 'users' && ref !== NOTES && !isOurs(local, ref))));
    const usable = new Map([...local].filter(([ref]) => isUsable(ref)));
    return new BranchRefs(destination, new Map([...refs, ...unpushed]), head, usable);
  }

  at(ref: string): string | undefined {
    return this.published.get(ref) ?? this.#local.get(ref);
  }

  tip(branch: string): string | undefined {
    return this.at(headRef(branch));
  }

  /** Git spreads many notes over directories, named after the first digits of the commit. */
  readonly #notePaths = once(async () => {
    const paths = [...(await this.repository.files(this.at(NOTES))).keys()];
    return new Map(paths.map((path) => [path.replaceAll('/', ''), path]));
  });

  /** The newest commit of the branch that has a hydrator note. */
  async lastNoted(branch: string): Promise<string | undefined> {
    const [tip, noted] = [this.tip(branch), await this.#notePaths()];
    return !tip || noted.has(tip) ? tip : (await this.repository.history(tip)).find((commit) => noted.has(commit));
  }

  async #dryShaIn(commit: string | undefined, path: string): Promise<string | undefined> {
    return textAt(parseJson((await this.repository.read(commit, path)) ?? ''), 'drySha');
  }

  async noteOn(commit: string | undefined): Promise<string | undefined> {
    const path = commit && (await this.#notePaths()).get(commit);
    return path && this.#dryShaIn(this.at(NOTES), path);
  }

  /** The dry (source) commit that the branch was hydrated from, according to its note or else its metadata file. */
  async drySha(branch: string): Promise<string | undefined> {
    const tip = this.tip(branch);
    return (await this.noteOn(tip)) ?? this.#dryShaIn(tip, 'hydrator.metadata');
  }

  async hydratedBranches(): Promise<string[]> {
    const noted = await this.#notePaths();
    return [...this.published].flatMap(([ref, id]) =>
      ref.startsWith('refs/heads/') && noted.has(id) ? [ref.slice('refs/heads/'.length)] : [],
    );
  }
}
