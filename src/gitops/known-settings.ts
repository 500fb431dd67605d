// A setting that no list names is reported. So a setting that a later release of a deployer adds is safe with no work here.
import type { Place } from '../base/failure.ts';
import { mappingAt, type KeyPath } from '../data/access.ts';
import type { Gap } from '../model/deployment.ts';

/** Dotted paths, separated by white space. A path covers all that is below it, and `[]` stands for the items of a list. */
export interface SettingLists {
  /** The settings whose effect the render or the deployer's model has. */
  modelled: string;
  /** The settings that change neither which objects the cluster gets, nor how they are applied or removed. */
  noBearing: string;
}

export class KnownSettings {
  readonly #covered: ReadonlySet<string>;
  /** The paths that lead to a covered one. */
  readonly #parents: ReadonlySet<string>;

  constructor({ modelled, noBearing }: SettingLists) {
    const paths = `${modelled} ${noBearing}`.trim().split(/\s+/);
    this.#covered = new Set(paths);
    this.#parents = new Set(
      paths.flatMap((path) => [...path.matchAll(/\.|\[/g)].map(({ index }) => path.slice(0, index))),
    );
  }

  covers(path: string): boolean {
    return [...path.matchAll(/\.|\[|$/g)].some(({ index }) => this.#covered.has(path.slice(0, index)));
  }

  /** A gap for each setting of `value` that is set and in no list. `placeAt` is asked only for those. */
  gapsIn(value: unknown, placeAt: (keys: KeyPath) => Place | undefined = () => undefined): Gap[] {
    const visit = (child: unknown, path: string, keys: KeyPath): Gap[] => {
      if (child === undefined || child === null || this.#covered.has(path)) return [];
      if (path !== '' && !this.#parents.has(path)) {
        return [{ kind: 'unmodelled', setting: path, value: child, place: placeAt(keys) }];
      }
      if (Array.isArray(child)) return child.flatMap((item, index) => visit(item, `${path}[]`, [...keys, index]));
      return Object.entries(mappingAt(child)).flatMap(([key, inner]) =>
        visit(inner, path ? `${path}.${key}` : key, [...keys, key]),
      );
    };
    return visit(value, '', []);
  }
}
