// Renders one app at one dry commit, and refuses if the result is not reproducible.
import { attempt, Failure } from '../../base/failure.ts';
import { versionsOf, type InUse } from '../../compare/versions.ts';
import { at, listAt, mappingAt, textAt, textsAt, type Mapping } from '../../data/access.ts';
import { hasCopy } from '../../engines/chart/dependencies.ts';
import type { FetchDependency } from '../../engines/helm/chart-files.ts';
import { helmFlags } from '../../engines/helm/flags.ts';
import { overridden } from '../../engines/kustomize/build/render.ts';
import type { Step } from '../../engines/kustomize/read/fields.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import { entriesOf, placeOfStep, type Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import { openContent, render, settingsOf, type Rendered } from '../../engines/render.ts';
import { wrongCopies } from '../../formats/chart/findings.ts';
import { chart } from '../../formats/chart/index.ts';
import { chartsIn } from '../../formats/chart/read.ts';
import { kustomize } from '../../formats/kustomize/index.ts';
import { argoSettings } from '../../gitops/argocd/deployments.ts';
import { fieldsWritten } from '../../gitops/version-patches.ts';
import { appliedBy } from '../../kube/deployer.ts';
import { placeOf } from '../../kube/finding.ts';
import { describeObjects, identify } from '../../kube/identity.ts';
import { parseManifests } from '../../kube/parse.ts';
import type { AcceptedRisks } from '../../model/accepted-risks.ts';
import { plainDeployment, type Content, type Deployment } from '../../model/deployment.ts';
import { exists, read, type Target } from '../../model/format.ts';
import type { Fetcher } from '../../project/fetcher.ts';
import type { View } from '../../project/project.ts';
import { compare } from '../../report/compare/comparison.ts';
import { redact } from '../../secrets/known.ts';
import { shellWord } from '../../system/process.ts';
import { join, relative } from '../../tree/paths.ts';
import { describeChange, requireLockedContent, UPSTREAM_CHANGED_REMEDY } from '../../upstream/locking.ts';
import { parseLoose } from '../../yaml/data.ts';
import { CONTENT_RULES } from '../rules/offline.ts';
import type { App } from './apps.ts';
import { briefObjects, storeManifest, type StoredManifest } from './manifest.ts';

// A chart takes its release name and namespace from its Application, which hydrate reads without its patches.

function setsDestination({ tree }: View, parent: Kustomization, step: Step): boolean {
  if (!/^(patches|replacements)/.test(step.field)) return false;
  const files = entriesOf(parent, step).flatMap(({ local }) => (local?.type === 'file' ? [local.path] : []));
  const documents = files.map((file) => attempt(() => parseLoose(tree.text(file), file)));
  const fields = fieldsWritten([step.value, documents.filter((document) => !(document instanceof Failure))]);
  return fields.some((field) => field.endsWith('spec.destination.namespace'));
}

/** Refuses a chart whose Application gets another name or destination namespace from a kustomization above it. */
export function requireUnpatched(view: View, app: App): void {
  const graph = graphOf(view);
  const above = new Set(graph.usersOf(app.place.file));
  for (const kustomization of above) for (const user of graph.usersOf(kustomization.dir)) above.add(user);
  const components = [...above]
    .flatMap((kustomization) => graph.children(kustomization))
    .filter(({ isComponent }) => isComponent);
  const renames = (step: Step): boolean =>
    ['namePrefix', 'nameSuffix'].includes(step.field) &&
    Boolean(step.value) &&
    !textAt(app.source, 'helm', 'releaseName');
  for (const parent of [...above, ...components]) {
    const step = parent.steps.find(
      (step) => renames(step) || (!textAt(app.source, 'helm', 'namespace') && setsDestination(view, parent, step)),
    );
    if (!step) continue;
    throw new Failure(
      "This may change the chart's release name or namespace, but hydrate reads Applications unpatched.",
      {
        place: placeOfStep(parent, step),
        remedy: 'Set helm.releaseName and helm.namespace in the drySource.',
      },
    );
  }
}

// What hydrate asks of a chart's dependencies: each is committed at its version, or locked.

function refuseWrongCopies({ view, dir }: Content): void {
  const [found] = chartsIn(view, dir).flatMap((chart) => wrongCopies(view, chart));
  if (!found) return;
  throw new Failure(`${found.message} (${found.rule})`, {
    place: { file: found.file ?? dir, line: found.line },
    remedy: `${found.remedy} Commit the result.`,
  });
}

