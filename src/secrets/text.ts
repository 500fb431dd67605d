// Finds credentials in text of no known syntax, such as a command line, a comment or a config file.
import { isCredentialName, isSwitchOrVersion } from './classify.ts';
import type { SecretSpan } from './spans.ts';
import { SECRET_IN_QUERY } from './urls.ts';

/** A value ends at its closing quote, so that the rest of a line of JSON stays in view, or else with its line. */
const ASSIGNED = String.raw`(?<value>"(?:\\.|[^"\\\n]){0,9999}"(?=[,}])|(?:true|false|null)(?=[,}])|\S[^\r\n]{0,9999})`;

/** In each pattern, the group `value` is a credential if the group `name` names one. */
const ASSIGNMENTS = [
  new RegExp(String.raw`(?<![\w.?&-])(?<name>[\w.-]+)\\?["']?\]?(?:[ \t]*:?=>?[ \t]*|(?<=["']):)(?=${ASSIGNED})`, 'dg'),
  new RegExp(String.raw`(?<![\w.-])(?<name>[\w.-]+)["']?:[ \t]+(?![|>])(?=${ASSIGNED})`, 'dg'),
  /[?&](?<name>[\w.-]+)=(?<value>[^\s&]+)/dg,
  /(?<![\w-])--?(?<name>\w[\w.-]*)["']?,?[\s\\]+(?:- )?(?=(?<value>"[^"\n]*"|'[^'\n]*'|[^\s-]\S*))/dg,
  /^[ \t]*(?<name>[\w.-]+)[ \t]+(?<value>[^\s=:{]\S*)[ \t\r]*$/dgm,
  // A call such as PHP's define('DB_PASSWORD', '…').
  /\(\s*["'](?<name>[\w.-]+)["']\s*,\s*(?<value>"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')/dg,
  /<(?<name>[\w.-]+)>(?<value>[^<]+)/dg,
  /\b(?:name|key)="(?<name>[\w.-]+)"\s+value="(?<value>[^"]+)/dg,
];

const SQL_STRING = String.raw`'(?:''|\\.|[^'\\\n])+'`;
const TOKEN_PREFIXES =
  'gh[pousr]_|github_pat_|gl(?:pat|rt|dt)-|gl(?:sa|c)_|xox[abprs]-|xapp-|A[KS]IA|AIza|GOCSPX-|eyJ|[sr]k_(?:live|test)_|sk-(?:ant|proj)-|hv[sb]\\.|SG\\.|npm_|dckr_pat_|do[por]_v1_|tskey-|AGE-SECRET-KEY-';

/** Credentials that their shape or syntax gives away, under any name. The group `value` is the credential. */
const SHAPES = [
  /:\/\/[^\s/:@]*:(?<value>[^\s@]{1,999}(?:@[^\s/@]*)?)@/dg,
  /:\/\/(?<value>[^\s/:@]+)@/dg,
  /:(?<value>[^\s:]+)@(?:tcp|unix)\(/dg,
  /(?<!\S)(?:-u|--user)[ =][^\s:]+:(?<value>\S+)/dg,
  /\b(?:Bearer|Basic) (?<value>[\w.~+/=-]{16,})/dg,
  /PRIVATE KEY(?: BLOCK)?-----\s*(?<value>[^]*?)\s*(?:-----END|(?![^]))/dg,
  /\/\/(?:hooks\.slack\.com|discord(?:app)?\.com\/api\/webhooks|[\w.-]{1,99}\.webhook\.office\.com|hc-ping\.com)\/(?<value>\S+)/dg,
  /(?<!\d)\d{8,10}:(?<value>AA[\w-]{30,})/dg,
  new RegExp(SECRET_IN_QUERY, 'dgi'),
  // SQL, .netrc, .pgpass, mysql's flag, and the hashes of htpasswd and /etc/shadow.
  new RegExp(String.raw`\bpassword(?:\s+|\s*\(\s*)[EN]?(?<value>${SQL_STRING})`, 'dgi'),
  /\bPASSWORD\s+(?<value>"[^"\n]+"|\$\$.+?\$\$)/dg,
  new RegExp(String.raw`\bidentified\s+(?:with\s+\S+\s+)?(?:by|as)\s+(?<value>${SQL_STRING}|"[^"\n]+")`, 'dgi'),
  /\bIDENTIFIED\s+BY\s+(?!PASSWORD\b)(?<value>[^\s;'"]+)/dg,
  /\b(?:machine|login)\s+\S+\s+password\s+(?<value>"[^"\n]*"|\S+)/dg,
  /^[ \t]*[\w.*-]+:(?:\d{4,5}|\*):[\w*-]+:[\w*-]+:(?<value>\S+)/dgm,
  /\b(?:mysql|mariadb)\w*\b[^\n]{0,200}? -p(?<value>\S+)/dg,
  /(?<value>\$(?:2[aby]|apr1|[156y]|argon2id?)\$[\w./$=,+]{16,})/dg,
  new RegExp(String.raw`(?<![\w-])(?<value>(?:${TOKEN_PREFIXES})[\w.-]{16,})`, 'dg'),
];

/** PEM text in base64 always starts like this. */
const ENCODED_PEM = /(?<value>LS0tLS1CRUdJTi[\w+/=]+)/dg;

export function credentialsInText(text: string): SecretSpan[] {
  // Most texts match nothing, and `search` tells that without copying the pattern as `matchAll` does.
  const matchesOf = (pattern: RegExp) => (text.search(pattern) < 0 ? [] : [...text.matchAll(pattern)]);
  const assigned = ASSIGNMENTS.flatMap(matchesOf).filter(
    ({ groups }) => isCredentialName(groups?.name ?? '') && !isSwitchOrVersion(groups?.value ?? ''),
  );
  const keys = matchesOf(ENCODED_PEM).filter(([pem]) => Buffer.from(pem, 'base64').includes('PRIVATE KEY'));
  return [...assigned, ...SHAPES.flatMap(matchesOf), ...keys].map(({ indices }) => {
    const [start = 0, end = 0] = indices?.groups?.value ?? [];
    return { start, end };
  });
}
