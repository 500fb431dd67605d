// Finds the string that a generated Application takes its version from, by expanding its ApplicationSet with marks.
import { mappingAt, type KeyPath } from '../../data/access.ts';
import { mergePatch } from '../../data/patch.ts';
import { generatedApplications, type Generated } from '../../gitops/argocd/generators/applications.ts';
import { sourcesOf, type AppSource } from '../../gitops/argocd/sources.ts';
import type { GitopsObject } from '../../gitops/read/objects.ts';
import type { View } from '../../project/project.ts';
import { Marker, withoutMarks, type Holder } from '../../trace/marks.ts';

export interface Traced {
  generated: Generated;
  source: AppSource;
  holder?: Holder | undefined;
}

/** These decide which Applications there are, and hold no version. */
const UNMARKED = new Set<unknown>(['selector', 'mergeKeys', 'files', 'directories', 'helm']);

/** The keys inside a generator's parameters are the user's own, so none of them is special. */
function isUnmarked(path: KeyPath): boolean {
  return UNMARKED.has(path.at(-1)) && !path.includes('elements') && !path.includes('values');
}

/** Every source of every Application of the set. If `set` is a kustomize patch, `base` is the set that it patches. */
export function traceVersions(view: View, set: GitopsObject, base?: GitopsObject): Traced[] {
  const whole = (body: unknown) => ({ ...set, body: mappingAt(base ? mergePatch(base.body, body) : body) });
  const sourcesIn = (all: readonly Generated[]) =>
    all.flatMap((generated) => sourcesOf(generated.object).map((source) => ({ generated, source })));
  const keyOf = ({ generated, source }: Traced): string =>
    withoutMarks([generated.object.name, generated.qualifier, source.path].join('\n'));
  const versionOf = ({ source }: Traced) => source.source.targetRevision;

  const plain = sourcesIn(generatedApplications(view, whole(set.body)));
  const marker = new Marker(plain.flatMap((app) => versionOf(app) ?? []).filter((version) => !version.includes('{{')));
  const markedSet = whole(marker.markData(set.body, set.file, set.path, isUnmarked));
  const marked = generatedApplications(view, markedSet, (content, file) => marker.markData(content, file, [0]));
  const arrived = new Map(sourcesIn(marked).map((app) => [keyOf(app), versionOf(app)]));
  return plain.map((app) => ({ ...app, holder: marker.holderOf(arrived.get(keyOf(app)), versionOf(app)) }));
}
