// Argo CD Applications and ApplicationSets, each file as a target.
import { groupBy, memoize } from '../../base/collections.ts';
import { describeFailure } from '../../base/failure.ts';
import { inspectDeployed } from '../../engines/render.ts';
import { applicationDeployments, lentFiles } from '../../gitops/argocd/deployments.ts';
import {
  ADDRESS_KEYS,
  isOwnSource,
  remoteOfSource,
  sourcesOf,
  unknownSource,
  withSource,
  type AppSource,
} from '../../gitops/argocd/sources.ts';
import { gitopsFile, gitopsFiles, writtenObjects, type GitopsObject } from '../../gitops/read/objects.ts';
import { PLACEHOLDER, type Unknowns } from '../../gitops/read/placeholders.ts';
import { BuildFailure } from '../../model/deployment.ts';
import { defineFormat, type Reading, type Reference } from '../../model/format.ts';
import { perView, type View } from '../../project/project.ts';
import { withoutTagPrefix } from '../../sources/git/revision.ts';
import type { Remote } from '../../sources/remote.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { keepCommentTrue } from '../../upstream/version-comment.ts';
import { textAt, type KeyPath } from '../../yaml/data.ts';
import { editValues, lazyPlace } from '../../yaml/source.ts';
import { templatedReferences } from './chart-templates.ts';

interface VersionField {
  path: KeyPath;
  tagPrefix?: string | undefined;
}

interface Applications extends Reading {
  /** Where each reference's version is written. */
  paths: Map<Reference, VersionField>;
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

/** A source with no address is a patch. It counts if it sets the version, and is laid over the source that it patches. */
function wholeSources(view: View, object: GitopsObject): AppSource[] {
  const inObject = (one: AppSource): string => one.path.slice(one.object.path.length).join();
  return sourcesOf(object).flatMap((one) => {
    if (one.source.repoURL) return [one];
    const base = sourcesByName(view)
      .get(object.name)
      ?.find((other) => inObject(other) === inObject(one));
    return one.source.targetRevision ? [withSource(base?.source, one)] : [];
  });
}

function readFile(view: View, file: string): Applications | undefined {
  const paths = new Map<Reference, VersionField>();
  const templated = templatedReferences(view).get(file);
  if (templated) return { references: templated, problems: [], paths, inputs: () => [file], deployments: () => [] };
  const { objects: all, problem, isTemplate } = gitopsFile(view, file);
  const objects = all.filter(({ tool }) => tool === 'argocd');
  if (objects.length === 0 && !problem) return undefined;

  const add = (remote: Remote, path: KeyPath, tagPrefix?: string): void => {
    const unpinnable = isTemplate ? SKIP.inTemplate : remote.unpinnable;
    const own = { remote, owner: file, unpinnable, inspect: inspectDeployed(view.config) };
    paths.set(Object.assign(lazyPlace(view.tree, file, path), own), { path, tagPrefix });
  };
  const sources = objects.flatMap((object) => wholeSources(view, object)).filter((one) => !isOwnSource(view, one));
  const placeholderIn = ({ source }: AppSource) => ADDRESS_KEYS.find((key) => PLACEHOLDER.test(source[key] ?? ''));
  for (const one of sources) {
    const key = placeholderIn(one);
    const remote = key ? unknownSource(one.source, SKIP.placeholder(key)) : remoteOfSource(one.source);
    add(remote, [...one.path, 'targetRevision'], remote.kind === 'git' ? one.source.tagPrefix : undefined);
  }
  for (const object of objects.filter(({ body }) =>
    textAt(body, 'spec', 'templatePatch')?.includes('targetRevision'),
  )) {
    add(unknownSource(sourcesOf(object)[0]?.source ?? {}, SKIP.templatePatch), [
      ...object.path,
      'spec',
      'templatePatch',
    ]);
  }
  const unknowns = isTemplate || sources.some(placeholderIn) ? FROM_TEMPLATE : undefined;
  return {
    references: [...paths.keys()],
    problems: problem ? [problem] : [],
    paths,
    inputs: () => [file, ...sources.flatMap((one) => [...lentFiles(view, one).values()])],
    deployments() {
      if (problem) throw new BuildFailure(describeFailure(problem));
      return objects
        .flatMap((one) => applicationDeployments(view, one, unknowns))
        .filter(({ content }) => content.remote);
    },
  };
}

const readings = perView(() => new Map<string, Applications | undefined>());

function readApplications(view: View, file: string): Applications | undefined {
  return memoize(readings(view), file, () => readFile(view, file));
}

export const argocd = defineFormat({
  description: 'Application file',
  targets: (view) =>
    [...gitopsFiles(view), ...templatedReferences(view).keys()].filter((file) => {
      const reading = readApplications(view, file);
      return reading?.references[0] ?? reading?.problems[0];
    }),
  read: readApplications,

  async setVersion({ view }, { target, destinations }) {
    const edits = [...(readApplications(view, target)?.paths ?? [])].flatMap(([{ remote }, { path, tagPrefix }]) => {
      const to = destinations.get(remote.text);
      return to?.remote.version && to.remote.text !== remote.text
        ? [
            {
              path,
              value: withoutTagPrefix(to.remote.version, tagPrefix),
              comment: keepCommentTrue(view.lock, remote, to),
            },
          ]
        : [];
    });
    view.tree.write(target, editValues(view.tree.text(target), target, edits));
  },
});
