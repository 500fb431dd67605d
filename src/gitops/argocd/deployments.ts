import { attempt, Failure } from '../../base/failure.ts';
import { isMapping, listAt, mappingAt, textAt, textsAt } from '../../data/access.ts';
import { holdsText } from '../../data/unknown.ts';
import { expander } from '../../engines/argocd/settings.ts';
import { helmFileNames, isGlob, splitValuesFile } from '../../engines/argocd/value-files.ts';
import {
  leftOut,
  unevaluated,
  type ArgoSettings,
  type Deployment,
  type DeploymentSpec,
  type Gap,
} from '../../model/deployment.ts';
import type { View } from '../../project/project.ts';
import { argoGitRemote } from '../../sources/git/revision.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { sha256 } from '../../system/cache.ts';
import { join, leavesTree } from '../../tree/paths.ts';
import { looksFloating } from '../../versions/version.ts';
import { locateInRepository, pathInProject, type GitopsObject } from '../read/objects.ts';
import {
  describeUnknowns,
  parseWithUnknowns,
  unknownParts,
  withoutUnknowns,
  type Unknowns,
} from '../read/placeholders.ts';
import { argoDeployer, generatedDeployer } from './deployer.ts';
import { generatedApplications, type Generated } from './generators/applications.ts';
import { filesMatching } from './generators/git.ts';
import { hasKustomizePlugin } from './plugins.ts';
import { applicationGaps, applicationSetGaps } from './settings.ts';
import {
  ADDRESS_KEYS,
  FROM_GENERATOR,
  isDeployed,
  isOwnSource,
  remoteOfSource,
  sourcesOf,
  unknownSource,
  type Application,
  type AppSource,
  type Source,
} from './sources.ts';

// The values files that a render has to leave out. A change in what the repository shows of them is still reported.

export interface UnreadValues {
  /** The files of the project that they may be. */
  files: string[];
  opaque: unknown[];
}

