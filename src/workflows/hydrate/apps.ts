// Finds the apps to hydrate, and groups them by branch.
import * as v from 'valibot';
import { byText, groupBy } from '../../base/collections.ts';
import { Failure, type Place } from '../../base/failure.ts';
import { at, listAt, mappingAt, textAt } from '../../data/access.ts';
import { stepsOf } from '../../engines/kustomize/read/fields.ts';
import { isKustomizationFile } from '../../engines/kustomize/read/file.ts';
import { applicationSchema, sourcesOf, type Application, type Source } from '../../gitops/argocd/sources.ts';
import {
  chartTemplates,
  gitopsFile,
  manifestFiles,
  writtenObjects,
  type GitopsObject,
} from '../../gitops/read/objects.ts';
import { fieldsWritten } from '../../gitops/version-patches.ts';
import { isIgnored } from '../../project/policy.ts';
import type { View } from '../../project/project.ts';
import { isWithin, join, leavesTree } from '../../tree/paths.ts';
import { parseLoose } from '../../yaml/data.ts';
import { lazyPlace } from '../../yaml/source.ts';

export interface App {
  name: string;
  place: Place;
  application: Application;
  /** `drySource`. Its path starts at the top of the repository. */
  source: Source;
  /** Absent for an entry of .addonpinrc, which means this repository. */
  dryRepository: string | undefined;
  dryRevision: string;
  repository: string | undefined;
  syncBranch: string;
  /** Where the output goes: the staging branch if there is one. */
  branch: string;
  path: string;
}

function notReadable(place: Place, what: string): Failure {
  return new Failure(what, {
    place,
    remedy: 'Write each Application out, or list its apps under hydrate in .addonpinrc and this file under ignore.',
  });
}

function appsOf({ tree }: View, object: GitopsObject): App[] {
  const path = [
    ...object.path,
    'spec',
    ...(object.kind === 'Application' ? [] : ['template', 'spec']),
    'sourceHydrator',
  ];
  if (!at(object.body, ...path.slice(object.path.length))) return [];
  const place = lazyPlace(tree, object.file, path);
  if (object.kind !== 'Application') {
    throw notReadable(place, 'This ApplicationSet has a sourceHydrator, but only Argo CD can run its generators.');
  }
  const { application, source = {} } = sourcesOf(object)[0] ?? {};
  const { syncSource, hydrateTo } = application?.spec.sourceHydrator ?? {};
  if (!application || !source.repoURL || !at(object.body, 'spec', 'sourceHydrator', 'syncSource')) {
    throw notReadable(
      place,
      'This sourceHydrator lacks a drySource.repoURL or a syncSource. Patches are not applied to it.',
    );
  }
  const { targetBranch: syncBranch = '', repoURL: repository = source.repoURL, path: output = '' } = syncSource ?? {};
  const dry = { dryRepository: source.repoURL, dryRevision: source.targetRevision ?? 'HEAD' };
  const branch = hydrateTo?.targetBranch ?? syncBranch;
  return [{ name: object.name, place, application, source, ...dry, repository, syncBranch, branch, path: output }];
}

/** Refuses a file that sets a sourceHydrator and is not a whole Application, since its app may belong to any branch. */
function refusePatches(view: View, file: string): void {
  const { objects, problem } = gitopsFile(view, file);
  if (!view.tree.read(file)?.includes('sourceHydrator') || objects.length > 0) return;
  if (problem) throw problem;
  const documents = parseLoose(view.tree.text(file), file);
  const patches = documents.flatMap((document) => {
    if (isKustomizationFile(file)) return stepsOf(mappingAt(document)).map(({ value }) => value);
    // A strategic merge patch may omit the apiVersion, and is then not read as an Application.
    return ['Application', 'ApplicationSet'].includes(textAt(document, 'kind') ?? '') ? [document] : listAt(document);
  });
  if (fieldsWritten(patches).some((field) => field.includes('spec.sourceHydrator'))) {
    throw notReadable(
      { file },
      'This file patches a sourceHydrator, but hydrate reads Applications without their patches.',
    );
  }
}

/** `top` is the project's directory in the repository.  */
export function findApps(view: View, top: string): App[] {
  const isIncluded = (file: string): boolean => !isIgnored(view.config, file);
  const template = chartTemplates(view).find(
    (file) => isIncluded(file) && /^kind: *["']?Application[^]*\n  sourceHydrator:/m.test(String(view.tree.read(file))),
  );
  if (template) {
    throw notReadable({ file: template }, 'This template has a sourceHydrator, but only helm can fill it in.');
  }
  for (const file of manifestFiles(view).filter(isIncluded)) refusePatches(view, file);
  const written = writtenObjects(view)
    .filter(({ file }) => isIncluded(file))
    .flatMap((object) => appsOf(view, object));
  const configured = view.config.hydrate.map(
    ({ name, source, branch, stagingBranch = branch, path = name, revision = 'HEAD' }): App => ({
      name,
      place: { file: '.addonpinrc' },
      application: v.parse(applicationSchema, { metadata: { name } }),
      source: { path: join(top, source) },
      dryRepository: undefined,
      dryRevision: revision,
      repository: undefined,
      syncBranch: branch,
      branch: stagingBranch,
      path,
    }),
  );
  return [...written, ...configured].sort((a, b) => byText(a.name, b.name));
}

/** Follows the rules of `git check-ref-format --branch`. */
function isBranchName(name: string): boolean {
  return !/^$|^HEAD$|^[-/]|(^|\/)\.|\.lock(\/|$)|[./]$|\.\.|\/\/|@\{|[\s~^:?*[\\\p{Cc}]/u.test(name);
}

export function outputPath({ path }: App): string {
  return join(`./${path}`);
}

export function manifestPath(app: App): string {
  return join(outputPath(app), 'manifest.yaml');
}

function checkApp(app: App): void {
  const { name, place, branch, syncBranch, dryRevision, path } = app;
  const refuse = (why: string, remedy?: string): never => {
    throw new Failure(`${name} ${why}.`, { place, remedy });
  };
  for (const name of [branch, syncBranch]) if (!isBranchName(name)) refuse(`names "${name}", which cannot be a branch`);
  if ([branch, syncBranch].includes(dryRevision)) refuse(`would write to its own dry branch, ${dryRevision}`);
  const output = outputPath(app);
  if (
    output === '.' ||
    leavesTree(output) ||
    /(^|\/)(\.\.|\.git|\.gitattributes|hydrator\.metadata)(\/|$)|[\\\p{Cc}]/iu.test(path)
  ) {
    refuse(`would write to the path "${path}"`, 'Give it a directory of its own below the root of the branch.');
  }
}

/** Validates the apps of one branch. `neighbours` are all the apps whose output reaches the same synced branches. */
export function checkBranch(apps: readonly App[], neighbours: readonly App[]): void {
  for (const app of apps) {
    checkApp(app);
    const other = neighbours.find(
      (neighbour) =>
        neighbour !== app &&
        (isWithin(outputPath(neighbour), outputPath(app)) || isWithin(outputPath(app), outputPath(neighbour))),
    );
    if (other) {
      throw new Failure(`The paths of ${app.name} (${app.path}) and ${other.name} (${other.path}) overlap.`, {
        place: other.place,
      });
    }
  }
}

export function byBranch(apps: readonly App[], remoteOf: (app: App) => unknown): [App, ...App[]][] {
  return [...groupBy(apps, (app) => JSON.stringify([app.branch, remoteOf(app)])).values()].sort(([a], [b]) =>
    byText(a.branch, b.branch),
  );
}
