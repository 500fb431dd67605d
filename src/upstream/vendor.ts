import { truncate } from '../base/collections.ts';
import type { PlanContext } from '../model/format.ts';
import type { Lock, LockEntry, Vendored } from '../project/lock.ts';
import type { Remote } from '../sources/remote.ts';
import { sha256 } from '../system/cache.ts';
import { basename, dirname, freeName, join, safeName } from '../tree/paths.ts';
import type { Tree } from '../tree/tree.ts';
import { shortVersion } from '../versions/version.ts';

/** The .gitattributes of a copy. An existing copy keeps the shorter text of earlier releases, whose digest is locked. */
function attributesFor(url: string, existingDigest: string | undefined): Buffer {
  const earlier = `# These are the bytes of ${encodeURI(url)}\n# Git must not convert their line ends.\n* -text\n`;
  return Buffer.from(existingDigest === sha256(earlier) ? earlier : `${earlier}* linguist-generated\n`);
}

export interface Damage {
  missing: string[];
  modified: string[];
}

/** How the copy in `dir` differs from what the lock says was vendored. */
export function damageOf(tree: Tree, dir: string, { files }: Vendored): Damage {
  const damage: Damage = { missing: [], modified: [] };
  for (const [name, digest] of Object.entries(files)) {
    const bytes = tree.read(join(dir, name));
    if (!bytes) damage.missing.push(join(dir, name));
    else if (digestOf(name, bytes) !== digest) damage.modified.push(join(dir, name));
  }
  return damage;
}

function digestOf(name: string, bytes: Buffer): string {
  // Git may convert the line endings of .gitattributes before it has read the rule in that file.
  return sha256(name === '.gitattributes' ? bytes.toString().replaceAll('\r\n', '\n') : bytes);
}

function isIntact(tree: Tree, dir: string, vendored: Vendored): boolean {
  const { missing, modified } = damageOf(tree, dir, vendored);
  return missing.length + modified.length === 0;
}

function entryOf(lock: Lock, remote: Remote): LockEntry {
  const entry = lock.get(remote);
  if (!entry) throw new Error(`${remote.url} must be locked before it is vendored`);
  return entry;
}

/** The directory name, such as `argo-cd/v2.6.2`. Further files of the same version get their file name as a suffix. */
export function vendorName(lock: Lock, remote: Remote): string {
  const entry = entryOf(lock, remote);
  if (entry.vendored) return entry.vendored.name;
  const taken = new Set(lock.vendored().map(({ name }) => name.toLowerCase()));
  const isTaken = (name: string): boolean => taken.has(name.toLowerCase());
  const version = remote.version === undefined ? 'unversioned' : shortVersion(remote.version);
  const plain = `${safeName(remote.addon)}/${safeName(version)}`;
  const stem = safeName(basename(remote.path.replace(/^\w+:/, '')).replace(/\.\w+$/, ''));
  return isTaken(plain) ? freeName(`${plain}_${stem}`, isTaken) : plain;
}

/** The directories that hold this vendored copy. Names can collide after a merge, so .gitattributes is compared too. */
export function copiesOf(tree: Tree, { name, files }: Vendored): string[] {
  const markers = tree.files().filter((file) => `/${file}`.endsWith(`/${name}/.gitattributes`));
  return markers
    .filter((file) => digestOf('.gitattributes', tree.read(file) ?? Buffer.alloc(0)) === files['.gitattributes'])
    .map(dirname);
}

/** The vendored directory that holds `path`, going by the names in the lock. */
export function vendoredDirectoryOf(vendored: readonly Vendored[], path: string): string | undefined {
  const found = vendored.find(({ name }) => path.includes(`/${name}/`));
  return found && path.slice(0, path.indexOf(`/${found.name}/`) + found.name.length + 1);
}

function discardEdits({ risks }: PlanContext, edited: readonly string[]): void {
  if (edited.length === 0) return;
  risks.require('vendor-modified', `The edits in vendored ${truncate(edited)} would be lost.`, {
    otherwise: 'Turn them into a patch and restore the file with git',
  });
}

/** Removes the files that were vendored, and leaves whatever else someone has put there. */
export function removeVendored(context: PlanContext, dir: string, vendored: Vendored): void {
  discardEdits(context, damageOf(context.view.tree, dir, vendored).modified);
  for (const name of Object.keys(vendored.files)) context.view.tree.remove(join(dir, name));
}

/** Gives the files of a vendored copy, by their paths in it. */
type Bundler = (remote: Remote, context: PlanContext) => Promise<Map<string, Buffer>>;

/** The locked bytes: from an intact copy elsewhere in the project, else from the cache or upstream. */
async function obtain(
  context: PlanContext,
  bundle: Bundler,
  remote: Remote,
  dir: string,
): Promise<Map<string, Buffer>> {
  const { tree, lock } = context.view;
  const { vendored, content } = entryOf(lock, remote);
  const copy = vendored?.content === content && copiesOf(tree, vendored).find((dir) => isIntact(tree, dir, vendored));
  if (copy) return new Map(Object.keys(vendored.files).map((name) => [name, tree.readEntry(join(copy, name))]));

  const present = tree.read(join(dir, '.gitattributes'));
  const digest = vendored?.files['.gitattributes'] ?? (present && digestOf('.gitattributes', present));
  return (await bundle(remote, context)).set('.gitattributes', attributesFor(remote.url, digest));
}

/** Makes `dir` an exact copy of the locked remote, and records it. */
export async function vendorInto(
  context: PlanContext,
  bundle: Bundler,
  remote: Remote,
  dir: string,
  name: string,
): Promise<void> {
  const { tree, lock } = context.view;
  const { vendored: known, content } = entryOf(lock, remote);
  if (known?.content === content && isIntact(tree, dir, known)) return;

  const files = await obtain(context, bundle, remote, dir);
  const digests = Object.fromEntries([...files].map(([file, bytes]) => [file, digestOf(file, bytes)]));
  if (known?.content === content && Object.entries(known.files).some(([file, digest]) => digests[file] !== digest)) {
    const message = `${remote.url} no longer serves the bytes that were vendored from it.`;
    context.risks.require('upstream-changed', message, { otherwise: 'Restore them with git' });
  }
  const names = Object.keys({ ...known?.files, ...digests });
  const isEdited = (file: string): boolean => {
    const bytes = tree.read(join(dir, file));
    return bytes !== undefined && ![digests[file], known?.files[file]].includes(digestOf(file, bytes));
  };
  const edited = names.filter(isEdited).map((file) => join(dir, file));
  discardEdits(context, edited);
  for (const file of names) {
    const bytes = files.get(file);
    if (bytes) tree.write(join(dir, file), bytes);
    else tree.remove(join(dir, file));
  }
  lock.set(remote, { ...entryOf(lock, remote), vendored: { url: remote.url, name, content, files: digests } });
}
