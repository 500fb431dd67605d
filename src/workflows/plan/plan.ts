import { memoize, truncate, uniqueBy } from '../../base/collections.ts';
import { Failure, withLocation } from '../../base/failure.ts';
import { withCluster, type ReportOptions } from '../../compare/options.ts';
import { allTargets, loadParsers, readsAny, referencesLoadedBy } from '../../formats/targets.ts';
import { renderTarget } from '../../graph/targets.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import { AcceptedRisks, type Acceptable } from '../../model/accepted-risks.ts';
import {
  NO_INHERITANCE,
  type PlanContext,
  type Reference,
  type Target,
  type VersionChange,
} from '../../model/format.ts';
import { Fetcher } from '../../project/fetcher.ts';
import { lockKey } from '../../project/lock.ts';
import { describeHold, holdOn } from '../../project/policy.ts';
import { draftOf, viewOf, type DraftView, type Project, type View } from '../../project/project.ts';
import { leavesTree } from '../../tree/paths.ts';
import { lockCurrent } from '../../upstream/locking.ts';
import { gainedReferences } from './guards.ts';
import type { VersionUse } from './uses.ts';

/** Limits a plan to some of the command's addons. The plans of one run share what they have read and fetched. */
export interface Subset {
  /** Whether this upstream's references, lock entries and copies must stay as they are. */
  leavesOut(upstream: string): boolean;
  /** Collects the name of each addon that the command covers, by upstream, whether or not it is left out. */
  found: Map<string, string>;
  fetcher: Fetcher;
  /** The files to start from, in place of those on disk. */
  view?: View;
  /** Makes `update` only pass on the versions that a wave has already. */
  skipsNewReleases?: boolean;
}

export interface PlanOptions extends ReportOptions {
  subset?: Subset;
  accept?: Acceptable[];
  addon?: string;
  fix?: boolean;
}

/** Gives a file's new text, or undefined if the text does not hold what is to be edited. */
export type TextEdit = (text: string) => string | undefined;

/** Draft file changes, and the targets that they are meant to affect. `conclude` checks that they affect no others. */
export class Plan implements PlanContext {
  readonly project: Project;
  readonly before: View;
  readonly view: DraftView;
  readonly fetcher: Fetcher;
  readonly options: PlanOptions;
  readonly risks: AcceptedRisks;
  /** The targets that get a report, whether or not they change. */
  readonly named = new Map<string, Target>();
  /** For each target that is meant to change, the version changes that affect it, in order. */
  readonly reached = new Map<string, { target: Target; move: VersionChange }[]>();
  /** The targets that were asked to move, and whose versions were edited wherever they are written. */
  readonly editedInPlace = new Map<string, Target>();
  /** Fragments of those targets, such as components. They are neither proven nor reported on. */
  readonly parts = new Set<string>();
  readonly findings = new Map<string, Finding[]>();
  /** Findings that are not about one target. */
  readonly notes: Finding[] = [];
  /** The edits of --fix, by the names that the files had before the plan. The proof of a pin repeats them. */
  readonly fixes: { file: string; edit: TextEdit; onlyFor?: string | undefined }[] = [];
  /** Upstreams outside the command's path. Their unused lock entries and copies are not pruned. */
  readonly outOfScope = new Set<string>();
  /** Whether the command's path covers this directory. Vendored copies elsewhere are not pruned. */
  covers: (dir: string) => boolean = () => true;

  private constructor(project: Project, before: View, options: PlanOptions) {
    this.project = project;
    this.before = before;
    this.view = draftOf(before);
    this.options = options;
    this.fetcher = options.subset?.fetcher ?? new Fetcher();
    this.risks = new AcceptedRisks(options.accept);
  }

  static async open(
    project: Project,
    options: PlanOptions,
    view = options.subset?.view ?? viewOf(project.tree),
  ): Promise<Plan> {
    return new Plan(project, await loadParsers(withCluster(view, options)), options);
  }

  name(target: Target): void {
    this.named.set(target.path, target);
  }

  note(path: string, finding: Finding): void {
    memoize(this.findings, path, () => []).push(finding);
  }

  /** Notes that an overlay gains an override, which a user who gave no version may not expect. */
  noteOverride({ target, references }: VersionUse): void {
    if (references.every(({ owner }) => owner === target.path)) return;
    const message = `${target.path} no longer inherits ${references[0].remote.addon} from its base.`;
    const remedy = '`addonpin unpin` removes the override.';
    this.note(target.path, { rule: 'pinned', severity: 'note', message, remedy });
  }

  /** Lets these targets render differently. They are reported instead of proven. */
  expectChange(paths: Iterable<string>): void {
    for (const path of paths) memoize(this.reached, path, () => []);
  }

  /** Lets the target and its dependents change in this addon, and returns their paths. */
  allowChange({ format, path }: Target, upstream: string): string[] {
    const { dependents, parts } = format.inheritance.reach(this.view, path, upstream);
    for (const part of parts) this.parts.add(part);
    this.expectChange([path, ...dependents]);
    const outside = dependents.filter(leavesTree);
    if (outside.length > 0) {
      const message = `${truncate(outside)} inherits from ${path}, but is outside this project and gets no report.`;
      const remedy = 'Run `addonpin sync` and `diff --base` there.';
      this.notes.push({ rule: 'unproven', severity: 'warning', message, remedy });
    }
    return [path, ...dependents];
  }

