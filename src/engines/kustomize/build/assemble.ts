import { asFailure, describeFailure, Failure, withLocation } from '../../../base/failure.ts';
import { BuildFailure, type Reference } from '../../../model/format.ts';
import { lockKey } from '../../../project/lock.ts';
import type { View } from '../../../project/project.ts';
import type { Remote, Snapshot } from '../../../sources/remote.ts';
import { sha256 } from '../../../system/cache.ts';
import { basename, isWithin, join, leavesTree, relative, safeName } from '../../../tree/paths.ts';
import { checkChain } from '../../../upstream/locking.ts';
import { shortVersion } from '../../../versions/version.ts';
import { editValues, type Edit } from '../../../yaml/source.ts';
import { chartPaths } from '../../helm/chart-paths.ts';
import { chartDirectory } from '../read/charts.ts';
import { isResource } from '../read/fields.ts';
import { graphOf } from '../read/graph.ts';
import type { Entry, Kustomization } from '../read/kustomization.ts';
import { upstreamView } from '../read/upstream.ts';

/** Undefined leaves the reference for kustomize to fetch. */
export type Fetch = (remote: Remote) => Promise<Snapshot | undefined>;

/** One tree's place in an assembly. */
export interface Mount {
  view: View;
  prefix: string;
  /** The remotes that led here. Empty for the user's own tree. */
  chain: readonly Remote[];
}

/** A kustomization with all that it loads, remotes included, as local files that build with no network. */
export class Assembly {
  readonly files = new Map<string, Buffer>();
  /** Each layer under its directory in the assembly. */
  readonly kustomizations = new Map<string, Kustomization>();
  /** The files that `resources` entries name. */
  readonly manifests = new Set<string>();
  /** The files that other entries name. */
  readonly otherFiles = new Set<string>();
  readonly mounts: Mount[] = [];
  /** Whether some file lies outside its root, which kustomize refuses by default. */
  leavesRoot = false;
  /** Whether kustomize will still fetch something itself. */
  hasRemotes = false;
  readonly #fetch: Fetch;

  constructor(fetch: Fetch) {
    this.#fetch = fetch;
  }

