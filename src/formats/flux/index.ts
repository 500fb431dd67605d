// Flux HelmReleases, HelmCharts, GitRepositories and OCIRepositories, each file as a target.
import { groupBy, memoize, unique } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { setsVersion, versionPatch } from '../../gitops/version-patches.ts';
import type { Format, Reference } from '../../model/format.ts';
import { perView, type View } from '../../project/project.ts';
import { listAt } from '../../yaml/data.ts';
import { editValues, lazyPlace } from '../../yaml/source.ts';
import { refuseVendoring, renderInstallations } from '../releases.ts';
import { consumersOf, installationsOf } from './installations.ts';
import { completed, fluxObjects, isFluxObject, isPatch, sourcesFor, type FluxObject } from './objects.ts';
import { editsFor, versionedOf, type Versioned } from './versions.ts';

interface Found extends Versioned {
  reference: Reference;
}

const known = perView(() => new Map<FluxObject, Found | undefined>());

function foundIn(view: View, object: FluxObject): Found | undefined {
  return memoize(known(view), object, () => {
    const versioned = versionedOf(view, object);
    if (!versioned) return undefined;
    const { remote, path } = versioned;
    const own = {
      remote,
      owner: object.file,
      unpinnable: remote.unpinnable,
      inspect: ({ tree, entry }) => ({ files: tree.walk(entry), references: [] }),
    } satisfies Partial<Reference>;
    return { ...versioned, reference: Object.assign(lazyPlace(view.tree, object.file, path), own) };
  });
}

function objectsOf(view: View, file: string): FluxObject[] {
  const objects = fluxObjects(view).byFile.get(file) ?? [];
  return objects instanceof Failure ? [] : objects;
}

/** A release whose version stands in its source has that source's reference, wherever it is written. */
function versionedIn(view: View, file: string): Found[] {
  const found = objectsOf(view, file).flatMap((object) => {
    const sources = object.kind === 'HelmRelease' && !isPatch(object) ? sourcesFor(view, object) : [];
    return foundIn(view, object) ?? sources.flatMap((source) => foundIn(view, source) ?? []);
  });
  return unique(found);
}

function problemsOf(view: View, file: string): Failure[] {
  return [fluxObjects(view).byFile.get(file)].filter((found) => found instanceof Failure);
}

function isTarget(view: View, file: string): boolean {
  return view.tree.locate(file)?.type === 'file' && versionedIn(view, file).length + problemsOf(view, file).length > 0;
}

export const flux: Format = {
  targets: (view) => [...fluxObjects(view).byFile.keys()].filter((file) => isTarget(view, file)),
  owns: isFluxObject,
  isTarget,
  read: (view, file) => ({
    references: versionedIn(view, file).map(({ reference }) => reference),
    problems: problemsOf(view, file),
  }),

  check: (view) =>
    fluxObjects(view).all.flatMap(({ kind, spec, file, index }) =>
      listAt(spec, 'patches').flatMap((patch, number) =>
        kind === 'Kustomization' && setsVersion(patch)
          ? [{ ...versionPatch(lazyPlace(view.tree, file, [index, 'spec', 'patches', number])), targets: [file] }]
          : [],
      ),
    ),

  inputs(view, file) {
    const related = versionedIn(view, file).flatMap(({ object }) => [
      object,
      completed(view, objectsOf(view, object.file).find(({ index }) => index === object.index) ?? object).base,
      ...sourcesFor(view, object),
      ...consumersOf(view, object),
    ]);
    return unique([file, ...related.flatMap((object) => object?.file ?? [])]);
  },

  render: (view, file, fetcher, options) =>
    renderInstallations(
      view,
      (side) => versionedIn(side, file).flatMap((found) => installationsOf(side, found)),
      fetcher,
      options,
    ),

  async move({ view }, move) {
    refuseVendoring(move);
    const edits = versionedIn(view, move.target).flatMap((found) => {
      const to = move.destinations.get(found.remote.text);
      return to && to.remote.text !== found.remote.text
        ? editsFor(view, found, to).map((edit) => ({ ...edit, file: found.object.file }))
        : [];
    });
    for (const [file, list] of groupBy(edits, (edit) => edit.file)) {
      view.tree.write(file, editValues(view.tree.text(file), file, list));
    }
  },
};
