import { attempt, Failure } from '../../base/failure.ts';
import { isMapping, listAt, mappingAt, textAt, textsAt } from '../../data/access.ts';
import { holdsText } from '../../data/unknown.ts';
import { splitValuesFile } from '../../engines/argocd/value-files.ts';
import {
  leftOut,
  unevaluated,
  type ArgoSettings,
  type Deployment,
  type DeploymentSpec,
} from '../../model/deployment.ts';
import type { View } from '../../project/project.ts';
import { argoGitRemote } from '../../sources/git/revision.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { sha256 } from '../../system/cache.ts';
import { join } from '../../tree/paths.ts';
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
  const found = textsAt(source, 'helm', 'valueFiles').map((name): UnreadValues => {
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

/** The files of this repository that a source names as `$ref/path`, by that spelling. */
function lentFiles(view: View, { source, application }: AppSource): Map<string, string> {
  const own = application.spec.sources.filter(
    (source) => source.ref && isOwnSource(view, { source: source, application }),
  );
  return new Map(
    textsAt(source, 'helm', 'valueFiles').flatMap((name): [string, string][] => {
      const { ref, path } = splitValuesFile(name);
      const file = own.some((one) => one.ref === ref) ? locateInRepository(view, path)?.path : undefined;
      return file ? [[name, file]] : [];
    }),
  );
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
  found: AppSource,
  unknowns: Unknowns | undefined,
  release = found.object.name,
): Deployment {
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
  const lent = new Map(
    [...lentFiles(view, found)].map(([spelled, file]) => [
      spelled,
      { path: join('shared', file.replace(/^(\.\.\/)+/, '')), bytes: view.tree.read(file) ?? Buffer.alloc(0) },
    ]),
  );
  const named = textsAt(settings, 'helm', 'valueFiles');
  const elsewhere = named.filter((file) => (splitValuesFile(file).ref && !lent.has(file)) || file.includes('://'));
  const valueFiles = named.filter((file) => !elsewhere.includes(file));
  const source = elsewhere[0] ? { ...settings, helm: { ...mappingAt(settings, 'helm'), valueFiles } } : settings;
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
    },
    inputs: [...lentFiles(view, found).values(), ...unread.files],
    destination: cluster && !IN_CLUSTER.test(cluster) ? cluster : undefined,
    deployer: argoDeployer(application),
    gaps: [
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

/** An Application whose name is known is the same deployment whether a file or an ApplicationSet makes it. */
export function generatedDeployment(view: View, generated: Generated, source: AppSource): Deployment {
  const { set, object, hasPlaceholders, qualifier } = generated;
  const deployment = deploymentOf(view, source, hasPlaceholders ? FROM_GENERATOR : undefined, set.name);
  const isNamed = !FROM_GENERATOR.pattern.test(object.name) && object.name !== '' && !qualifier;
  const isPlaced = !FROM_GENERATOR.pattern.test(deployment.destination ?? '');
  const baseId = `ApplicationSet ${set.namespace ?? 'argocd'}/${set.name} ${object.name} `;
  const name = `ApplicationSet ${set.name}${qualifier && ` (${qualifier})`}`;
  const notes = [
    ...generated.notes,
    ...(textAt(set.body, 'spec', 'syncPolicy', 'applicationsSync') === 'create-only'
      ? ['Its applicationsSync is create-only, so Applications that exist keep the settings they have.']
      : []),
  ];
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
