// What an edit of Chart.yaml alone leaves behind.
import { hasCopy, remoteOf, staleCopies, type Chart, type Dependency } from '../../engines/chart/dependencies.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import type { View } from '../../project/project.ts';
import { shellWord } from '../../system/shell.ts';
import { lazyPlace } from '../../yaml/source.ts';
import { hasStaleLock } from './chart-lock.ts';

import { targetPath } from './find.ts';

function helmUpdate({ dir }: Chart): string {
  return `Run \`helm dependency update ${shellWord(`./${dir}`)}\`.`;
}

function remedyFor(view: View, chart: Chart, dependency: Dependency): string {
  const remote = remoteOf(dependency);
  if (!remote || remote.unpinnable) return helmUpdate(chart);
  const words = ['--addon', remote.addon, '--version', dependency.version, `./${targetPath(view, chart.dir)}`];
  return `Run \`addonpin pin ${words.map((word) => shellWord(word)).join(' ')}\`.`;
}

export function staleLock(chart: Chart): Finding[] {
  if (!chart.lock || !hasStaleLock(chart)) return [];
  // Argo CD and Flux build the dependencies only if one of them is missing.
  const needsBuild = chart.dependencies.some(({ copies }) => copies.length === 0);
  return [
    {
      rule: 'unlocked',
      severity: needsBuild ? 'error' : 'warning',
      message: `${chart.lock.file} is out of sync with ${chart.file}, so \`helm dependency build\` fails.`,
      remedy: helmUpdate(chart),
      file: chart.lock.file,
    },
  ];
}

function copyFinding(view: View, chart: Chart, dependency: Dependency, message: string): Finding {
  const path = [0, 'dependencies', chart.dependencies.indexOf(dependency), 'version'];
  const place = placeOf(lazyPlace(view.tree, chart.file, path));
  return { rule: 'vendor-missing', severity: 'error', message, remedy: remedyFor(view, chart, dependency), ...place };
}

/** Argo CD would deploy such a copy, while `helm dependency build` would replace it. */
export function wrongCopies(view: View, chart: Chart): Finding[] {
  return chart.dependencies.flatMap((one) =>
    staleCopies(chart, one).map(({ path, name, version }) =>
      copyFinding(view, chart, one, `${path} holds ${name} ${version}, but the chart asks for ${one.version}.`),
    ),
  );
}

/** Helm looks for a dependency by its name alone, so it does not notice that one of two aliases has no copy. */
export function missingCopies(view: View, chart: Chart): Finding[] {
  return chart.dependencies
    .filter((one) => one.copies.length > 0 && !hasCopy(one) && staleCopies(chart, one).length === 0)
    .map((one) =>
      copyFinding(
        view,
        chart,
        one,
        `Only other versions of ${one.name} are committed, so helm leaves out ${one.version}.`,
      ),
    );
}