  async add(mount: Mount, dir: string): Promise<void> {
    if (!this.mounts.some(({ prefix }) => prefix === mount.prefix)) this.mounts.push(mount);
    const graph = graphOf(mount.view);
    const { kustomizations, problems } = graph.closure(dir);
    const [problem] = problems;
    if (problem || kustomizations.length === 0) {
      throw new BuildFailure(problem ? describeFailure(problem) : `${dir} holds no kustomization.`);
    }
    mount.view.tree.prefetch(kustomizations.flatMap((kustomization) => graph.filesOf(kustomization)));
    const fresh = kustomizations.filter(
      (kustomization) => !this.kustomizations.has(join(mount.prefix, kustomization.dir)),
    );
    for (const kustomization of fresh) this.kustomizations.set(join(mount.prefix, kustomization.dir), kustomization);
    await Promise.all(fresh.map((kustomization) => this.#addKustomization(mount, kustomization)));
  }

  /** Only the manifests that the layers list, which can be had even where they do not build. */
  async addManifests(mount: Mount, kustomizations: readonly Kustomization[]): Promise<void> {
    const listings = kustomizations.map((kustomization) => ({
      ...kustomization,
      entries: kustomization.entries.filter(
        ({ reference, step, local }) => reference ?? (isResource(step) && local?.type === 'file'),
      ),
    }));
    await Promise.all(listings.map((kustomization) => this.#addKustomization(mount, kustomization)));
  }

  #copy({ view, prefix }: Mount, path: string): void {
    const to = join(prefix, path);
    // A plugin config may be here already, with its paths rewritten.
    if (!this.files.has(to)) this.files.set(to, view.tree.read(path) ?? Buffer.alloc(0));
  }

  async #addKustomization(mount: Mount, kustomization: Kustomization): Promise<void> {
    this.#copy(mount, kustomization.file);
    const here = join(mount.prefix, kustomization.dir);
    const edits = new Map<string, Edit[]>();
    const places = await Promise.all(kustomization.entries.map((entry) => this.#addEntry(mount, kustomization, entry)));
    kustomization.entries.forEach((entry, index) => {
      const place = places[index];
      if (place === undefined) return;
      if (this.files.has(place)) (isResource(entry.step) ? this.manifests : this.otherFiles).add(place);
      const isSpelledSo = !entry.text.startsWith('/') && entry.local && join(here, entry.text) === place;
      const edit =
        entry.path && !isSpelledSo ? [{ path: entry.path, value: entry.prefix + relative(here, place) }] : [];
      edits.set(entry.file, [...(edits.get(entry.file) ?? []), ...edit]);
    });
    for (const [file, list] of edits) {
      if (list.length > 0) {
        this.files.set(join(mount.prefix, file), Buffer.from(editValues(mount.view.tree.text(file), file, list)));
      }
    }
  }

  /** Returns where the entry's content now lies. */
  async #addEntry(mount: Mount, kustomization: Kustomization, entry: Entry): Promise<string | undefined> {
    const { local, reference } = entry;
    if (entry.chartHome) return this.#addChart(mount, kustomization, entry);
    if (reference && !reference.vendored && !local) return this.#addRemote(mount, kustomization, entry, reference);
    if (!local) return undefined;
    const place = join(mount.prefix, local.path);
    if (local.type === 'file') {
      this.#checkRoot(mount, kustomization, local.path);
      this.#copy(mount, local.path);
    } else if (reference) await this.add(mount, local.path);
    return place;
  }

  /** Puts the chart where kustomize would pull it to, so that it pulls nothing. No path needs rewriting. */
  async #addChart(mount: Mount, kustomization: Kustomization, entry: Entry): Promise<undefined> {
    const { local, reference, chartHome = '' } = entry;
    if (entry.danger) throw new BuildFailure(`A chart in ${entry.file} has ${entry.danger}.`);
    const place = join(mount.prefix, kustomization.dir, chartDirectory(entry));
    if (
      leavesTree(place) ||
      /^([/\\]|[A-Z]:)/i.test(chartHome) ||
      (mount.chain.length > 0 && !isWithin(place, mount.prefix))
    ) {
      throw new BuildFailure(`${kustomization.file} keeps a chart outside its repository.`);
    }
    const found = local
      ? { tree: mount.view.tree, entry: local.path }
      : reference && (await this.#snapshot(mount, reference));
    for (const file of found ? chartPaths(found.tree, found.entry) : []) {
      this.files.set(join(place, relative(found?.entry ?? '.', file)), found?.tree.read(file) ?? Buffer.alloc(0));
    }
  }

  async #snapshot(mount: Mount, reference: Reference, isWanted = true): Promise<Snapshot | undefined> {
    const { remote } = reference;
    checkChain(mount.chain, remote);
    const fetching = isWanted && remote.kind !== 'unsupported' ? this.#fetch(remote) : Promise.resolve(undefined);
    const snapshot = await (mount.chain.length === 0 ? withLocation(reference, fetching) : fetching);
    this.hasRemotes ||= !snapshot;
    return snapshot;
  }

  #checkRoot(mount: Mount, kustomization: Kustomization, file: string): void {
    if (isWithin(file, kustomization.dir)) return;
    if (mount.chain.length > 0 || leavesTree(file)) {
      throw new BuildFailure(`${kustomization.file} loads ${file}, which lies outside its directory.`);
    }
    this.leavesRoot = true;
  }

  async #addRemote(
    mount: Mount,
    kustomization: Kustomization,
    entry: Entry,
    reference: Reference,
  ): Promise<string | undefined> {
    const { remote } = reference;
    const snapshot = await this.#snapshot(mount, reference, entry.path !== undefined);
    if (!snapshot) return undefined;

    const name = `${safeName(remote.addon)}-${safeName(shortVersion(remote.version))}`;
    if (remote.kind === 'file') {
      const place = join(
        mount.prefix,
        kustomization.dir,
        '_remote',
        `${name}-${sha256(lockKey(remote)).slice(0, 6)}`,
        basename(snapshot.entry),
      );
      this.files.set(place, snapshot.tree.readEntry(snapshot.entry));
      return place;
    }
    const prefix = `remotes/${name}-${sha256(snapshot.id).slice(0, 6)}`;
    try {
      await this.add(
        { view: upstreamView(snapshot, mount.view.config), prefix, chain: [...mount.chain, remote] },
        snapshot.entry,
      );
    } catch (error) {
      const failure = asFailure(error);
      throw failure instanceof BuildFailure
        ? new Failure(`In ${remote.url}: ${failure.message}`, { cause: 'unreadable' })
        : failure;
    }
    return join(prefix, snapshot.entry);
  }
}
