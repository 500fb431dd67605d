// What there is to hydrate, and which apps share a branch.
import { byText, groupBy } from '../../base/collections.ts';
import { Failure, type Place } from '../../base/failure.ts';
import { isKustomizationFile } from '../../engines/kustomize/read/file.ts';
import { chartTemplates, filesMentioning } from '../../gitops/documents.ts';
import { matchesPath } from '../../project/policy.ts';
import type { View } from '../../project/project.ts';
import { isWithin, join, leavesTree } from '../../tree/paths.ts';
import { at, isMapping, listAt, mappingAt, parseLoose, textAt, type KeyPath, type Mapping } from '../../yaml/data.ts';
import { lineOf } from '../../yaml/source.ts';
import { parseTyped } from '../../yaml/typed.ts';

export interface App {
  name: string;
  place: Place;
  application: Mapping;
  /** `drySource`. Its path starts at the top of the repository. */
  source: Mapping;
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

const PATCHED = 'This patches a sourceHydrator, but Applications are read as they stand in their files.';

function appsAt(file: string, text: string, application: unknown, path: KeyPath): App[] {
  const kind = textAt(application, 'kind');
  const place = (): Place => ({ file, line: lineOf(text, path) });
  if (kind?.endsWith('List')) {
    return listAt(application, 'items').flatMap((item, index) => appsAt(file, text, item, [...path, 'items', index]));
  }
  if (kind === 'ApplicationSet' && at(application, 'spec', 'template', 'spec', 'sourceHydrator')) {
    throw notReadable(place(), 'This ApplicationSet has a sourceHydrator, but only Argo CD can run its generators.');
  }
  const mayPatch = isKustomizationFile(file) || Array.isArray(application);
  if (mayPatch && /\/spec\/sourceHydrator|\\n +sourceHydrator:/.test(JSON.stringify(application))) {
    throw notReadable(place(), PATCHED);
  }
  if (!isMapping(application) || kind !== 'Application' || !at(application, 'spec', 'sourceHydrator')) return [];
  // A branch called 1.10 is no number.
  const hydrator = at(parseLoose(text, file), ...path, 'spec', 'sourceHydrator');
  if (!at(hydrator, 'drySource', 'repoURL') || !at(hydrator, 'syncSource')) {
    throw notReadable(
      place(),
      'This sourceHydrator lacks a drySource.repoURL or a syncSource. A patch is not applied.',
    );
  }
  const syncBranch = textAt(hydrator, 'syncSource', 'targetBranch') ?? '';
  const dryRepository = textAt(hydrator, 'drySource', 'repoURL');
  return [
    {
      name: textAt(application, 'metadata', 'name') ?? '',
      place: { file, line: lineOf(text, [...path, 'spec', 'sourceHydrator']) },
      application,
      source: {
        ...mappingAt(application, 'spec', 'sourceHydrator', 'drySource'),
        path: textAt(hydrator, 'drySource', 'path'),
      },
      dryRepository,
      dryRevision: textAt(hydrator, 'drySource', 'targetRevision') || 'HEAD',
      repository: textAt(hydrator, 'syncSource', 'repoURL') ?? dryRepository,
      syncBranch,
      branch: textAt(hydrator, 'hydrateTo', 'targetBranch') ?? syncBranch,
      path: textAt(hydrator, 'syncSource', 'path') ?? '',
    },
  ];
}

/** `top` is the project's directory in the repository. An Application that cannot be read may belong to any branch. */
export function findApps(view: View, top: string): App[] {
  const counts = (file: string): boolean => !view.config.ignore.some((pattern) => matchesPath(pattern, file));
  const template = chartTemplates(view).find(
    (file) => counts(file) && /^kind: *["']?Application[^]*\n  sourceHydrator:/m.test(String(view.tree.read(file))),
  );
  if (template) {
    throw notReadable({ file: template }, 'This template has a sourceHydrator, but only helm can fill it in.');
  }
  const written = filesMentioning(view, 'sourceHydrator')
    .filter(counts)
    .flatMap((file) => {
      const text = view.tree.text(file);
      return parseTyped(text, file).flatMap((document, index) => appsAt(file, text, document, [index]));
    });
  const configured = view.config.hydrate.map(
    ({ name, source, branch, stagingBranch = branch, path = name, revision = 'HEAD' }): App => ({
      name,
      place: { file: '.addonpinrc' },
      application: { metadata: { name } },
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

/** After `git check-ref-format --branch`. */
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
  for (const one of [branch, syncBranch]) if (!isBranchName(one)) refuse(`names "${one}", which cannot be a branch`);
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

/** The apps of one branch are written together or not at all. `neighbours` are all that end up on the same branches. */
export function checkBranch(apps: readonly App[], neighbours: readonly App[]): void {
  for (const app of apps) {
    checkApp(app);
    const other = neighbours.find(
      (one) =>
        one !== app && (isWithin(outputPath(one), outputPath(app)) || isWithin(outputPath(app), outputPath(one))),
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
