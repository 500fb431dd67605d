import { once, memoize, unique } from '../../../base/collections.ts';
import { Failure } from '../../../base/failure.ts';
import { LIMITS } from '../../../base/limits.ts';
import { perView, type View } from '../../../project/project.ts';
import { dirname, isWithin, join } from '../../../tree/paths.ts';
import { isKustomizationFile } from './file.ts';
import { includedDirectory, type Entry, type Kustomization } from './kustomization.ts';
import { readKustomization } from './read.ts';

export interface Closure {
  /** The root first, each layer once. */
  layers: Kustomization[];
  problems: Failure[];
}

/** The kustomizations of one view, and who includes whom. */
export class Graph {
  readonly view: View;
  readonly #layers = new Map<string, Kustomization | undefined>();

  constructor(view: View) {
    this.view = view;
  }

  layer(dir: string): Kustomization | undefined {
    if (!this.#layers.has(dir)) {
      // Reading a plugin directory can lead back here.
      this.#layers.set(dir, undefined);
      this.#layers.set(dir, readKustomization(this, dir));
    }
    return this.#layers.get(dir);
  }

  /** Every layer that has been asked for so far. */
  loaded(): Kustomization[] {
    return [...this.#layers.values()].filter((layer) => layer !== undefined);
  }

  /** For a directory that is known to hold a kustomization. */
  existing(dir: string): Kustomization {
    const layer = this.layer(dir);
    if (!layer) throw new Error(`${dir} was expected to hold a kustomization`);
    return layer;
  }

  child(entry: Entry): Kustomization | undefined {
    const dir = includedDirectory(entry);
    return dir === undefined ? undefined : this.layer(dir);
  }

  children(layer: Kustomization): Kustomization[] {
    return layer.entries.flatMap((entry) => this.child(entry) ?? []);
  }

  /** Every layer that a build of `dir` reads, short of remote and vendored ones. */
  closure(dir: string): Closure {
    const seen = new Set<Kustomization>();
    const problems: Failure[] = [];
    const visit = (layer: Kustomization, chain: readonly Kustomization[]): void => {
      if (chain.includes(layer) || chain.length > LIMITS.layerDepth) {
        const what = chain.includes(layer) ? 'form a cycle' : `nest more than ${LIMITS.layerDepth} deep`;
        const way = [...chain.slice(Math.max(0, chain.indexOf(layer))), layer].map((one) => one.dir).join(' -> ');
        problems.push(
          new Failure(`These kustomizations ${what}: ${way}`, {
            cause: 'unreadable',
            place: { file: chain.at(-1)?.file ?? dir },
          }),
        );
      } else if (!seen.has(layer)) {
        seen.add(layer);
        problems.push(...layer.problems);
        for (const child of this.children(layer)) visit(child, [...chain, layer]);
      }
    };
    const root = this.layer(dir);
    if (root) visit(root, []);
    return { layers: [...seen], problems };
  }

  /** Every layer of the project, less what is vendored. */
  readonly all = once((): Kustomization[] => {
    const { tree } = this.view;
    const files = tree.files().filter(isKustomizationFile);
    tree.prefetch(files);
    const dirs = unique(files.map(dirname)).filter((dir) => tree.locate(dir)?.path === dir);
    const isVendorRoot = (dir: string): boolean =>
      this.layer(dir)?.marks.vendoredFrom !== undefined ||
      this.view.lock.vendored().some(({ name }) => dir.endsWith(`vendor/${name}`));
    const vendored = dirs.filter((dir) => /(^|\/)vendor\/[^/]+\/[^/]+$/.test(dir) && isVendorRoot(dir));
    const isVendored = (dir: string): boolean =>
      dir.includes('vendor/') && vendored.some((root) => isWithin(dir, root));
    return dirs.filter((dir) => !isVendored(dir)).flatMap((dir) => this.layer(dir) ?? []);
  });

  readonly overlayCopys = once(() => this.all().filter(({ marks }) => marks.copyOf));

  readonly #users = once(() => {
    const users = new Map<string, Set<Kustomization>>();
    // A set also visits what is added to it, so layers that git ignores are found through those that include them.
    const outside = this.view.tree
      .neighbours('ustomization')
      .filter(isKustomizationFile)
      .flatMap((file) => this.layer(dirname(file)) ?? []);
    const layers = new Set([...this.all(), ...outside]);
    for (const layer of layers) {
      for (const child of this.children(layer)) layers.add(child);
      for (const { local } of layer.entries) if (local) memoize(users, local.path, () => new Set()).add(layer);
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
    return found ? this.layer(found.path) : undefined;
  }

  /** `layer`, its original, the original of that, and so on. */
  lineage(layer: Kustomization): Kustomization[] {
    const line = new Set([layer]);
    for (const member of line) line.add(this.originalOf(member) ?? member);
    return [...line];
  }

  /** The files that a layer's own entries load. */
  filesOf(layer: Kustomization): string[] {
    const { tree } = this.view;
    const loaded = layer.entries.flatMap((entry) => {
      const { local, reference, chartHome } = entry;
      if (reference?.vendored) return tree.walk(reference.vendored);
      return !local ? [] : chartHome ? tree.walk(local.path) : local.type === 'file' ? [local.path] : [];
    });
    return [tree.locate(layer.file)?.path ?? layer.file, ...loaded];
  }
}

export const graphOf = perView((view) => new Graph(view));
