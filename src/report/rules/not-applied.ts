import { isHelmCrd, TOOL_NAMES } from '../../kube/deployer.ts';
import { warningOn } from '../../kube/finding.ts';
import type { Rule } from '../compare/comparison.ts';

/** A chart's crds/ are reported by crds-skipped instead. */
export const notApplied: Rule = ({ skipped }) =>
  skipped
    .filter(({ after }) => !isHelmCrd(after))
    .map(({ after: { id, deployer }, reason }) => {
      const what = `is new or changed, but ${TOOL_NAMES[deployer.tool]} does not apply it now, because ${reason}`;
      return {
        ...warningOn(id, 'not-applied', what, 'Apply it yourself if the new version needs it.'),
        severity: 'note',
      };
    });
