// A version in a module: what it names, and where it can be changed.
import { formatPlace, type Place } from '../../base/failure.ts';
import type { KeyPath } from '../../data/access.ts';
import { isUnknown, UNKNOWN } from '../../data/unknown.ts';
import type { Source } from '../../gitops/argocd/schema.ts';
import { ADDRESS_KEYS, unknownSource } from '../../gitops/argocd/sources.ts';
import type { Expression, Span } from '../../hcl/syntax.ts';
import type { Deployment } from '../../model/deployment.ts';
import type { Remote } from '../../sources/remote.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import type { Evaluator } from './evaluate.ts';
import type { Origin } from './trace.ts';
import { asText } from './values.ts';

/** `masked` is the file's text as plain YAML, at the same offsets. */
export type Holder =
  Origin | { kind: 'yaml'; file: string; path: KeyPath; masked: string } | { kind: 'absent'; after: Span };

export interface Version {
  remote: Remote;
  holder: Holder;
  place: Place;
  /** The placeholder in a template, where it has no quotes around it. */
  unquoted?: Span | undefined;
}

/** What one resource installs. */
export interface Installed {
  /** The Application's file. */
  file?: string | undefined;
  isApplication: boolean;
  /** Whether the Helm provider installs it. */
  isRelease?: boolean;
  versions: Version[];
  /** The flags that switch it off, such as `create = false`. */
  disabledBy?: Expression[];
  /** Tells apart several releases of one `module` block. */
  key?: string;
  deployments(): Deployment[];
}

function placeOfHolder(evaluator: Evaluator, holder: Exclude<Holder, { kind: 'yaml' }>): Place {
  return evaluator.placeOf(
    holder.kind === 'written' ? holder.literal : holder.kind === 'absent' ? holder.after : holder.at,
  );
}

/** A version that cannot be followed to its string is listed, with the reason. */
export function versionOf(
  evaluator: Evaluator,
  source: Source,
  remote: Remote,
  holder: Exclude<Holder, { kind: 'yaml' }>,
): Version {
  const place = placeOfHolder(evaluator, holder);
  const reason =
    holder.kind === 'computed'
      ? SKIP.computed(formatPlace(place))
      : holder.kind === 'unset'
        ? SKIP.noDefault(holder.variable)
        : undefined;
  const unknown = ADDRESS_KEYS.find((key) => isUnknown(source[key]));
  const shown = Object.fromEntries(
    Object.entries(source).map(([key, value]) => [
      key,
      isUnknown(value) ? asText(value).replaceAll(UNKNOWN, '?') : value,
    ]),
  );
  if (unknown) {
    return {
      remote: unknownSource(shown, (unknown === 'targetRevision' && reason) || SKIP.terraformState(unknown)),
      holder,
      place,
    };
  }
  return { remote: reason ? { ...remote, unpinnable: reason } : remote, holder, place };
}
