import { Failure, type Place } from '../base/failure.ts';
import type { Finding } from '../kube/finding.ts';
import type { Fetcher } from '../project/fetcher.ts';
import type { DraftView, View } from '../project/project.ts';
import type { Remote, Snapshot } from '../sources/remote.ts';
import type { SkipReason } from '../sources/skip-reasons.ts';
import type { Tree } from '../tree/tree.ts';
import type { Mapping } from '../yaml/data.ts';
import type { AcceptedRisks } from './accepted-risks.ts';

/** What a snapshot holds for the reference that names it. */
export interface Contents {
  /** Paths in the snapshot's tree. */
  files: string[];
  references: Reference[];
}

/** One place in one file that names an upstream. */
export interface Reference extends Place {
  readonly remote: Remote;
  /** The target whose files hold it. */
  readonly owner: string;
  /** The directory of its vendored copy. */
  readonly vendored?: string | undefined;
  /** The variable that holds its version, which other references may use too. */
  readonly variable?: string | undefined;
  /** Why it cannot be moved from here. */
  readonly unpinnable?: SkipReason | undefined;
  /** Checks that a snapshot, of this version or another, is what this place can use. */
  inspect(snapshot: Snapshot, remote: Remote): Contents;
  /** Whether a copy in the repository can take the place of the remote. */
  readonly canVendor?: boolean;
}

/** Whether the place holds a whole address, which `--url` could replace. */
export function takesUrl({ canVendor = false, remote }: Reference): boolean {
  return canVendor && remote.kind !== 'chart';
}

export interface Reading {
  references: Reference[];
  /** Those of addons that the target has switched off. They count only where the user names them. */
  disabled?: Reference[];
  problems: Failure[];
}

export interface PlanContext {
  view: DraftView;
  fetcher: Fetcher;
  risks: AcceptedRisks;
}

/** Earlier states, which can show what someone has edited by hand. */
export interface History {
  /** The files and the lock as the command found them. */
  before: View;
  /** The files at the last commit and at the one before, where there are such. */
  committed: View[];
}

export interface Fixes {
  /** The targets whose render is meant to change. */
  changed: string[];
  /** What is left for the user to decide. */
  findings: Finding[];
}

export interface Destination {
  remote: Remote;
  /** The tag, where `remote` names a commit for it. */
  release: string | undefined;
}

/** One addon of one target, going to another version or mode. */
export interface VersionChange {
  target: string;
  upstream: string;
  /** By the text of the remote that each replaces. */
  destinations: ReadonlyMap<string, Destination>;
  /** Undefined keeps the mode of each reference. */
  vendor: boolean | undefined;
  /** Whether the content comes from a vendored copy in the project, so that upstream need not have it. */
  isCarried?: boolean;
}

/** Who else may change with a target. */
export interface Reach {
  /** Targets that take this addon from it. */
  dependents: string[];
  /** Targets that are only pieces of it or of its followers. */
  parts: string[];
}

export interface Rendering {
  readonly text: Buffer;
  /** The text with a digest in place of each CRD schema, where that is at hand. */
  brief?: Buffer;
  /** Where they are not simply those of the text. */
  objects?: Mapping[];
  /** Whether what deploys it never uses client-side apply. */
  serverSide?: boolean;
  /** Where it is less than what the cluster will get. */
  caveats?: string[];
  /** Whether a chart went into it, whose templates can give other output each time. */
  mayVary?: boolean;
}

export interface RenderOptions {
  /** The very bytes that the user's own build gives, not only the same objects. */
  exact?: boolean | undefined;
  /** The state that it will be compared with. What is the same in both may be left out. */
  against?: View | undefined;
}

/** A target does not build, or there is nothing to build it with. A network fault is never one of these. */
export class BuildFailure extends Failure {
  readonly lacksRenderer: boolean;

  constructor(message: string, lacksRenderer = false) {
    super(message);
    this.lacksRenderer = lacksRenderer;
  }
}

/** Something that deploys a target with settings of its own, such as an Application with overrides. */
export interface Deployment {
  name: string;
  render(view: View, fetcher: Fetcher): Promise<Rendering>;
}

/** Where a version is written. Each format implements this in a folder of its own. */
export interface Format {
  /** Loads what it needs in order to read this tree. */
  prepare?(tree: Tree): Promise<void>;
  targets(view: View): string[];
  /** Files that are parts of its targets, and so no targets of another format unless they are named. */
  claims?(view: View): string[];
  /** Whether the object is one of those that its files consist of. */
  owns?(object: Mapping): boolean;
  isTarget(view: View, path: string): boolean;
  read(view: View, target: string): Reading;
  /** The files that the target's render depends on. */
  inputs(view: View, target: string): string[];
  render(view: View, target: string, fetcher: Fetcher, options?: RenderOptions): Promise<Rendering>;
  /** Drafts the move, for this target and those that follow it only. */
  move(context: PlanContext, move: VersionChange): Promise<void>;

  /** Drafts the move with no regard for other targets: the measure for promise 1. Without it, moves are edits in place. */
  substitute?(context: PlanContext, move: VersionChange): Promise<void>;
  /** Without it, every target that loads an edited file follows. */
  reach?(view: View, target: string, upstream: string): Reach;
  /** Other targets such that, if they render the same in both views, this one does too. */
  provenBy?(before: View, after: View, target: string): string[] | undefined;
  /** The upstreams for which the target has left its base. */
  pinned?(view: View, target: string): string[];
  unpin?(context: PlanContext, target: string, upstream: string): Promise<void>;
  /** The objects that go into the target, for a report where it cannot be rendered. */
  outline?(view: View, target: string, fetcher: Fetcher, against: View): Promise<Mapping[]>;
  deployments?(view: View, target: string): Deployment[];
  /** Findings for the report that only this format can see. */
  review?(
    sides: { before: View; after: View },
    target: string,
    fetcher: Fetcher,
    isRendered: Promise<boolean>,
  ): Promise<Finding[]>;
  /** Offline findings for `check`, on targets that have been read. */
  check?(view: View, targets: readonly string[]): Finding[];
  /** Those that need upstream's content. */
  checkOnline?(view: View, targets: readonly string[], fetcher: Fetcher): Promise<Finding[]>;
  /** Drafts what `sync` can mend of them. */
  fix?(context: PlanContext, history: History): Promise<Fixes>;
  /** Makes a target of a template. `isSet` says which of its versions the command will fill in. */
  adopt?(context: PlanContext, path: string, isSet: (remote: Remote) => boolean): Finding | undefined;
}

export interface Target {
  path: string;
  format: Format;
}
