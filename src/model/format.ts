import { Failure, type Place } from '../base/failure.ts';
import type { Mapping } from '../data/access.ts';
import type { Finding } from '../kube/finding.ts';
import { Fetcher } from '../project/fetcher.ts';
import type { DraftView, View } from '../project/project.ts';
import type { Remote, Snapshot } from '../sources/remote.ts';
import type { SkipReason } from '../sources/skip-reasons.ts';
import { Tree } from '../tree/tree.ts';
import { AcceptedRisks } from './accepted-risks.ts';
import type { Deployment } from './deployment.ts';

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
  /** Whether a copy in the repository can take the place of the remote. */
  readonly canVendor?: boolean;
  /** The variable that holds its version, which other references may use too. */
  readonly variable?: string | undefined;
  /** The Applications of an ApplicationSet that take their version from it. A name that is not known is empty. */
  readonly applications?: readonly string[] | undefined;
  readonly unpinnable?: SkipReason | undefined;
  /** Lists what a snapshot of any version holds, and throws if this reference could not use it. */
  inspect(snapshot: Snapshot, remote: Remote): Contents;
}

/** The `inspect` of a reference that uses all of its content, and includes no other remote. */
export function allFiles({ tree, entry }: Snapshot): Contents {
  return { files: tree.walk(entry), references: [] };
}

/** Whether the reference sets the version of any of these Applications. The name '' means an unnamed deployment. */
export function servesAny(
  { applications = [''] }: Pick<Reference, 'applications'>,
  names?: readonly string[],
): boolean {
  return !names || applications.some((name) => names.includes(name));
}

/** Whether the reference is a whole address, which `--url` could replace. */
export function takesUrl({ canVendor = false, remote }: Reference): boolean {
  return canVendor && remote.kind !== 'chart';
}

/** What a format finds in one target. Inputs and deployments are worked out on demand, since `check` needs neither. */
export interface Reading {
  references: Reference[];
  /** The references of addons that the target has switched off. They count only where the user names them. */
  disabled?: Reference[];
  problems: Failure[];
  /** The files that its render depends on. */
  inputs(): string[];
  deployments(): Deployment[];
}

export interface PlanContext {
  view: DraftView;
  fetcher: Fetcher;
  risks: AcceptedRisks;
}

export interface Destination {
  remote: Remote;
  /** The tag, where `remote` names a commit for it. */
  release: string | undefined;
  /** The branch, where `remote` names an untagged commit of it. */
  branch?: string | undefined;
}

/** A target whose own values and patches for an addon go to another target. */
export interface SettingsSource {
  view: View;
  target: string;
  /** Set where the source is the receiving target itself, at an earlier commit. */
  isEarlier?: boolean;
}

/** One addon of one target, going to another version, or to or from a vendored copy. */
export interface VersionChange {
  target: string;
  upstream: string;
  /** Set where only these Applications of an ApplicationSet move. */
  applications?: readonly string[] | undefined;
  /** By the text of the remote that each replaces. */
  destinations: ReadonlyMap<string, Destination>;
  /** Undefined keeps the mode of each reference. */
  vendor: boolean | undefined;
  /** Whether the content comes from a vendored copy in the project, so that upstream need not have it. */
  isCarried?: boolean;
  settingsFrom?: SettingsSource | undefined;
}

/** The other targets that change when a target changes its version of an addon. */
export interface Reach {
  /** The targets that inherit the addon from it. */
  dependents: string[];
  /** The targets that are only fragments of it or of its dependents. */
  parts: string[];
}

/** How a target takes versions from another, as an overlay does from its base or a tfvars file from its module. */
export interface Inheritance {
  reach(view: View, target: string, upstream: string): Reach;
  /** The upstreams whose inherited version the target overrides. */
  overridden(view: View, target: string): string[];
  removeOverride(context: PlanContext, target: string, upstream: string): Promise<void>;
}

export const NO_INHERITANCE: Inheritance = {
  reach: () => ({ dependents: [], parts: [] }),
  overridden: () => [],
  removeOverride: async () => {},
};

/**
 * How targets include one another, as overlays include their bases. Such a target passes on the versions of the files
 * that it lists, and a pin may split its bases.
 */
