// The only module that writes to the project. New files are staged beside their destinations, old ones are
// renamed to backups, and a journal lets the next run undo whatever a killed run left half done.
import fs from 'node:fs';
import path from 'node:path';
import { errorCode, errorMessage, Failure } from '../base/failure.ts';
import { sha256 } from '../system/cache.ts';
import type { Change } from './draft.ts';

interface Journal {
  /** `after` is the digest of the new content, and is absent for a deleted file. */
  files: { path: string; existed: boolean; after?: string | undefined }[];
  createdDirectories: string[];
}

const APPLYING = 'applying.json';
const APPLIED = 'applied.json';

function sibling(file: string, role: 'new' | 'old'): string {
  return path.join(path.dirname(file), `.addonpin-${role}-${sha256(path.basename(file)).slice(0, 12)}`);
}

function readIfPresent(file: string): Buffer | undefined {
  return fs.existsSync(file) ? fs.readFileSync(file) : undefined;
}

function removeIfPresent(file: string): void {
  if (fs.existsSync(file)) fs.unlinkSync(file);
}

function removeIfEmpty(dir: string): boolean {
  const isEmpty = fs.existsSync(dir) && fs.readdirSync(dir).length === 0;
  if (isEmpty) fs.rmdirSync(dir);
  return isEmpty;
}

function writeDurably(file: string, content: Buffer | string, mode?: number): void {
  const descriptor = fs.openSync(file, 'wx', mode);
  try {
    fs.writeFileSync(descriptor, content);
    if (mode !== undefined) fs.fchmodSync(descriptor, mode);
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

function undo(root: string, journal: Journal): void {
  for (const { path: name, existed, after } of journal.files) {
    const file = path.join(root, name);
    const current = readIfPresent(file);
    const isOurs = current !== undefined && sha256(current) === after;
    const old = sibling(file, 'old');
    if (fs.existsSync(old)) {
      // If someone has written the file since the interrupted run, their version is kept.
      if (!current || isOurs) fs.renameSync(old, file);
      else fs.unlinkSync(old);
    } else if (!existed && isOurs) fs.unlinkSync(file);
    removeIfPresent(sibling(file, 'new'));
  }
  for (const dir of journal.createdDirectories.toReversed()) removeIfEmpty(path.join(root, dir));
}

function tidy(root: string, journal: Journal): void {
  for (const { path: name } of journal.files) removeIfPresent(sibling(path.join(root, name), 'old'));
  for (const { path: name } of journal.files.filter(({ after }) => !after)) {
    for (let dir = path.dirname(name); dir !== '.'; dir = path.dirname(dir)) removeIfEmpty(path.join(root, dir));
  }
}

export function hasUnfinishedPlan(stateDir: string): boolean {
  return [APPLYING, APPLIED].some((name) => fs.existsSync(path.join(stateDir, name)));
}

/** Leaves the whole old tree or the whole new one. The caller holds the run lock. */
export function recover(root: string, stateDir: string): void {
  for (const [name, finish] of Object.entries({ [APPLYING]: undo, [APPLIED]: tidy })) {
    const file = path.join(stateDir, name);
    const journal = readIfPresent(file);
    if (!journal) continue;
    finish(root, JSON.parse(journal.toString()) as Journal);
    fs.unlinkSync(file);
  }
}

function checkUnchanged(root: string, { path: name, before }: Change): void {
  const file = path.join(root, name);
  let parent = path.dirname(file);
  while (!fs.existsSync(parent)) parent = path.dirname(parent);
  const stat = fs.lstatSync(file, { throwIfNoEntry: false });
  const isSame = before ? stat?.isFile() && fs.readFileSync(file).equals(before) : !stat;
  if (isSame && fs.realpathSync(parent) === parent) return;
  throw new Failure('This file changed while addonpin was working, so nothing was written.', {
    place: { file: name },
    remedy: 'Run the command again.',
  });
}

function missingDirectories(root: string, changes: readonly Change[]): string[] {
  const missing = new Set<string>();
  for (const { path: name } of changes) {
    for (let dir = path.dirname(name); !fs.existsSync(path.join(root, dir)); dir = path.dirname(dir)) missing.add(dir);
  }
  return [...missing].sort();
}

function perform(root: string, stateDir: string, changes: readonly Change[]): void {
  const journal: Journal = {
    files: changes.map(({ path: name, before, after }) => ({
      path: name,
      existed: Boolean(before),
      after: after && sha256(after),
    })),
    createdDirectories: missingDirectories(root, changes),
  };
  const pending = path.join(stateDir, 'pending.json');
  removeIfPresent(pending);
  writeDurably(pending, JSON.stringify(journal));
  fs.renameSync(pending, path.join(stateDir, APPLYING));

  for (const dir of journal.createdDirectories) fs.mkdirSync(path.join(root, dir));
  for (const { path: name, after, origin, cutFrom, before } of changes) {
    const modeFrom = path.join(root, before ? name : (origin ?? cutFrom ?? name));
    const mode = fs.statSync(modeFrom, { throwIfNoEntry: false })?.mode;
    if (after) writeDurably(sibling(path.join(root, name), 'new'), after, mode && mode & 0o777);
  }
  for (const change of changes) {
    const file = path.join(root, change.path);
    checkUnchanged(root, change);
    if (change.before) fs.renameSync(file, sibling(file, 'old'));
    if (change.after) fs.renameSync(sibling(file, 'new'), file);
  }
  fs.renameSync(path.join(stateDir, APPLYING), path.join(stateDir, APPLIED));
}

/** Writes all of the changes or none. It is synchronous, so Ctrl-C takes effect only after it finishes. */
export function applyChanges(root: string, stateDir: string, changes: readonly Change[]): void {
  if (changes.length === 0) return;
  for (const change of changes) checkUnchanged(root, change);
  try {
    perform(root, stateDir, changes);
  } catch (error) {
    const outcome = tryRecover(root, stateDir)
      ? 'Nothing was changed.'
      : 'The next run will restore the files that were changed.';
    if (!errorCode(error)) throw error;
    throw new Failure(`Could not write: ${errorMessage(error).replaceAll(root + path.sep, '')}.`, { remedy: outcome });
  }
  tryRecover(root, stateDir);
}

/** The journal stays if this fails, so the next run tries again. */
function tryRecover(root: string, stateDir: string): boolean {
  try {
    recover(root, stateDir);
    return true;
  } catch {
    return false;
  }
}
