// Checks that moving a file does not change the .gitignore, .gitattributes or SOPS rules that apply to it.
import fs from 'node:fs';
import { truncate, unique, uniqueBy } from '../../base/collections.ts';
import { attempt, attemptList, Failure } from '../../base/failure.ts';
import { at, listAt, textAt } from '../../data/access.ts';
import { allTargets } from '../../formats/targets.ts';
import type { Finding } from '../../kube/finding.ts';
import { read, type Reference, type Target } from '../../model/format.ts';
import { LOCK_FILE } from '../../project/lock.ts';
import type { Project, View } from '../../project/project.ts';
import { scratchDirectory } from '../../system/cleanup.ts';
import { nulSeparated, tryGit } from '../../system/git.ts';
import { shellWord } from '../../system/process.ts';
import type { Change } from '../../tree/draft.ts';
import { dirname, join, leavesTree, relative } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';
import { parseLoose } from '../../yaml/data.ts';
import type { Plan } from './plan.ts';

// Two targets can read one version from a third file. An edit that is meant for one must not move the other.

/** The references that the target has in `after` only. */
export function gainedReferences(before: View, after: View, target: Target): Reference[] {
  const { references, disabled = [] } = read(before, target);
  const keyOf = ({ remote, vendored }: Reference): string => JSON.stringify([remote.text, remote.version, vendored]);
  const known = new Set([...references, ...disabled].map(keyOf));
  return read(after, target).references.filter((reference) => !known.has(keyOf(reference)));
}

/** Whether `outer` is built from the directory `inner`, as a module's callers and tfvars files are. */
function includes(view: View, outer: Target, inner: Target): boolean {
  const [ownFile = ''] = view.tree.locate(inner.path)?.type === 'directory' ? read(view, inner).inputs() : [];
  return read(view, outer).inputs().includes(ownFile);
}

/** The files that declare what the target deploys, such as the helmfiles that a helmfile lists. */
function declaringFiles(view: View, target: Target): string[] {
  return attemptList(() => read(view, target).deployments()).map(({ place }) => place.file);
}

/** Refuses a plan that moves a target which was not named, does not inherit from a named one, and is no part of one. */
export function requireNoBystanders({ before, view, reached, editedInPlace }: Plan): void {
  const asked = [...editedInPlace.values()];
  if (asked.length === 0) return;
  const placesOf = ({ owner, file }: Reference): string[] => [owner, file];
  const parts = new Set(
    asked.flatMap((target) => [
      ...gainedReferences(before, view, target).flatMap(placesOf),
      ...declaringFiles(view, target),
    ]),
  );
  const moves = allTargets(view)
    // A kustomization only passes on the versions of the files that it lists, and those are targets themselves.
    .filter(({ path, format }) => reached.has(path) && !format.layering)
    .filter(({ path }) => !editedInPlace.has(path) && !parts.has(path))
    .flatMap((target) => gainedReferences(before, view, target).map((reference) => ({ target, reference })))
    .filter(({ reference }) => !placesOf(reference).some((path) => editedInPlace.has(path)))
    .filter(({ target }) => !asked.some((named) => includes(view, target, named) || includes(view, named, target)));
  const [first] = moves;
  if (!first) return;
  const { reference } = first;
  const others = unique(moves.map(({ target }) => target.path));
  const named = truncate(asked.map(({ path }) => path));
  throw new Failure(
    `Moving ${reference.remote.addon} in ${named} would also move ${truncate(others)}, since they share the version that is written here.`,
    {
      place: reference,
      remedy: `Nothing was changed. Give ${named} a version of its own, or name ${truncate(others.map(shellWord))} too.`,
    },
  );
}

type Git = (args: string[], input?: string[]) => Promise<string[]>;

