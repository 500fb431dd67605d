import type { KeyPath, Mapping } from '../../data/access.ts';
import type { HelmSettings } from '../../model/deployment.ts';
import type { View } from '../../project/project.ts';
import { chartRemote } from '../../sources/helm/remote.ts';
import { unsupportedRemote, type Remote } from '../../sources/remote.ts';
import { SKIP, type SkipReason } from '../../sources/skip-reasons.ts';
import { basename, dirname } from '../../tree/paths.ts';
import type { UpgradeFlags } from '../helm-upgrade.ts';

/** One object of a file, or a whole fleet.yaml. */
export interface Resource {
  file: string;
  /** The API group and the kind, such as `helm.cattle.io/HelmChart`. */
  type: string;
  name: string;
  namespace: string | undefined;
  body: Mapping;
  /** The same with every scalar as text, so that the version `1.10` is not read as 1.1. */
  source: Mapping;
  /** Where it is in the file, starting with the number of its document. */
  path: KeyPath;
}

export interface Release extends UpgradeFlags {
  name: string;
  namespace: string | undefined;
  values: (string | Mapping)[];
  parameters?: HelmSettings['parameters'];
  /** The fields that give further values, which the repository does not hold. */
  unread: Mapping;
  inputs?: string[];
  /** The clusters that get it, where one file describes several. */
  destination?: string | undefined;
}

/** An addon that a resource installs. */
export interface Addon {
  remote: Remote;
  /** The path of its version in the resource, whether or not that is written. */
  field: KeyPath;
  release?: () => Release;
}

/** `neighbours` gives the other resources that the same cluster may get. */
export type Reader = (resource: Resource, view: View, neighbours: () => readonly Resource[]) => Addon[];

/** An addon that is listed with its version, and cannot be fetched. */
export function listedOnly(name: string, version: string | undefined, reason: SkipReason): Remote {
  const { upstream, addon } = unsupportedRemote(name, reason);
  return { ...unsupportedRemote(version ? `${name}@${version}` : name, reason, addon), upstream, version };
}

/** The chart that `helm install CHART --repo REPOSITORY --version VERSION` takes. */
export function chartAt(repository: string | undefined, chart: string, version: string | undefined): Remote {
  const address = repository ? `${repository}/${chart}` : chart;
  if (/\$\{|\{\{/.test(address + version)) return listedOnly(address, version, SKIP.inTemplate);
  if (chart.startsWith('oci://')) {
    const [name = '', tag] = basename(chart).split(/[:@](.*)/);
    return tag
      ? listedOnly(`${dirname(chart)}/${name}`, tag, SKIP.filledIn('version', 'the address of its chart'))
      : chartRemote(dirname(chart), name, version);
  }
  if (chart.includes('://')) return listedOnly(chart, version, SKIP.archiveUrl);
  return repository?.includes('://')
    ? chartRemote(repository, chart, version)
    : listedOnly(address, version, SKIP.helmAlias);
}