export interface Layering {
  /** The file that lists what the target includes. */
  listFile(view: View, target: string): string | undefined;
  /** Whether it can be built only as a part of another target. */
  isComponent(view: View, target: string): boolean;
  isOutermost(view: View, target: string): boolean;
  /** The directories that it builds on, with the originals of those that are copies. */
  baseDirectories(view: View, target: string): string[];
  /** The files that it reads, or would read if it had no copy of a base. */
  lineageFiles(view: View, target: string): string[];
  /** The target's bases, if their renders alone decide whether the target's render changes. */
  plainBases(before: View, after: View, target: string): string[] | undefined;
  /** Replaces the version wherever it is written, with no split. */
  substitute(context: PlanContext, change: VersionChange): Promise<void>;
  /** Whether the source has other values or patches beside its version of the upstream than the target. */
  differsInSettings(view: View, source: SettingsSource, target: string, upstream: string): boolean;
  /** Copies the source's settings for an addon to the target. */
  carrySettings(
    context: PlanContext,
    source: SettingsSource,
    change: { target: string; upstream: string },
  ): Promise<void>;
}

/** Two states of a project, to compare. */
export interface States {
  before: View;
  after: View;
  fetcher: Fetcher;
}

/** A kind of file in which versions are written. Each has a folder of its own in formats/. */
export interface Format {
  /** The kind of target, worded to follow "Name a" in messages. */
  description: string;
  /** Loads the parser that it needs for this tree. */
  load(tree: Tree): Promise<void>;
  targets(view: View): string[];
  /** The files that are parts of its targets, and so are not targets of another format unless they are named. */
  claims(view: View): string[];
  /** Undefined where `path` is not one of its targets. */
  read(view: View, path: string): Reading | undefined;
  /** Drafts the change for this target and its dependents only. */
  setVersion(context: PlanContext, change: VersionChange): Promise<void>;
  inheritance: Inheritance;
  layering?: Layering;
  /** Whether other targets only build on this one, so that it is not deployed itself. Unset where references decide that. */
  isBase?: (view: View, target: string) => boolean;
  /** Whether several targets show the same release, as a helmfile and its values files do. */
  sharesReleases: boolean;
  /** Whether Argo CD or Flux deploys each new state of the reference with no commit here. */
  isReconciled(view: View, reference: Reference): boolean;
  /** Brings the files that are derived from the target's versions up to date, for the remotes that `admits` accepts. */
  repair(context: PlanContext, target: string, admits: (remote: Remote) => boolean): Promise<void>;
  /** The format's own rules for `check`. They get a fetcher unless the run is offline. */
  checks: ((view: View, targets: readonly string[], fetcher?: Fetcher) => Finding[] | Promise<Finding[]>)[];
  /** The format's own rules for the report. `earlier` is the target's path in the old state. */
  reviews: ((states: States, target: string, earlier: string) => Promise<Finding[]>)[];
  /** Whether a target is a directory that a deployer may apply, in place of the deployments that the format reads. */
  isDirectory: boolean;
  /** Whether stock tools build a target by itself, so that its plain render counts beside those of its deployers. */
  buildsAlone: boolean;
  /** The manifests that a target lists, which can be compared where it does not render. */
  outline?: (view: View, target: string, fetcher: Fetcher, against: View) => Promise<Mapping[]>;
}

export function defineFormat(
  format: Pick<Format, 'description' | 'targets' | 'read' | 'setVersion'> & Partial<Format>,
): Format {
  return {
    load: async () => {},
    claims: () => [],
    inheritance: NO_INHERITANCE,
    sharesReleases: false,
    isReconciled: () => false,
    repair: async () => {},
    checks: [],
    reviews: [],
    isDirectory: false,
    buildsAlone: false,
    ...format,
  };
}

export interface Target {
  path: string;
  format: Format;
}

const ABSENT: Reading = { references: [], problems: [], inputs: () => [], deployments: () => [] };

/** A target that does not exist in this view reads as empty. */
export function read(view: View, { format, path }: Target): Reading {
  return format.read(view, path) ?? ABSENT;
}

export function exists(view: View, { format, path }: Target): boolean {
  return format.read(view, path) !== undefined;
}
