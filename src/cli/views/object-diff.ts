// The changed objects as a unified diff of their YAML.
import { structuredPatch } from 'diff';
import { describeObject } from '../../kube/identity.ts';
import type { ChangedObject } from '../../report/report.ts';
import { withoutPlaceholders } from '../../secrets/values.ts';
import { dumpYaml } from '../../yaml/data.ts';
import { limit } from './changed-lines.ts';

/** Comparing takes time by the square of this, and a longer diff would not fit a comment. */
const MOST_EDITS = 2000;

function asYaml(body: unknown): string {
  const replacer = (key: string, value: unknown): unknown => (key === 'openAPIV3Schema' ? '(left out)' : value);
  return dumpYaml(body, { replacer, sortKeys: true, noArrayIndent: true, skipInvalid: true, quotingType: "'" });
}

/** At most `most` lines below the object's name. Empty if only secrets or a CRD's schema differ. */
export function objectDiff({ id, sides }: ChangedObject, most: number): string[] {
  if (!sides) return [];
  const [old = '', next = ''] = sides().map(asYaml);
  const patch = structuredPatch('', '', old, next, undefined, undefined, { context: 3, maxEditLength: MOST_EDITS });
  const lines = patch?.hunks.flatMap((hunk) => [
    `@@ -${hunk.oldStart},${hunk.oldLines} +${hunk.newStart},${hunk.newLines} @@`,
    ...hunk.lines.map(withoutPlaceholders),
  ]) ?? ['… too many lines differ to show them'];
  return lines.length > 0 ? [`# ${describeObject(id)}`, ...limit(lines, most)] : [];
}
