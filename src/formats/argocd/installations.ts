// What an Application installs from upstream.
import { attempt, Failure } from '../../base/failure.ts';
import { locateInRepository } from '../../gitops/documents.ts';
import { unknownsCaveat, withoutUnknowns, type Unknowns } from '../../gitops/unknowns.ts';
import { BuildFailure } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { join } from '../../tree/paths.ts';
import { looksFloating } from '../../versions/version.ts';
import { at, isMapping, listAt, mappingAt, parseLoose, textAt, textsAt, type Mapping } from '../../yaml/data.ts';
import { parseTyped } from '../../yaml/typed.ts';
import type { Installation } from '../releases.ts';
import { isOwnSource, remoteOfSource, sourcesOf, unknownSource, type SourceAt } from './sources.ts';

const FROM_GENERATOR: Unknowns = { pattern: /\{\{/, origin: 'a generator' };

function knownSettings(
  name: string,
  source: Mapping,
  unknowns: Unknowns | undefined,
): Pick<Installation, 'source' | 'caveats'> {
  if (!unknowns) return { source, caveats: [] };
  const { values, ...helm } = mappingAt(source, 'helm');
  const hasUnknowns = typeof values === 'string' && unknowns.pattern.test(values) && !helm.valuesObject;
  const parsed = hasUnknowns ? attempt(() => parseTyped(values, name, 'kustomize')[0]) : undefined;
  const valuesObject = isMapping(parsed) && !(parsed instanceof Failure) ? parsed : undefined;
  const dropped: string[] = [];
  const known = withoutUnknowns(
    valuesObject ? { ...source, helm: { ...helm, valuesObject } } : source,
    unknowns.pattern,
    dropped,
  );
  return { source: mappingAt(known), caveats: unknownsCaveat(name, dropped, unknowns) };
}

/** The files of this repository that `$name/path` stands for, by that spelling. */
export function sharedFiles(view: View, { source, spec }: Pick<SourceAt, 'source' | 'spec'>): Map<string, string> {
  const own = listAt(spec, 'sources')
    .filter(isMapping)
    .filter((one) => one.ref && isOwnSource(view, { source: one, spec }));
  return new Map(
    textsAt(source, 'helm', 'valueFiles').flatMap((name): [string, string][] => {
      const [, ref, path = ''] = /^\$([^/]+)\/(.*)$/.exec(name) ?? [];
      const file = own.some((one) => one.ref === ref) ? locateInRepository(view, path)?.path : undefined;
      return file ? [[name, file]] : [];
    }),
  );
}

function installationOf(
  view: View,
  document: unknown,
  found: SourceAt,
  typed: Mapping,
  unknowns: Unknowns | undefined,
): Installation {
  const { source, spec, holder } = found;
  const written = textAt(document, ...holder, 'metadata', 'name') ?? '';
  const known = (text: string | undefined) => (text && !unknowns?.pattern.test(text) ? text : undefined);
  const name = known(written) ?? known(textAt(document, 'metadata', 'name')) ?? 'release';
  const unknownKey = ['repoURL', 'chart', 'path', 'targetRevision'].find((key) =>
    unknowns?.pattern.test(textAt(source, key) ?? ''),
  );
  const shared = sharedFiles(view, found);
  const lenders = listAt(spec, 'sources').flatMap((one) => {
    const revision = textAt(one, 'targetRevision');
    const lends = [...shared.keys()].some((file) => file.startsWith(`$${textAt(one, 'ref')}/`));
    return lends && revision && !looksFloating(revision) ? [revision] : [];
  });
  const { source: settings, caveats } = knownSettings(name, typed, unknowns);
  const elsewhere = textsAt(settings, 'helm', 'valueFiles').filter(
    (file) => (file.startsWith('$') && !shared.has(file)) || file.includes('://'),
  );
  const valueFiles = textsAt(settings, 'helm', 'valueFiles').filter((file) => !elsewhere.includes(file));
  return {
    name,
    remote: unknownKey
      ? unknownSource(source, SKIP.filledIn(unknownKey, unknowns?.origin ?? ''))
      : remoteOfSource(source),
    source: elsewhere.length > 0 ? { ...settings, helm: { ...mappingAt(settings, 'helm'), valueFiles } } : settings,
    application: {
      metadata: { name },
      spec: { project: spec.project, destination: { namespace: known(textAt(spec, 'destination', 'namespace')) } },
    },
    serverSide: textsAt(spec, 'syncPolicy', 'syncOptions').some((option) =>
      /^(ServerSideApply|Replace)=true$/.test(option),
    ),
    caveats: [
      ...(name === written || !unknowns
        ? []
        : [
            `The names of ${name} depend on ${unknowns.origin}, so its objects are shown as those of a release ${name}.`,
          ]),
      ...caveats,
      ...lenders.map((revision) => `${name}: its values are read from the working tree, not from ${revision}.`),
      ...elsewhere.map((file) => `${name}: the values in ${file} are not in this repository, and are left out.`),
    ],
    depends: [...shared.values()].map((file) => view.tree.read(file)?.toString()),
    async findShared(spelled) {
      const file = shared.get(spelled);
      const bytes = file && view.tree.read(file);
      return bytes ? { path: join('shared', file.replace(/^(\.\.\/)+/, '')), bytes } : undefined;
    },
  };
}

/** The installations of every Application in `text`. */
export function installationsIn(view: View, text: string, file: string, unknowns?: Unknowns): Installation[] {
  const parsed = attempt(() => ({ loose: parseLoose(text, file), typed: parseTyped(text, file) }));
  if (parsed instanceof Failure) throw new BuildFailure(`${file}: ${parsed.message}`);
  return parsed.loose.flatMap((document, index) => {
    const own = unknowns ?? (at(document, 'kind') === 'ApplicationSet' ? FROM_GENERATOR : undefined);
    const typed = sourcesOf(parsed.typed[index]);
    return sourcesOf(document).flatMap((found, position) => {
      // A source with only a `ref` lends files, and a patch is rendered with the kustomization that applies it.
      const installs =
        found.source.repoURL &&
        !isOwnSource(view, found) &&
        (found.source.chart || found.source.path || !found.source.ref);
      return installs ? [installationOf(view, document, found, typed[position]?.source ?? found.source, own)] : [];
    });
  });
}
