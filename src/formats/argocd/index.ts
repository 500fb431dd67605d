// Argo CD Applications and ApplicationSets, each file as a target, and the files that their git generators take versions from.
import { groupBy, once, truncate, unique, uniqueBy } from '../../base/collections.ts';
import { describeFailure, Failure } from '../../base/failure.ts';
import { inspectDeployed } from '../../engines/render.ts';
import { applicationDeployments } from '../../gitops/argocd/deployments.ts';
import {
  ADDRESS_KEYS,
  isOwnSource,
  remoteOfSource,
  sourcesOf,
  unknownSource,
  withSource,
  type AppSource,
} from '../../gitops/argocd/sources.ts';
import {
  gitopsFile,
  gitopsFiles,
  isManifestFile,
  writtenObjects,
  type GitopsFile,
  type GitopsObject,
} from '../../gitops/read/objects.ts';
import { PLACEHOLDER, type Unknowns } from '../../gitops/read/placeholders.ts';
import { BuildFailure, isLocal } from '../../model/deployment.ts';
import {
  defineFormat,
  NO_INHERITANCE,
  servesAny,
  type Destination,
  type Reach,
  type Reading,
  type Reference,
} from '../../model/format.ts';
import { perView, perViewAndKey, type View } from '../../project/project.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { chartApplications, templatedReferences } from './chart-applications.ts';
import { distinctFields, generatedSources } from './generated.ts';
import { placeOfField, writeVersions, type VersionField } from './version-field.ts';

interface Applications extends Reading {
  /** Where each reference's version is written. */
  fields: VersionField[];
}

const FROM_TEMPLATE: Unknowns = { pattern: PLACEHOLDER, origin: 'a template' };

/** The sources of the whole Applications in the project, for the patches that name them. */
const sourcesByName = perView((view) =>
  groupBy(
    writtenObjects(view)
      .flatMap(sourcesOf)
      .filter(({ source }) => source.repoURL),
    ({ object }) => object.name,
  ),
);

/** A source without an address is a patch. If it sets the version, it is merged over the source that it patches. */
function wholeSources(view: View, object: GitopsObject): AppSource[] {
  const inObject = (source: AppSource): string => source.path.slice(source.object.path.length).join();
  return sourcesOf(object).flatMap((source) => {
    if (source.source.repoURL) return [source];
    const base = sourcesByName(view)
      .get(object.name)
      ?.find((other) => inObject(other) === inObject(source));
    return source.source.targetRevision ? [withSource(base?.source, source)] : [];
  });
}

function placeholderIn({ source }: AppSource): string | undefined {
  return ADDRESS_KEYS.find((key) => PLACEHOLDER.test(source[key] ?? ''));
}

function writtenField(appSource: AppSource): VersionField {
  const key = placeholderIn(appSource);
  const remote = key ? unknownSource(appSource.source, SKIP.placeholder(key)) : remoteOfSource(appSource.source);
  const tagPrefix = remote.kind === 'git' ? appSource.source.tagPrefix : undefined;
  return { remote, path: [...appSource.path, 'targetRevision'], tagPrefix };
}

