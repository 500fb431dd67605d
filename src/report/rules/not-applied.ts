import { isHelmCrd, TOOL_NAMES } from '../../kube/deployer.ts';
import { warningOn } from '../../kube/finding.ts';
import { hookOf, lingers, runsIn } from '../../kube/lifecycle/hooks.ts';
import type { Rule, Skipped } from '../compare/comparison.ts';
import { BOOKKEEPING, changedFields, shortName } from '../compare/fields.ts';

/** Whether a fresh install would leave the cluster different. A hook for deletion or tests must not be applied at all. */
function isMissed({ rendered, after }: Skipped): boolean {
  const hook = hookOf(after);
  if (hook && !hook.events.includes('Skip')) {
    if (runsIn(hook, 'upgrade') || runsIn(hook, 'sync')) return true;
    if (!runsIn(hook, 'install') || (rendered && !lingers(hook))) return false;
  }
  return !rendered || changedFields(rendered.body, after.body).some((field) => shortName(field) !== BOOKKEEPING);
}

/** A chart's crds/ are reported by crds-skipped instead. */
export const notApplied: Rule = ({ skipped }) =>
  skipped
    .filter((change) => !isHelmCrd(change.after) && isMissed(change))
    .map(({ after: { id, deployer }, reason }) => {
      const what = `is new or changed, but ${TOOL_NAMES[deployer.tool]} does not apply it now, because ${reason}`;
      return {
        ...warningOn(id, 'not-applied', what, 'Apply it yourself if the cluster needs it.'),
        severity: 'note',
      };
    });
