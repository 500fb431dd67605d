// Lists the files of a commit, and of its submodules at the commits that it records.
import fs from 'node:fs';
import path from 'node:path';
import { git, nulSeparated, tryGit } from '../system/git.ts';
import type { RunOptions } from '../system/process.ts';
import { join, leavesTree } from './paths.ts';
import type { EntryType } from './tree.ts';

export interface CommitEntry {
  id: string;
  type: EntryType;
  size: number;
  /** How to run git so that it finds the object. */
  repository: RunOptions;
}

const TYPES: Record<string, EntryType> = { '120000': 'link', '160000': 'submodule' };
const LISTED = /^(\d+) \w+ (\w+) +(\d+|-)\t(.*)$/s;

export async function commitEntries(repository: RunOptions, commit: string): Promise<Map<string, CommitEntry>> {
  const entries = new Map<string, CommitEntry>();
  for (const line of nulSeparated(await git(['ls-tree', '-r', '-z', '--long', '--full-tree', commit], repository))) {
    const [, mode = '', id = '', size, file = ''] = LISTED.exec(line) ?? [];
    // Git can store these names, though it would never check them out.
    if (/(^|\/)(\.{1,2}|\.git|)(\/|$)|\\/i.test(file)) continue;
    entries.set(file, { id, type: TYPES[mode] ?? 'file', size: Number(size) || 0, repository });
  }
  return entries;
}

export interface Comparison {
  /** A submodule is replaced by its files. It stays an entry only if it has changed and cannot be compared. */
  entries: Map<string, CommitEntry>;
  /** The paths that may differ between the commit and the working tree. */
  candidates: Set<string>;
  /** The paths of the outermost commit, where a submodule is one path. */
  ownPaths: string[];
}

/** A repository with a working tree, or one whose objects remain in `gitDir` after its submodule was removed. */
interface Source {
  cwd: string;
  gitDir?: string;
}

function optionsFor({ cwd, gitDir }: Source): RunOptions {
  return {
    cwd,
    env: { GIT_OPTIONAL_LOCKS: '0', ...(gitDir && { GIT_OBJECT_DIRECTORY: path.join(gitDir, 'objects') }) },
  };
}

async function changedPaths(source: Source, commit: string): Promise<string[]> {
  const lists = await Promise.all([
    // Unlike `git diff`, this never rewrites the index. The flag overrides a submodule's own `ignore` setting.
    git(['diff-index', '--name-only', '-z', '--ignore-submodules=dirty', commit, '--'], optionsFor(source)),
    git(['ls-files', '-z', '--others', '--exclude-standard'], optionsFor(source)),
  ]);
  return lists.flatMap(nulSeparated);
}

/** Git keeps the repository of a removed or moved submodule under the name that .gitmodules gave it. */
async function keptRepository(parent: Source, commit: string, dir: string): Promise<Source | undefined> {
  const args = ['config', '-z', '--blob', `${commit}:.gitmodules`, '--get-regexp', String.raw`^submodule\..*\.path$`];
  const setting = nulSeparated((await tryGit(args, optionsFor(parent))).stdout).find((entry) =>
    entry.endsWith(`\n${dir}`),
  );
  const name = setting?.slice('submodule.'.length, -`.path\n${dir}`.length);
  if (!name || leavesTree(join(name))) return undefined;
  const gitDir = parent.gitDir ?? (await git(['rev-parse', '--absolute-git-dir'], { cwd: parent.cwd }));
  return { cwd: parent.cwd, gitDir: path.join(gitDir, 'modules', name) };
}

function stateOnDisk({ cwd, gitDir }: Source, dir: string): 'checked-out' | 'empty' | 'gone' {
  const absolute = path.join(fs.realpathSync(cwd), dir);
  const isThere = !gitDir && fs.existsSync(absolute) && fs.realpathSync(absolute) === absolute;
  if (!isThere || !fs.statSync(absolute).isDirectory()) return 'gone';
  const names = fs.readdirSync(absolute);
  return names.includes('.git') ? 'checked-out' : names.length === 0 ? 'empty' : 'gone';
}

async function hasCommit(source: Source, commit: string): Promise<boolean> {
  return (await tryGit(['cat-file', '-e', `${commit}^{commit}`], optionsFor(source))).status === 0;
}

/** Compares a commit with the working tree, through submodules at any depth. */
export async function compareWithCommit(source: Source, commit: string): Promise<Comparison> {
  const [entries, changed] = await Promise.all([
    commitEntries(optionsFor(source), commit),
    source.gitDir ? undefined : changedPaths(source, commit),
  ]);
  const ownPaths = [...entries.keys()];
  const candidates = new Set(changed ?? ownPaths);
  for (const [dir, { id }] of [...entries].filter(([, { type }]) => type === 'submodule')) {
    const state = stateOnDisk(source, dir);
    if (state === 'empty') {
      // A submodule that is not checked out has no files to compare with. If it has not moved, none are needed.
      if (!candidates.has(dir)) entries.delete(dir);
      continue;
    }
    const inner = state === 'gone' ? await keptRepository(source, commit, dir) : { cwd: path.join(source.cwd, dir) };
    candidates.add(dir);
    if (!inner || !(await hasCommit(inner, id))) continue;
    const below = await compareWithCommit(inner, id);
    entries.delete(dir);
    if (state === 'checked-out') candidates.delete(dir);
    for (const [file, entry] of below.entries) entries.set(join(dir, file), entry);
    for (const file of below.candidates) candidates.add(join(dir, file));
  }
  return { entries, candidates, ownPaths };
}
