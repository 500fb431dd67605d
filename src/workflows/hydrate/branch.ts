// Compares a branch with its rendered apps, and builds the commit that brings it up to date.
import { createHash } from 'node:crypto';
import { unique } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { textAt } from '../../data/access.ts';
import type { BranchRefs } from '../../git/branch-refs.ts';
import { now, sizeOf, type NewCommit } from '../../git/fast-import.ts';
import { NO_UPDATE, type Update } from '../../git/publish.ts';
import { headRef } from '../../git/repository.ts';
import { describeObject, describeObjects } from '../../kube/identity.ts';
import type { Report } from '../../report/report.ts';
import { withoutCredentials } from '../../secrets/urls.ts';
import { harmless, oneLine } from '../../system/terminal.ts';
import { isWithin, join } from '../../tree/paths.ts';
import { isCommit } from '../../versions/version.ts';
import { parseJson } from '../../yaml/data.ts';
import type { AppIndex, Group } from './app-index.ts';
import { manifestPath, outputPath } from './apps.ts';
import { appMetadata, appReadme, commitMessage, rootMetadata, withAttributes, type DryCommit } from './dry-commit.ts';
import type { RenderedApp } from './render-app.ts';

const APP_FILES = ['manifest.yaml', 'hydrator.metadata', 'README.md'];

export interface RenderedBranch {
  group: Group;
  dry: DryCommit;
  apps: RenderedApp[];
}

function isBlob(read: () => Buffer[], id: string | undefined): boolean {
  if (!id) return false;
  const chunks = read();
  const hash = createHash(id.length === 64 ? 'sha256' : 'sha1').update(`blob ${sizeOf(chunks)}\0`);
  for (const chunk of chunks) hash.update(chunk);
  return hash.digest('hex') === id;
}

/** A missing staging branch starts from the synced one. */
export function baseOf(branchRefs: BranchRefs, [{ branch, syncBranch }]: Group): string | undefined {
  return branchRefs.tip(branch) ?? branchRefs.tip(syncBranch);
}

export async function changedApps(branchRefs: BranchRefs, { group, apps }: RenderedBranch): Promise<RenderedApp[]> {
  const files = await branchRefs.repository.files(baseOf(branchRefs, group));
  for (const { app } of apps) {
    const conflict = [...files.keys()].find(
      (file) =>
        isWithin(outputPath(app), file) || APP_FILES.some((name) => file.startsWith(`${outputPath(app)}/${name}/`)),
    );
    if (conflict) throw new Failure(`The branch has a file ${conflict}, which blocks the output of ${app.name}.`);
  }
  return apps.filter(({ app, manifest }) => !isBlob(manifest.chunks, files.get(manifestPath(app))));
}

/** GitOps Promoter reads the dry commit from the root hydrator.metadata, and stops if it is missing. */
export async function lacksMetadata(branchRefs: BranchRefs, group: Group): Promise<boolean> {
  const text = await branchRefs.repository.read(baseOf(branchRefs, group), 'hydrator.metadata');
  return !isCommit(textAt(parseJson(text ?? ''), 'drySha'));
}

function auditOf({ path, versions, removed }: Report): string[] {
  const lines = [
    ...versions.map(({ addon, from = 'none', to = 'none' }) => `Moved: ${addon} ${from} -> ${to}`),
    ...(removed.length > 100 ? [describeObjects(removed, 100)] : removed.map(({ id }) => describeObject(id))).map(
      (names) => `Removed: ${names}`,
    ),
  ];
  return lines.length > 0
    ? [[`In ${path}:`, ...lines.map((line) => `  ${line}`)].map((line) => harmless(oneLine(line))).join('\n')]
    : [];
}

export async function updateFor(
  appIndex: AppIndex,
  branchRefs: BranchRefs,
  { group, dry }: RenderedBranch,
  changed: readonly RenderedApp[],
  reports: readonly Report[],
): Promise<Update> {
  const [first] = group;
  const update: Update = { commits: [], tips: new Map(), drySha: dry.sha };
  const add = (commit: Omit<NewCommit, 'date'>): number => update.commits.push({ ...commit, date: dry.committed }) - 1;
  // A staging branch starts from the synced one, or no pull request could join them.
  for (const name of unique(group.map(({ syncBranch }) => syncBranch))) {
    if (branchRefs.published.has(headRef(name))) continue;
    update.tips.set(name, branchRefs.tip(name) ?? add({ parents: [], message: `Initial commit for ${name}\n` }));
  }
  const base = baseOf(branchRefs, group) ?? update.tips.get(first.syncBranch) ?? '';
  update.tips.set(first.branch, base);
  if (changed.length === 0 && !(await lacksMetadata(branchRefs, group))) return update;

  const urlOf = (written: string | undefined, remote: { url: string } | undefined): string =>
    withoutCredentials(written ?? remote?.url ?? '');
  const repoURL = urlOf(first.repository, appIndex.destinationOf(first).remote);
  const attributes = await branchRefs.repository.read(baseOf(branchRefs, group), '.gitattributes');
  const files = [
    { path: 'hydrator.metadata', content: rootMetadata(repoURL, dry) },
    { path: '.gitattributes', content: withAttributes(attributes?.toString()) },
    ...changed.flatMap(({ app, manifest, commands }) => [
      { path: manifestPath(app), content: manifest.chunks, isExecutable: true },
      { path: join(outputPath(app), 'hydrator.metadata'), content: appMetadata(repoURL, dry, commands) },
      {
        path: join(outputPath(app), 'README.md'),
        content: appReadme(urlOf(app.dryRepository, appIndex.dryRemote(app)), dry, commands),
      },
    ]),
  ];
  update.tips.set(first.branch, add({ parents: [base], message: commitMessage(dry, reports.flatMap(auditOf)), files }));
  return update;
}

/** Reverts what a slower job pushed on top of the commit that was hydrated from `drySha`. */
export async function restoration(branchRefs: BranchRefs, group: Group, drySha: string): Promise<Update> {
  const [{ branch }] = group;
  const [tip, noted] = [branchRefs.tip(branch), await branchRefs.lastNoted(branch)];
  if (!tip || !noted || tip === noted || (await branchRefs.noteOn(noted)) !== drySha) return NO_UPDATE;
  const paths = ['hydrator.metadata', ...group.flatMap((app) => APP_FILES.map((name) => join(outputPath(app), name)))];
  const commit = {
    parents: [tip],
    taken: { from: noted, paths },
    message: `${drySha.slice(0, 7)}: Restore the manifests that an older dry commit overwrote\n`,
    date: now(),
  };
  return { commits: [commit], tips: new Map([[branch, 0]]), drySha };
}
