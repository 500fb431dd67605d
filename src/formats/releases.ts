// What Applications, Flux objects and Terraform have in common: each installs some things from upstream, one by one.
import { unique } from '../base/collections.ts';
import { asFailure, describeFailure, Failure } from '../base/failure.ts';
import { kustomizationFiles } from '../engines/kustomize/read/file.ts';
import { inspectUpstream, upstreamView } from '../engines/kustomize/read/upstream.ts';
import { parseManifests } from '../kube/parse.ts';
import {
  BuildFailure,
  type Contents,
  type Rendering,
  type RenderOptions,
  type VersionChange,
} from '../model/format.ts';
import type { Config } from '../project/config-schema.ts';
import type { Fetcher } from '../project/fetcher.ts';
import type { View } from '../project/project.ts';
import { chartRemote } from '../sources/helm/remote.ts';
import type { Remote, Snapshot } from '../sources/remote.ts';
import { relative } from '../tree/paths.ts';
import { mappingAt, textAt, type Mapping } from '../yaml/data.ts';
import type { Dependency, FindFile } from './argocd/helm-source.ts';
import { openSource, renderSource } from './argocd/render-source.ts';

/** One chart or directory from upstream, in the terms of an Argo CD source. */
export interface Installation {
  name: string;
  remote: Remote;
  /** Its `helm`, `kustomize` or `directory` settings. */
  source: Mapping;
  /** With at least a name and a destination. */
  application: Mapping;
  /** A directory below the remote's own. */
  subdirectory?: string | undefined;
  /** False where the objects go through client-side apply. */
  serverSide: boolean;
  caveats: string[];
  findShared?: FindFile;
  /** Whatever else decides the render, such as the files that `findShared` gives. */
  depends?: unknown;
}

export function applicationFor(name: string, namespace: string | undefined): Mapping {
  return { metadata: { name }, spec: { destination: { namespace } } };
}

export function inspectInstallation(snapshot: Snapshot, remote: Remote, config: Config): Contents {
  const { tree, entry } = snapshot;
  const isKustomization = remote.kind !== 'chart' && kustomizationFiles(tree, entry).length > 0;
  return isKustomization
    ? inspectUpstream(snapshot, remote, { config, holdsObjects: true })
    : { files: tree.walk(entry), references: [] };
}

export function refuseVendoring({ vendor, target }: VersionChange): void {
  if (vendor) {
    throw new Failure(`${target} cannot be vendored: what deploys it fetches from upstream itself.`, {
      remedy: 'Only kustomizations can use a vendored copy.',
    });
  }
}

async function renderOne(view: View, installation: Installation, fetcher: Fetcher): Promise<Buffer> {
  const { remote, source, application, subdirectory = '.', findShared } = installation;
  try {
    const snapshot = await fetcher.built(remote, view.lock);
    const dir = snapshot.tree.locate(
      `${snapshot.entry}/${subdirectory}`.replace(/\/\.?\/?$|(?<=^|\/)\.\//g, '') || '.',
    );
    if (dir?.type !== 'directory') throw new BuildFailure(`${remote.url} has no directory ${subdirectory}.`);
    const top = remote.kind === 'chart' ? snapshot.entry : '.';
    // Remotes inside it are held to the project's lock.
    const place = {
      view: { ...upstreamView(snapshot, view.config), lock: view.lock },
      dir: dir.path,
      top,
      fromTop: (path: string) => relative(top, path),
    };
    const opened = openSource(place, source, application, snapshot.id.replace(/^\w+:/, ''));
    const fetchDependency = async ({ repository, name, version }: Dependency) =>
      fetcher.current(chartRemote(repository, name, version));
    return (await renderSource(opened, fetcher, { fetchDependency, findShared })).text;
  } catch (error) {
    const failure = asFailure(error);
    throw failure instanceof BuildFailure || !failure.isMissing ? failure : new BuildFailure(describeFailure(failure));
  }
}

function isChartTest(body: Mapping): boolean {
  return /^test(-success|-failure)?$/.test(textAt(body, 'metadata', 'annotations', 'helm.sh/hook') ?? '');
}

function identityOf({ lock }: View, { remote, source, application, subdirectory, depends }: Installation): string {
  const { repoURL: _url, targetRevision: _version, ...settings } = source;
  const place = [textAt(application, 'metadata', 'name'), textAt(application, 'spec', 'destination', 'namespace')];
  return JSON.stringify([
    remote.text,
    lock.isFloating(remote) || lock.get(remote)?.content,
    settings,
    place,
    subdirectory,
    depends,
  ]);
}

/** A target may install dozens of charts. Against another view, only those that differ are rendered. */
export async function renderInstallations(
  view: View,
  find: (view: View) => Installation[],
  fetcher: Fetcher,
  { against }: RenderOptions = {},
): Promise<Rendering> {
  const others = against ? find(against) : [];
  const isShared = (one: Installation): boolean => {
    // What only one side has locked is still the same thing.
    const sides = against && view.lock.get(one.remote) && against.lock.get(one.remote) ? against : view;
    return others.some((other) => identityOf(sides, other) === identityOf(view, one));
  };
  const wanted = find(view).filter((one) => !isShared(one));
  const known = wanted.filter(({ remote }) => remote.kind !== 'unsupported');
  const texts = await Promise.all(known.map((one) => renderOne(view, one, fetcher)));
  const objects = known.flatMap(({ name, application }, index) => {
    const namespace = textAt(application, 'spec', 'destination', 'namespace');
    const bodies = parseManifests(texts[index] ?? Buffer.alloc(0), name).filter((body) => !isChartTest(body));
    return bodies.map((body) =>
      namespace && !textAt(body, 'metadata', 'namespace')
        ? { ...body, metadata: { ...mappingAt(body, 'metadata'), namespace } }
        : body,
    );
  });
  const skipped = wanted
    .filter((one) => !known.includes(one))
    .map(({ name, remote }) => `${name} is not rendered: ${remote.unpinnable}.`);
  return {
    text: Buffer.concat(
      texts.flatMap((text) => [Buffer.from(text.toString('latin1', 0, 4) === '---\n' ? '' : '---\n'), text]),
    ),
    objects,
    serverSide: known.length > 0 && known.every(({ serverSide }) => serverSide),
    caveats: unique([...known.flatMap(({ caveats }) => caveats), ...skipped]),
    mayVary: true,
  };
}