const readApplications = perViewAndKey((view: View, file: string): Applications | undefined => {
  if (!isManifestFile(view, file)) return undefined;
  const templated = templatedReferences(view).get(file) ?? [];
  const isOfChart = templated.length > 0 || chartApplications(view).byFile.has(file);
  const { objects: all, problem, isTemplate }: GitopsFile = isOfChart ? { objects: [] } : gitopsFile(view, file);
  const objects = all.filter(({ tool }) => tool === 'argocd');
  const { byFile, bySet } = generatedSources(view);
  const generated = [byFile, chartApplications(view).byFile].flatMap((sources) => sources.get(file) ?? []);
  if (objects.length + generated.length + templated.length === 0 && !problem) return undefined;

  // An ApplicationSet that makes no Application today is read from its templates.
  const unexpanded = objects.filter((object) => !bySet.has(object));
  const sources = unexpanded
    .flatMap((object) => wholeSources(view, object))
    .filter((source) => !isOwnSource(view, source));
  const fields = [...sources.map(writtenField), ...distinctFields(generated)];
  const references = fields.map((field): Reference => {
    const { remote, variable, applications } = field;
    const unpinnable = isTemplate ? SKIP.inTemplate : (field.unpinnable ?? remote.unpinnable);
    const own = { remote, owner: file, unpinnable, variable, applications, inspect: inspectDeployed(view.config) };
    return Object.assign(placeOfField(view, file, field), own);
  });
  const unknowns = isTemplate || sources.some(placeholderIn) ? FROM_TEMPLATE : undefined;
  const deployments = once(() =>
    [
      ...unexpanded.flatMap((application) => applicationDeployments(view, application, unknowns)),
      ...generated.flatMap((application) => application.deployment() ?? []),
    ].filter((deployment) => !isLocal(deployment)),
  );
  const problems = problem
    ? [problem]
    : uniqueBy(
        generated.flatMap((application) => application.problems),
        describeFailure,
      );
  return {
    references: [...references, ...templated],
    problems,
    fields,
    inputs: () => unique([file, ...deployments().flatMap(({ place, inputs = [] }) => [place.file, ...inputs])]),
    deployments() {
      if (problems[0]) throw new BuildFailure(describeFailure(problems[0]));
      return deployments();
    },
  };
});

/** A chart renders otherwise once a version in its values or templates has moved. */
function reach(view: View, target: string): Reach {
  const dependents = chartApplications(view)
    .byFile.get(target)
    ?.flatMap(({ chart }) => chart ?? []);
  return { dependents: [], parts: unique(dependents ?? []) };
}

function requireOwnString(view: View, file: string, field: VersionField, names: readonly string[]): void {
  const listOf = (areNamed: boolean): string =>
    truncate(
      (field.applications ?? [])
        .filter((name) => names.includes(name) === areNamed)
        .map((name) => name || 'the Applications of unknown clusters'),
    );
  const [moving, others] = [listOf(true), listOf(false)];
  if (others === '') return;
  const { file: set = file } =
    [...generatedSources(view).bySet].find(([, sources]) =>
      sources.some((source) => source.file === file && servesAny(source.field, field.applications)),
    )?.[0] ?? {};
  throw new Failure(`A change to ${moving} would also move ${others}, since this string holds the version of each.`, {
    place: placeOfField(view, file, field),
    remedy: `Add a key such as \`version\` to each list element or file of the generator in ${set}, and read it in the template's targetRevision. Or name ${file} to move them together.`,
  });
}

export const argocd = defineFormat({
  description: 'Application file',
  isReconciled: () => true,
  targets(view) {
    const { byFile, bySet } = generatedSources(view);
    const sets = new Set([...bySet].flatMap(([{ file }, sources]) => (sources.length > 0 ? [file] : [])));
    return unique([
      ...gitopsFiles(view),
      ...templatedReferences(view).keys(),
      ...byFile.keys(),
      ...chartApplications(view).byFile.keys(),
    ]).filter((file) => {
      const reading = readApplications(view, file);
      return reading?.references[0] ?? reading?.problems[0] ?? sets.has(file);
    });
  },
  read: readApplications,
  inheritance: { ...NO_INHERITANCE, reach },

  async setVersion({ view }, { target, destinations, applications }) {
    const moves = (readApplications(view, target)?.fields ?? []).flatMap((field): [VersionField, Destination][] => {
      const to = field.unpinnable || !servesAny(field, applications) ? undefined : destinations.get(field.remote.text);
      return to?.remote.version && to.remote.text !== field.remote.text ? [[field, to]] : [];
    });
    if (applications) for (const [field] of moves) requireOwnString(view, target, field, applications);
    writeVersions(view, target, moves);
    // A template may test the version, or pass it through a function that changes the new one.
    const written = new Set(readApplications(view, target)?.references.map(({ remote }) => remote.version));
    const [lost, to] = moves.find(([, { remote }]) => !written.has(remote.version)) ?? [];
    if (lost && to) {
      throw new Failure(`With ${to.remote.version} written here, the template would not deploy that version.`, {
        place: placeOfField(view, target, lost),
        remedy: 'Edit it by hand, and run `addonpin sync`.',
      });
    }
  },
});
