// Which version of an addon the rendered branches hold for a target, by the dry commits that they record.
import { groupBy, memoize, unique } from '../../base/collections.ts';
import { asFailure, attempt, Failure } from '../../base/failure.ts';
import { textAt } from '../../data/access.ts';
import { loadParsers } from '../../formats/targets.ts';
import { BranchRefs } from '../../git/branch-refs.ts';
import { ownRemotes, remoteFor } from '../../git/remotes.ts';
import { read } from '../../model/format.ts';
import type { Project, View } from '../../project/project.ts';
import { git } from '../../system/git.ts';
import { isWithin, join } from '../../tree/paths.ts';
import { parseJson } from '../../yaml/data.ts';
import { AppIndex, remoteKey } from '../hydrate/app-index.ts';
import { findApps, manifestPath, outputPath, type App } from '../hydrate/apps.ts';
import { sourceDirectory, targetOfApp } from '../hydrate/render-app.ts';
import type { VersionUse } from '../plan/uses.ts';
import { sameUsesIn } from './history.ts';
import { releasesOf } from './overlays.ts';

type Releases = (string | undefined)[];

/** One app that deploys a target. A branch that lacks the app or the addon has no releases. */
export interface Rendered {
  branch: string;
  /** Absent where the output goes straight to the synced branch. */
  staged?: Releases;
  synced: Releases;
  /** The committer date of the commit that brought those releases to the synced branch. */
  since: Date | undefined;
}

class RenderedBranches {
  readonly #index: AppIndex;
  readonly #byRemote: Map<string | undefined, App[]>;
  readonly #refs = new Map<string | undefined, Promise<BranchRefs>>();
  readonly #views = new Map<string, Promise<View | undefined>>();
  readonly #files = new Map<string, Promise<string | undefined>>();
  readonly #logs = new Map<App, Promise<string>>();

  constructor(index: AppIndex) {
    this.#index = index;
    this.#byRemote = groupBy(index.groups.flat(), remoteKey);
  }

  /** The apps that are rendered from the target, or else from something that includes it. */
  appsOf({ target: { format, path } }: VersionUse): App[] {
    const { head, groups } = this.#index;
    const apps = groups.flat().filter((app) => remoteFor(app.dryRepository) ?? ownRemotes().length === 0);
    const own = apps.filter((app) => sourceDirectory(app, head.top) === path);
    if (own.length > 0) return own;
    const file = format.layering?.listFile(head.view, path) ?? path;
    return apps.filter((app) => {
      const source = targetOfApp(head, app);
      return source ? read(head.view, source).inputs().includes(file) : isWithin(file, sourceDirectory(app, head.top));
    });
  }

  #refsOf(app: App): Promise<BranchRefs> {
    return memoize(this.#refs, remoteKey(app), async () => {
      const branches = (this.#byRemote.get(remoteKey(app)) ?? []).flatMap((other) => [other.branch, other.syncBranch]);
      return BranchRefs.read(this.#index.destinationOf(app), unique(branches), 'none');
    });
  }

  /** The dry commit that last changed the app's manifest, as of a commit of a rendered branch. */
  #drySha(app: App, commit: string): Promise<string | undefined> {
    const path = join(outputPath(app), 'hydrator.metadata');
    return memoize(this.#files, `${commit}:${path}`, async () =>
      textAt(parseJson((await this.#index.repository.read(commit, path)) ?? ''), 'drySha'),
    );
  }

  /** Undefined if the dry commit cannot be fetched. */
  async #releasesAt(app: App, use: VersionUse, sha: string | undefined): Promise<Releases | undefined> {
    if (!sha) return [];
    const view = await memoize(this.#views, sha, async () => {
      const state = await this.#index.earlierState(app, sha);
      return state && loadParsers(state.view);
    });
    return view && releasesOf(view, sameUsesIn(view, [use])).sort();
  }

  async #since(app: App, use: VersionUse, tip: string, releases: Releases): Promise<Date | undefined> {
    const args = ['rev-list', '--first-parent', '--timestamp', tip, '--', `:(top,literal)${manifestPath(app)}`];
    const log = await memoize(this.#logs, app, () => git(args, { cwd: this.#index.repository.checkout }));
    let since: Date | undefined;
    for (const [seconds, commit = ''] of log.split('\n').map((line) => line.split(' '))) {
      const then = since && (await this.#releasesAt(app, use, await this.#drySha(app, commit)));
      if (since && then?.join() !== releases.join()) break;
      since = new Date(Number(seconds) * 1000);
    }
    return since;
  }

  async read(app: App, use: VersionUse): Promise<Rendered> {
    const refs = await this.#refsOf(app);
    const manifestAt = async (tip: string | undefined) => (await refs.repository.files(tip)).get(manifestPath(app));
    const [stagedTip, syncedTip] = [refs.tip(app.branch), refs.tip(app.syncBranch)];
    const releasesOn = async (branch: string, tip: string | undefined, noted?: string): Promise<Releases> => {
      if (!tip || !(await manifestAt(tip))) return [];
      const sha = noted ?? (await this.#drySha(app, tip));
      const releases = sha && (await this.#releasesAt(app, use, sha));
      if (releases) return releases;
      throw new Failure(`The dry commit of ${app.name} on ${branch} cannot be found.`, {
        remedy: 'Run `addonpin hydrate --push`.',
      });
    };
    // A version can move without changing the manifest. Only the note then names the newer dry commit.
    const noted = await memoize(this.#files, `note:${stagedTip}`, () => refs.noteOn(stagedTip));
    const staged = await releasesOn(app.branch, stagedTip, noted);
    const isLevel = (await manifestAt(stagedTip)) === (await manifestAt(syncedTip));
    const synced = isLevel ? staged : await releasesOn(app.syncBranch, syncedTip);
    const since = syncedTip && synced.length > 0 ? await this.#since(app, use, syncedTip, synced) : undefined;
    return { branch: app.syncBranch, ...(app.branch !== app.syncBranch && { staged }), synced, since };
  }
}

const opened = new WeakMap<Project, Promise<RenderedBranches | undefined>>();

/** Empty for a target that no rendered branch deploys. Throws if a branch cannot be read. */
export async function renderedOf(project: Project, view: View, use: VersionUse): Promise<Rendered[]> {
  const branches = await memoize(opened, project, async () => {
    // If hydrate can read no apps, only the source files tell which version is deployed.
    const apps = attempt(() => findApps(view, project.top));
    const index = apps instanceof Failure || !apps[0] ? undefined : await AppIndex.open(project).catch(asFailure);
    return index instanceof AppIndex ? new RenderedBranches(index) : undefined;
  });
  return branches ? Promise.all(branches.appsOf(use).map((app) => branches.read(app, use))) : [];
}
