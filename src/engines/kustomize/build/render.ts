import { memoize, truncate } from '../../../base/collections.ts';
import { perRun } from '../../../base/context.ts';
import { asFailure, attempt, describeFailure, Failure } from '../../../base/failure.ts';
import { textAt, textsAt, type Mapping } from '../../../data/access.ts';
import { parseManifests } from '../../../kube/parse.ts';
import { BuildFailure, type Rendering } from '../../../model/deployment.ts';
import type { Fetcher } from '../../../project/fetcher.ts';
import { draftOf, type View } from '../../../project/project.ts';
import { join, leavesTree, relative } from '../../../tree/paths.ts';
import { REPEATABLE, type Reuse } from '../../chart/reuse-render.ts';
import { helmVersion } from '../../chart/run.ts';
import { reuseFor, traitsOf, withSubcharts } from '../../chart/source.ts';
import { KustomizationDocument } from '../read/document.ts';
import { isPlugin } from '../read/fields.ts';
import { listOf } from '../read/file.ts';
import { graphOf } from '../read/graph.ts';
import { referencesIn, type Kustomization } from '../read/kustomization.ts';
import { pathBehind, workingCopy } from '../read/read.ts';
import { kustomizeBuild, requireKustomize } from '../run/run.ts';
import { Assembly, type Fetch } from './assemble.ts';
import { hasOverrides, withOverrides, type Overrides } from './overrides.ts';
import { buildWithPlaceholders, withoutPlugins, type Files, type Plugin } from './plugins.ts';
import { foldSchemas, printedSchemas, schemasToPrint, unfoldSchemas, wereSafeToFold, type Schemas } from './schemas.ts';

export interface Staged {
  assembly: Assembly;
  /** The target's directory in the assembly. */
  dir: string;
}

/** Takes the working tree for a URL of this repository, so that a change shows in what it will reach once it is merged. */
function withWorkingTree(view: View, fetch: Fetch): Fetch {
  return async (remote) => {
    const path = pathBehind(view.tree, remote);
    // A remote is copied into a directory of its own, which has no room for bases above the project.
    const staysInside =
      path !== undefined &&
      !graphOf(view)
        .reachable(path)
        .some(({ dir }) => leavesTree(dir));
    return staysInside ? workingCopy(view.tree, remote, path) : fetch(remote);
  };
}

/** An `exact` build fetches every URL, as kustomize would now. */
export async function stage(view: View, target: string, fetch: Fetch, exact = false): Promise<Staged> {
  const paths = graphOf(view)
    .closure(target)
    .kustomizations.flatMap(({ dir, entries }) => [dir, ...entries.map(({ local }) => local?.path ?? '')]);
  // The project goes deep enough into the scratch directory for the bases that lie above it.
  const depth = paths.reduce(
    (most, path) => Math.max(most, path.split('/').filter((segment) => segment === '..').length),
    0,
  );
  const prefix = `${'_/'.repeat(depth)}project`;
  const assembly = new Assembly(exact ? fetch : withWorkingTree(view, fetch));
  try {
    await assembly.add({ view, prefix, chain: [] }, target);
  } catch (error) {
    throw asFailure(error).isMissing ? new BuildFailure(describeFailure(asFailure(error))) : error;
  }
  return { assembly, dir: join(prefix, target) };
}

function usesHelm({ entries }: Kustomization): boolean {
  return entries.some(({ chartHome }) => chartHome);
}

export function inflatesCharts(view: View, target: string): boolean {
  return graphOf(view).reachable(target).some(usesHelm);
}

const printed = perRun(() => new Map<string, Promise<Schemas>>());

/** The schemas in kustomize's own spelling, which takes one build for all the targets that have them. */
function asPrinted(schemas: Schemas): Promise<Schemas> {
  return memoize(printed(), [...schemas.keys()].join(), async () =>
    printedSchemas(
      schemas,
      await kustomizeBuild({
        label: 'CRD schemas',
        files: schemasToPrint(schemas),
        dir: '.',
        flags: [],
        reuse: REPEATABLE,
      }),
    ),
  );
}

