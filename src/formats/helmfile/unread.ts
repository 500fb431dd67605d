// The places of a helmfile that name or may name a chart, and that no release accounts for.
import { uniqueBy } from '../../base/collections.ts';
import type { Place } from '../../base/failure.ts';
import { at, listAt, textAt } from '../../data/access.ts';
import { allFiles, type Reference } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import { withoutCredentials } from '../../secrets/urls.ts';
import { unsupportedRemote } from '../../sources/remote.ts';
import { SKIP, type SkipReason } from '../../sources/skip-reasons.ts';
import { basename, dirname, join } from '../../tree/paths.ts';
import type { State } from './state.ts';
import type { Use } from './uses.ts';

const NAME_LINE = /- name:\s*["']?([\w.-]+)["']?\s*$/;
const CHART_LINE = /^[\s-]*chart:\s*["']?((?:oci:\/)?[\w-]*\/[\w./-]+)/;

/** `states` are those of one helmfile. */
export function unreadIn({ tree }: View, states: readonly State[], uses: readonly Use[]): Reference[] {
  const owner = states[0]?.file ?? '';
  const listed = ({ file, line = 1 }: Place, name: string, reason: SkipReason, version?: string): Reference => {
    // The entry gets its own addon name, so that `--addon` selects only the releases that can be pinned.
    const addon = withoutCredentials(name);
    const remote = { ...unsupportedRemote(name, reason, addon), upstream: `${addon} (not evaluated)`, version };
    return { file, line, owner, remote, unpinnable: reason, inspect: allFiles };
  };
  const gaps = states
    .flatMap((state) => state.gaps.filter(({ mayHoldReleases }) => mayHoldReleases))
    .map((gap) => listed(gap, `a part of ${basename(gap.file)}`, SKIP.notEvaluated(gap.what)));
  const dependencies = uses.flatMap(({ release: { spec }, reference }) =>
    listAt(spec, 'dependencies')
      .filter((dependency) => at(dependency, 'version'))
      .map((dependency) => {
        const reason = SKIP.notEvaluated('a dependency that helmfile adds to a chart');
        const line = reference?.file === owner ? reference.line : 1;
        return listed(
          { file: owner, line },
          textAt(dependency, 'chart') ?? '',
          reason,
          String(at(dependency, 'version')),
        );
      }),
  );
  // A release can stand in a branch that no environment takes, but that a flag on the command line would.
  const charts = new Set(uses.map(({ release }) => release.chart));
  const names = new Set(uses.map(({ release }) => release.name));
  const files = new Set(states.flatMap(({ file, bases }) => [file, ...bases]));
  const hidden = [...files].flatMap((file) => {
    const text = String(tree.read(file));
    let name: string | undefined;
    return (/\{\{-?\s*(if|range|with|define)\b/.test(text) ? text.split('\n') : []).flatMap((line, index) => {
      if (/^ {0,2}- /.test(line)) name = NAME_LINE.exec(line)?.[1];
      const chart = line.includes('{{') ? undefined : CHART_LINE.exec(line)?.[1];
      if (!chart || tree.locate(join(dirname(owner), chart))) return [];
      const isRead = charts.has(chart) && (name === undefined || names.has(name));
      return isRead ? [] : [listed({ file, line: index + 1 }, chart, SKIP.inTemplate)];
    });
  });
  return uniqueBy([...gaps, ...dependencies, ...hidden], ({ file, line, remote, unpinnable }) =>
    [file, line, remote.text, unpinnable].join(),
  );
}

/** The name of the release that is written around this line of a helmfile, unless what follows the line starts another. */
export function releaseAround(text: string, line: number): string | undefined {
  const lines = text.split('\n');
  const [, indent = ''] = /^( *)- /m.exec(text.slice(Math.max(text.search(/^releases:/m), 0))) ?? [];
  const startsItem = (written: string): boolean => written.startsWith(`${indent}- `) || /^\w/.test(written);
  const next = lines.slice(line - 1).find((written) => /^\s*[^\s#{]/.test(written)) ?? '';
  return startsItem(next) ? undefined : NAME_LINE.exec(lines.slice(0, line).findLast(startsItem) ?? '')?.[1];
}
