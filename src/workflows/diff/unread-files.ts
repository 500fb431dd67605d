// The changed files that no target reads. A script, another repository or a tool that addonpin does not know may apply them.
import { groupBy, once, truncate, unique } from '../../base/collections.ts';
import { attempt, attemptList, Failure } from '../../base/failure.ts';
import { changedForeignDeployers } from '../../compare/foreign-deployers.ts';
import { isMapping, textAt, type Mapping } from '../../data/access.ts';
import { kustomizationFiles } from '../../engines/kustomize/read/file.ts';
import { terraformData } from '../../formats/terraform/files.ts';
import { ADDON_MODULE } from '../../formats/terraform/module.ts';
import { unevaluatedCode } from '../../formats/terraform/unread.ts';
import { deploymentsOfDirectory } from '../../gitops/deployments.ts';
import { isManifestFile } from '../../gitops/read/objects.ts';
import { graphsOf } from '../../graph/graph.ts';
import { keyOfRoot } from '../../graph/roots.ts';
import type { Finding } from '../../kube/finding.ts';
import { clusterScopedTypes, describeObject, identify, objectKey } from '../../kube/identity.ts';
import { heldBy } from '../../kube/lifecycle/removal.ts';
import { parseManifests } from '../../kube/parse.ts';
import { read, type States, type Target } from '../../model/format.ts';
import { isIgnored, matchesPath } from '../../project/policy.ts';
import type { View } from '../../project/project.ts';
import type { ReportSettings } from '../../report/compare/comparison.ts';
import { buildReport, type Report } from '../../report/report.ts';
import { basename, dirname } from '../../tree/paths.ts';
import { parseLoose } from '../../yaml/data.ts';

/** Files of CI systems, developer tools and lock files. They name versions, but deploy nothing to a cluster. */
const NOT_DEPLOYED = [
  '**/.{github,gitlab,gitea,forgejo,circleci,buildkite,woodpecker,devcontainer}',
  '**/*.{gitlab-ci,travis,drone,woodpecker}.{yml,yaml}',
  '**/{azure-pipelines,bitbucket-pipelines,cloudbuild,buildspec}*.{yml,yaml}',
  '**/.pre-commit-*.{yml,yaml}',
  '**/{docker-compose,compose}{,.*,-*}.{yml,yaml}',
  '**/*{.,-}lock.{yml,yaml}',
];

const VERSION_KEYS = ['version', 'chartVersion', 'chart_version', 'addon_version', 'targetRevision'];
const CHART_KEYS = ['chart', 'chartName', 'chart_name', 'chart_ref', 'helmChart', 'addon_name'];
const REPOSITORY_KEYS = ['repository', 'repo', 'repoURL', 'repoUrl'];
/** Text, labels and schemas, which mention a version without deploying it. */
const PROSE_KEYS = new Set(['description', 'annotations', 'labels', 'matchLabels', 'selector', '$ref', '$schema']);

