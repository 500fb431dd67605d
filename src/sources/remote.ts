import { asFailure, Failure } from '../base/failure.ts';
import { withoutCredentials } from '../secrets/urls.ts';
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
  /** The manifest digest, under which a registry always serves this content. */
  digest?: string | undefined;
}

/** One file, directory, chart or artifact of an upstream, at one version. Each kind of source implements it. */
export interface Remote {
  readonly kind: 'file' | 'git' | 'chart' | 'artifact' | 'unsupported';
  /** The reference as written. It may hold credentials, so only `url` is shown or stored. */
  readonly text: string;
  readonly url: string;
  /** The same for all references that move together, such as `github.com/argoproj/argo-cd`. */
  readonly upstream: string;
  readonly addon: string;
  /** Distinguishes this file or directory from others of the same upstream and version. */
  readonly path: string;
  readonly version: string | undefined;
  /** The git ref that the content comes from, where there is one. */
  readonly ref?: string | undefined;
  /** Tells apart references with the same text that can fetch different content, such as one range under two deployers. */
  readonly variant?: string | undefined;
  /** A tag that is written beside the commit or digest. The deployer ignores it. */
  readonly tagBeside?: string | undefined;
  /** Judged from the reference's text alone. `Lock.isFloating` also uses what upstream said. */
  readonly floating: boolean;
  /** The reason why the version cannot be changed, if there is one. */
  readonly unpinnable?: SkipReason | undefined;

  at(version: string): Remote;
  /** Like `at`, but changes only the git ref, for URLs in which the version and the ref differ. */
  atRef?(ref: string): Remote;
  /** Resolves to undefined if the host cannot list its releases. */
  releases(): Promise<Release[] | undefined>;
  /** Fetches what upstream holds now. A cached copy is used only once upstream has confirmed its id. */
  fetch(): Promise<Snapshot>;
  /** The content with this id, if the cache or upstream still has it. */
  fetchById(id: string): Promise<Snapshot | undefined>;
  /** The commit that the ref points at now, for content that is downloaded over HTTP. */
  commit?(): Promise<string | undefined>;
  releaseDate?(release: string): Promise<Date | undefined>;
  releaseNotes?(release: string): string | undefined;
  /** Similar URLs to suggest when the file or directory has moved. */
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

/** Lists releases, or gives undefined on failure. For callers that can do without the list. */
export function releasesIfKnown(remote: Remote): ReturnType<Remote['releases']> {
  return remote.releases().catch((error) => void asFailure(error));
}
