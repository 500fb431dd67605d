// The limits of an AppProject, after Argo CD's pkg/apis/application/v1alpha1/app_project_types.go.
import picomatch from 'picomatch';
import { groupBy } from '../../base/collections.ts';
import { at, listAt, textAt, textsAt } from '../../data/access.ts';
import { isFilledInLater } from '../../data/unknown.ts';
import { warningOn, type Finding } from '../../kube/finding.ts';
import { describeObjects, typeOf } from '../../kube/identity.ts';
import { arrivals, type Comparison, type Deployed, type Rule } from '../compare/comparison.ts';

function matches(pattern = '', text = ''): boolean {
  if (pattern === '*' || pattern === text || isFilledInLater(pattern + text)) return true;
  return pattern !== '' && picomatch.isMatch(text, pattern, { bash: true, dot: true });
}

/** Some pattern must allow the text, and none that starts with `!` may deny it. */
function permits(patterns: readonly string[], text: string): boolean {
  const denies = (pattern: string) => pattern.startsWith('!') && matches(pattern.slice(1), text);
  return !patterns.some(denies) && patterns.some((pattern) => pattern.startsWith('!') || matches(pattern, text));
}

function namespaceRefusal(spec: unknown, namespace: string | undefined): string | undefined {
  const patterns = listAt(spec, 'destinations').map((destination) => textAt(destination, 'namespace') ?? '');
  return !namespace || permits(patterns, namespace) ? undefined : `the namespace ${namespace}`;
}

function objectRefusal(spec: unknown, { id }: Deployed, { clusterScoped }: Comparison): string | undefined {
  const isListed = (list: string): boolean =>
    listAt(spec, list).some(
      (entry) =>
        matches(textAt(entry, 'group'), id.group) &&
        matches(textAt(entry, 'kind'), id.kind) &&
        matches(textAt(entry, 'name') ?? '*', id.name),
    );
  const scope = clusterScoped.has(typeOf(id)) ? 'cluster' : 'namespace';
  const allowsAll = scope === 'namespace' && !at(spec, 'namespaceResourceWhitelist');
  const isAllowed = (allowsAll || isListed(`${scope}ResourceWhitelist`)) && !isListed(`${scope}ResourceBlacklist`);
  return isAllowed ? namespaceRefusal(spec, id.namespace) : `the kind ${id.kind}`;
}

function applicationRefusal(spec: unknown, { body }: Deployed): string | undefined {
  const bare = (url: string): string => url.toLowerCase().replace(/^(!?)oci:\/\/|(\.git)?\/*$/g, '$1');
  const urls = [at(body, 'spec', 'source'), ...listAt(body, 'spec', 'sources')].flatMap(
    (source) => textAt(source, 'repoURL') ?? [],
  );
  const refused = urls.find((url) => !permits(textsAt(spec, 'sourceRepos').map(bare), bare(url)));
  return refused
    ? `the repository ${refused}`
    : namespaceRefusal(spec, textAt(body, 'spec', 'destination', 'namespace'));
}

const isApplication = ({ id }: Deployed): boolean => typeOf(id) === 'argoproj.io/Application';

/** The projects whose limits the change may run into. The default one permits everything until someone writes it. */
export function projectsAtStake(comparison: Comparison): string[] {
  const moves = ({ before, after }: { before?: Deployed; after: Deployed }): boolean =>
    !before || before.deployer.project !== after.deployer.project;
  return [
    ...[...comparison.added.map((after) => ({ after })), ...comparison.kept]
      .filter(moves)
      .map(({ after }) => after.deployer.project),
    ...arrivals(comparison).map(({ after }) =>
      isApplication(after) ? textAt(after.body, 'spec', 'project') : undefined,
    ),
    ...comparison.changed.map(({ after }) => (after.id.kind === 'AppProject' ? after.id.name : undefined)),
  ].flatMap((name) => (name && name !== 'default' ? name : []));
}

export const appProject: Rule = (comparison) => {
  const { before, after, added, kept, cluster } = comparison;
  const neighbours = cluster?.neighbours ?? [];
  const projectsIn = (objects: readonly Deployed[]) =>
    groupBy(
      [...objects, ...neighbours].filter(({ id }) => typeOf(id) === 'argoproj.io/AppProject'),
      ({ id }) => id.name,
    );
  const [old, next] = [projectsIn(before), projectsIn(after)];
  if (next.size === 0) return [];
  // If several copies of an AppProject may apply, an object is reported only if all of them refuse it.
  const refusalsOf = (object: Deployed, projects: typeof next) => {
    const under = (project: string | undefined, refusal: (spec: unknown) => string | undefined) => {
      const all = (projects.get(project ?? '') ?? []).map(({ body }) => refusal(body.spec));
      return all[0] && all.every(Boolean) ? [`AppProject ${project} does not permit ${all[0]}`] : [];
    };
    const own = isApplication(object) ? textAt(object.body, 'spec', 'project') : undefined;
    return [
      ...under(object.deployer.project, (spec) => objectRefusal(spec, object, comparison)),
      ...under(own, (spec) => applicationRefusal(spec, object)),
    ];
  };
  const others = neighbours
    .filter(({ presence }) => presence !== 'unused')
    .map((object) => ({ before: object, after: object }));
  const refused = [...added.map((object) => ({ before: undefined, after: object })), ...kept, ...others].flatMap(
    (pair) => {
      const known = pair.before ? refusalsOf(pair.before, old) : [];
      return refusalsOf(pair.after, next).flatMap((why) => (known.includes(why) ? [] : [{ why, id: pair.after.id }]));
    },
  );
  return [...groupBy(refused, ({ why }) => why)].map(([why, objects]): Finding => ({
    ...warningOn(objects[0].id, 'app-project', '', 'Widen the AppProject first, or leave this out.'),
    message: `${why}, so Argo CD refuses to sync ${describeObjects(objects, 3)}.`,
  }));
};