export interface BuildOptions {
  exact?: boolean | undefined;
  /** How to reuse the render if the build inflates a Helm chart. */
  reuse?: Reuse | undefined;
  overrides?: Overrides | undefined;
}

/** Argo CD passes an Application's `kubeVersion` and `apiVersions` on to the charts that kustomize inflates. */
function helmFlags(overrides: Overrides | undefined): string[] {
  const kubeVersion = textAt(overrides, 'kubeVersion');
  return [
    '--enable-helm',
    ...(kubeVersion ? [`--helm-kube-version=${kubeVersion}`] : []),
    ...textsAt(overrides, 'apiVersions').map((api) => `--helm-api-versions=${api}`),
  ];
}

/** Runs kustomize. Without `exact`, the objects equal those of a plain build, but schemas keep upstream's spelling. */
async function buildFiles(
  label: string,
  { assembly, dir }: Staged,
  files: Files,
  { exact, reuse: wanted = {}, overrides }: BuildOptions,
): Promise<Rendering> {
  const { manifests, otherFiles, kustomizations } = assembly;
  const needsHelm = [...kustomizations.values()].some(usesHelm);
  const helm = needsHelm ? await helmVersion() : undefined;
  const traits = needsHelm ? traitsOf(await withSubcharts(files)) : undefined;
  const mayVary = traits !== undefined && (traits.canVary || assembly.hasRemotes);
  const reuse = assembly.hasRemotes ? { sample: wanted.sample } : traits ? reuseFor(traits, wanted) : REPEATABLE;
  const flags = [
    ...(needsHelm ? helmFlags(overrides) : []),
    ...(assembly.leavesRoot ? ['--load-restrictor=LoadRestrictionsNone'] : []),
  ];
  const plain = { label, files, dir, flags, reuse, helm };
  const folded = assembly.hasRemotes
    ? undefined
    : foldSchemas(files, (name) => manifests.has(name) && !otherFiles.has(name));
  const shortcut =
    folded &&
    Promise.all([
      exact ? asPrinted(folded.schemas) : Promise.resolve(folded.schemas),
      kustomizeBuild({ ...plain, files: folded.files }),
    ]);
  // If the shortcut fails, the plain build gives the error with the right line numbers.
  const [schemas, brief] = (await shortcut?.catch((error) => void asFailure(error))) ?? [];
  const unfold = schemas && brief && unfoldSchemas(brief, schemas);
  if (!unfold || !wereSafeToFold(files)) return { text: await kustomizeBuild(plain), mayVary };
  return {
    get text() {
      return unfold();
    },
    brief,
    schemas,
    mayVary,
  };
}

export interface KustomizeRendering extends Rendering {
  /** The objects that are patched and that no file holds. A plugin that was left out is taken to make them. */
  assumedObjects?: string[];
}

/** An `exact` build refuses exec and KRM plugins. Any other leaves them out, and says so. */
export async function build(label: string, staged: Staged, options: BuildOptions = {}): Promise<KustomizeRendering> {
  const { files, plugins } = withoutPlugins(staged.assembly);
  if (plugins.length === 0) return buildFiles(label, staged, files, options);
  const listed = plugins.map(({ name, listedIn }) => `${name} of ${listedIn}`).sort();
  if (options.exact) throw new BuildFailure(`It needs the plugin ${truncate(listed)}, and addonpin runs no plugin.`);
  const { output, assumed } = await buildWithPlaceholders(files, plugins, (edited) =>
    buildFiles(label, staged, edited, options),
  );
  const assumptions = [
    ...listed.map((plugin) => `The plugin ${plugin} is not run, so what it makes or changes is left out.`),
    ...assumed.map((object) => `${object} is patched but is in no file, so a plugin is taken to make it.`),
  ];
  return Object.assign(output, { assumptions, assumedObjects: assumed });
}

