import { TOOL_NAMES } from '../../kube/deployer.ts';
import { warningOn, type Finding } from '../../kube/finding.ts';
import { heldBy } from '../../kube/lifecycle/removal.ts';
import type { Rule } from '../compare/comparison.ts';

/** An object that holds data is reported by data-loss instead. */
export const recreated: Rule = (comparison) =>
  comparison.recreated
    .filter(({ before, cause }) => cause === 'force' && !heldBy(before))
    .map(({ after: { id, deployer }, reason }): Finding => {
      const what = `is deleted and created again by ${TOOL_NAMES[deployer.tool]}, because ${reason}`;
      // Running a Job again is what force is usually set for.
      return id.kind === 'Job'
        ? { ...warningOn(id, 'recreated', what, 'Check that the Job can run again.'), severity: 'note' }
        : warningOn(id, 'recreated', what, 'Expect it to be unavailable in between.');
    });
