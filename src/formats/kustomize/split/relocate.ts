// What has to happen to a step's files and paths when the step moves into a directory below its layer.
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
import { copyMark, copyVendored } from './copied-files.ts';

function filesOf({ view: { tree } }: Graph, { local, chartHome, reference }: Entry): string[] {
  if (!local || reference?.vendored) return [];
  return chartHome ? tree.walk(local.path) : local.type === 'file' ? [local.path] : [];
}

/** Whether the steps could move to `dir` without overwriting a file there. */
export function fitsInto(graph: Graph, kustomization: Kustomization, steps: readonly Step[], dir: string): boolean {
  const files = steps.flatMap((step) => entriesOf(kustomization, step)).flatMap((entry) => filesOf(graph, entry));
  return !files.some(
    (file) => isWithin(file, kustomization.dir) && graph.view.tree.locate(join(dir, relative(kustomization.dir, file))),
  );
}

export class Relocation {
  /** To make in the layer's text before its steps are handed out. */
  readonly edits: Edit[] = [];
  readonly #context: PlanContext;
  readonly #kustomization: Kustomization;
  /** Read before the first move, while the tree still matches the graph. */
  readonly #files: Map<Entry, string[]>;
  readonly #usedElsewhere: Set<string>;
  readonly #movedTo = new Map<string, string>();

  constructor(context: PlanContext, graph: Graph, kustomization: Kustomization) {
    this.#context = context;
    this.#kustomization = kustomization;
    this.#files = new Map(kustomization.entries.map((entry) => [entry, filesOf(graph, entry)]));
    const { tree } = graph.view;
    const deployed = deployedDirectories(graph.view).filter(
      (dir) => isWithin(dir, kustomization.dir) && !graph.kustomization(dir),
    );
    const linked =
      kustomization.entries.length > 0
        ? tree.files().flatMap((file) => (tree.isLink(file) ? (tree.locate(file)?.path ?? []) : []))
        : [];
    const isForeign = (path: string): boolean =>
      graph.usersOf(path).some((user) => user !== kustomization) ||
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
    return steps
      .flatMap((step) => entriesOf(this.#kustomization, step))
      .flatMap((entry) => this.#moveEntry(entry, dir));
  }

  #respell(entry: Entry, dir: string, path: string): void {
    if (!entry.path || entry.chartHome || entry.file !== this.#kustomization.file || join(dir, entry.text) === path)
      return;
    this.edits.push({ path: entry.path, value: entry.prefix + relative(dir, path) });
  }

  #moveEntry(entry: Entry, dir: string): CopiedFile[] {
    const { local, reference, chartHome, text } = entry;
    const { view, risks } = this.#context;
    const kustomization = this.#kustomization;
    if (reference && !reference.vendored && !local) return [];
    if (!local) {
      if (!chartHome) {
        risks.require(
          'unproven',
          `${join(kustomization.dir, text)} is not here, but after the split it is looked for in ${dir}.`,
          { otherwise: 'Put it in place first' },
        );
      }
      return [];
    }
    const spelled = text.startsWith('/')
      ? local.path
      : join(kustomization.dir, chartHome ? chartDirectory(entry) : text);
    if ((local.type !== 'file' && !chartHome) || !isWithin(local.path, kustomization.dir))
      this.#respell(entry, dir, spelled);
    else if (reference?.vendored) {
      copyVendored(view.tree, reference.vendored, join(dir, relative(kustomization.dir, reference.vendored)));
    } else if (spelled === local.path) {
      this.#respell(entry, dir, join(dir, relative(kustomization.dir, local.path)));
      return (this.#files.get(entry) ?? []).flatMap((file) => this.#moveFile(file, dir));
    } else {
      throw new Failure(`${spelled} would have to move, but it is reached through a symbolic link.`, {
        place: { file: kustomization.file },
        remedy: `Write ${relative(kustomization.dir, local.path)} there instead.`,
      });
    }
    return [];
  }

  #moveFile(file: string, dir: string): CopiedFile[] {
    const { tree } = this.#context.view;
    const to = join(dir, relative(this.#kustomization.dir, file));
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
