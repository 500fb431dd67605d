// A file of a git repository, served raw by GitHub, GitLab, Gitea or Bitbucket, wherever they are hosted.
import { withoutCredentials } from '../../secrets/urls.ts';
import { send } from '../../system/http.ts';
import { basename } from '../../tree/paths.ts';
import {
  bareVersion,
  FLOATING_NAMES,
  isCommit,
  looksFloating,
  parseVersion,
  replaceVersion,
  respell,
  VERSION_IN_TEXT,
} from '../../versions/version.ts';
import { openRef } from '../git/repository.ts';
import { encodeRef, repositoryName } from '../git/url.ts';
import { lookalikePaths } from '../lookalikes.ts';
import { decodeSegments, encodeSegments, type FileAddress, type HttpUrl } from './remote.ts';

interface RawFile {
  repository: string;
  ref: string;
  isBranch: boolean;
  file: string;
  /** Builds the URL for another ref or file. `isBranch` matters for URL forms that say whether the ref is a branch. */
  spell(ref: string, file: string, isBranch: boolean): string;
  tokenUrl?: string;
  /** GitLab's API also takes a project's number, under which git cannot reach it. */
  isNumbered?: boolean;
}

const LAYOUTS = [
  { host: /^raw\./, path: /^(?<lead>\/(?<slug>[^/]+\/[^/]+)\/)(?<rest>[^/]+\/.+)$/ },
  { path: /^(?<lead>\/(?<slug>.+?)\/-\/raw\/)(?<rest>[^/]+\/.+)$/ },
  { path: /^(?<lead>\/(?<slug>[^/]+\/[^/]+)\/(?:raw|media)\/)(?<rest>[^/]+\/.+)$/ },
  { host: /github/, path: /^(?<lead>\/(?<slug>[^/]+\/[^/]+)\/blob\/)(?<rest>[^/]+\/.+)$/ },
  { host: /git/, path: /^(?<lead>\/raw\/(?<slug>[^/]+\/[^/]+)\/)(?<rest>[^/]+\/.+)$/ },
];
const QUALIFIER = /^(?:refs\/(?:heads|tags)|branch|tag|commit)\/(?=[^/]+\/)/;
const BRANCH_FOLDER = /^(feat|feature|fix|bugfix|hotfix|chore|renovate)$/;

/** How many segments form the ref, which a URL does not mark: two in `kustomize/v5.0.0/…`, one in `main/v5.0.0/…`. */
function refLength([first = '', second = '', ...others]: string[]): number {
  const isWhole = FLOATING_NAMES.branch.test(first) || isCommit(first) || parseVersion(first) !== undefined;
  return !isWhole && others.length > 0 && (parseVersion(second)?.family === '' || BRANCH_FOLDER.test(first)) ? 2 : 1;
}

function qualify(qualifier: string, ref: string, isBranch: boolean): string {
  if (qualifier === '' || isBranch) return qualifier;
  if (qualifier.startsWith('refs/')) return isCommit(ref) || FLOATING_NAMES.defaultBranch.test(ref) ? '' : 'refs/tags/';
  return isCommit(ref) ? 'commit/' : FLOATING_NAMES.defaultBranch.test(ref) ? 'branch/' : 'tag/';
}

/** Without `lfs`, the API answers with the pointer of a file in Git LFS. */
function gitlabFileApi(origin: string, slug: string, file: string, ref: string): string {
  const [project, name] = [slug, decodeSegments(file)].map(encodeURIComponent);
  return `${origin}/api/v4/projects/${project}/repository/files/${name}/raw?ref=${encodeRef(ref)}&lfs=true`;
}

function parsePathForm({ origin, host, path, query }: HttpUrl): RawFile | undefined {
  const found = LAYOUTS.map((layout) => (layout.host?.test(host) === false ? null : layout.path.exec(path))).find(
    Boolean,
  );
  const { lead, slug, rest } = found?.groups ?? {};
  if (!lead || !slug || !rest) return undefined;
  const qualifier = QUALIFIER.exec(rest)?.[0] ?? '';
  const segments = rest.slice(qualifier.length).split('/');
  const written = segments.slice(0, refLength(segments)).join('/');
  const file = segments.slice(refLength(segments)).join('/');
  const ref = decodeSegments(written);
  const forge = origin.replace(/raw\.githubusercontent\.com$/i, 'github.com').replace(/(?<=[/@])raw\./, '');
  return {
    repository: `${forge}/${slug}`,
    ref,
    file,
    isBranch: /heads|branch/.test(qualifier) || query.includes('ref_type=heads'),
    // GitLab accepts a token only on its API routes.
    tokenUrl: lead.includes('/-/') ? gitlabFileApi(origin, slug, file, ref) : undefined,
    spell(next, nextFile, isBranch) {
      const spelled =
        next === ref ? written : written.includes('%2F') ? encodeURIComponent(next) : encodeSegments(next);
      const nextQuery = isBranch ? query : query.replace('ref_type=heads', 'ref_type=tags');
      return `${origin}${lead}${qualify(qualifier, next, isBranch)}${spelled}/${nextFile}${nextQuery}`;
    },
  };
}