/** Runs git in the project. Outside a checkout it uses a scratch repository, so that .gitignore still counts. */
async function gitFor({ root, checkout }: Project): Promise<Git> {
  const gitDir = checkout ? undefined : scratchDirectory();
  if (gitDir) await tryGit(['init', '--quiet', '--bare', gitDir]);
  const place = gitDir ? [`--git-dir=${gitDir}`, '--work-tree=.'] : [];
  return async (args, input) => {
    const { status, stdout, stderr } = await tryGit([...place, ...args], {
      cwd: root,
      input: input?.map((path) => `./${path}\0`).join(''),
    });
    if (status > 1 && checkout) throw new Failure(`git could not say which files are ignored: ${stderr}`);
    return nulSeparated(stdout).map((field) => field.replace(/^\.\//, ''));
  };
}

async function attributesOf(git: Git, paths: string[]): Promise<Map<string, string[]>> {
  const fields = await git(['check-attr', '--all', '-z', '--stdin'], paths);
  const attributes = new Map(paths.map((path): [string, string[]] => [path, []]));
  for (let index = 0; index < fields.length; index += 3) {
    attributes.get(fields[index] ?? '')?.push(`${fields[index + 1]}=${fields[index + 2]}`);
  }
  return attributes;
}

function goPattern(source: string): RegExp | undefined {
  try {
    return new RegExp(source.replace(/^\(\?i\)/, '').replaceAll('(?P<', '(?<'), source.startsWith('(?i)') ? 'i' : '');
  } catch {
    return undefined;
  }
}

/** The creation rule that SOPS would take for a file, from each config above it. */
function sopsRules(tree: Tree, path: string): string {
  const dirs = [dirname(path)];
  for (let dir = dirname(path); dir !== '.'; dir = dirname(dir)) dirs.push(dirname(dir));
  const rules = [...dirs, '..', '../..'].flatMap((dir) => {
    const file = tree.locate(join(dir, '.sops.yaml'))?.path;
    const config = file && attempt(() => parseLoose(tree.text(file), file)[0]);
    if (config instanceof Failure) throw config;
    const rule = listAt(config, 'creation_rules').find((candidate) =>
      goPattern(textAt(candidate, 'path_regex') ?? '')?.test(relative(dir, path)),
    );
    return rule ? [{ ...(at(rule) as object), path_regex: undefined }] : [];
  });
  return JSON.stringify(rules[0]);
}

function refuseMove({ origin, path }: Pick<Change, 'origin' | 'path'>, what: string, rules: string): never {
  throw new Failure(`The split would put ${origin} at ${path}, where ${what}.`, {
    remedy: `Nothing was changed. Make ${rules} say the same of both paths, then run again.`,
  });
}

async function mentionsOf(git: Git, moved: readonly Change[], changes: readonly Change[]): Promise<Finding[]> {
  const ours = new Set(changes.map(({ path }) => path));
  const found = await Promise.all(
    moved.slice(0, 50).map(async ({ origin = '', path }): Promise<Finding[]> => {
      const files = (await git(['grep', '--untracked', '-z', '-l', '-I', '-F', '-e', origin])).filter(
        (file) => !ours.has(file),
      );
      return files.map((file) => ({
        rule: 'moved-path',
        severity: 'warning',
        file,
        message: `This file mentions ${origin}, which moves to ${path}.`,
        remedy: 'Update the path there.',
      }));
    }),
  );
  return found.flat();
}

/** The user's own files that the plan moves or copies. */
export function relocations(changes: readonly Change[]): Change[] {
  return changes.filter(({ origin, before, after }) => origin && after && !before);
}

/** The relocations that delete their origin. Of several copies of one file, the first counts as the move. */
export function movesIn(changes: readonly Change[]): Change[] {
  const deleted = new Set(changes.flatMap(({ path, after }) => (after ? [] : [path])));
  return uniqueBy(
    relocations(changes).filter(({ origin = '' }) => deleted.has(origin)),
    ({ origin }) => origin,
  );
}

/** Refuses changes that span a submodule and its parent, since one commit cannot hold both. */
function guardSubmodules({ project, risks }: Plan, changes: readonly Change[]): void {
  const repositoryOf = (path: string): string => {
    const dir = dirname(path);
    return dir === '.' || leavesTree(dir)
      ? '.'
      : fs.existsSync(`${project.root}/${dir}/.git`)
        ? dir
        : repositoryOf(dir);
  };
  const repositories = unique(changes.flatMap(({ path }) => (path === LOCK_FILE ? [] : [repositoryOf(path)])));
  const inner = repositories.find((dir) => dir !== '.');
  if (!inner || repositories.length < 2) return;
  risks.require(
    'submodule',
    `This would change files in ${inner}, a repository of its own, which needs its own commit.`,
  );
}

export async function guardPaths(plan: Plan, changes: readonly Change[]): Promise<Finding[]> {
  const created = changes.filter(({ before, path }) => !before && path !== LOCK_FILE);
  if (created.length === 0 && !changes.some(({ cutFrom }) => cutFrom)) return [];
  const { project } = plan;
  guardSubmodules(plan, changes);
  const git = await gitFor(project);
  const relocated = relocations(changes);
  const paths = unique(changes.flatMap(({ path, origin, cutFrom }) => [path, origin ?? cutFrom ?? path]));
  const [ignored, attributes] = await Promise.all([
    git(['check-ignore', '--no-index', '-z', '--stdin'], paths).then((list) => new Set(list)),
    attributesOf(git, paths),
  ]);

  for (const change of relocated) {
    const { origin = '', path } = change;
    if (ignored.has(origin) !== ignored.has(path)) {
      refuseMove(change, ignored.has(path) ? 'git would ignore it' : 'git would no longer ignore it', '.gitignore');
    }
    const [from, to] = [origin, path].map((file) => attributes.get(file)?.sort().join(' ') || 'none');
    if (from !== to) refuseMove(change, `its git attributes would be ${to}, not ${from}`, '.gitattributes');
    if (sopsRules(project.tree, origin) !== sopsRules(project.tree, path)) {
      refuseMove(change, 'another SOPS rule would apply, or none', '.sops.yaml');
    }
  }
  // Fields that are cut out of a kustomization into a new file can also hold secrets.
  for (const { path, cutFrom } of changes) {
    const change = { path, origin: `part of ${cutFrom}` };
    const [from, to] = [cutFrom ?? path, path].map((file) =>
      attributes.get(file)?.find((pair) => pair.startsWith('filter=')),
    );
    if (cutFrom && ignored.has(cutFrom) && !ignored.has(path)) {
      refuseMove(change, 'git would no longer ignore it', '.gitignore');
    }
    if (from && from !== to) refuseMove(change, `${from} would no longer apply`, '.gitattributes');
  }
  const hidden = created
    .filter((change) => ignored.has(change.path) && !relocated.includes(change))
    .map(({ path }) => path);
  // Ignored new files are harmless if git also ignores every file that refers to them.
  const edited = changes.filter(({ before, after, path }) => before && after && path !== LOCK_FILE);
  if (hidden.length > 0 && (edited.length === 0 || edited.some(({ path }) => !ignored.has(path)))) {
    const [dir] = /^(.*\/)?vendor\//.exec(hidden[0] ?? '') ?? [hidden[0]];
    throw new Failure(`Git would ignore ${truncate(hidden, 3)}, so a fresh clone would not build.`, {
      remedy: `Nothing was changed. Add "!/${dir}"${dir?.endsWith('/') ? ` and "!/${dir}**"` : ''} to .gitignore, then run again.`,
    });
  }
  const untracked = relocated
    .filter(({ origin = '' }) => ignored.has(origin) && !project.tree.files().includes(origin))
    .map(({ origin, path }): Finding => ({
      rule: 'moved-path',
      severity: 'warning',
      message: `Git ignores ${origin}, so a commit does not carry it to ${path}.`,
      remedy: 'Put it there in every other checkout, and wherever it is generated.',
    }));
  return [...untracked, ...(await mentionsOf(git, movesIn(changes), changes))];
}
