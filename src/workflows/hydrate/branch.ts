// One branch against what its apps render: how it differs, and the commit that mends that.
import { createHash } from 'node:crypto';
import { abridge, unique } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import { describeObject } from '../../kube/identity.ts';
import type { Report } from '../../report/report.ts';
import { withoutCredentials } from '../../system/secrets.ts';
import { harmless, oneLine } from '../../system/terminal.ts';
import { isWithin, join } from '../../tree/paths.ts';
import { isCommit } from '../../versions/version.ts';
import { textAt } from '../../yaml/data.ts';
import { parseJson } from '../../yaml/json.ts';
import { manifestPath, outputPath } from './apps.ts';
import { appMetadata, appReadme, commitMessage, rootMetadata, withAttributes, type DryCommit } from './dry-commit.ts';
import { now, type NewCommit } from '../../git/fast-import.ts';
import type { Fleet, Group } from './app-index.ts';
import { NO_UPDATE, type Update } from '../../git/publish.ts';
import type { RenderedApp } from './render-app.ts';
import { headRef } from '../../git/repository.ts';
import type { Standing } from '../../git/branch-refs.ts';

const APP_FILES = ['manifest.yaml', 'hydrator.metadata', 'README.md'];

export interface RenderedBranch {
  group: Group;
  dry: DryCommit;
  apps: RenderedApp[];
}

function isBlob(content: Buffer, id: string | undefined): boolean {
  return (
    createHash(id?.length === 64 ? 'sha256' : 'sha1')
      .update(`blob ${content.length}\0`)
      .update(content)
      .digest('hex') === id
  );
}

/** A missing staging branch starts from the synced one. */
export function baseOf(standing: Standing, [{ branch, syncBranch }]: Group): string | undefined {
  return standing.tip(branch) ?? standing.tip(syncBranch);
}

export async function changedApps(standing: Standing, { group, apps }: RenderedBranch): Promise<RenderedApp[]> {
  const files = await standing.repository.files(baseOf(standing, group));
  for (const { app } of apps) {
    const inTheWay = [...files.keys()].find(
      (file) =>
        isWithin(outputPath(app), file) || APP_FILES.some((name) => file.startsWith(`${outputPath(app)}/${name}/`)),
    );
    if (inTheWay) throw new Failure(`The file ${inTheWay} on the branch stands in the way of ${app.name}.`);
  }
  return apps.filter(({ app, manifest }) => !isBlob(manifest, files.get(manifestPath(app))));
}

/** Promoter reads the dry commit from this file, and stops at one that names none. */
export async function lacksMetadata(standing: Standing, group: Group): Promise<boolean> {
  const text = await standing.repository.read(baseOf(standing, group), 'hydrator.metadata');
  return !isCommit(textAt(parseJson(text ?? ''), 'drySha'));
}

function auditOf({ path, versions, removed }: Report): string[] {
  const lines = [
    ...versions.map(({ addon, from = 'none', to = 'none' }) => `Moved: ${addon} ${from} -> ${to}`),
    ...(removed.length > 100
      ? [
          `Removed: ${abridge(
            removed.map(({ id }) => describeObject(id)),
            100,
          )}`,
        ]
      : removed.map(({ id }) => `Removed: ${describeObject(id)}`)),
  ];
  return lines.length > 0
    ? [[`In ${path}:`, ...lines.map((line) => `  ${line}`)].map((line) => harmless(oneLine(line))).join('\n')]
    : [];
}

export async function updateFor(
  fleet: Fleet,
  standing: Standing,
  { group, dry }: RenderedBranch,
  changed: readonly RenderedApp[],
  reports: readonly Report[],
): Promise<Update> {
  const [first] = group;
  const update: Update = { commits: [], tips: new Map(), drySha: dry.sha };
  const add = (commit: Omit<NewCommit, 'date'>): number => update.commits.push({ ...commit, date: dry.committed }) - 1;
  // A staging branch starts from the synced one, or no pull request could join them.
  for (const name of unique(group.map(({ syncBranch }) => syncBranch))) {
    if (standing.published.has(headRef(name))) continue;
    update.tips.set(name, standing.tip(name) ?? add({ parents: [], message: `Initial commit for ${name}\n` }));
  }
  const base = baseOf(standing, group) ?? update.tips.get(first.syncBranch) ?? '';
  update.tips.set(first.branch, base);
  if (changed.length === 0 && !(await lacksMetadata(standing, group))) return update;

  const urlOf = (written: string | undefined, remote: { url: string } | undefined): string =>
    withoutCredentials(written ?? remote?.url ?? '');
  const repoURL = urlOf(first.repository, fleet.destinationOf(first).remote);
  const attributes = await standing.repository.read(baseOf(standing, group), '.gitattributes');
  const files = [
    { path: 'hydrator.metadata', content: rootMetadata(repoURL, dry) },
    { path: '.gitattributes', content: withAttributes(attributes?.toString()) },
    ...changed.flatMap(({ app, manifest, commands }) => [
      { path: manifestPath(app), content: manifest, isExecutable: true },
      { path: join(outputPath(app), 'hydrator.metadata'), content: appMetadata(repoURL, dry, commands) },
      {
        path: join(outputPath(app), 'README.md'),
        content: appReadme(urlOf(app.dryRepository, fleet.dryRemote(app)), dry, commands),
      },
    ]),
  ];
  update.tips.set(first.branch, add({ parents: [base], message: commitMessage(dry, reports.flatMap(auditOf)), files }));
  return update;
}

/** Takes back what a late job has pushed on top of the commit that is noted for `drySha`. */
export async function restoration(standing: Standing, group: Group, drySha: string): Promise<Update> {
  const [{ branch }] = group;
  const [tip, noted] = [standing.tip(branch), await standing.lastNoted(branch)];
  if (!tip || !noted || tip === noted || (await standing.noteOn(noted)) !== drySha) return NO_UPDATE;
  const paths = ['hydrator.metadata', ...group.flatMap((app) => APP_FILES.map((name) => join(outputPath(app), name)))];
  const commit = {
    parents: [tip],
    taken: { from: noted, paths },
    message: `${drySha.slice(0, 7)}: Restore its manifests after an earlier commit's\n`,
    date: now(),
  };
  return { commits: [commit], tips: new Map([[branch, 0]]), drySha };
}
