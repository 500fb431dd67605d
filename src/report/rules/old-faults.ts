import type { Finding } from '../../kube/finding.ts';
import { objectKey } from '../../kube/identity.ts';
import type { Rule } from '../compare/comparison.ts';

/**
 * For a rule that judges the new objects by themselves. Drops what it would also have said before the change. An old
 * error stays on an object that changes, since the cluster will refuse that very change.
 */
export function unlessOldFault(rule: Rule): Rule {
  return (comparison) => {
    const changed = new Set(comparison.changed);
    const alone = new Set(comparison.kept.flatMap((pair) => (changed.has(pair) ? [] : [objectKey(pair.after.id)])));
    const mayBeOld = ({ object, severity }: Finding): boolean =>
      object !== undefined && (severity !== 'error' || alone.has(objectKey(object)));
    const findings = rule(comparison);
    if (!findings.some(mayBeOld)) return findings;
    const settings = { ...comparison.settings, ...comparison.settings.earlier };
    const known = new Set(
      rule({ ...comparison, settings, after: comparison.before, skipped: [] }).map(({ message }) => message),
    );
    return findings.filter((finding) => !mayBeOld(finding) || !known.has(finding.message));
  };
}
