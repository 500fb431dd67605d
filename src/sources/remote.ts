import { asFailure, Failure } from '../base/failure.ts';
import { withoutCredentials } from '../system/secrets.ts';
import { basename } from '../tree/paths.ts';
import type { Tree } from '../tree/tree.ts';
import type { Release } from '../versions/select.ts';
import type { SkipReason } from './skip-reasons.ts';

/** What an upstream held when it was fetched. */
export interface Snapshot {
  /** `sha256:…` or `commit:…`: what the lock records. */
  id: string;
  tree: Tree;
  /** The file or directory of `tree` that the reference names. */
  entry: string;
  neededToken?: boolean;
  /** The release that a range or a `latest` address led to. */
  release?: string | undefined;
  /** The name under which a registry will always give this content. */
  digest?: string | undefined;
}

/** Where releases come from: one thing at an upstream, at one version. Each source implements it in a file of its own. */
export interface Remote {
  readonly kind: 'file' | 'git' | 'chart' | 'artifact' | 'unsupported';
  /** As written. It may hold credentials, so only `url` is shown or stored. */
  readonly text: string;
  readonly url: string;
  /** The same for all references that move together, such as `github.com/argoproj/argo-cd`. */
  readonly upstream: string;
  readonly addon: string;
  /** Tells this thing from the upstream's others at the same version. */
  readonly path: string;
  readonly version: string | undefined;
  /** The git ref that the content comes from, where there is one. */
  readonly ref?: string | undefined;
  /** As far as the spelling tells. */
  readonly floating: boolean;
  /** Why no other version can be asked for. */
  readonly unpinnable?: SkipReason | undefined;

  at(version: string): Remote;
  /** Like `at`, where the version and the git ref are different things and it is the ref that should change. */
  atRef?(ref: string): Remote;
  /** Undefined where the host has no such list. */
  releases(): Promise<Release[] | undefined>;
  /** Asks upstream, never the cache. */
  fetch(): Promise<Snapshot>;
  /** The content that had this id, if it can still be had. */
  fetchById(id: string): Promise<Snapshot | undefined>;
  /** The commit that the ref stands at now, for content that does not come through git. */
  commit?(): Promise<string | undefined>;
  releaseDate?(release: string): Promise<Date | undefined>;
  releaseNotes?(release: string): string | undefined;
  /** Addresses under which the same thing may be found, if it has moved. */
  lookalikes?(): Promise<string[]>;
}

/** A reference that is listed and reported, but cannot be fetched or moved. */
export function unsupportedRemote(text: string, reason: SkipReason, addon?: string): Remote {
  const url = withoutCredentials(text);
  const lastSegment = basename(url.replace(/[?#].*|\.git$|\/+$/g, ''));
  const refuse = (): never => {
    throw new Failure(`${url}: ${reason}.`);
  };
  return {
    kind: 'unsupported',
    text,
    url,
    upstream: url,
    addon: addon ?? lastSegment.replace(/[:@].*/, ''),
    path: '',
    version: undefined,
    floating: false,
    unpinnable: reason,
    at: refuse,
    releases: async () => undefined,
    fetch: async () => refuse(),
    fetchById: async () => undefined,
  };
}

/** For where the list only refines an answer, so that a host that will not give it is no error. */
export function releasesIfKnown(remote: Remote): ReturnType<Remote['releases']> {
  return remote.releases().catch((error) => void asFailure(error));
}
