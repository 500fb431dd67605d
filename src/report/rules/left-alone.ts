import type { Finding } from '../../kube/finding.ts';
import { objectKey } from '../../kube/identity.ts';
import type { Rule } from '../compare/comparison.ts';

/**
 * For a rule that judges the new objects by themselves. Drops what it would also have said before the change, of an
 * object that the change leaves alone. An unchanged object that a new CRD or deployer breaks keeps its finding.
 */
export function unlessLeftAlone(rule: Rule): Rule {
  return (comparison) => {
    const changed = new Set(comparison.changed);
    const alone = new Set(comparison.kept.flatMap((pair) => (changed.has(pair) ? [] : [objectKey(pair.after.id)])));
    const isAlone = ({ object }: Finding): boolean => object !== undefined && alone.has(objectKey(object));
    const findings = rule(comparison);
    if (!findings.some(isAlone)) return findings;
    const known = new Set(rule({ ...comparison, after: comparison.before, skipped: [] }).map(({ message }) => message));
    return findings.filter((finding) => !isAlone(finding) || !known.has(finding.message));
  };
}
