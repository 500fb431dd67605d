import { groupBy, memoize } from '../../../base/collections.ts';
import { asFailure, describeFailure, Failure, withLocation } from '../../../base/failure.ts';
import { STEPS } from '../../../base/limits.ts';
import { BuildFailure } from '../../../model/deployment.ts';
import type { Reference } from '../../../model/format.ts';
import { lockKey } from '../../../project/lock.ts';
import type { View } from '../../../project/project.ts';
import type { Remote, Snapshot } from '../../../sources/remote.ts';
import { sha256 } from '../../../system/cache.ts';
import { basename, isWithin, join, leavesTree, relative, safeName } from '../../../tree/paths.ts';
import { checkChain } from '../../../upstream/locking.ts';
import { shortVersion } from '../../../versions/version.ts';
import { editValues, type Edit } from '../../../yaml/source.ts';
import { chartPaths } from '../../chart/dependencies.ts';
import { chartLimits, requireAllowedVersion } from '../../chart/kube-version.ts';
import { refuseLfsPointer } from '../../lfs/pointer.ts';
import { chartDirectory } from '../read/charts.ts';
import { isResource } from '../read/fields.ts';
import { graphOf, type Graph } from '../read/graph.ts';
import type { Entry, Kustomization } from '../read/kustomization.ts';
import { upstreamView } from '../read/upstream.ts';

/** Returns undefined to leave the remote for kustomize to fetch. */
export type Fetch = (remote: Remote) => Promise<Snapshot | undefined>;

/** A tree (the user's or an upstream's) and the directory of the assembly that it is copied to. */
export interface Mount {
  view: View;
  prefix: string;
  /** The nested remotes through which this tree was reached. Empty for the user's own tree. */
  chain: readonly Remote[];
}

/** Kustomize builds a base again for each path that leads to it, so bases that are shared level by level multiply. */
function chargeRepeats(graph: Graph, root: Kustomization): void {
  const builds = new Map<Kustomization, number>();
  const count = (parent: Kustomization): number =>
    memoize(builds, parent, () => graph.children(parent).reduce((sum, child) => sum + count(child), 1));
  // Each kustomize build runs in its own process, so only the largest build is charged to the budget.
  graph.view.tree.budget.meter(['kustomize']).spend((count(root) - builds.size) * STEPS.repeat, root.file);
}

