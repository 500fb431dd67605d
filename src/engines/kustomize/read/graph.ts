import { memoize, once, unique } from '../../../base/collections.ts';
import { Failure } from '../../../base/failure.ts';
import { LIMITS } from '../../../base/limits.ts';
import { perView, type View } from '../../../project/project.ts';
import { dirname, isWithin, join } from '../../../tree/paths.ts';
import type { Step } from './fields.ts';
import { isKustomizationFile } from './file.ts';
import { entriesOf, includedDirectory, type Entry, type Kustomization } from './kustomization.ts';
import { pathBehind, readKustomization } from './read.ts';

export interface Closure {
  /** The root comes first, and each kustomization appears once. */
  kustomizations: Kustomization[];
  problems: Failure[];
}

/** The kustomizations of one view, and which includes which. */
export class Graph {
  readonly view: View;
  readonly #kustomizations = new Map<string, Kustomization | undefined>();

  constructor(view: View) {
    this.view = view;
  }

  kustomization(dir: string): Kustomization | undefined {
    if (!this.#kustomizations.has(dir)) {
      // Reading a plugin directory can lead back to this one, so mark it first.
      this.#kustomizations.set(dir, undefined);
      this.#kustomizations.set(dir, readKustomization(this, dir));
    }
    return this.#kustomizations.get(dir);
  }

  /** Every kustomization that has been read so far. */
  loaded(): Kustomization[] {
    return [...this.#kustomizations.values()].filter((kustomization) => kustomization !== undefined);
  }

  /** For a directory that is known to hold a kustomization. */
  existing(dir: string): Kustomization {
    const kustomization = this.kustomization(dir);
    if (!kustomization) throw new Error(`${dir} was expected to hold a kustomization`);
    return kustomization;
  }

  child(entry: Entry): Kustomization | undefined {
    const dir = includedDirectory(entry);
    return dir === undefined ? undefined : this.kustomization(dir);
  }

  /** The kustomizations that `parent` includes, or that one of its steps does. */
  children(parent: Kustomization, step?: Step): Kustomization[] {
    return (step ? entriesOf(parent, step) : parent.entries).flatMap((entry) => this.child(entry) ?? []);
  }

  /** Every kustomization that a build of `dir` reads, except remote and vendored ones. */
  closure(dir: string): Closure {
    const seen = new Set<Kustomization>();
    const problems: Failure[] = [];
    const visit = (kustomization: Kustomization, chain: readonly Kustomization[]): void => {
      if (chain.includes(kustomization) || chain.length > LIMITS.nestingDepth) {
        const what = chain.includes(kustomization) ? 'form a cycle' : `nest more than ${LIMITS.nestingDepth} deep`;
        const path = [...chain.slice(Math.max(0, chain.indexOf(kustomization))), kustomization].map((link) => link.dir);
        const place = { file: chain.at(-1)?.file ?? dir };
        problems.push(
          new Failure(`These kustomizations ${what}: ${path.join(' -> ')}`, { cause: 'unreadable', place }),
        );
      } else if (!seen.has(kustomization)) {
        seen.add(kustomization);
        problems.push(...kustomization.problems);
        for (const child of this.children(kustomization)) visit(child, [...chain, kustomization]);
      }
    };
    const root = this.kustomization(dir);
    if (root) visit(root, []);
    return { kustomizations: [...seen], problems };
  }

  reachable(dir: string): Kustomization[] {
    return this.closure(dir).kustomizations;
  }

  /** Every kustomization of the project, except vendored ones. */
  readonly all = once((): Kustomization[] => {
    const { tree } = this.view;
    const files = tree.files().filter(isKustomizationFile);
    tree.prefetch(files);
    const dirs = unique(files.map(dirname)).filter((dir) => tree.locate(dir)?.path === dir);
    const isVendorRoot = (dir: string): boolean =>
      this.kustomization(dir)?.marks.vendoredFrom !== undefined ||
      this.view.lock.vendored().some(({ name }) => dir.endsWith(`vendor/${name}`));
    const vendored = dirs.filter((dir) => /(^|\/)vendor\/[^/]+\/[^/]+$/.test(dir) && isVendorRoot(dir));
    const isVendored = (dir: string): boolean =>
      dir.includes('vendor/') && vendored.some((root) => isWithin(dir, root));
    return dirs.filter((dir) => !isVendored(dir)).flatMap((dir) => this.kustomization(dir) ?? []);
  });

  readonly overlayCopies = once(() => this.all().filter(({ marks }) => marks.copyOf));

  readonly #users = once(() => {
    const users = new Map<string, Set<Kustomization>>();
    const outside = this.view.tree
      .neighbours('ustomization')
      .filter(isKustomizationFile)
      .flatMap((file) => this.kustomization(dirname(file)) ?? []);
    const kustomizations = new Set([...this.all(), ...outside]);
    // The loop also visits what it adds, so git-ignored kustomizations are found through those that include them.
    for (const user of kustomizations) {
      for (const child of this.children(user)) kustomizations.add(child);
      for (const { local } of user.entries) if (local) memoize(users, local.path, () => new Set()).add(user);
      for (const path of this.#behindOwnUrls(user)) memoize(users, path, () => new Set()).add(user);
    }
    return users;
  });

  /** The kustomizations that list this file or directory. */
  usersOf(path: string): Kustomization[] {
    return [...(this.#users().get(path) ?? [])];
  }

  /** The kustomization that an overlay copy was made from. */
  originalOf({ dir, marks }: Kustomization): Kustomization | undefined {
    const found = marks.copyOf && this.view.tree.locate(join(dir, marks.copyOf.original));
    return found ? this.kustomization(found.path) : undefined;
  }

  /** The kustomization, its original, the original of that, and so on. */
  lineage(kustomization: Kustomization): Kustomization[] {
    const line = new Set([kustomization]);
    for (const member of line) line.add(this.originalOf(member) ?? member);
    return [...line];
  }

  /** The paths of the project that the kustomization loads by a URL of this repository. */
  #behindOwnUrls({ entries }: Kustomization): string[] {
    return entries.flatMap(({ reference, local }) =>
      reference && !local ? (pathBehind(this.view.tree, reference.remote) ?? []) : [],
    );
  }

  /** A kustomization's file and the files that its own entries load, with all that lies behind a URL of this repository. */
  filesOf(kustomization: Kustomization): string[] {
    const files = this.#listedFiles(kustomization);
    const paths = new Set(this.#behindOwnUrls(kustomization));
    for (const path of paths) {
      if (this.view.tree.locate(path)?.type === 'file') files.push(path);
      for (const inner of this.view.tree.locate(path)?.type === 'directory' ? this.reachable(path) : []) {
        files.push(...this.#listedFiles(inner));
        for (const next of this.#behindOwnUrls(inner)) paths.add(next);
      }
    }
    return files;
  }

  #listedFiles(kustomization: Kustomization): string[] {
    const { tree } = this.view;
    const loaded = kustomization.entries.flatMap((entry) => {
      const { local, reference, chartHome } = entry;
      if (reference?.vendored) return tree.walk(reference.vendored);
      // A submodule whose files are not available counts as one file, so that a change of its commit is noticed.
      return !local ? [] : local.type !== 'directory' ? [local.path] : chartHome ? tree.walk(local.path) : [];
    });
    return [tree.locate(kustomization.file)?.path ?? kustomization.file, ...loaded];
  }
}

export const graphOf = perView((view) => new Graph(view));
