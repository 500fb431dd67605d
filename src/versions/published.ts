// Which of the published versions a deployer takes for the version or range in a file.
import { highestInHelmRange } from './helm-range.ts';
import { parseHelmVersion } from './helm-version.ts';

/** The program that resolves a version. Kustomize and Terraform leave that to Helm. */
export type Resolver = 'helm' | 'flux' | 'argocd';

/** What `helm --devel` puts in place of a missing version. */
export const ANY_VERSION_OR_PRERELEASE = '>0.0.0-0';

/** Flux needs three parts to see a version. Helm and Argo CD also accept `1` and `1.2`. */
export function isVersionFor(resolver: Resolver, text: string): boolean {
  return parseHelmVersion(text) !== undefined && (resolver !== 'flux' || text.split('.').length > 2);
}

export function highestFor(resolver: Resolver, versions: readonly string[], range: string): string | undefined {
  const readable = versions.filter((version) => isVersionFor(resolver, version));
  return highestInHelmRange(readable, range);
}

/** An exact match, else the highest version in the range. */
export function selectPublished(
  versions: readonly string[],
  wanted = '*',
  resolver: Resolver = 'helm',
): string | undefined {
  if (versions.includes(wanted)) return wanted;
  // Helm would fall back to another build of the same number, which is not the one that the file names.
  const build = parseHelmVersion(wanted) && /\+.*/.exec(wanted)?.[0];
  return highestFor(resolver, build ? versions.filter((version) => version.endsWith(build)) : versions, wanted);
}