/** A kustomization with all that it loads, remotes included, as local files that build with no network. */
export class Assembly {
  readonly files = new Map<string, Buffer>();
  /** Keyed by directory in the assembly. */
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
    chargeRepeats(graph, graph.existing(dir));
    mount.view.tree.prefetch(kustomizations.flatMap((kustomization) => graph.filesOf(kustomization)));
    const added = kustomizations.filter(
      (kustomization) => !this.kustomizations.has(join(mount.prefix, kustomization.dir)),
    );
    for (const kustomization of added) this.kustomizations.set(join(mount.prefix, kustomization.dir), kustomization);
    await Promise.all(added.map((child) => this.#addKustomization(mount, child)));
  }

  /** Adds only the manifests that the kustomizations list, which works even if they do not build. */
  async addManifests(mount: Mount, kustomizations: readonly Kustomization[]): Promise<void> {
    const isManifest = ({ reference, step, local }: Entry) => reference ?? (isResource(step) && local?.type === 'file');
    const trimmed = kustomizations.map((kustomization) => ({
      ...kustomization,
      entries: kustomization.entries.filter(isManifest),
    }));
    await Promise.all(trimmed.map((child) => this.#addKustomization(mount, child)));
  }

  #copy({ view, prefix }: Mount, path: string): void {
    const to = join(prefix, path);
    // A plugin config may have been added already, with its paths rewritten.
    refuseLfsPointer(path, view.tree.read(path));
    if (!this.files.has(to)) this.files.set(to, view.tree.read(path) ?? Buffer.alloc(0));
  }

  async #addKustomization(mount: Mount, parent: Kustomization): Promise<void> {
    this.#copy(mount, parent.file);
    const here = join(mount.prefix, parent.dir);
    const edits: (Edit & { file: string })[] = [];
    const places = await Promise.all(parent.entries.map((entry) => this.#addEntry(mount, parent, entry)));
    parent.entries.forEach((entry, index) => {
      const place = places[index];
      if (place === undefined) return;
      if (this.files.has(place)) (isResource(entry.step) ? this.manifests : this.otherFiles).add(place);
      const { file, path, prefix, text, local } = entry;
      const isCorrect = !text.startsWith('/') && local && join(here, text) === place;
      if (path && !isCorrect) edits.push({ file, path, value: prefix + relative(here, place) });
    });
    for (const [file, list] of groupBy(edits, (edit) => edit.file)) {
      this.files.set(join(mount.prefix, file), Buffer.from(editValues(mount.view.tree.text(file), file, list)));
    }
  }

  /** Returns the path of the entry's content in the assembly. */
  async #addEntry(mount: Mount, parent: Kustomization, entry: Entry): Promise<string | undefined> {
    const { local, reference } = entry;
    if (entry.chartHome) return this.#addChart(mount, parent, entry);
    if (reference && !reference.vendored && !local) return this.#addRemote(mount, parent, entry, reference);
    if (!local) return undefined;
    const place = join(mount.prefix, local.path);
    if (local.type === 'file') {
      this.#checkRoot(mount, parent, local.path);
      this.#copy(mount, local.path);
    } else if (reference) await this.add(mount, local.path);
    return place;
  }

  /** Puts the chart where kustomize would pull it to, so that it pulls nothing. No path needs rewriting. */
  async #addChart(mount: Mount, parent: Kustomization, entry: Entry): Promise<undefined> {
    const { local, reference, chartHome = '' } = entry;
    if (entry.danger) throw new BuildFailure(`A chart in ${entry.file} has ${entry.danger}.`);
    const place = join(mount.prefix, parent.dir, chartDirectory(entry));
    const isAbsolute = /^([/\\]|[A-Z]:)/i.test(chartHome);
    if (leavesTree(place) || isAbsolute || (mount.chain.length > 0 && !isWithin(place, mount.prefix))) {
      throw new BuildFailure(`${parent.file} has a chart directory outside its repository.`);
    }
    const found = local
      ? { tree: mount.view.tree, entry: local.path }
      : reference && (await this.#snapshot(mount, reference));
    for (const file of found ? chartPaths(found.tree, found.entry) : []) {
      this.files.set(join(place, relative(found?.entry ?? '.', file)), found?.tree.read(file) ?? Buffer.alloc(0));
    }
    // Kustomize tells helm nothing of the cluster, so it would build a chart that the cluster cannot run.
    const { kubeVersion } = mount.view.config.cluster;
    if (kubeVersion) requireAllowedVersion(kubeVersion, chartLimits(this.files.get(join(place, 'Chart.yaml'))));
  }

  async #snapshot(mount: Mount, reference: Reference, isEditable = true): Promise<Snapshot | undefined> {
    const { remote } = reference;
    checkChain(mount.chain, remote);
    const fetching = isEditable && remote.kind !== 'unsupported' ? this.#fetch(remote) : Promise.resolve(undefined);
    const snapshot = await (mount.chain.length === 0 ? withLocation(reference, fetching) : fetching);
    this.hasRemotes ||= !snapshot;
    return snapshot;
  }

  #checkRoot(mount: Mount, parent: Kustomization, file: string): void {
    if (isWithin(file, parent.dir)) return;
    if (mount.chain.length > 0 || leavesTree(file)) {
      throw new BuildFailure(`${parent.file} loads ${file}, which lies outside its directory.`);
    }
    this.leavesRoot = true;
  }

  async #addRemote(
    mount: Mount,
    parent: Kustomization,
    entry: Entry,
    reference: Reference,
  ): Promise<string | undefined> {
    const { remote } = reference;
    const snapshot = await this.#snapshot(mount, reference, entry.path !== undefined);
    if (!snapshot) return undefined;

    const name = `${safeName(remote.addon)}-${safeName(shortVersion(remote.version))}`;
    if (remote.kind === 'file') {
      const dir = `_remote/${name}-${sha256(lockKey(remote)).slice(0, 6)}`;
      const place = join(mount.prefix, parent.dir, dir, basename(snapshot.entry));
      this.files.set(place, snapshot.tree.readEntry(snapshot.entry));
      return place;
    }
    const prefix = `remotes/${name}-${sha256(snapshot.id).slice(0, 6)}`;
    const view = upstreamView(snapshot, mount.view.config);
    try {
      await this.add({ view, prefix, chain: [...mount.chain, remote] }, snapshot.entry);
    } catch (error) {
      const failure = asFailure(error);
      throw failure instanceof BuildFailure
        ? new Failure(`In ${remote.url}: ${failure.message}`, { cause: 'unreadable' })
        : failure;
    }
    return join(prefix, snapshot.entry);
  }
}
