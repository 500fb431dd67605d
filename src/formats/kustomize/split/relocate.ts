// What has to happen to a step's files and paths when the step moves between a base and one of its parts.
import { Failure } from '../../../base/failure.ts';
import { chartDirectory } from '../../../engines/kustomize/read/charts.ts';
import type { Step } from '../../../engines/kustomize/read/fields.ts';
import type { Graph } from '../../../engines/kustomize/read/graph.ts';
import { entriesOf, type Entry, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import type { CopiedFile } from '../../../engines/kustomize/read/marks.ts';
import { deployedDirectories } from '../../../gitops/deployments.ts';
import type { PlanContext } from '../../../model/format.ts';
import { isWithin, join, relative } from '../../../tree/paths.ts';
import type { Edit } from '../../../yaml/source.ts';
import { copyMark, copyVendored } from './copy.ts';

/** The files that move with an entry. */
export function filesOf({ view: { tree } }: Graph, { local, chartHome, reference }: Entry): string[] {
  if (!local || reference?.vendored) return [];
  return chartHome ? tree.walk(local.path) : local.type === 'file' ? [local.path] : [];
}

/** Whether the steps could move to `dir` without overwriting a file there. */
export function fitsInto(graph: Graph, base: Kustomization, steps: readonly Step[], dir: string): boolean {
  const files = steps.flatMap((step) => entriesOf(base, step)).flatMap((entry) => filesOf(graph, entry));
  return !files.some((file) => isWithin(file, base.dir) && graph.view.tree.locate(join(dir, relative(base.dir, file))));
}

export class Relocation {
  /** The edits to make in the kustomization before its steps move. */
  readonly edits: Edit[] = [];
  readonly #context: PlanContext;
  readonly #base: Kustomization;
  /** The files of each entry, read before the first move, while the tree still matches the graph. */
  readonly #files: Map<Entry, string[]>;
  readonly #usedElsewhere: Set<string>;
  readonly #movedTo = new Map<string, string>();

  constructor(context: PlanContext, graph: Graph, base: Kustomization) {
    this.#context = context;
    this.#base = base;
    this.#files = new Map(base.entries.map((entry) => [entry, filesOf(graph, entry)]));
    const { tree } = graph.view;
    const deployed = deployedDirectories(graph.view).filter(
      (dir) => isWithin(dir, base.dir) && !graph.kustomization(dir),
    );
    const linked =
      base.entries.length > 0
        ? tree.files().flatMap((file) => (tree.isLink(file) ? (tree.locate(file)?.path ?? []) : []))
        : [];
    const isForeign = (path: string): boolean =>
      graph.usersOf(path).some((user) => user !== base) ||
      linked.includes(path) ||
      deployed.some((dir) => isWithin(path, dir));
    this.#usedElsewhere = new Set(
      [...this.#files].flatMap(([{ local }, files]) =>
        files.filter((file) => isForeign(file) || isForeign(local?.path ?? file)),
      ),
    );
  }

  /** Returns the marks for the files that had to be copied. */
  moveSteps(steps: readonly Step[], dir: string): CopiedFile[] {
    return steps.flatMap((step) => entriesOf(this.#base, step)).flatMap((entry) => this.#moveEntry(entry, dir));
  }

  #respell(entry: Entry, dir: string, path: string): void {
    if (!entry.path || entry.chartHome || entry.file !== this.#base.file || join(dir, entry.text) === path) {
      return;
    }
    this.edits.push({ path: entry.path, value: entry.prefix + relative(dir, path) });
  }

  #moveEntry(entry: Entry, dir: string): CopiedFile[] {
    const { local, reference, chartHome, text } = entry;
    const { view, risks } = this.#context;
    const base = this.#base;
    if (reference && !reference.vendored && !local) return [];
    if (!local) {
      if (!chartHome) {
        risks.require(
          'unproven',
          `${join(base.dir, text)} is not here, but after the split it is looked for in ${dir}.`,
          { otherwise: 'Put it in place first' },
        );
      }
      return [];
    }
    const spelled = text.startsWith('/') ? local.path : join(base.dir, chartHome ? chartDirectory(entry) : text);
    if ((local.type !== 'file' && !chartHome) || !isWithin(local.path, base.dir)) {
      this.#respell(entry, dir, spelled);
    } else if (reference?.vendored) {
      copyVendored(view.tree, reference.vendored, join(dir, relative(base.dir, reference.vendored)));
    } else if (spelled === local.path) {
      this.#respell(entry, dir, join(dir, relative(base.dir, local.path)));
      return (this.#files.get(entry) ?? []).flatMap((file) => this.#moveFile(file, dir));
    } else {
      throw new Failure(`${spelled} would have to move, but it is reached through a symbolic link.`, {
        place: { file: base.file },
        remedy: `Write ${relative(base.dir, local.path)} there instead.`,
      });
    }
    return [];
  }

  #moveFile(file: string, dir: string): CopiedFile[] {
    const { tree } = this.#context.view;
    const to = join(dir, relative(this.#base.dir, file));
    const original = this.#movedTo.get(file) ?? (this.#usedElsewhere.has(file) ? file : undefined);
    if (tree.locate(to)) return [];
    if (original) {
      tree.copy(original, to);
      return [copyMark(tree, dir, to, original)];
    }
    tree.move(file, to);
    this.#movedTo.set(file, to);
    return [];
  }
}
