// Only a render could tell which version a patch or replacement gives to what, so they are only pointed out.
import type { Place } from '../base/failure.ts';
import { placeOf, type Finding } from '../kube/finding.ts';
import { at } from '../yaml/data.ts';

const VERSION_FIELD = [
  /targetRevision/,
  /chart[./]spec[./]version|\bref[./](tag|semver|branch|commit|digest)/,
  /\bchart\W+(n +)?spec\W[^]*\bversion\W*:|\bref\W*:\W+(n +)?(tag|semver|branch|commit|digest)\b/,
];

/** `override` is a patch or a replacement, whose source is only read. */
export function setsVersion(override: unknown): boolean {
  const text = JSON.stringify(override, (key, value: unknown) =>
    key === 'source' && at(value, 'fieldPath') ? undefined : value,
  );
  return VERSION_FIELD.some((pattern) => pattern.test(text));
}

export function versionPatch(place: Place): Finding {
  return {
    rule: 'unmanaged',
    severity: 'warning',
    message: 'This sets the version of an Application or a Flux object, which is not checked.',
    remedy: 'Set it with a strategic merge patch in a file of its own.',
    ...placeOf(place),
  };
}