function fetchLocked({ lock }: View, fetcher: Fetcher): FetchDependency {
  return async (remote) => {
    const entry = lock.isFloating(remote) ? undefined : lock.get(remote);
    if (!entry) {
      const command = remote.unpinnable
        ? 'helm dependency build'
        : remote.floating
          ? 'addonpin pin .'
          : 'addonpin sync';
      throw new Failure(`The chart depends on ${remote.addon}, which is neither committed nor locked.`, {
        remedy: `Run \`${command}\` and commit the result.`,
      });
    }
    const snapshot = await fetcher.locked(remote, lock);
    if (snapshot.id === entry.content) return snapshot;
    throw new Failure(`${describeChange(remote, entry.content, snapshot.id)} (upstream-changed)`, {
      remedy: UPSTREAM_CHANGED_REMEDY,
    });
  };
}

/** The directories of the charts that lack a dependency in a fresh clone, with included charts first. */
function chartsToBuild({ view, dir }: Content): string[] {
  return chartsIn(view, dir)
    .filter(({ dependencies }) =>
      dependencies.some((dependency) => dependency.repository !== '' && !hasCopy(dependency)),
    )
    .map((chart) => chart.dir)
    .reverse();
}

export interface DryState {
  sha: string;
  view: View;
  /** The project's directory in the repository. */
  top: string;
}

export interface RenderedApp {
  app: App;
  manifest: StoredManifest;
  isEmpty: boolean;
  commands: string[];
  versions: InUse[];
  isChart: boolean;
  state: DryState;
}

export function sourceDirectory(app: App, top: string): string {
  return relative(top, join(`./${textAt(app.source, 'path') ?? ''}`));
}

/** The kustomization or chart that the app is rendered from, if it is one. */
export function targetOfApp({ view, top }: DryState, app: App): Target | undefined {
  const path = sourceDirectory(app, top);
  return [kustomize, chart].map((format) => ({ format, path })).find((target) => exists(view, target));
}

export function deploymentOfApp(app: App, dir: string): Deployment {
  const settings = argoSettings(app.source, app.application, { dir });
  return { ...plainDeployment(dir, { settings }), name: app.name };
}

async function requireFixedContent({ view: base, dir }: Content, overrides: Mapping, fetcher: Fetcher): Promise<void> {
  const view = overridden(base, dir, overrides);
  const { references } = read(view, { format: kustomize, path: dir });
  for (const reference of references) {
    const found = CONTENT_RULES.flatMap((rule) => rule(view, reference, [dir])).find(
      ({ severity }) => severity !== 'note',
    );
    if (!found) continue;
    const place = found.file ? { file: found.file } : placeOf(reference);
    throw new Failure(`${found.message} (${found.rule})`, {
      place,
      remedy: found.remedy && `${found.remedy} Commit the result.`,
    });
  }
  await Promise.all(references.map((reference) => requireLockedContent(view, fetcher, reference)));
}

function kustomizeEdits(settings: Mapping): string[] {
  const pairs = (key: string): string[] =>
    Object.entries(mappingAt(settings, key)).map(([name, value]) => `${name}:${String(value)}`);
  const labelFlags = [
    settings.labelWithoutSelector ? ' --without-selector' : '',
    settings.labelIncludeTemplates ? ' --include-templates' : '',
  ].join('');
  const edits: [string, (string | undefined)[]][] = [
    ['set nameprefix --', [textAt(settings, 'namePrefix')]],
    ['set namesuffix --', [textAt(settings, 'nameSuffix')]],
    ['set image', textsAt(settings, 'images')],
    [
      'set replicas',
      listAt(settings, 'replicas').map((replica) => `${textAt(replica, 'name')}=${Number(at(replica, 'count'))}`),
    ],
    [`add label --force${labelFlags}`, pairs('commonLabels')],
    ['add annotation --force', pairs('commonAnnotations')],
    ['set namespace --', [textAt(settings, 'namespace')]],
    ['add component', textsAt(settings, 'components')],
  ];
  return edits.flatMap(([verb, words]) =>
    words[0] ? [`kustomize edit ${verb} ${words.map((word = '') => shellWord(word)).join(' ')}`] : [],
  );
}

