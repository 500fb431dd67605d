// An upgrade whose images disagree with the release that was asked for.
import { groupBy, uniqueBy } from '../base/collections.ts';
import type { Manifest } from '../kube/deployer.ts';
import { warningOn, type Finding } from '../kube/finding.ts';
import { parseImage } from '../kube/images.ts';
import { splitImage } from '../kube/pods.ts';
import type { Sides, Step, VersionMove } from '../report/compare/comparison.ts';
import { isDowngrade, parseVersion, type Version } from '../versions/version.ts';
import { imageUses } from './images.ts';

/** Any other suffix, such as `-alpine` or `-debian-12-r3`, names a variant. */
const isCandidate = (version?: Version): boolean => /^[.-]?(rc|alpha|beta|pre)(?![a-z])/i.test(version?.suffix ?? '');
const numbersOf = (tag: string): string | undefined => parseVersion(tag)?.numbers.join('.');

function taggedIn(manifests: readonly Manifest[]) {
  return imageUses(manifests).flatMap((use) => {
    const { name, tag = '' } = splitImage(use.image);
    const version = parseVersion(tag);
    return version ? [{ ...use, name, tag, version, repository: parseImage(use.image).repository }] : [];
  });
}

/** Says how an image's new tag is at odds with the addon's version change. `old` are the image's previous tags. */
function disagreement(tag: string, version: Version, old: readonly string[], steps: readonly Step[]) {
  const isStable = (other: string): boolean => !isCandidate(parseVersion(other));
  if (isCandidate(version) && old.every(isStable) && steps.every(({ to }) => isStable(to))) return 'a pre-release';
  // The last patch of one release line often has a newer patch of a helper image than the first of the next.
  const lineOf = (other: string) => parseVersion(other)?.numbers.slice(0, 2).join();
  const isOlder = (other: string): boolean => isDowngrade(other, tag) && lineOf(other) !== lineOf(tag);
  if (old.every(isOlder)) return `a step back from ${old[0]}`;
  // An image whose tag matched the old release's number is taken to be the application's own image.
  const own = steps.find(({ from, isApplication }) => isApplication && old.map(numbersOf).includes(numbersOf(from)));
  const isReleased = steps.some(({ to }) => numbersOf(to) === numbersOf(tag));
  return own && !isReleased ? `although the release is ${own.to}` : undefined;
}

export function imageVersionFindings({ before, after }: Sides, versions: readonly VersionMove[]): Finding[] {
  const steps = versions.flatMap((move) => move.steps ?? []);
  if (steps.length === 0 || steps.some(({ from, to }) => isDowngrade(from, to))) return [];
  const earlier = groupBy(taggedIn(before), ({ repository }) => repository);
  return uniqueBy(taggedIn(after), ({ name, tag }) => `${name}:${tag}`).flatMap((use) => {
    const { object, name, tag, version, repository } = use;
    const uses = earlier.get(repository) ?? [];
    const old = uses.map((was) => was.tag);
    const how = old.length > 0 && !old.includes(tag) && disagreement(tag, version, old, steps);
    if (!how) return [];
    const isSecret = [use, ...uses].some((each) => each.isSensitive);
    const what = isSecret ? 'gets an image that disagrees with the release' : `gets ${name}:${tag}, ${how}`;
    const remedy = "Check upstream's release for a mistake. Take a later release, or set the tag yourself.";
    return [warningOn(object, 'image-tag', what, remedy, 'image')];
  });
}
