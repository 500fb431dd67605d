// The working tree of a git checkout. Reading a file that git does not hold as plain text makes its values secret,
// so no format or view has to know where a value came from.
import fs from 'node:fs';
import { memoize, once } from '../base/collections.ts';
import { notePlainFile, notePrivateFile } from '../secrets/known.ts';
import { nulSeparated, tryGitSync } from '../system/git.ts';
import { DiskTree } from './disk-tree.ts';
import { dirname, join, leavesTree, relative } from './paths.ts';

/** Git LFS is a filter too, but it hides nothing. */
const UNFILTERED = ['!filter', '-filter', 'filter=lfs'].map((attribute) => `:(exclude,attr:${attribute})`);
export const SOPS_VALUE = 'ENC[AES256_GCM,';

/** What git says of the files of one repository, by their paths from its top. */
function privateFilesOf(cwd: string) {
  const list = (...args: string[]): string[] =>
    nulSeparated(tryGitSync(args, { cwd, env: { GIT_OPTIONAL_LOCKS: '0' } }).stdout);
  const others = ['ls-files', '-z', '--others', '--exclude-standard'];
  const ignored = once(() => list(...others, '--ignored', '--directory'));
  const filtered = list(...others, '--cached', '--', '.', ...UNFILTERED);
  const changed = list('diff-index', '-z', '--name-only', '--diff-filter=M', '--ignore-submodules', 'HEAD', '--');
  // These are committed as SOPS ciphertext, and may have been decrypted in place.
  const grep = ['--literal-pathspecs', 'grep', '-z', '-l', '-F', SOPS_VALUE, 'HEAD', '--'];
  const decrypted = changed.length > 0 ? list(...grep, ...changed).map((name) => name.slice('HEAD:'.length)) : [];
  return {
    encrypted: new Set([...filtered, ...decrypted]),
    isIgnored: (file: string) =>
      ignored().some((entry) => entry === file || (entry.endsWith('/') && file.startsWith(entry))),
  };
}

export class CheckoutTree extends DiskTree {
  readonly #repositories = new Map<string, ReturnType<typeof privateFilesOf>>();
  readonly #listed = once(() => new Set(this.files()));
  readonly #noted = new Set<string>();

  override readEntry(file: string): Buffer {
    const bytes = super.readEntry(file);
    if (!this.#noted.has(file) && !this.isLink(file)) this.noteOrigin(file, bytes);
    return bytes;
  }

  /** For a file of the checkout that was read some other way. */
  noteOrigin(file: string, bytes: Buffer): void {
    this.#noted.add(file);
    // Helm also reads values in UTF-16, as PowerShell saves them.
    const encoding = bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf16le' : 'utf8';
    if (encoding === 'utf8' && bytes.includes(0)) return;
    const isPath = (value: string): boolean =>
      /^[\w./-]{1,200}$/.test(value) && fs.existsSync(`${this.root}/${dirname(file)}/${value}`);
    if (this.#isPrivate(file)) notePrivateFile(file, bytes.toString(encoding), isPath);
    else notePlainFile(bytes);
  }

  /** The directories above a file, from the nearest up to the top of the checkout. */
  #parents(file: string): string[] {
    const parents = [dirname(join(this.top, file))];
    for (const dir of parents) if (dir !== '.') parents.push(dirname(dir));
    return parents.map((dir) => relative(this.top, dir));
  }

  #isPrivate(file: string): boolean {
    if (leavesTree(join(this.top, file))) return false;
    const isListed = this.#listed().has(file);
    // A file that the checkout does not list may be in a submodule.
    const parents = isListed ? [] : this.#parents(file);
    const top = parents.find((dir) => fs.existsSync(`${this.root}/${dir}/.git`)) ?? relative(this.top, '.');
    const repository = memoize(this.#repositories, top, () => privateFilesOf(`${this.root}/${top}`));
    const fromTop = (path: string): string => relative(join(this.top, top), join(this.top, path));
    if (repository.encrypted.has(fromTop(file))) return true;
    if (isListed || !repository.isIgnored(fromTop(file))) return false;
    // Charts and modules that a tool has downloaded are ignored too, and are upstream's.
    const isDownloaded = (dir: string): boolean =>
      /(^|\/)(\.terraform|node_modules)$/.test(dir) ||
      (fs.existsSync(`${this.root}/${dir}/Chart.yaml`) && repository.isIgnored(fromTop(join(dir, 'Chart.yaml'))));
    return !parents.some(isDownloaded);
  }
}
