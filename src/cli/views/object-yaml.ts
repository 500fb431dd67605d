// Masked objects as YAML, for the views that show a diff.
import { dumpYaml } from '../../yaml/data.ts';

/**
 * Takes a body from `sides` or `bodyOf`. Each secret in the result is a placeholder that differs where the secret does, so
 * compare first and then pass each line through `withoutPlaceholders`.
 */
export function objectAsYaml(body: unknown, { withSchemas = false } = {}): string {
  const replacer = (key: string, value: unknown): unknown =>
    key === 'openAPIV3Schema' && !withSchemas ? '(left out)' : value;
  return dumpYaml(body, { replacer, sortKeys: true, noArrayIndent: true, skipInvalid: true, quotingType: "'" });
}
