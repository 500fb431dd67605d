import { unique } from '../base/collections.ts';
import { Failure } from '../base/failure.ts';
import { at, listAt, textAt, type Mapping } from '../data/access.ts';
import type { LiveCluster } from './live-cluster.ts';

export interface CrdVersion {
  name: string;
  isServed: boolean;
  isStorage: boolean;
  schema: unknown;
}

/** Also reads v1beta1, which can have one version and one schema for all. */
export function crdVersions(crd: Mapping): CrdVersion[] {
  const listed = listAt(crd, 'spec', 'versions');
  const versions = listed.length > 0 ? listed : [{ name: at(crd, 'spec', 'version'), served: true, storage: true }];
  return versions.map((version) => ({
    name: textAt(version, 'name') ?? '',
    isServed: at(version, 'served') === true,
    isStorage: at(version, 'storage') === true,
    schema: at(version, 'schema', 'openAPIV3Schema') ?? at(crd, 'spec', 'validation', 'openAPIV3Schema'),
  }));
}

/** The type of the objects that a CRD defines, as `typeOf` spells it. */
export function definedType(crd: Mapping): string {
  return `${textAt(crd, 'spec', 'group')}/${textAt(crd, 'spec', 'names', 'kind')}`;
}

/** The version in which the old CRD's objects are stored, if the new CRD lacks it. */
export function droppedStorageVersion(old: Mapping, next: Mapping): string | undefined {
  const storage =
    old.kind === 'CustomResourceDefinition' ? crdVersions(old).find(({ isStorage }) => isStorage) : undefined;
  return crdVersions(next).some(({ name }) => name === storage?.name) ? undefined : storage?.name;
}

/** The versions that the new CRD lacks, of those that the old manifest or the cluster shows its objects to be stored in. */
export function droppedStoredVersions(
  old: Mapping | undefined,
  next: Mapping,
  live: LiveCluster | undefined,
): string[] {
  if (next.kind !== 'CustomResourceDefinition') return [];
  const byName = live?.storedVersions();
  const stored = byName instanceof Failure ? [] : (byName?.get(textAt(next, 'metadata', 'name') ?? '') ?? []);
  const dropped = stored.filter((version) => !crdVersions(next).some(({ name }) => name === version));
  return unique([...dropped, (old && droppedStorageVersion(old, next)) ?? []].flat());
}
