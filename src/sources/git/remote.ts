import { unique } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { withoutCredentials } from '../../secrets/urls.ts';
import { basename, dirname } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';
import { isCommit, looksFloating, parseVersion } from '../../versions/version.ts';
import { lookalikePaths } from '../lookalikes.ts';
import type { Remote, Snapshot } from '../remote.ts';
import { SKIP } from '../skip-reasons.ts';
import { listReleases, openCommit, openRef, releaseNotesUrl, tagDate } from './repository.ts';
import { hasBrokenQuery, parseGitUrl, repositoryName, withRef, type GitUrl } from './url.ts';

/** A directory of a git repository. `spell` gives the text for another ref or path. */
export function gitRemote(location: GitUrl, spell: (location: GitUrl) => string): Remote {
  const { cloneUrl, path, ref } = location;
  const upstream = repositoryName(cloneUrl);
  const text = spell(location);
  const name = ref.replace(/^refs\/(tags|heads)\//, '') || undefined;

  function snapshot(commit: string, tree: Tree): Snapshot {
    const found = tree.locate(path || '.');
    if (found?.type === 'directory') return { id: `commit:${commit}`, tree, entry: found.path };
    if (!found) throw new Failure(`${upstream} has no ${path} at ${name ?? 'HEAD'}.`, { cause: 'missing-path' });
    const why = found.type === 'file' ? 'is a file, and a git reference must name a directory' : 'lies in a submodule';
    throw new Failure(`${path} of ${upstream} ${why}.`, {
      remedy: 'Use the raw URL of a file, or the URL of the submodule.',
    });
  }

  return {
    kind: 'git',
    text,
    url: withoutCredentials(text),
    upstream,
    addon: basename(upstream),
    path: `${path || '.'}/`,
    version: name,
    ref: ref || 'HEAD',
    floating: ref.startsWith('refs/heads/') || looksFloating(name),
    at(version) {
      const keepsPrefix = ref.startsWith('refs/tags/') && parseVersion(version) !== undefined;
      return gitRemote({ ...location, ref: keepsPrefix ? `refs/tags/${version}` : version }, spell);
    },
    releases: () => listReleases(cloneUrl),
    async fetch() {
      const { commit, tree } = await openRef(cloneUrl, ref || 'HEAD');
      return snapshot(commit, tree);
    },
    async fetchById(id) {
      const commit = id.replace('commit:', '');
      if (!isCommit(commit)) return undefined;
      const opening = openCommit(cloneUrl, commit).then(({ tree }) => snapshot(commit, tree));
      return opening.catch((error) => void asFailure(error));
    },
    releaseDate: (tag) => tagDate(cloneUrl, tag),
    releaseNotes: (tag) => releaseNotesUrl(upstream, tag),
    async lookalikes() {
      const { tree } = await openRef(cloneUrl, ref || 'HEAD');
      const files = tree.files().filter((file) => /kustomization|Chart\.yaml/i.test(file));
      const dirs = unique(files.map(dirname));
      return lookalikePaths(path, dirs).map((dir) => withoutCredentials(spell({ ...location, path: dir })));
    },
  };
}

/** A git base or component as a kustomization spells it. */
export function parseGitBase(text: string): Remote | undefined {
  const parsed = parseGitUrl(text);
  if (!parsed) return undefined;
  const remote = gitRemote(parsed, ({ path, ref }) => {
    if (path !== parsed.path) return withRef(`${parsed.cloneUrl}//${path}`, ref);
    return ref === parsed.ref ? text : withRef(text, ref);
  });
  return hasBrokenQuery(text) ? { ...remote, unpinnable: SKIP.brokenQuery } : remote;
}