  /** Starts rendering the unchanged files for the report and the proof, while upstream is being queried. */
  renderAhead({ target: { format, path }, references }: VersionUse): void {
    const paths = format.layering ? new Set([path, references[0].owner]) : [];
    // Errors are ignored here because they recur where the render is used.
    for (const targetPath of paths) {
      renderTarget(this.before, { format, path: targetPath }, this.fetcher).catch(() => {});
    }
  }

  /** Locks what upstream holds now for each destination. */
  async lock(
    target: Target,
    references: readonly Reference[],
    destinations: VersionChange['destinations'],
  ): Promise<void> {
    const work = uniqueBy(references, ({ remote }) => remote.text).map(async (reference) => {
      const to = destinations.get(reference.remote.text);
      if (!to) return;
      await withLocation(reference, lockCurrent(this, reference, to));
      if (!(await this.fetcher.current(to.remote)).neededToken || reference.vendored || !reference.canVendor) return;
      const message = `${to.remote.url} needs your token, which kustomize does not send.`;
      const remedy = 'Vendor it with --vendor.';
      this.note(target.path, { rule: 'needs-token', severity: 'warning', message, remedy, ...placeOf(reference) });
    });
    await Promise.all(work);
  }

  /** Locks references as they are written. One that is locked already must still have that content upstream. */
  async lockAsWritten(target: Target, references: readonly Reference[]): Promise<void> {
    const fetched = references.filter(({ remote, vendored }) => !vendored && remote.kind !== 'unsupported');
    await this.lock(
      target,
      fetched,
      new Map(fetched.map(({ remote }) => [remote.text, { remote, release: undefined }])),
    );
  }

  /** Locks the versions that the target has arrived at, whether by a variable that it shares or by losing an override. */
  async lockNew(target: Target): Promise<void> {
    const { before, view } = this;
    const loaded = new Set(referencesLoadedBy(before, target).map(({ remote }) => lockKey(remote)));
    const gained = [
      ...gainedReferences(before, view, target),
      ...referencesLoadedBy(view, target).filter(({ remote }) => !loaded.has(lockKey(remote))),
    ];
    await this.lockAsWritten(
      target,
      gained.filter(({ remote }) => !view.lock.isFloating(remote)),
    );
  }

  /** An in-place edit affects every target that reads the file, such as a kustomization that lists an Application. */
  async #editInPlace(target: Target, move: VersionChange): Promise<void> {
    const { tree } = this.view;
    const earlier = new Map(tree.changes().map(({ path, after }) => [path, after]));
    await target.format.setVersion(this, move);
    const edited = new Set(
      tree.changes().flatMap(({ path, after }) => (after && earlier.get(path)?.equals(after) ? [] : [path])),
    );
    // Targets with the same kind of inheritance as this target were already reached through that inheritance.
    const others = allTargets(this.view).filter(
      ({ format: { inheritance } }) => inheritance !== target.format.inheritance || inheritance === NO_INHERITANCE,
    );
    const readers = others.filter((other) => readsAny(this.view, other, (file) => edited.has(file)));
    this.expectChange(readers.map(({ path }) => path));
    if (target.format.layering) return;
    this.editedInPlace.set(target.path, target);
    const moved = allTargets(this.view).filter(({ path, format }) => !format.layering && this.reached.has(path));
    const affected = moved.filter((other) => readsAny(this.view, other, (file) => edited.has(file)));
    await Promise.all(uniqueBy([target, ...affected], ({ path }) => path).map((other) => this.lockNew(other)));
  }

  async move(
    { target, upstream, references, applications }: VersionUse,
    how: Omit<VersionChange, 'target' | 'upstream'>,
  ): Promise<void> {
    if (how.vendor && !references.every(({ canVendor }) => canVendor)) {
      throw new Failure(`${target.path} cannot be vendored: its deployer fetches from upstream itself.`, {
        remedy: 'Only kustomizations can use a vendored copy.',
      });
    }
    const [hold] = [...how.destinations].flatMap(([text, { remote, release }]) => {
      const found = text === remote.text ? undefined : holdOn(this.view.config, remote, release ?? remote.version);
      return found?.version ? [found] : [];
    });
    if (hold) this.note(target.path, { rule: 'held', severity: 'warning', message: describeHold(hold) });
    const move = { target: target.path, upstream, ...how, applications };
    for (const path of this.allowChange(target, upstream)) this.reached.get(path)?.push({ target, move });
    const isInKustomizations = target.format.layering && references.every(({ owner, file }) => owner !== file);
    await (isInKustomizations ? target.format.setVersion(this, move) : this.#editInPlace(target, move));
    for (const { remote, vendored, file, line } of how.vendor ? references : []) {
      if (vendored || remote.text === remote.url) continue;
      const message = `The credentials in ${remote.url} are not kept with its vendored copy.`;
      const remedy = 'Later pins and checks need a token for the host.';
      this.note(target.path, { rule: 'needs-token', severity: 'note', message, remedy, file, line });
    }
  }
}
