import { truncate } from '../../base/collections.ts';
import { textAt, type Mapping } from '../../data/access.ts';
import { warningOn, type Finding } from '../../kube/finding.ts';
import { commandLineOf, containersOf, isLongRunning } from '../../kube/pods.ts';
import { isSensitive, type Rule } from '../compare/comparison.ts';

const SWITCH = /^--?(?:(en|dis)able[-_.]([\w.-]+)|([\w.-]+)[-_.](en|dis)abled?)(?:=(true|false))?$/;

/** The features that a container's flags switch on or off. The last flag for a feature wins. */
function switchesOf(container: Mapping): Map<string, { flag: string; isOn: boolean }> {
  return new Map(
    commandLineOf(container).flatMap((flag) => {
      const [, prefix, leading, trailing, suffix, value] = SWITCH.exec(flag) ?? [];
      const feature = leading ?? trailing;
      return feature ? [[feature, { flag, isOn: ((prefix ?? suffix) === 'en') === (value !== 'false') }] as const] : [];
    }),
  );
}

/** Warns where an upgrade turns a feature off by a flag. A hand edit of the flag is meant, so it gives no finding. */
export const switchedOff: Rule = ({ changed, causes }) => {
  const steps = causes.flatMap((move) => move.steps ?? []);
  if (steps.length === 0) return [];
  // Charts often spell out the default of a new feature, so a new flag counts only in the application's own manifests.
  const wasOnByDefault = steps.some(({ isApplication }) => isApplication);
  return changed
    .filter(({ after }) => isLongRunning(after))
    .flatMap((pair): Finding[] => {
      const flags = containersOf(pair.after.body).flatMap((container) => {
        const old = containersOf(pair.before.body).find((was) => textAt(was, 'name') === textAt(container, 'name'));
        if (!old) return [];
        const before = switchesOf(old);
        return [...switchesOf(container)]
          .filter(([feature, { isOn }]) => !isOn && (before.get(feature)?.isOn ?? wasOnByDefault))
          .map(([, { flag }]) => flag);
      });
      if (flags.length === 0) return [];
      const what = `turns a feature off in the new version, with ${isSensitive(pair) ? 'a flag' : truncate(flags, 3)}`;
      const remedy = 'If you rely on the feature, turn it on again with a patch or a value.';
      return [warningOn(pair.after.id, 'switched-off', what, remedy, 'args')];
    });
};
