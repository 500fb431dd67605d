import { asFailure, describeFailure } from '../base/failure.ts';
import { textAt, type Mapping } from '../data/access.ts';
import { mergePatch } from '../data/patch.ts';
import type { Manifest } from '../kube/deployer.ts';
import { parseManifests } from '../kube/parse.ts';
import {
  BuildFailure,
  type ClusterFacts,
  type Content,
  type Deployment,
  type Rendering,
  type Settings,
} from '../model/deployment.ts';
import type { Reference } from '../model/format.ts';
import type { Config } from '../project/config-schema.ts';
import { Fetcher } from '../project/fetcher.ts';
import type { View } from '../project/project.ts';
import { join, relative } from '../tree/paths.ts';
import { dumpYaml } from '../yaml/data.ts';
import { sourceSettings } from './argocd/settings.ts';
import type { Reuse } from './chart/reuse-render.ts';
import { helmVersion } from './chart/run.ts';
import { renderDirectory } from './directory/render.ts';
import { buildAsFlux } from './flux/build.ts';
import { objectsOfResourceSet } from './flux/resource-set.ts';
import type { FetchDependency } from './helm/chart-files.ts';
import { renderChart } from './helm/render.ts';
import { renderKustomization } from './kustomize/build/render.ts';
import { kustomizationFiles } from './kustomize/read/file.ts';
import { inspectUpstream } from './kustomize/read/upstream.ts';

export interface RenderOptions {
  /** Asks for the very bytes that the user's own build gives, not only the same objects. */
  exact?: boolean | undefined;
  /** The commit of the project that is rendered, for `hydrate`. */
  commit?: { sha: string };
  cluster?: ClusterFacts;
  /** If unset, no chart's render is cached, and a chart whose output can vary is rendered each time. */
  reuse?: Reuse | undefined;
  fetchDependency?: FetchDependency;
}

export interface Rendered {
  deployment: Deployment;
  settings: Settings;
  output: Rendering;
}

export function localContent(view: View, dir: string, revision = ''): Content {
  const { top } = view.tree;
  if (view.tree.locate(dir)?.type !== 'directory') throw new BuildFailure(`The directory ${dir} does not exist.`);
  return { view, dir, root: relative(top, '.'), fromRoot: (path) => join(top, path), revision };
}

export async function openContent(
  {
    spec: {
      content: { dir, remote },
    },
  }: Deployment,
  view: View,
  fetcher: Fetcher,
  { sha } = { sha: '' },
): Promise<Content> {
  if (!remote) return localContent(view, dir, sha);
  const snapshot = await fetcher.built(remote, view.lock);
  const found = snapshot.tree.locate(join(snapshot.entry, dir));
  if (found?.type !== 'directory') throw new BuildFailure(`${remote.url} has no directory ${dir}.`);
  const root = remote.kind === 'chart' ? snapshot.entry : '.';
  return {
    // The remotes inside upstream's files are held to the project's lock.
    view: { ...view, tree: snapshot.tree },
    dir: found.path,
    root,
    fromRoot: (path) => relative(root, path),
    revision: snapshot.id.replace(/^\w+:/, ''),
  };
}

/** The settings that the deployment's tool is run with. */
export function settingsOf({ spec: { settings } }: Deployment, content: Content): Settings {
  return settings.tool === 'argocd' ? sourceSettings(content, settings) : settings;
}

async function runEngine(
  { deployer }: Deployment,
  content: Content,
  settings: Settings,
  fetcher: Fetcher,
  options: RenderOptions,
) {
  const { view, dir } = content;
  const fromRepository: FetchDependency = (remote) => fetcher.built(remote, view.lock);
  switch (settings.tool) {
    case 'kustomize':
      if (settings.flux) return buildAsFlux(content, settings.overrides, settings.flux, fetcher, options);
      return renderKustomization(view, dir, fetcher, { ...options, overrides: settings.overrides });
    case 'helm':
      return renderChart(content, settings, options.fetchDependency ?? fromRepository, {
        ...options,
        isUpgrade: deployer.tool === 'helm',
      });
    case 'manifests':
      return {
        get text() {
          return Buffer.from(settings.objects.map((body) => `---\n${dumpYaml(body)}`).join(''));
        },
      };
    case 'directory':
      return { text: renderDirectory(view.tree, dir, settings, deployer.tool === 'argocd') };
  }
}

/** Renders a deployment with the tool and the settings that its deployer would use. */
export async function render(
  deployment: Deployment,
  view: View,
  fetcher: Fetcher,
  options: RenderOptions = {},
): Promise<Rendered> {
  // Helm takes as long to say its version as the chart takes to download.
  if (deployment.spec.content.remote?.kind === 'chart' || deployment.spec.settings.tool === 'helm') {
    helmVersion().catch(() => {});
  }
  try {
    const content = await openContent(deployment, view, fetcher, options.commit);
    const renderWith = async (settings: Settings): Promise<Rendered> => ({
      deployment,
      settings,
      output: await runEngine(deployment, content, settings, fetcher, options),
    });
    const { fallback } = deployment.spec;
    return await renderWith(settingsOf(deployment, content)).catch((error) => {
      if (!fallback || !(error instanceof BuildFailure)) throw error;
      return renderWith(fallback).catch(() => Promise.reject(error));
    });
  } catch (error) {
    throw asFailure(error).isMissing ? new BuildFailure(describeFailure(asFailure(error))) : error;
  }
}

function isChartTest(body: Mapping): boolean {
  return /^test(-success|-failure)?$/.test(textAt(body, 'metadata', 'annotations', 'helm.sh/hook') ?? '');
}

/** The objects that the deployer sends to the cluster, and those that their ResourceSets make, with the namespace and the metadata that it gives them. */
export function manifestsOf({ deployment, settings, output }: Rendered): Manifest[] {
  const { id, name, spec, deployer, isSensitive } = deployment;
  const { namespace, commonMetadata } = spec;
  const complete = (body: Mapping): Mapping => {
    const lacksNamespace = namespace && !textAt(body, 'metadata', 'namespace');
    if (!lacksNamespace && !commonMetadata) return body;
    return {
      ...body,
      metadata: mergePatch(body.metadata, { ...commonMetadata, ...(lacksNamespace && { namespace }) }),
    };
  };
  return (settings.tool === 'manifests' ? settings.objects : parseManifests(output.text, `the render of ${name}`))
    .filter((body) => deployer.tool === 'kubectl' || !isChartTest(body))
    .flatMap((body) => [body, ...(objectsOfResourceSet(body) ?? [])])
    .map((body) => ({
      body: complete(body),
      deployer,
      owner: id,
      isFromCrds: output.fromCrds?.has(body),
      isSensitive,
    }));
}

/** For references that a deployer fetches by itself, and that may name a chart, a kustomization or plain files. */
export function inspectDeployed(config: Config): Reference['inspect'] {
  return (snapshot, remote) =>
    remote.kind !== 'chart' && kustomizationFiles(snapshot.tree, snapshot.entry).length > 0
      ? inspectUpstream(snapshot, remote, { config, holdsObjects: true })
      : { files: snapshot.tree.walk(snapshot.entry), references: [] };
}
