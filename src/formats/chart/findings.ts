// What an edit of Chart.yaml alone leaves behind.
import { remoteOf, type Chart, type Dependency } from '../../engines/chart/dependencies.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import type { View } from '../../project/project.ts';
import { shellWord } from '../../system/shell.ts';
import { lazyPlace } from '../../yaml/source.ts';
import { hasStaleLock } from './chart-lock.ts';
import { hasStaleCopy } from './copies.ts';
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

export function staleCopies(view: View, chart: Chart): Finding[] {
  return chart.dependencies.flatMap((dependency, index): Finding[] => {
    if (dependency.repository === '' || !hasStaleCopy(dependency)) return [];
    const { name, version, copies } = dependency;
    return [
      {
        rule: 'vendor-missing',
        severity: 'error',
        message: `The chart asks for ${name} ${version}, but helm renders ${copies[0]?.path}, which is ${copies[0]?.version}.`,
        remedy: remedyFor(view, chart, dependency),
        ...placeOf(lazyPlace(view.tree, chart.file, [0, 'dependencies', index, 'version'])),
      },
    ];
  });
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
