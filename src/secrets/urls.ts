// The credentials that a URL can hold.
import { HIDDEN } from './spans.ts';

const SECRET_PARAMETER = String.raw`[\w-]*(?:token|signature|passw(?:or)?d|secret|credential|key(?:[_-]?id)?)|sig|auth|jwt|pass|pwd`;
export const SECRET_IN_QUERY = String.raw`([?&](?:${SECRET_PARAMETER})=)(?<value>[^&\s"'\\]+)`;
const PARAMETER_IN_TEXT = new RegExp(SECRET_IN_QUERY, 'gi');
const PARAMETER = new RegExp(`^(?:${SECRET_PARAMETER})=`, 'i');
const USER_INFO = /\b(https?:\/\/)[^/\s"]*@|\b(ssh:\/\/)[^/\s":@]*:[^/\s"]*@/gi;

/** A URL with no user, password or token parameter: the form that locks and paths may hold. */
export function withoutCredentials(url: string): string {
  const bare = url.replace(USER_INFO, '$1$2');
  const cut = bare.indexOf('?');
  if (cut < 0) return bare;
  const kept = bare
    .slice(cut + 1)
    .split('&')
    .filter((pair) => !PARAMETER.test(pair));
  return bare.slice(0, cut) + (kept.length > 0 ? `?${kept.join('&')}` : '');
}

/** A message with no credentials in its URLs. */
export function hideInUrls(text: string): string {
  return text.replace(USER_INFO, '$1$2').replace(PARAMETER_IN_TEXT, `$1${HIDDEN}`);
}
