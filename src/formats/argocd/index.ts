// Argo CD Applications and ApplicationSets, each file as a target.
import { groupBy, memoize } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { filesMentioning, isManifestFile, PLACEHOLDER, withoutPlaceholders } from '../../gitops/documents.ts';
import type { Format, Reading, Reference } from '../../model/format.ts';
import { perView, type View } from '../../project/project.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { keepCommentTrue } from '../../upstream/version-comment.ts';
import { listAt, parseLoose, textAt, type KeyPath } from '../../yaml/data.ts';
import { editValues, lazyPlace } from '../../yaml/source.ts';
import { inspectInstallation, refuseVendoring, renderInstallations } from '../releases.ts';
import { templatedReferences } from './chart-templates.ts';
import { installationsIn, sharedFiles } from './installations.ts';
import { isApplication, isOwnSource, remoteOfSource, sourcesOf, unknownSource, type SourceAt } from './sources.ts';

const KIND = /^[ {-]*"?kind"?: *["']?Application(Set)?\b|"kind": *"Application(Set)?"/m;

interface Applications extends Reading {
  /** Where each reference's version is written. */
  paths: Map<Reference, KeyPath>;
  inputs: string[];
  count: number;
}

/** The sources of the whole Applications in the project, for the patches that name them. */
const sourcesByName = perView((view) => {
  const documents = filesMentioning(view, 'argoproj.io/').flatMap((file) =>
    attempt(() => parseLoose(view.tree.text(file), file)),
  );
  return groupBy(
    documents
      .flatMap((document) => sourcesOf(document).map((one) => ({ ...one, document })))
      .filter(({ source }) => source.repoURL),
    ({ document }) => textAt(document, 'metadata', 'name'),
  );
});

/** A source with no address is a patch. It counts if it sets the version, laid over the source that it patches. */
function wholeSources(view: View, document: unknown): SourceAt[] {
  return sourcesOf(document).flatMap((one) => {
    if (one.source.repoURL) return [one];
    const base = sourcesByName(view)
      .get(textAt(document, 'metadata', 'name'))
      ?.find(({ path }) => path.join() === one.path.join());
    return one.source.targetRevision ? [{ ...one, source: { ...base?.source, ...one.source } }] : [];
  });
}

function readFile(view: View, file: string): Applications {
  const templated = templatedReferences(view).get(file);
  if (templated) return { references: templated, problems: [], paths: new Map(), inputs: [file], count: 1 };
  const found: Applications = { references: [], problems: [], paths: new Map(), inputs: [file], count: 0 };
  const text = attempt(() => view.tree.text(file));
  const plain = text instanceof Failure ? text : attempt(() => parseLoose(text, file));
  // It may be a template, which need not parse before it is filled in.
  const documents =
    plain instanceof Failure && typeof text === 'string'
      ? attempt(() => parseLoose(withoutPlaceholders(text), file))
      : plain;
  if (documents instanceof Failure) {
    return { ...found, count: 1, problems: [plain instanceof Failure ? plain : documents] };
  }

  documents.forEach((document, index) => {
    found.count += [document, ...listAt(document, 'items')].filter(isApplication).length;
    const add = (remote: Reference['remote'], path: KeyPath): void => {
      const own = {
        remote,
        owner: file,
        unpinnable: plain instanceof Failure ? SKIP.inTemplate : remote.unpinnable,
      };
      const reference: Reference = Object.assign(lazyPlace(view.tree, file, path), own, {
        inspect: (snapshot, at) => inspectInstallation(snapshot, at, view.config),
      } satisfies Partial<Reference>);
      found.references.push(reference);
      found.paths.set(reference, path);
    };
    for (const one of wholeSources(view, document).filter((source) => !isOwnSource(view, source))) {
      const open = ['targetRevision', 'repoURL', 'chart', 'path'].find((key) =>
        PLACEHOLDER.test(textAt(one.source, key) ?? ''),
      );
      const reason = SKIP.placeholder(open ?? '');
      add(open ? unknownSource(one.source, reason) : remoteOfSource(one.source), [
        index,
        ...one.path,
        'targetRevision',
      ]);
      found.inputs.push(...sharedFiles(view, one).values());
    }
    const [first] = sourcesOf(document);
    if (first && textAt(document, 'spec', 'templatePatch')?.includes('targetRevision')) {
      add(unknownSource(first.source, SKIP.templatePatch), [index, 'spec', 'templatePatch']);
    }
  });
  return found;
}

const filesOf = perView(() => new Map<string, Applications>());

function applications(view: View, file: string): Applications {
  return memoize(filesOf(view), file, () => readFile(view, file));
}

function holdsApplications(view: View, file: string): boolean {
  return (
    isManifestFile(view, file) &&
    KIND.test(view.tree.read(file)?.toString().replaceAll('\0', '') ?? '') &&
    applications(view, file).count > 0
  );
}

export const argocd: Format = {
  targets: (view) =>
    [...filesMentioning(view, 'argoproj.io/'), ...templatedReferences(view).keys()].filter((file) => {
      const { references, problems } = holdsApplications(view, file)
        ? applications(view, file)
        : { references: [], problems: [] };
      return references.length + problems.length > 0;
    }),
  owns: isApplication,
  isTarget: holdsApplications,
  read: applications,
  inputs: (view, file) => applications(view, file).inputs,

  render(view, file, fetcher, options) {
    const find = (side: View) => {
      const text = holdsApplications(side, file) && !templatedReferences(side).has(file) ? side.tree.text(file) : '';
      if (text === '') return [];
      const isTemplate = applications(side, file).references.some(
        ({ unpinnable }) => unpinnable && /template$|placeholder/.test(unpinnable),
      );
      return installationsIn(side, text, file, isTemplate ? { pattern: PLACEHOLDER, origin: 'a template' } : undefined);
    };
    return renderInstallations(view, find, fetcher, options);
  },

  async move({ view }, move) {
    refuseVendoring(move);
    const { references, paths } = applications(view, move.target);
    const edits = references.flatMap((reference) => {
      const [to, path] = [move.destinations.get(reference.remote.text), paths.get(reference)];
      return to?.remote.version && path && to.remote.text !== reference.remote.text
        ? [{ path, value: to.remote.version, comment: keepCommentTrue(view.lock, reference.remote, to) }]
        : [];
    });
    view.tree.write(move.target, editValues(view.tree.text(move.target), move.target, edits));
  },
};
