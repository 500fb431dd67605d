import { once } from '../../base/collections.ts';

/** The part of OpenAPI that validation reads. In Kubernetes' own schemas, a string names another type of the table. */
export interface Schema {
  type?: string;
  properties?: Record<string, Schema | string>;
  additionalProperties?: Schema | string | boolean;
  items?: Schema | string;
  required?: string[];
  nullable?: boolean;
  default?: unknown;
  'x-kubernetes-int-or-string'?: boolean;
  'x-kubernetes-preserve-unknown-fields'?: boolean;
  'x-kubernetes-embedded-resource'?: boolean;
  'x-kubernetes-list-type'?: string;
  'x-kubernetes-list-map-keys'?: string[];
  /** The fields by which server-side apply tells the items of a built-in list apart. */
  keys?: string[];
  /** Whether the API server's validation also refuses two items with the same `keys`. */
  unique?: boolean;
}

interface Table {
  /** The minor version of the Kubernetes release that the table describes. */
  kubeVersion: number;
  /** Type names by `apiVersion/Kind`. */
  kinds: Record<string, string>;
  types: Record<string, Schema>;
}

/** The table that scripts/kubernetes-schemas.mjs derives during the build. */
export const builtInSchemas = once(() => require('#kubernetes-schemas') as Table);
