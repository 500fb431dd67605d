// The templates of a local Helm chart whose Applications could not be evaluated. They are listed but not pinned.
import { chartTemplates } from '../../gitops/read/files.ts';
import type { Reference } from '../../model/format.ts';
import { perView } from '../../project/project.ts';
import { unsupportedRemote } from '../../sources/remote.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { lineAt } from '../../yaml/source.ts';
import { chartApplications } from './chart-applications.ts';

/** The references of each template. An Application with neither a chart nor a version most likely deploys a directory of this repository. */
export const templatedReferences = perView((view) => {
  const found = chartTemplates(view)
    .filter((file) => !chartApplications(view).understood.has(file))
    .map((file): [string, Reference[]] => {
      const text = view.tree.read(file)?.toString() ?? '';
      const [chart, address] = ['chart', 'repoURL'].map(
        (key) => new RegExp(`^[ -]+${key}: *["']?([^\\s"'{]*)`, 'm').exec(text)?.[1],
      );
      const versions = /^kind: *["']?Application(Set)?\b/m.test(text)
        ? [...text.matchAll(/^[ -]+targetRevision: *(.*)/gm)]
        : [];
      const references = versions
        .filter(([, value = '']) => chart !== undefined || /\d\.\d/.test(value))
        .map(({ index }): Reference => {
          const remote = unsupportedRemote([address, chart].filter(Boolean).join('/') || file, SKIP.inChartTemplate);
          return {
            file,
            line: lineAt(text, index),
            owner: file,
            remote,
            unpinnable: remote.unpinnable,
            inspect: () => ({ files: [], references: [] }),
          };
        });
      return [file, references];
    });
  return new Map(found.filter(([, references]) => references.length > 0));
});
