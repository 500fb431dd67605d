// A file on a host that is not a known forge. Its path may or may not contain a version.
import { withoutCredentials } from '../../secrets/urls.ts';
import {
  bareVersion,
  FLOATING_NAMES,
  parseVersion,
  replaceVersion,
  respell,
  VERSION_IN_TEXT,
} from '../../versions/version.ts';
import { SKIP } from '../skip-reasons.ts';
import { encodeSegments, type FileAddress, type HttpUrl } from './remote.ts';

const WHOLE_SEGMENT = /(?<=\/)v?\d+\.\d+\.\d+[\w.+-]*(?=\/)/;
const TWO_PARTS = /(?<=\/)v?\d+\.\d+(?=\/|\.ya?ml$|$)/;
const COMMON_WORD =
  /^(|v\d*|www|dl|get|api|docs?|downloads?|releases?|previous|archive|install|quickstart|manifests?|deploy|files?|static|k8s|kubernetes)$/i;

function nameFrom(host: string, lead: string): string {
  const labels = host.replace(/:\d+$/, '').split('.');
  const fromHost = /^[\d.:]+$/.test(host) ? host : (labels.at(-2) ?? host);
  return lead.split('/').findLast((segment) => !COMMON_WORD.test(segment)) ?? fromHost;
}

export function parsePlainHost({ origin, host, path, query }: HttpUrl): FileAddress {
  const found = [WHOLE_SEGMENT, VERSION_IN_TEXT, TWO_PARTS, FLOATING_NAMES.urlSegment]
    .map((pattern) => pattern.exec(path))
    .find(Boolean);
  const version = found?.[0];
  // A parent directory may be named after the version's major.minor, and then changes with the version.
  const series = (version: string | undefined): string => parseVersion(version)?.numbers.slice(0, 2).join('.') ?? '';
  const inSeries = new RegExp(`(?<=/v?)${series(version).replace('.', '\\.') || '(?!)'}(?=/)`);
  const head = path.slice(0, found?.index ?? path.lastIndexOf('/'));
  const lead = head
    .replace(inSeries, '')
    .replace(/\/v?\//, '/')
    .replace(/[-_./]+$/, '');
  const rest = path.slice(found ? found.index + found[0].length : lead.length);
  return {
    upstream: host + lead,
    addon: nameFrom(host, lead),
    path: withoutCredentials((rest.replace(/^\//, '') || '.') + query),
    version,
    floating: !parseVersion(version),
    unpinnable: found ? undefined : SKIP.noVersionInUrl,
    rewrite(next) {
      if (!found || !version) return origin + path + query;
      const isNumber = parseVersion(version) !== undefined;
      const spelled = encodeSegments(
        isNumber || version.startsWith('v$') ? respell(next, isNumber ? version : 'v0.0') : next,
      );
      const tail = isNumber ? replaceVersion(rest, bareVersion(version), bareVersion(spelled)) : rest;
      return origin + head.replace(inSeries, (old) => series(next) || old) + spelled + tail + query;
    },
  };
}
