// A setting that no list names is reported. So a setting that a later release of a deployer adds is safe with no work here.
import type { Place } from '../../base/failure.ts';
import { at, mappingAt, type KeyPath } from '../../data/access.ts';
import { unevaluated, type Gap } from '../../model/deployment.ts';
import type { View } from '../../project/project.ts';
import { lazyPlace } from '../../yaml/source.ts';
import { gitopsFile, type GitopsObject } from './objects.ts';

/** Dotted paths, separated by white space. A path covers all that is below it, and `[]` stands for the items of a list. */
export interface SettingLists {
  /** The settings whose effect the render or the deployer's model has. */
  modelled: string;
  /** The settings that change neither which objects the cluster gets, nor how they are applied or removed. */
  noBearing: string;
}

/** Each of the keys below each of the parents. */
export function below(parents: string, keys: string): string {
  return parents
    .split(' ')
    .flatMap((parent) => keys.split(/\s+/).map((key) => `${parent}.${key}`))
    .join(' ');
}

export class KnownSettings {
  readonly #covered: ReadonlySet<string>;
  /** The ancestors of the covered paths. */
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
    const [gaps, keys]: [Gap[], (string | number)[]] = [[], []];
    const visit = (child: unknown, path: string): void => {
      if (child === undefined || child === null || this.#covered.has(path)) return;
      if (path !== '' && !this.#parents.has(path)) {
        gaps.push({ kind: 'unmodelled', setting: path, value: child, place: placeAt([...keys]) });
        return;
      }
      for (const [key, inner] of Array.isArray(child) ? child.entries() : Object.entries(mappingAt(child))) {
        keys.push(key);
        visit(inner, typeof key === 'number' ? `${path}[]` : path ? `${path}.${key}` : key);
        keys.pop();
      }
    };
    visit(value, '');
    return gaps;
  }
}

/** Finds the keys of an object's spec. A rendered object has its place in the render, so the written one is looked up. */
export function placesIn(view: View, { kind, name, file }: Pick<GitopsObject, 'kind' | 'name' | 'file'>) {
  return (keys: KeyPath): Place => {
    const written = gitopsFile(view, file).objects.find((object) => object.kind === kind && object.name === name);
    return written ? lazyPlace(view.tree, file, [...written.path, 'spec', ...keys]) : { file };
  };
}

/** For settings whose effect is not rendered, so that a change to one is reported. `suffix` follows each one's name. */
export function watchedSettings(
  spec: unknown,
  settings: readonly string[],
  placeAt: (keys: KeyPath) => Place,
  suffix = '',
): Gap[] {
  return settings.flatMap((setting) => {
    const keys = setting.split('.');
    const value = at(spec, ...keys);
    return value ? unevaluated([[setting, value]], placeAt(keys), setting + suffix) : [];
  });
}
