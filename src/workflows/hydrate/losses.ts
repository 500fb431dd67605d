// Refuses to push manifests whose sync would delete data, or everything that an app has.
import { count } from '../../base/collections.ts';
import type { BranchRefs } from '../../git/branch-refs.ts';
import { AcceptedRisks } from '../../model/accepted-risks.ts';
import { exceptionsFor, hasExpired } from '../../project/policy.ts';
import type { Report } from '../../report/report.ts';
import { withExceptions } from '../../compare/exceptions.ts';
import type { AppIndex } from './app-index.ts';
import { manifestPath, type App } from './apps.ts';
import { baseOf } from './branch.ts';
import { sourceDirectory, type RenderedApp } from './render-app.ts';

/** An exception names the app by its source directory or its Application's file. */
function pathsOf({ head: { top } }: AppIndex, app: App): string[] {
  return [sourceDirectory(app, top), app.place.file];
}

/** `app` is undefined for an app that is gone, which only an exception without a path can cover. */
export function withAppExceptions(
  appIndex: AppIndex,
  app: App | undefined,
  report: Report,
  accept: readonly string[] | undefined,
): Report {
  return withExceptions(report, {
    config: appIndex.head.view.config,
    accept,
    paths: app ? pathsOf(appIndex, app) : ['.'],
  });
}

/** An exception for an addon needs that addon to move. */
function isExcepted(appIndex: AppIndex, { app, versions }: RenderedApp, reports: readonly Report[]): boolean {
  const moved = versions.filter(({ remote }) =>
    reports.flatMap((report) => report.versions).some(({ addon }) => addon === remote.addon),
  );
  return pathsOf(appIndex, app)
    .flatMap((path) =>
      [undefined, ...moved.map(({ remote }) => remote)].flatMap((remote) =>
        exceptionsFor(appIndex.head.view.config, 'data-loss', path, remote),
      ),
    )
    .some((exception) => !hasExpired(exception, new Date()));
}

/** `changed` holds the apps of one branch whose manifest differs, each with its reports. */
export async function requireNoLoss(
  appIndex: AppIndex,
  branchRefs: BranchRefs,
  changed: readonly { rendered: RenderedApp; reports: Report[] }[],
  risks: AcceptedRisks,
): Promise<void> {
  const lines: string[] = [];
  for (const { rendered, reports } of changed) {
    if (isExcepted(appIndex, rendered, reports)) continue;
    const { app, isEmpty } = rendered;
    if (isEmpty && (await branchRefs.repository.files(baseOf(branchRefs, [app]))).has(manifestPath(app))) {
      lines.push(`${app.name} now renders no objects, so a pruning sync would delete all that it has.`);
    }
    const losses = reports
      .flatMap(({ findings }) => findings)
      .filter(({ rule, allowedBy }) => rule === 'data-loss' && !allowedBy);
    const more = losses.length > 1 ? ` Its report has ${count(losses.length - 1, 'more data-loss finding')}.` : '';
    if (losses[0]) lines.push(`${app.name}: ${losses[0].message}${more}`);
  }
  if (lines.length === 0) return;
  risks.require('data-loss', lines.join('\n'), { otherwise: 'Add an exception for data-loss to .addonpinrc' });
}