const API_LAYOUTS = [
  /^(?<lead>\/api\/v4\/projects\/(?<slug>[^/]+)\/repository\/files\/)(?<file>[^/]+)(?<tail>\/raw)$/,
  /^(?<lead>\/api\/v1\/repos\/(?<slug>[^/]+\/[^/]+)\/(?:raw|media)\/)(?<file>.+)(?<tail>)$/,
];

function parseApiForm({ origin, path, query }: HttpUrl): RawFile | undefined {
  const { lead, slug, file, tail } = API_LAYOUTS.map((layout) => layout.exec(path)).find(Boolean)?.groups ?? {};
  if (!lead || !slug || !file) return undefined;
  const parameter = /(?<=[?&]ref=)[^&]*/;
  return {
    repository: `${origin}/${decodeSegments(slug)}`,
    ref: new URLSearchParams(query).get('ref') || 'HEAD',
    file,
    isBranch: false,
    isNumbered: /^\d+$/.test(slug),
    spell(next, nextFile) {
      const withRef = parameter.test(query)
        ? query
        : `${query.replace(/(?<=[?&])ref(&|$)/, '')}${query ? '&' : '?'}ref=`;
      return `${origin}${lead}${nextFile}${tail}${withRef.replace(parameter, () => encodeRef(next))}`;
    },
  };
}

function minorOf(version: string): string {
  return parseVersion(version)?.numbers.slice(0, 2).join('.') ?? version;
}

export function parseForgeRaw(url: HttpUrl): FileAddress | undefined {
  const raw = parseApiForm(url) ?? parsePathForm(url);
  if (!raw) return undefined;
  const { repository, ref, file, isBranch, tokenUrl, isNumbered } = raw;
  const upstream = repositoryName(repository);
  const floating = isBranch || looksFloating(ref);
  const refVersion = parseVersion(ref);
  const refNamesRelease = refVersion !== undefined && (!floating || refVersion.numbers.length > 2);
  // Some projects keep every release as a file on one branch.
  const named = VERSION_IN_TEXT.exec(file)?.[0];
  const isSibling =
    named && minorOf(named) === minorOf(ref) && bareVersion(named) !== refVersion?.bare && !refVersion?.suffix;
  const inFile = refNamesRelease && !isSibling ? undefined : named;
  const fileAt = (from: string, to: string): string =>
    parseVersion(to) ? replaceVersion(file, bareVersion(from), encodeSegments(bareVersion(to))) : file;

  return {
    upstream,
    addon: basename(upstream),
    repository: isNumbered ? undefined : repository,
    path: inFile ? `${ref}/${file}` : file,
    version: inFile ?? ref,
    ref,
    floating,
    withToken: tokenUrl ? (authorization) => send(tokenUrl, { authorization }) : undefined,
    rewriteRef: (next) => raw.spell(next, file, false),
    rewrite(version) {
      if (inFile && parseVersion(version)) {
        const nextRef = floating ? replaceVersion(ref, minorOf(inFile), minorOf(version)) : version;
        return raw.spell(nextRef, fileAt(inFile, version), floating && isBranch);
      }
      const staysBranch = isBranch && refNamesRelease && respell(version, ref) === version;
      return raw.spell(version, refNamesRelease ? fileAt(ref, version) : file, staysBranch);
    },
    async lookalikes() {
      if (isNumbered) return [];
      const { tree } = await openRef(repository, ref);
      const files = tree.files().filter((path) => /\.(ya?ml|json)$/.test(path));
      return lookalikePaths(file, files).map((path) => withoutCredentials(raw.spell(ref, path, isBranch)));
    },
  };
}
