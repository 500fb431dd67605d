// Which tag and which layer of a repository in a registry each deployer takes.
import { listAt, textAt } from '../../data/access.ts';
import { isHelmRange, isStrictVersion } from '../../versions/helm-range.ts';
import {
  ANY_VERSION_OR_PRERELEASE,
  highestFor,
  isVersionFor,
  selectPublished,
  type Resolver,
} from '../../versions/select.ts';
import { isDigest } from '../../versions/version.ts';

export const CHART_LAYER = 'application/vnd.cncf.helm.chart.content.v1.tar+gzip';
/** Charts that were pushed by Helm before 3.7 have this type. */
const LEGACY_CHART_LAYER = 'application/tar+gzip';

export interface Artifact {
  /** `host/path`, with or without `oci://`. */
  repository: string;
  /** A tag, a range or a digest. */
  version: string | undefined;
  isChart: boolean;
  /** A directory inside the artifact. Charts have none. */
  path?: string | undefined;
  /** Helm, if absent. */
  resolver?: Resolver;
  /** What `version` is, where the file has separate fields for tags and ranges. Otherwise its text decides. */
  field?: 'tag' | 'range';
  /** Helm's `--devel`. */
  devel?: boolean;
  /** The media type of the layer to take. */
  layerType?: string | undefined;
  /** Whether the lock has to tell this layer from another of the same artifact. */
  isLockedByLayer?: boolean;
}

function isTag({ field, isChart, resolver = 'helm' }: Artifact, version: string): boolean {
  if (field) return field === 'tag';
  return isVersionFor(resolver, version) || (!isChart && !isHelmRange(version));
}

/** The tag or digest to pull. `listVersions` gives the tags with `+` for `_`, and is called only for a range. */
export async function selectTag(
  artifact: Artifact,
  listVersions: () => Promise<string[]>,
): Promise<string | undefined> {
  const { version, resolver = 'helm', isChart, devel, layerType } = artifact;
  if (version && (isDigest(version) || isTag(artifact, version))) return version;
  const range = version || (devel ? ANY_VERSION_OR_PRERELEASE : '*');
  const versions = await listVersions();
  if (resolver === 'argocd') return selectPublished(versions, range, resolver);
  // Helm's registry client, which Flux also uses for charts, skips tags such as v1.2.3.
  if (isChart) return highestFor(resolver, versions.filter(isStrictVersion), range);
  // An OCIRepository reads `_` as `+` only if it selects a chart's layer.
  return highestFor(
    resolver,
    layerType === CHART_LAYER ? versions : versions.filter((version) => !version.includes('+')),
    range,
  );
}

/** The digest of the layer that holds the content. */
export function selectLayer({ isChart, resolver, layerType }: Artifact, manifest: unknown): string | undefined {
  const layers = listAt(manifest, 'layers');
  const ofType = (type: string): unknown => layers.find((layer) => textAt(layer, 'mediaType') === type);
  if (layerType) return textAt(ofType(layerType), 'digest');
  if (isChart) return textAt(ofType(CHART_LAYER) ?? ofType(LEGACY_CHART_LAYER), 'digest');
  return textAt(resolver === 'flux' ? layers[0] : (ofType(CHART_LAYER) ?? layers[0]), 'digest');
}