/** The commands that reproduce the render from the repository root. Inline values and patches are not included. */
function commandsOf(content: Content, { settings, output: { mayVary } }: Rendered): string[] {
  const dir = shellWord(`./${content.fromRoot(content.dir)}`.replace(/\/\.$/, ''));
  if (settings.tool === 'directory' || settings.tool === 'manifests') return [];
  if (settings.tool === 'helm') {
    const flags = helmFlags(settings);
    const words = flags.flatMap((flag) =>
      flag
        .replace('./repository/', './')
        .split(/=(.*)/s)
        .slice(0, 2)
        .map((part, index) => (index > 0 ? shellWord(part) : part)),
    );
    const inline = flags.includes('--values=inline-values.yaml')
      ? ["# inline-values.yaml holds the Application's inline values"]
      : [];
    const builds = chartsToBuild(content).map(
      (chart) => `helm dependency build ${shellWord(`./${content.fromRoot(chart)}`)}`,
    );
    return [
      ...inline,
      ...builds,
      ['helm template', dir, '--name-template', shellWord(settings.release), ...words].join(' '),
    ];
  }
  const patches =
    listAt(settings.overrides, 'patches').length > 0
      ? ["# The Application's patches are added to the kustomization first"]
      : [];
  return [
    ...kustomizeEdits(settings.overrides).map((edit) => `(cd ${dir} && ${edit})`),
    ...patches,
    `kustomize build ${dir}${mayVary ? ' --enable-helm' : ''}`,
  ];
}

function requireSameOutput(first: Buffer, second: Buffer, name: string): void {
  if (first.equals(second)) return;
  const { removed, changed } = compare(
    { before: appliedBy(parseManifests(first, name)), after: appliedBy(parseManifests(second, name)) },
    {},
  );
  const varying = [...removed, ...changed.map(({ after }) => after)];
  if (varying.length === 0) return;
  throw new Failure(`Two renders of its chart differ, in ${describeObjects(varying)}.`, {
    remedy: 'Set the values that the chart generates, such as passwords, certificates and times.',
  });
}

function requireNoSecretData(objects: readonly Mapping[], risks: AcceptedRisks): void {
  const secrets = objects.filter(
    (body) =>
      body.kind === 'Secret' &&
      ['data', 'stringData'].some((key) =>
        Object.values(mappingAt(body, key)).some((value) => value !== '' && value !== null),
      ),
  );
  if (secrets.length === 0) return;
  const names = describeObjects(secrets.map((body) => identify(body)));
  risks.require('secret-data', `The data of ${names} would be committed in plain text.`, {
    otherwise: 'Let an operator in the cluster fill it in',
  });
}

export async function renderApp(
  app: App,
  state: DryState,
  fetcher: Fetcher,
  risks: AcceptedRisks,
): Promise<RenderedApp> {
  const { top, sha } = state;
  // Argo CD's hydrator knows nothing of the cluster.
  const view = { ...state.view, config: { ...state.view.config, cluster: {} } };
  if (app.source.chart) {
    throw new Failure('The dry source is a chart in a Helm repository, not a directory in git.', {
      remedy: 'Wrap it in a kustomization with helmCharts.',
    });
  }
  const found = view.tree.locate(sourceDirectory(app, top));
  if (found?.type !== 'directory') {
    throw new Failure(`Commit ${sha.slice(0, 7)} has no directory ${textAt(app.source, 'path')}.`);
  }
  const deployment = deploymentOfApp(app, found.path);
  const target = targetOfApp(state, app);
  const content = await openContent(deployment, view, fetcher, state);
  const settings = settingsOf(deployment, content);
  if (settings.tool === 'kustomize') await requireFixedContent(content, settings.overrides, fetcher);
  if (settings.tool === 'helm') refuseWrongCopies(content);
  const renderOnce = (): Promise<Rendered> =>
    render(deployment, view, fetcher, {
      exact: true,
      commit: state,
      fetchDependency: fetchLocked(view, fetcher),
    });
  const rendered = await renderOnce();
  const result = rendered.output;
  if (result.mayVary) requireSameOutput(result.text, (await renderOnce()).output.text, app.name);
  const objects = briefObjects(result, app.name);
  requireNoSecretData(objects, risks);
  const commands = commandsOf(content, rendered).map(redact);
  return {
    app,
    manifest: storeManifest(objects, result.schemas, app.name),
    isEmpty: objects.length === 0,
    commands,
    versions: target ? versionsOf(state.view, target) : [],
    state,
    isChart: settings.tool === 'helm',
  };
}