/** `lent` has the `$ref/path` names that were found in the working tree. */
function unreadValues(
  view: View,
  { source, application }: AppSource,
  lent: readonly string[],
  unknowns: Unknowns | undefined,
): UnreadValues {
  const found = helmFileNames(source).map((name): UnreadValues => {
    const { ref, path } = splitValuesFile(name);
    const holder = ref ? application.spec.sources.find((source) => source.ref === ref) : source;
    if (!holder || name.includes('://')) return { files: [], opaque: [name] };
    const revision = holder.targetRevision?.replace(/^(HEAD|main|master)$/, '');
    if (lent.includes(name)) return { files: [], opaque: revision ? [revision] : [] };
    if (!ref && !unknowns?.pattern.test(name)) return { files: [], opaque: [] };

    const mayBeOwn =
      isOwnSource(view, { source: holder, application }) ||
      (!holder.chart && unknowns?.pattern.test(holder.repoURL ?? ''));
    const spelled = ref || path.startsWith('/') ? path : `${holder.path ?? '.'}/${path}`;
    const pattern = join(`./${unknowns ? spelled.replace(new RegExp(unknowns.pattern, 'g'), '*') : spelled}`);
    // A placeholder at the start often stands for an empty prefix.
    const files = mayBeOwn && /\w/.test(pattern) ? filesMatching(view, pattern.replace(/^\*\//, '*')) : [];
    const digests = files.map((file) => [file, sha256(view.tree.read(file) ?? '')]);
    return { files, opaque: [...(ref && !mayBeOwn ? [name, holder.repoURL, revision] : []), ...digests] };
  });
  return { files: found.flatMap(({ files }) => files), opaque: found.flatMap(({ opaque }) => opaque) };
}

const IN_CLUSTER = /^(in-cluster|https:\/\/kubernetes\.default\.svc.*)$/;

/** The source with `change` applied to its `valueFiles` and to the paths of its `fileParameters`. Undefined drops one. */
function mapHelmFiles(source: Source, change: (name: string) => string | undefined): Source {
  if (helmFileNames(source).every((name) => change(name) === name)) return source;
  const valueFiles = textsAt(source, 'helm', 'valueFiles').flatMap((name) => change(name) ?? []);
  const fileParameters = listAt(source, 'helm', 'fileParameters').flatMap((parameter) => {
    const path = change(textAt(parameter, 'path') ?? '');
    return path ? [{ ...mappingAt(parameter), path }] : [];
  });
  return { ...source, helm: { ...mappingAt(source, 'helm'), valueFiles, fileParameters } };
}

/** Argo CD expands its build environment in what follows `$ref/`. */
function withExpandedRefs(found: AppSource): AppSource {
  const { source, application } = found;
  const expand = expander(source.targetRevision ?? '', argoSettings(source, application, { dir: '.' }));
  const expandPath = (name: string): string => {
    const { ref, path } = splitValuesFile(name);
    return ref ? `$${ref}/${expand(path)}` : name;
  };
  return { ...found, source: mapHelmFiles(source, expandPath) };
}

/** The files of this repository that a source names as `$ref/path`, by that spelling, and the names that are surely missing. */
function lentFiles(view: View, { source, application }: AppSource) {
  const own = application.spec.sources.filter((source) => source.ref && isOwnSource(view, { source, application }));
  const [files, missing] = [new Map<string, string>(), new Set<string>()];
  for (const name of helmFileNames(source)) {
    const { ref, path } = splitValuesFile(name);
    const lender = own.find((source) => source.ref === ref);
    if (!lender) continue;
    const file = locateInRepository(view, path)?.path;
    const isInSight =
      /^(HEAD|main|master)$/.test(lender.targetRevision ?? 'HEAD') && !leavesTree(pathInProject(view, path));
    if (file) files.set(name, file);
    else if (isInSight && !isGlob(path)) missing.add(name);
  }
  return { files, missing };
}

/** How many of the sources before this one are deployed. */
function sourceIndexOf({ application, path, ...rest }: AppSource): number {
  const earlier = path.at(-2) === 'sources' ? application.spec.sources.slice(0, Number(path.at(-1))) : [];
  return earlier.filter((source) => isDeployed({ ...rest, application, path, source })).length;
}

/** Inline values with placeholders are parsed, so that one placeholder does not cost all of them. */
function withParsedValues(source: Source, { pattern }: Unknowns): Source {
  const { values, ...helm } = mappingAt(source, 'helm');
  const hasUnknowns = typeof values === 'string' && pattern.test(values) && !helm.valuesObject;
  const valuesObject = hasUnknowns ? attempt(() => parseWithUnknowns(values, pattern)) : undefined;
  const isParsed = isMapping(valuesObject) && !(valuesObject instanceof Failure);
  return isParsed ? { ...source, helm: { ...helm, valuesObject } } : source;
}

function contentOf(view: View, found: AppSource, unknowns: Unknowns | undefined): DeploymentSpec['content'] {
  const { source } = found;
  const { repoURL = '', path = '.', targetRevision } = source;
  if (isOwnSource(view, found) && !unknowns?.pattern.test(path)) {
    return { dir: pathInProject(view, path), published: argoGitRemote(repoURL, join(`./${path}`), targetRevision) };
  }
  const key = ADDRESS_KEYS.find((key) => unknowns?.pattern.test(source[key] ?? ''));
  const remote = key && unknowns ? unknownSource(source, SKIP.filledIn(key, unknowns.origin)) : remoteOfSource(source);
  return { dir: '.', remote };
}

/** A remote source that names no `$ARGOCD_` variable gets no environment, so that freezing its revision changes no setting. */
export function argoSettings(
  { repoURL, targetRevision, ...source }: Source,
  { metadata: { name, namespace }, spec }: Application,
  { remote }: DeploymentSpec['content'],
): ArgoSettings {
  const readsEnvironment = !remote || holdsText(source, /\$\{?ARGOCD_/);
  return {
    tool: 'argocd',
    source,
    application: { name, namespace },
    destinationNamespace: spec.destination.namespace,
    isDrySource: spec.sourceHydrator !== undefined,
    environment: readsEnvironment ? { project: spec.project, repoURL, targetRevision } : undefined,
    lent: new Map(),
    isKustomizePlugin: false,
  };
}

/** `release` names the release where the Application's own name is unknown. */
function deploymentOf(
  view: View,
  appSource: AppSource,
  unknowns: Unknowns | undefined,
  release = appSource.object.name,
): Deployment {
  const found = withExpandedRefs(appSource);
  const { object, application: written } = found;
  const known = (value: string | undefined) => (value && !unknowns?.pattern.test(value) ? value : undefined);
  const name = known(written.metadata.name) ?? known(release) ?? 'release';
  const namespace = known(written.spec.destination.namespace);
  const application = {
    metadata: { ...written.metadata, name },
    spec: { ...written.spec, destination: { namespace } },
  };

  const dropped: string[] = [];
  const parsed = unknowns ? withParsedValues(found.source, unknowns) : found.source;
  const settings: Source = unknowns ? mappingAt(withoutUnknowns(parsed, unknowns.pattern, dropped)) : parsed;
  const { files, missing } = lentFiles(view, found);
  const lent = new Map(
    [...files].map(([spelled, file]) => [
      spelled,
      { path: join('shared', file.replace(/^(\.\.\/)+/, '')), bytes: view.tree.read(file) ?? Buffer.alloc(0) },
    ]),
  );
  const elsewhere = helmFileNames(settings).filter(
    (file) => (splitValuesFile(file).ref && !lent.has(file) && !missing.has(file)) || file.includes('://'),
  );
  const source = mapHelmFiles(settings, (file) => (elsewhere.includes(file) ? undefined : file));
  const fixedLenders = written.spec.sources.filter(
    ({ ref, targetRevision }) =>
      !looksFloating(targetRevision) && [...lent.keys()].some((file) => splitValuesFile(file).ref === ref),
  );
  const content = contentOf(view, found, unknowns);
  const unread = unreadValues(view, found, [...lent.keys()], unknowns);
  const inputs = { source: parsed, namespace: written.spec.destination.namespace };
  const cluster = textAt(written.spec.destination, 'name') ?? textAt(written.spec.destination, 'server');
  return {
    // Writing out the usual namespace does not make it another Application.
    id: `${object.kind} ${object.namespace ?? 'argocd'}/${name}`,
    name: `${object.kind} ${name}`,
    place: { file: object.file },
    origin: { kind: object.kind, name: object.name },
    spec: {
      content,
      settings: {
        ...argoSettings(source, application, content),
        lent,
        isKustomizePlugin: hasKustomizePlugin(view, source),
      },
      namespace,
      sourceIndex: sourceIndexOf(found) || undefined,
    },
    inputs: [...files.values(), ...unread.files],
    destination: cluster && !IN_CLUSTER.test(cluster) ? cluster : undefined,
    deployer: argoDeployer(application),
    gaps: [
      ...applicationGaps(view, object, found.source),
      ...unevaluated([...(unknowns ? unknownParts(inputs, unknowns.pattern) : []), ...unread.opaque]),
      ...leftOut([
        ...(unknowns && name !== written.metadata.name
          ? [
              `The names of ${name} depend on ${unknowns.origin}, so its objects are shown as those of a release ${name}.`,
            ]
          : []),
        ...(unknowns ? describeUnknowns(name, dropped, unknowns) : []),
        ...fixedLenders.map(
          (lender) => `${name}: its values are read from the working tree, not from ${lender.targetRevision}.`,
        ),
        ...elsewhere.map((file) => `${name}: the values in ${file} are not in this repository, and are left out.`),
      ]),
    ],
  };
}

/** Empty where the name depends on a cluster that the repository does not describe. */
export function knownName({ object, qualifier }: Generated): string {
  return qualifier || FROM_GENERATOR.pattern.test(object.name) ? '' : object.name;
}

/** An Application whose name is known is the same deployment whether a file or an ApplicationSet makes it. */
export function generatedDeployment(view: View, generated: Generated, source: AppSource): Deployment {
  const { set, object, hasPlaceholders, qualifier } = generated;
  const deployment = deploymentOf(view, source, hasPlaceholders ? FROM_GENERATOR : undefined, set.name);
  const isNamed = knownName(generated) !== '';
  const isPlaced = !FROM_GENERATOR.pattern.test(deployment.destination ?? '');
  const baseId = `ApplicationSet ${set.namespace ?? 'argocd'}/${set.name} ${object.name} `;
  const name = `ApplicationSet ${set.name}${qualifier && ` (${qualifier})`}`;
  const notes = [
    ...generated.notes,
    ...generated.policies
      .filter((policy) => policy === 'create-only' || policy === 'create-delete')
      .map((policy) => `Its applicationsSync is ${policy}, so Applications that exist keep the settings they have.`),
  ];
  const refusals = generated.refusals.map((reason): Gap => ({
    kind: 'refused',
    message: `Argo CD refuses ApplicationSet ${set.name}, because ${reason}.`,
    remedy: 'Correct its generators or its template.',
  }));
  return {
    ...deployment,
    ...(!isNamed && { id: baseId + qualifier, name }),
    baseId: generated.isOverride ? baseId : undefined,
    origin: { kind: set.kind, name: set.name },
    destination: isPlaced && !qualifier ? deployment.destination : `clusters with ${qualifier || 'unknown names'}`,
    inputs: [...(deployment.inputs ?? []), ...generated.files],
    deployer: generatedDeployer(deployment.deployer, generated),
    gaps: [
      ...leftOut(notes.map((note) => `${set.name}: ${note}`)),
      ...refusals,
      ...applicationSetGaps(view, set),
      ...deployment.gaps,
      ...unevaluated(generated.opaque),
    ],
  };
}

/** `unknowns` describes the placeholders that something else fills in before Argo CD sees the object. */
export function applicationDeployments(view: View, object: GitopsObject, unknowns?: Unknowns): Deployment[] {
  const isSet = object.kind === 'ApplicationSet';
  if (isSet && !unknowns && listAt(object.body, 'spec', 'generators').length > 0) {
    return generatedApplications(view, object).flatMap((generated) =>
      sourcesOf(generated.object)
        .filter(isDeployed)
        .map((source) => generatedDeployment(view, generated, source)),
    );
  }
  return sourcesOf(object)
    .filter(isDeployed)
    .map((source) => deploymentOf(view, source, unknowns ?? (isSet ? FROM_GENERATOR : undefined)));
}
