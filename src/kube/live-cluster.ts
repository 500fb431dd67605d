import type { Failure } from '../base/failure.ts';

/** The objects of one custom kind in a cluster. */
export interface Census {
  total: number;
  /** How many of them a client has written through each `group/version`, by their managed fields. */
  writtenAs: ReadonlyMap<string, number>;
}

/** What a running cluster says of itself. A Failure stands for an answer that it did not give. */
export interface LiveCluster {
  /** The name of its kubectl context. */
  context: string;
  /** Such as `1.34.3`. */
  version: string;
  /** Each served API, as `group/version` and as `group/version/Kind`. */
  apis: ReadonlySet<string>;
  /** Why `apis` may be incomplete. */
  discoveryFailure: Failure | undefined;
  /** The `status.storedVersions` of each CRD, by its name. */
  storedVersions(): ReadonlyMap<string, string[]> | Failure;
  census(crdName: string): Census | Failure;
}
