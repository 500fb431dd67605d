// An argument that names a deployment: `web`, `HelmRelease/web` or `HelmRelease/shop/web`.
import { groupBy, truncate, unique } from '../base/collections.ts';
import { attempt, Failure } from '../base/failure.ts';
import { textAt } from '../data/access.ts';
import { graphOf } from '../engines/kustomize/read/graph.ts';
import { directoryTarget, writtenTargets } from '../formats/deployed.ts';
import { resolveArgument, type Named } from '../formats/targets.ts';
import { deploymentsOfDirectory, deploymentsOfFile } from '../gitops/deployments.ts';
import { parseOrEmpty } from '../gitops/flux-sync.ts';
import { isLocal, type Deployment } from '../model/deployment.ts';
import { read, servesAny, type Target } from '../model/format.ts';
import { perView, type Project, type View } from '../project/project.ts';
import { dirname } from '../tree/paths.ts';

/** A path or a wave of that name comes first. */
export function mayNameDeployment(project: Project, view: View, argument: string): boolean {
  return !view.config.waves.some(({ name }) => name === argument) && !view.tree.locate(project.pathOf(argument));
}

export function fullName({ id }: Deployment): string {
  return id.replace(/ \/?/, '/');
}

/** `namespaces` gives those that the deployment may get from what deploys it. */
export function hasName({ id }: Deployment, argument: string, namespaces = (): unknown[] => []): boolean {
  const [, kind = '', namespace, name] = /^(.+) (\S*)\/(\S+)$/.exec(id) ?? [];
  const parts = argument.split('/');
  if (parts.pop() !== name || parts.length > 2) return false;
  const [wantedKind = kind, wanted = namespace] = parts;
  return wantedKind.toLowerCase() === kind.toLowerCase() && (wanted === namespace || namespaces().includes(wanted));
}

export function ambiguousName(argument: string, candidates: readonly string[], remedy: string): Failure {
  return new Failure(`${argument} names several deployments: ${truncate(candidates, 20)}.`, { remedy });
}

/** The namespaces that kustomizations and their deployers put the objects of a file in. */
function namespacesAbove(view: View, file: string): unknown[] {
  const users = new Set(graphOf(view).usersOf(file));
  for (const user of users) for (const next of graphOf(view).usersOf(user.dir)) users.add(next);
  const deployers = [dirname(file), ...[...users].map(({ dir }) => dir)].flatMap((dir) =>
    deploymentsOfDirectory(view, dir),
  );
  return [
    ...[...users].map((user) => textAt(parseOrEmpty(view.tree.text(user.file)), 0, 'namespace')),
    ...deployers.map(({ spec }) => spec.namespace ?? textAt(spec.settings, 'overrides', 'namespace')),
  ];
}

/** Each deployment as it is written, with each target that lists it. */
export const writtenDeployments = perView((view) =>
  writtenTargets([view])
    .filter(({ format }) => !format.isDirectory)
    .flatMap((target) => {
      const listed = attempt(() => read(view, target).deployments());
      const local = deploymentsOfFile(view, target.path).filter(isLocal);
      return unique([...(listed instanceof Failure ? [] : listed), ...local]).map((deployment) => ({
        deployment,
        target,
      }));
    }),
);

function labelOf(deployment: Deployment): string {
  return `${fullName(deployment)} in ${deployment.scope ?? deployment.place.file}`;
}

/** The sources of the only deployment with that name, or none. */
function listingsOf(project: Project, view: View, argument: string) {
  const found = (mayNameDeployment(project, view, argument) ? writtenDeployments(view) : []).filter(({ deployment }) =>
    hasName(deployment, argument, () => namespacesAbove(view, deployment.place.file)),
  );
  const candidates = unique(found.map(({ deployment }) => labelOf(deployment)));
  if (candidates.length > 1) throw ambiguousName(argument, candidates, 'Write KIND/NAMESPACE/NAME, or name its file.');
  const fromGenerator = found.filter(({ deployment }) => deployment.isFromGeneratorFile);
  return fromGenerator.length > 0 ? fromGenerator : found;
}

/** The targets that hold the versions of the named deployment, each with the other deployments that use those versions. */
function holdersOf(project: Project, view: View, argument: string) {
  const contentOf = ({ spec: { content } }: Deployment): string => content.remote?.upstream ?? content.dir;
  return listingsOf(project, view, argument).flatMap(({ deployment, target }) => {
    const upstream = deployment.spec.content.remote?.upstream;
    const own = read(view, target).references.filter(
      ({ remote, owner }) => remote.upstream === upstream && owner === target.path,
    );
    // An ApplicationSet's strings are told apart by their Applications, and a shared one is refused when it is written.
    const name = argument.slice(argument.lastIndexOf('/') + 1);
    if (own.some((reference) => servesAny(reference, [name]))) {
      return { target, upstream, isOwn: true, sharers: [], applications: [name] };
    }
    const sharers = writtenDeployments(view)
      .filter((other) => !upstream || other.target.path === target.path)
      .map((other) => other.deployment)
      .filter((other) => contentOf(other) === contentOf(deployment) && labelOf(other) !== labelOf(deployment));
    const holder: Target = upstream ? target : directoryTarget([view], contentOf(deployment));
    return { target: holder, upstream, isOwn: own.length > 0, sharers, applications: undefined };
  });
}

/** If several targets list a deployment, its version belongs to the target that owns the reference. */
function versionHolders(project: Project, view: View, argument: string) {
  const byUpstream = groupBy(holdersOf(project, view, argument), ({ upstream, target }) => upstream ?? target.path);
  return [...byUpstream.values()].map((holders) => holders.find(({ isOwn }) => isOwn) ?? holders[0]);
}

/** Resolves an argument of a read-only command to a path. A deployment's name gives the target with its version. */
export function pathOfArgument(project: Project, view: View, argument: string): string {
  const holders = versionHolders(project, view, argument);
  return (holders.find(({ upstream }) => upstream) ?? holders[0])?.target.path ?? project.pathOf(argument);
}

/** The targets that list the named deployment in either state, or else the argument's path. */
export function scopesOfArgument(project: Project, views: readonly View[], argument: string): string[] {
  const isName = views.every((view) => mayNameDeployment(project, view, argument));
  const listings = isName ? views.flatMap((view) => listingsOf(project, view, argument)) : [];
  return listings.length > 0 ? unique(listings.map(({ target }) => target.path)) : [project.pathOf(argument)];
}

/** Resolves an argument of a command that changes versions. Naming a deployment must not move any other deployment. */
export function targetsToChange(project: Project, view: View, argument: string, options = {}): Named[] {
  const holders = versionHolders(project, view, argument);
  if (holders.length === 0) return resolveArgument(project, view, argument, options);
  return holders.map(({ target, upstream, sharers, applications }) => {
    if (sharers.length === 0) return { target, onlyUpstream: upstream, applications };
    const others = truncate(unique(sharers.map(fullName)));
    throw new Failure(`A change to ${argument} in ${target.path} would also move ${others}.`, {
      remedy: `Name ${target.path} to move them together, or give ${argument} a file of its own.`,
    });
  });
}
