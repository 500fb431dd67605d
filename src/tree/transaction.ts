// The only module that writes to the project. New files are staged beside their destinations, old ones are
// renamed to backups, and a journal lets the next run undo whatever a killed run left half done.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { errorCode, errorMessage, Failure } from '../base/failure.ts';
import { sha256 } from '../system/cache.ts';
import type { Change } from './draft.ts';

interface JournalFile {
  path: string;
  existed: boolean;
  /** The digest of the old content. */
  before?: string | undefined;
  /** The digest of the new content, which is absent for a deleted file. */
  after?: string | undefined;
}

interface Journal {
  /** Part of the names of this run's temporary files, so that a later run never takes them for its own. */
  id?: string;
  /** Where the git checkout was when the run began to write. */
  position?: string | undefined;
  files: JournalFile[];
  createdDirectories: string[];
}

const APPLYING = 'applying.json';
const APPLIED = 'applied.json';

function sibling({ id = '' }: Journal, file: string, role: 'new' | 'old'): string {
  return path.join(path.dirname(file), `.addonpin-${role}-${sha256(id + path.basename(file)).slice(0, 12)}`);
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
    const old = sibling(journal, file, 'old');
    if (fs.existsSync(old)) {
      // If someone has written the file since the interrupted run, their version is kept.
      if (!current || isOurs) fs.renameSync(old, file);
      else fs.unlinkSync(old);
    } else if (!existed && isOurs) fs.unlinkSync(file);
    removeIfPresent(sibling(journal, file, 'new'));
  }
  for (const dir of journal.createdDirectories.toReversed()) removeIfEmpty(path.join(root, dir));
}

function tidy(root: string, journal: Journal): void {
  for (const { path: name } of journal.files) removeIfPresent(sibling(journal, path.join(root, name), 'old'));
  for (const { path: name } of journal.files.filter(({ after }) => !after)) {
    for (let dir = path.dirname(name); dir !== '.'; dir = path.dirname(dir)) removeIfEmpty(path.join(root, dir));
  }
}

export function hasUnfinishedPlan(stateDir: string): boolean {
  return [APPLYING, APPLIED].some((name) => fs.existsSync(path.join(stateDir, name)));
}

/** The digest of a plain file, or undefined if nothing is there. Anything else equals no digest. */
function stateOf(file: string): string | undefined {
  let parent = path.dirname(file);
  while (!fs.existsSync(parent)) parent = path.dirname(parent);
  if (fs.realpathSync(parent) !== parent || !fs.statSync(parent).isDirectory()) return 'displaced';
  const stat = fs.lstatSync(file, { throwIfNoEntry: false });
  return stat && (stat.isFile() ? sha256(fs.readFileSync(file)) : 'no plain file');
}

/** Whether the file and its backup are in a state that the run, or a recovery from it, passes through. */
function isAsLeft(root: string, journal: Journal, entry: JournalFile, isApplied: boolean): boolean {
  const { existed, before, after } = entry;
  const file = path.join(root, entry.path);
  const current = stateOf(file);
  if (isApplied) return current === after;
  const backup = stateOf(sibling(journal, file, 'old'));
  // The journal of an older addonpin has no digest of the old content.
  const isOld = (state: string | undefined): boolean =>
    existed ? Boolean(state) && state === (before ?? state) : !state;
  return (!backup && isOld(current)) || (isOld(backup) && (!current || current === after));
}

function temporaryFiles(root: string, journal: Journal): string[] {
  return journal.files.flatMap(({ path: name }) =>
    (['old', 'new'] as const)
      .map((role) => ({ role, file: sibling(journal, name, role) }))
      .filter(({ file }) => fs.existsSync(path.join(root, file)))
      .map(({ role, file }) => `${file} (the ${role} ${name})`),
  );
}

function settle(root: string, stateDir: string, mayTouch: (journal: Journal, isApplied: boolean) => boolean): Recovery {
  const recovery: Recovery = { hasMovedOn: false, leftovers: [] };
  for (const [name, finish] of Object.entries({ [APPLYING]: undo, [APPLIED]: tidy })) {
    const file = path.join(stateDir, name);
    const text = readIfPresent(file)?.toString();
    if (!text) continue;
    const journal = JSON.parse(text) as Journal;
    if (mayTouch(journal, name === APPLIED)) finish(root, journal);
    else Object.assign(recovery, { hasMovedOn: true, leftovers: temporaryFiles(root, journal) });
    fs.unlinkSync(file);
  }
  return recovery;
}

export interface Recovery {
  hasMovedOn: boolean;
  /** The temporary files that were left in place, each with the file that it belongs to. */
  leftovers: string[];
}

/**
 * Leaves the whole old tree or the whole new one. If the checkout or one of the files has changed since, the journal
 * no longer describes the tree, and is dropped without touching a file. The caller holds the run lock.
 */
export function recover(root: string, stateDir: string, position?: string): Recovery {
  return settle(
    root,
    stateDir,
    (journal, isApplied) =>
      (journal.position ?? position) === position &&
      journal.files.every((entry) => isAsLeft(root, journal, entry, isApplied)),
  );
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

function perform(root: string, stateDir: string, changes: readonly Change[], position?: string): void {
  const journal: Journal = {
    id: randomUUID(),
    position,
    files: changes.map(({ path: name, before, after }) => ({
      path: name,
      existed: Boolean(before),
      before: before && sha256(before),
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
    if (after) writeDurably(sibling(journal, path.join(root, name), 'new'), after, mode && mode & 0o777);
  }
  for (const change of changes) {
    const file = path.join(root, change.path);
    checkUnchanged(root, change);
    if (change.before) fs.renameSync(file, sibling(journal, file, 'old'));
    if (change.after) fs.renameSync(sibling(journal, file, 'new'), file);
  }
  fs.renameSync(path.join(stateDir, APPLYING), path.join(stateDir, APPLIED));
}

/** Writes all of the changes or none. It is synchronous, so Ctrl-C takes effect only after it finishes. */
export function applyChanges(root: string, stateDir: string, changes: readonly Change[], position?: string): void {
  if (changes.length === 0) return;
  for (const change of changes) checkUnchanged(root, change);
  try {
    perform(root, stateDir, changes, position);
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
    settle(root, stateDir, () => true);
    return true;
  } catch {
    return false;
  }
}
