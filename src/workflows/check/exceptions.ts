import { groupBy } from '../../base/collections.ts';
import type { Finding } from '../../kube/finding.ts';
import type { Config } from '../../project/config-schema.ts';
import { exceptionsFor, hasExpired, inForce } from '../../project/policy.ts';
import type { Remote } from '../../sources/remote.ts';

/** Turns a finding with an exception into a note. If only some of its targets are excepted, it is split in two. */
export function applyExceptions(config: Config, finding: Finding, remote?: Remote): Finding[] {
  if (config.exceptions.length === 0 || !finding.targets?.length) return [finding];
  const groups = groupBy(finding.targets, (target) => {
    const matching = exceptionsFor(config, finding.rule, target, remote);
    return inForce(matching) ?? matching[0];
  });
  return [...groups].map(([exception, targets]) => {
    if (!exception) return { ...finding, targets };
    if (hasExpired(exception)) {
      return { ...finding, targets, message: `${finding.message} Its exception expired on ${exception.expires}.` };
    }
    return {
      ...finding,
      targets,
      rule: 'excepted',
      severity: 'note',
      message: `${finding.rule}: ${finding.message}`,
      remedy: `Allowed${exception.expires ? ` until ${exception.expires}` : ''}: ${exception.reason}`,
    };
  });
}
