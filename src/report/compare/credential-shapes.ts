// Credentials that can be told by their own shape, whatever key they are under.
import type { SecretSpan } from '../../base/credentials.ts';

const TOKEN_PREFIXES =
  'gh[pousr]_|github_pat_|gl(?:pat|rt|dt)-|gl(?:sa|c)_|xox[abprs]-|xapp-|A[KS]IA|AIza|GOCSPX-|eyJ|[sr]k_(?:live|test)_|sk-(?:ant|proj)-|hv[sb]\\.|SG\\.|npm_|dckr_pat_|do[por]_v1_|tskey-|AGE-SECRET-KEY-';

/** The group `value` is the credential. */
const SHAPES = [
  /:\/\/[^\s/:@]*:(?<value>[^\s@]{1,999}(?:@[^\s/@]*)?)@/dg,
  /:\/\/(?<value>[^\s/:@]+)@/dg,
  /:(?<value>[^\s:]+)@(?:tcp|unix)\(/dg,
  /(?<!\S)(?:-u|--user)[ =][^\s:]+:(?<value>\S+)/dg,
  /\b(?:Bearer|Basic) (?<value>[\w.~+/=-]{16,})/dg,
  /PRIVATE KEY(?: BLOCK)?-----\s*(?<value>[^]*?)\s*(?:-----END|(?![^]))/dg,
  /\/\/(?:hooks\.slack\.com|discord(?:app)?\.com\/api\/webhooks|[\w.-]{1,99}\.webhook\.office\.com|hc-ping\.com)\/(?<value>\S+)/dg,
  /(?<!\d)\d{8,10}:(?<value>AA[\w-]{30,})/dg,
  /[?&](?:sig|signature|X-Amz-Signature)=(?<value>[^\s&]+)/dg,
  new RegExp(String.raw`(?<![\w-])(?<value>(?:${TOKEN_PREFIXES})[\w.-]{16,})`, 'dg'),
];

/** PEM text in base64 always starts like this. */
const ENCODED_PEM = /LS0tLS1CRUdJTi[\w+/=]+/g;

export function shapedCredentials(text: string): SecretSpan[] {
  // Most texts match nothing, and `search` tells that without copying the pattern as `matchAll` does.
  const matchesOf = (pattern: RegExp) => (text.search(pattern) < 0 ? [] : [...text.matchAll(pattern)]);
  const keys = matchesOf(ENCODED_PEM).filter(([pem]) => Buffer.from(pem, 'base64').includes('PRIVATE KEY'));
  return [
    ...SHAPES.flatMap(matchesOf).map(({ indices }) => {
      const [start = 0, end = 0] = indices?.groups?.value ?? [];
      return { start, end };
    }),
    ...keys.map(({ 0: pem, index }) => ({ start: index, end: index + pem.length })),
  ];
}
