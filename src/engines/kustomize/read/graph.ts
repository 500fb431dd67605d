import { memoize, once, unique } from '../../../base/collections.ts';
import { Failure } from '../../../base/failure.ts';
import { LIMITS } from '../../../base/limits.ts';
import { perView, type View } from '../../../project/project.ts';
import { dirname, isWithin, join } from '../../../tree/paths.ts';
import { isKustomizationFile } from './file.ts';
import { includedDirectory, type Entry, type Kustomization } from './kustomization.ts';
import { readKustomization } from './read.ts';

export interface Closure {
  /** The root first, each layer once. */
  kustomizations: Kustomization[];
  problems: Failure[];
}

/** The kustomizations of one view, and who includes whom. */
export class Graph {
  readonly view: View;
  readonly #kustomizations = new Map<string, Kustomization | undefined>();

  constructor(view: View) {
    this.view = view;
  }

  kustomization(dir: string): Kustomization | undefined {
    if (!this.#kustomizations.has(dir)) {
      // Reading a plugin directory can lead back here.
      this.#kustomizations.set(dir, undefined);
      this.#kustomizations.set(dir, readKustomization(this, dir));
    }
    return this.#kustomizations.get(dir);
  }

  /** Every layer that has been asked for so far. */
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

  children(kustomization: Kustomization): Kustomization[] {
    return kustomization.entries.flatMap((entry) => this.child(entry) ?? []);
  }

  /** Every layer that a build of `dir` reads, short of remote and vendored ones. */
  closure(dir: string): Closure {
    const seen = new Set<Kustomization>();
    const problems: Failure[] = [];
    const visit = (kustomization: Kustomization, chain: readonly Kustomization[]): void => {
      if (chain.includes(kustomization) || chain.length > LIMITS.nestingDepth) {
        const what = chain.includes(kustomization) ? 'form a cycle' : `nest more than ${LIMITS.nestingDepth} deep`;
        const way = [...chain.slice(Math.max(0, chain.indexOf(kustomization))), kustomization]
          .map((one) => one.dir)
          .join(' -> ');
        problems.push(
          new Failure(`These kustomizations ${what}: ${way}`, {
            cause: 'unreadable',
            place: { file: chain.at(-1)?.file ?? dir },
          }),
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

  /** Every layer of the project, less what is vendored. */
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

  readonly overlayCopys = once(() => this.all().filter(({ marks }) => marks.copyOf));

  readonly #users = once(() => {
    const users = new Map<string, Set<Kustomization>>();
    // A set also visits what is added to it, so layers that git ignores are found through those that include them.
    const outside = this.view.tree
      .neighbours('ustomization')
      .filter(isKustomizationFile)
      .flatMap((file) => this.kustomization(dirname(file)) ?? []);
    const kustomizations = new Set([...this.all(), ...outside]);
    for (const kustomization of kustomizations) {
      for (const child of this.children(kustomization)) kustomizations.add(child);
      for (const { local } of kustomization.entries)
        if (local) memoize(users, local.path, () => new Set()).add(kustomization);
    }
    return users;
  });

  /** The layers that list this file or directory. */
  usersOf(path: string): Kustomization[] {
    return [...(this.#users().get(path) ?? [])];
  }

  /** The layer that a stand-in is a copy of. */
  originalOf({ dir, marks }: Kustomization): Kustomization | undefined {
    const found = marks.copyOf && this.view.tree.locate(join(dir, marks.copyOf.original));
    return found ? this.kustomization(found.path) : undefined;
  }

  /** `layer`, its original, the original of that, and so on. */
  lineage(kustomization: Kustomization): Kustomization[] {
    const line = new Set([kustomization]);
    for (const member of line) line.add(this.originalOf(member) ?? member);
    return [...line];
  }

  /** The files that a layer's own entries load. */
  filesOf(kustomization: Kustomization): string[] {
    const { tree } = this.view;
    const loaded = kustomization.entries.flatMap((entry) => {
      const { local, reference, chartHome } = entry;
      if (reference?.vendored) return tree.walk(reference.vendored);
      return !local ? [] : chartHome ? tree.walk(local.path) : local.type === 'file' ? [local.path] : [];
    });
    return [tree.locate(kustomization.file)?.path ?? kustomization.file, ...loaded];
  }
}

export const graphOf = perView((view) => new Graph(view));