const VERSION = /\d+\.\d+/;
const ADDRESS = /\b(?:https?|oci):\/\/[^\s"'<>)]+/g;

function firstText(mapping: Mapping, keys: readonly string[]): string | undefined {
  return keys.map((key) => textAt(mapping, key)).find(Boolean);
}

/** The chart, package or module that one mapping names, with its version. */
function packagesIn(mapping: Mapping): string[] {
  const isHosted = /^(https?|oci):\/\/|^@/.test(firstText(mapping, REPOSITORY_KEYS) ?? '');
  const name = firstText(mapping, CHART_KEYS) ?? (isHosted ? textAt(mapping, 'name') : undefined);
  const source = textAt(mapping, 'source') ?? '';
  const [image = '', tag] = textAt(mapping, 'package')?.split(/:(?=[^/]*$)/) ?? [];
  const pairs = [
    [name, firstText(mapping, VERSION_KEYS) ?? /^oci:.*:([^/]+)$/.exec(name ?? '')?.[1]],
    [
      ADDON_MODULE.test(source) ? source.replace(/\?.*/, '') : undefined,
      textAt(mapping, 'version') ?? /[?&]ref=([^&]+)/.exec(source)?.[1],
    ],
    // A Crossplane package, a Carvel package and an OLM subscription.
    [image.includes('/') ? image : undefined, tag],
    [textAt(mapping, 'refName'), textAt(mapping, 'versionSelection', 'constraints')],
    [textAt(mapping, 'name'), textAt(mapping, 'startingCSV')],
  ];
  return pairs.flatMap(([what, version]) => (what && version ? [`${withoutLogin(what)} ${version}`] : []));
}

function withoutLogin(address: string): string {
  return address.replace(/\/\/[^/]*@/, '//').replace(/\?.*/, '');
}

function manifestUrlsIn(text: string): string[] {
  return (text.match(ADDRESS) ?? []).flatMap((address) => {
    const path = URL.canParse(address) ? new URL(address).pathname : '';
    return /\.ya?ml$/.test(path) && VERSION.test(path) ? [withoutLogin(address)] : [];
  });
}

function versionsIn(value: unknown): string[] {
  if (typeof value === 'string') return manifestUrlsIn(value);
  if (Array.isArray(value)) return value.flatMap(versionsIn);
  if (!isMapping(value) || value.kind === 'CustomResourceDefinition') return [];
  const children = Object.entries(value).flatMap(([key, child]) => (PROSE_KEYS.has(key) ? [] : versionsIn(child)));
  return [...packagesIn(value), ...children];
}

/** A Go or Jinja template is read without its tags. */
function yamlData(text: string, file: string): unknown {
  const documents = attempt(() => parseLoose(text, file));
  if (!(documents instanceof Failure)) return documents;
  return parseLoose(text.replace(/^[ \t]*\{[{%].*[%}]\}[ \t]*\r?$/gm, '').replace(/\{\{.*?\}\}/g, 'templated'), file);
}

function versionsOfFile(view: View, file: string): string[] {
  if (view.tree.locate(file)?.type !== 'file') return [];
  const data = attempt(() =>
    /\.ya?ml$/.test(file) ? yamlData(view.tree.text(file), file) : terraformData(view, file),
  );
  return data instanceof Failure ? [] : versionsIn(data);
}

/** For a changed file that no target reads. A version that is changed or removed is an error. */
export function notUnderstood(before: View, after: View, file: string): Finding | undefined {
  if (!/\.(ya?ml|tf|tofu|tfvars)$/.test(file)) return undefined;
  if ([...NOT_DEPLOYED, ...after.config.ignore].some((pattern) => matchesPath(pattern, file))) return undefined;
  const [old, next] = [versionsOfFile(before, file), versionsOfFile(after, file)];
  if (old.length + next.length === 0) return undefined;
  const times = (list: readonly string[], item: string): number => list.filter((member) => member === item).length;
  const gone = unique(old).filter((item) => times(next, item) < times(old, item));
  const what = gone.length > 0 ? `changes or removes ${truncate(gone, 3)}` : `names ${truncate(unique(next), 3)}`;
  return {
    rule: 'unproven',
    severity: gone.length > 0 ? 'error' : 'warning',
    message: `${basename(file)} ${what}, but its format is not understood, so the effect of the change is unknown.`,
    remedy: 'Review the change by hand. To leave the file out of the report, list it under ignore in .addonpinrc.',
    file,
  };
}

/** By convention, the files in these directories are not applied to a cluster. */
const EXAMPLES = /(^|\/)(tests?|testdata|fixtures|examples?|samples?|docs?|vendor|templates)\//;

function isSetAside({ config }: View, file: string): boolean {
  return EXAMPLES.test(file) || isIgnored(config, file);
}

function bodiesIn(view: View, file: string): Mapping[] {
  const bytes = isManifestFile(view, file) ? view.tree.read(file) : undefined;
  return bytes ? attemptList(() => parseManifests(bytes, file)) : [];
}

function objectsIn(view: View, file: string) {
  return bodiesIn(view, file).map((body) => identify(body, clusterScopedTypes([])));
}

/** The objects of other deployers that change. One that only moves to another changed file does not. */
function changedDeployers(states: States, files: readonly string[]): Finding[] {
  const manifestsIn = (view: View, file: string) => bodiesIn(view, file).map((body) => ({ body }));
  const all = once(() => files.flatMap((file) => manifestsIn(states.after, file)));
  return files
    .filter((file) => mayBeApplied(states, file))
    .flatMap((file) => {
      const [before, own] = [manifestsIn(states.before, file), manifestsIn(states.after, file)];
      if (changedForeignDeployers({ before, after: own }).length === 0) return [];
      return changedForeignDeployers({ before, after: [...all(), ...own] }).map((finding) => ({ ...finding, file }));
    });
}

/** A file that the kustomization or deployer of its own directory passes over is known not to be deployed. */
function mayBeApplied({ before, after }: States, file: string): boolean {
  return (
    !isSetAside(after, file) &&
    kustomizationFiles(before.tree, dirname(file)).length === 0 &&
    deploymentsOfDirectory(before, dirname(file)).length === 0
  );
}

/** An error for each object that holds data and leaves a changed file, unless another that may be applied gains it. */
function undeployedLosses(states: States, changedFiles: readonly string[]): Finding[] {
  const { before, after } = states;
  const holders = changedFiles
    .filter((file) => mayBeApplied(states, file))
    .flatMap((file) =>
      objectsIn(before, file)
        .filter(heldBy)
        .map((object) => ({ file, object })),
    );
  if (holders.length === 0) return [];
  const applied = changedFiles.filter((file) => !isSetAside(after, file) || graphsOf(states).after.readersOf(file)[0]);
  const kept = new Set(applied.flatMap((file) => objectsIn(after, file).map(({ id }) => objectKey(id))));
  return holders
    .filter(({ object }) => !kept.has(objectKey(object.id)))
    .map(({ file, object }) => ({
      rule: 'data-loss',
      severity: 'error',
      object: object.id,
      message: `${describeObject(object.id)} is removed, and nothing in this repository says how its file is applied. A pruning sync deletes it, and with it ${heldBy(object)}.`,
      remedy:
        'Back up or migrate what it holds first. If nothing applies the file, list it under ignore in .addonpinrc.',
      file,
    }));
}

/** Reports bootstrap roots that the change removes. Whether a cluster keeps their objects depends on the rollout. */
function changedRoots(states: States): Finding[] {
  const { before, after } = graphsOf(states);
  const kept = new Set(after.bootstraps.map(keyOfRoot));
  return before.bootstraps
    .filter((root) => !kept.has(keyOfRoot(root)))
    .map(({ name, place, spec }) => ({
      rule: 'unproven',
      severity: 'warning',
      message: `${name}, from which a cluster starts, no longer syncs ${spec.content.dir}.`,
      remedy: 'Check by hand what the cluster syncs until this is applied, and what it prunes afterwards.',
      file: place.file,
    }));
}

/** A report for each changed file that no target reads, and that names an upstream version or loses data, and for each root that goes. */
export function unreadFileReports(
  states: States,
  targets: readonly Target[],
  files: readonly string[],
  settings: ReportSettings,
): Report[] {
  const { before, after } = states;
  const found = [
    ...files.flatMap((file) => notUnderstood(before, after, file) ?? []),
    ...undeployedLosses(states, files),
    ...changedDeployers(states, files),
  ];
  const known = once(() => {
    const graphs = Object.values(graphsOf(states));
    return new Set([
      ...targets.flatMap((target) => [before, after].flatMap((view) => read(view, target).inputs())),
      ...graphs.flatMap((graph) =>
        graph.instances.flatMap((instance) => [...graph.filesOf(instance), ...(instance.deployment.inputs ?? [])]),
      ),
    ]);
  });
  const unread = found.filter(({ file = '' }) => !known().has(file));
  return [
    ...groupBy(
      [...unread, ...files.flatMap((file) => unevaluatedCode(states, file)), ...changedRoots(states)],
      ({ file = '' }) => file,
    ),
  ].map(([file, findings]) => ({
    ...buildReport(file, { before: [], after: [] }, settings, findings),
    isRendered: false,
  }));
}
