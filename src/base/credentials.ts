// Which names hold credentials, and how their values are hidden.

/** Where a secret value is in a text. */
export interface SecretSpan {
  start: number;
  end: number;
}

export const HIDDEN = '***';

const CREDENTIAL =
  /(pass(word|wd|phrase)?s?|pwd|tokens?|secrets?|keys?|credentials?|creds|auth|authorization|dsn|salt|cookie|pem|connection[_-]?string|webhook[_-]?url|dockerconfigjson)([_-]?(id|data|value|base64|b64|hash|json))?$/i;

/** Whether a key, variable or parameter of this name is likely to hold a credential, as `db.adminPassword` is. */
export function isCredentialName(name: string): boolean {
  return CREDENTIAL.test(name.slice(-40));
}

/** The values of `password = x` and `token: x` in text with no known syntax, such as a comment or an INI file. */
export function assignedCredentials(text: string, offset = 0): SecretSpan[] {
  return [...text.matchAll(/(?<![\w.-])([\w.-]+)["']?[ \t]*(?:=[ \t]*|:[ \t]+)(?=(\S[^\r\n]{0,9999}))/g)].flatMap(
    ({ 0: lead, 1: name = '', 2: value = '', index }) => {
      const start = offset + index + lead.length;
      return isCredentialName(name) ? [{ start, end: start + value.length }] : [];
    },
  );
}

/** The text with the spans hidden. Every line keeps its number and its indentation. */
export function hideSpans(text: string, spans: readonly SecretSpan[]): string {
  let [result, done] = ['', 0];
  for (const { start, end } of spans.toSorted((a, b) => a.start - b.start || b.end - a.end)) {
    if (end <= done) continue;
    const from = Math.max(start, done);
    result += text.slice(done, from) + text.slice(from, end).replace(/\S[^\r\n]*/g, HIDDEN);
    done = end;
  }
  return result + text.slice(done);
}
