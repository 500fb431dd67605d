// Which images an addon has, and which `images` entries repeat its version.
import { escapeRegExp, groupBy } from '../../../base/collections.ts';
import { asFailure } from '../../../base/failure.ts';
import { isImage } from '../../../engines/kustomize/read/fields.ts';
import { textOf } from '../../../engines/kustomize/read/file.ts';
import { referencesIn, type Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { splitImage } from '../../../kube/pods.ts';
import type { Reference } from '../../../model/format.ts';
import type { Fetcher } from '../../../project/fetcher.ts';
import type { View } from '../../../project/project.ts';
import type { Remote } from '../../../sources/remote.ts';
import { Tree } from '../../../tree/tree.ts';
import { copiesOf } from '../../../upstream/vendor.ts';
import { bareVersion, isCommit, isShortCommit, parseVersion, respell } from '../../../versions/version.ts';
import { isUnset } from '../envsubst/template.ts';

/** What a reference points at. A reference to a tagged commit has both. */
export interface Revision {
  /** The version without its prefix. Undefined for a branch or an untagged commit. */
  version: string | undefined;
  /** Set only where the reference is written as a commit. */
  commit: string | undefined;
}

/** A prefix with a digit may be a version or a date, which a new commit would not share. */
const COMMIT_TAG = /^((?:[a-z]+[-_.])*)([\da-f]{7,64})$/;

export function commitIn(ref: string | undefined): string | undefined {
  return isCommit(ref) || isShortCommit(ref ?? '') ? ref : undefined;
}

/** Whether the tag is the commit, in full or abbreviated, after a prefix such as `sha-`. */
export function repeatsCommit(tag: string | undefined, commit: string | undefined): boolean {
  const hash = COMMIT_TAG.exec(tag ?? '')?.[2];
  return Boolean(hash && commit && (commit.startsWith(hash) || hash.startsWith(commit)));
}

export function mentionsCommit(tag: string, commit: string | undefined): boolean {
  return commit !== undefined && tag.includes(commit.slice(0, 7));
}

/** The tag for `revision`, spelled like `model`. Undefined if the revision has nothing to spell that way. */
export function tagAt({ version, commit }: Revision, model: string): string | undefined {
  const [, prefix = '', hash] = COMMIT_TAG.exec(model) ?? [];
  if (!hash) return version && respell(version, model);
  return commit && commit.length >= hash.length ? prefix + commit.slice(0, hash.length) : undefined;
}

export interface Context {
  view: View;
  fetcher: Fetcher;
}

/** The images of an addon at one version. */
export interface AddonImages extends Revision {
  upstream: string;
  addon: string;

  /** The tags under which upstream's files name the image; undefined if they do not name it. */
  tagsOf(name: string): string[] | undefined;
}

export interface Upgrade {
  from: AddonImages;
  to: AddonImages;
}

/** A reference, read at its own version or at another. */
export interface ReferenceAt {
  reference: Reference;
  remote: Remote;
  release: string | undefined;
}

export function imageEntriesIn(scope: readonly Kustomization[]): unknown[] {
  return scope.flatMap(({ steps }) => steps.filter(isImage)).map(({ value }) => value);
}

export function imageName(image: unknown): string {
  return splitImage(textOf(image, 'name') ?? '').name;
}

export function tagNumber(image: unknown): string | undefined {
  return parseVersion(textOf(image, 'newTag'))?.bare;
}

async function upstreamText({ view, fetcher }: Context, { reference, remote }: ReferenceAt): Promise<string> {
  const readAll = (tree: Tree, files: readonly string[]): string => files.map((file) => tree.read(file)).join('\n');
  const vendored = view.lock.get(remote)?.vendored;
  const copy = remote === reference.remote ? reference.vendored : vendored && copiesOf(view.tree, vendored)[0];
  if (copy) return readAll(view.tree, view.tree.walk(copy));
  try {
    const snapshot = await fetcher.built(remote, view.lock);
    const { files } = reference.inspect(snapshot, remote);
    snapshot.tree.prefetch(files);
    return readAll(snapshot.tree, files);
  } catch (error) {
    if (asFailure(error).isMissing) return '';
    throw error;
  }
}

function tagsIn(text: string, name: string, isChart: boolean): string[] | undefined {
  // Charts often keep the registry in a value of its own.
  const wanted = escapeRegExp(isChart ? name.replace(/^[^/]*[.:][^/]*\//, '') : name);
  const lead = String.raw`(?:image|newName|repository)"?: *["']?${isChart ? String.raw`(?:\S*/)?` : ''}`;
  const matches = [...text.matchAll(new RegExp(String.raw`${lead}${wanted}(?::([\w.-]+))?(?=[\s"'@,}]|$)`, 'g'))];
  return matches.length > 0 ? matches.flatMap((match) => match[1] ?? []) : undefined;
}

/** Fetches the upstream only if a kustomization in `scope` has an `images` entry. */
export async function readImages(
  context: Context,
  scope: readonly Kustomization[],
  uses: readonly ReferenceAt[],
): Promise<AddonImages | undefined> {
  const [first] = uses;
  if (!first) return undefined;
  const images = imageEntriesIn(scope);
  const text = images.length > 0 ? (await Promise.all(uses.map((use) => upstreamText(context, use)))).join('\n') : '';
  const tagsOf = (name: string, depth = 0): string[] | undefined => {
    const renamed = images.find((image) => textOf(image, 'newName') === name && textOf(image, 'name') !== name);
    const direct = tagsIn(text, name, first.remote.kind === 'chart');
    return direct ?? (renamed && depth < images.length ? tagsOf(imageName(renamed), depth + 1) : undefined);
  };
  const version = uses
    .map(({ release }) => parseVersion(release))
    .find((parsed) => parsed && !parsed.family.startsWith('release'))?.bare;
  const commit = uses.map(({ remote }) => commitIn(remote.version)).find(Boolean);
  return { upstream: first.remote.upstream, addon: first.remote.addon, version, commit, tagsOf };
}

export function currentImages(
  context: Context,
  scope: readonly Kustomization[],
  references: readonly Reference[],
): Promise<AddonImages | undefined> {
  const { lock } = context.view;
  const uses = references.map((reference) => ({
    reference,
    remote: reference.remote,
    release: lock.releaseOf(reference.remote),
  }));
  return readImages(context, scope, uses);
}

/** The addons whose version may be repeated by an `images` entry of these kustomizations. */
export async function addonsWithTags(context: Context, scope: readonly Kustomization[]): Promise<AddonImages[]> {
  const tags = new Set(imageEntriesIn(scope).flatMap((image) => tagNumber(image) ?? []));
  const candidates = referencesIn(scope).filter(
    ({ remote }) =>
      tags.has(bareVersion(context.view.lock.releaseOf(remote) ?? '')) ||
      imageEntriesIn(scope).some((image) => repeatsCommit(textOf(image, 'newTag'), commitIn(remote.version))),
  );
  const groups = groupBy(candidates, ({ remote }) => `${remote.upstream} ${remote.version}`);
  const addons = await Promise.all([...groups.values()].map((group) => currentImages(context, scope, group)));
  return addons.filter((addon) => addon !== undefined);
}

export function repeatsVersion(image: unknown, addon: AddonImages, next?: AddonImages): boolean {
  const tag = tagNumber(image);
  if (textOf(image, 'digest')) return false;
  // Unlike a version number, a hash does not match by chance, so the image's name need not be known.
  if (repeatsCommit(textOf(image, 'newTag'), addon.commit)) return true;
  if (!tag) return false;
  const upstreamTags = addon.tagsOf(imageName(image));
  if (addon.version) return tag === addon.version && (upstreamTags !== undefined || isUnset(tag));
  // A branch has no version. If upstream tags this image with the next version, the current tag is taken as a version.
  const carriesVersion = next?.tagsOf(imageName(image))?.some((tag) => bareVersion(tag) === next.version);
  return Boolean(carriesVersion && upstreamTags?.some((upstreamTag) => bareVersion(upstreamTag) === tag));
}

export function imageOwnerOf(addons: readonly AddonImages[], next?: AddonImages): ImageOwner {
  return (image) =>
    addons.find((addon) => repeatsVersion(image, addon, addon.upstream === next?.upstream ? next : undefined))
      ?.upstream;
}

/** The upstream whose version an `images` entry repeats. That takes a fetch to learn, so a split records it. */
export type ImageOwner = (image: unknown) => string | undefined;