/** The exec and KRM plugins that a build of the target would run. */
export async function pluginsOf(view: View, target: string, fetcher: Fetcher): Promise<Plugin[]> {
  const mayHavePlugins = ({ steps, entries }: Kustomization): boolean =>
    steps.some(isPlugin) || entries.some(({ reference }) => reference?.remote.kind === 'git');
  if (!graphOf(view).reachable(target).some(mayHavePlugins)) return [];
  // A target that cannot be staged is reported as not rendered.
  const staged = await stage(view, target, (remote) => fetcher.built(remote, view.lock)).catch(asFailure);
  return staged instanceof Failure ? [] : withoutPlugins(staged.assembly).plugins;
}

/** Whether the kustomization asks for origin or transformer annotations, which hold paths. */
export function recordsPaths(kustomization: Kustomization | undefined): boolean {
  return listOf(kustomization?.data, 'buildMetadata').some((item) => item !== 'managedByLabel');
}

function withText(view: View, file: string, text: string): View {
  const draft = draftOf(view);
  draft.tree.write(file, text);
  return draft;
}

export function overridden(view: View, target: string, overrides: Overrides = {}): View {
  const kustomization = graphOf(view).kustomization(target);
  return kustomization?.problems.length === 0 && hasOverrides(overrides)
    ? withText(view, kustomization.file, withOverrides(view, kustomization, overrides))
    : view;
}

/** Origin and transformer annotations hold paths, which a split or a scratch directory changes. */
function withoutOrigins(view: View, { text, file, data, marks }: Kustomization): View {
  const document = new KustomizationDocument(text, file);
  document.setItems(
    'buildMetadata',
    listOf(data, 'buildMetadata').filter((item) => item === 'managedByLabel'),
  );
  return withText(view, file, document.toText(marks));
}

export async function renderKustomization(
  base: View,
  target: string,
  fetcher: Fetcher,
  options: BuildOptions = {},
): Promise<KustomizeRendering> {
  requireKustomize();
  const edited = overridden(base, target, options.overrides);
  const kustomization = graphOf(edited).kustomization(target);
  const hasOrigins = recordsPaths(kustomization);
  const view = kustomization && hasOrigins && !options.exact ? withoutOrigins(edited, kustomization) : edited;
  // Origin annotations name the URL only if kustomize has fetched it.
  const fetch: Fetch = async (remote) => (hasOrigins && options.exact ? undefined : fetcher.built(remote, view.lock));
  return build(target, await stage(view, target, fetch, options.exact), options);
}

/** The manifests that go into a build, before any transformer. A remote that both views lack is left out. */
export async function outlineKustomization(
  view: View,
  target: string,
  fetcher: Fetcher,
  against: View,
): Promise<Mapping[]> {
  // A path that this change has broken must not be reported as if its objects were removed.
  const known = graphOf(against)
    .closure(target)
    .problems.map(({ message }) => message);
  const broken = graphOf(view)
    .closure(target)
    .problems.find(({ message }) => !known.includes(message));
  if (broken) throw new BuildFailure(describeFailure(broken));
  const shared = new Set(
    referencesIn(graphOf(against).closure(target).kustomizations).map(({ remote }) => remote.text),
  );
  const assembly = new Assembly(
    withWorkingTree(view, (remote) =>
      fetcher.built(remote, view.lock).catch((error) => {
        if (asFailure(error).isMissing && shared.has(remote.text)) return undefined;
        throw error;
      }),
    ),
  );
  await assembly.addManifests({ view, prefix: 'project', chain: [] }, graphOf(view).closure(target).kustomizations);
  return [...assembly.manifests].sort().flatMap((file) => {
    const objects = attempt(() => parseManifests(assembly.files.get(file) ?? Buffer.alloc(0), file));
    if (!(objects instanceof Failure)) return objects;
    // A file that this change has broken must not be reported as if its objects were removed.
    const path = relative('project', file);
    if (against.tree.read(path)?.equals(view.tree.read(path) ?? Buffer.alloc(0)) !== false) return [];
    throw new BuildFailure(objects.message);
  });
}
