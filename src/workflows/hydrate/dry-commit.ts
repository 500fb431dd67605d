// The dry commit, and the files and message that the hydrator makes of it.
import { git } from '../../system/git.ts';
import { shellWord } from '../../system/process.ts';
import { parseJson } from '../../yaml/data.ts';

interface ReferencedCommit {
  author?: string;
  date?: string;
  subject?: string;
  body?: string;
  sha?: string;
  repoUrl?: string;
}

export interface DryCommit {
  sha: string;
  author: string;
  date: string;
  subject: string;
  body: string;
  reference: ReferencedCommit | undefined;
  /** In git's raw date format. Hydrated commits reuse it, so that two jobs produce the same commit id. */
  committed: string;
}

function rfc3339(date: Date): string {
  return date.toISOString().replace(/\.\d+Z$/, 'Z');
}

/** As Go prints a parsed address: `"Name" <address>`. */
function mailAddress(value: string): string | undefined {
  const [, name, bracketed, bare] = /^(?:"?([^"<>]*?)"? *<([^<>\s]+@[^<>\s]+)>|([^<>\s]+@[^<>\s]+))$/.exec(value) ?? [];
  return (bracketed ?? bare) && `${name ? `"${name}" ` : ''}<${bracketed ?? bare}>`;
}

/** Each reads a trailer's value, and gives undefined for an invalid one. */
const TRAILERS: Record<string, [keyof ReferencedCommit, (value: string) => unknown]> = {
  author: ['author', mailAddress],
  date: [
    'date',
    (value) =>
      /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)$/.test(value) && Date.parse(value)
        ? value.replace(/\.\d+/, '')
        : undefined,
  ],
  subject: ['subject', (value) => value],
  body: ['body', parseJson],
  sha: ['sha', (value) => /^[\da-f]{5,40}$/.exec(value)?.[0]],
  repourl: ['repoUrl', (value) => value],
};

function splitTrailers(text: string): Pick<DryCommit, 'body' | 'reference'> {
  const found: ReferencedCommit = {};
  const lines = (text === '' ? [] : text.split('\n')).filter((line) => {
    const [, name = '', value = ''] = /^Argocd-reference-commit-(\w+): (.*)$/.exec(line) ?? [];
    const [key, read] = Object.hasOwn(TRAILERS, name) ? (TRAILERS[name] ?? []) : [];
    const parsed = read?.(value);
    if (key && typeof parsed === 'string') found[key] = parsed;
    return typeof parsed !== 'string';
  });
  const { author, date, subject, body, sha, repoUrl } = found;
  return {
    body: lines.map((line) => `${line}\n`).join(''),
    reference: Object.keys(found).length > 0 ? { author, date, subject, body, sha, repoUrl } : undefined,
  };
}

export async function readDryCommit(checkout: string, sha: string): Promise<DryCommit> {
  const format = '--format=%an <%ae>%x00%at%x00%cd%x00%B';
  const shown = await git(
    ['show', '--no-patch', '--no-show-signature', '--no-notes', '--date=raw', '--encoding=UTF-8', format, sha],
    {
      cwd: checkout,
    },
  );
  const [author = '', seconds, committed = '', message = ''] = shown.split('\0');
  const [subject = '', ...paragraphs] = message.trim().split('\n\n');
  return {
    sha,
    author,
    date: rfc3339(new Date(Number(seconds) * 1000)),
    subject,
    committed,
    ...splitTrailers(paragraphs.join('\n\n')),
  };
}

/** Keys in Argo CD's order, with empty fields left out. */
function metadata(fields: Record<string, unknown>): string {
  return `${JSON.stringify(fields, (_key, value: unknown) => (value === '' || (Array.isArray(value) && value.length === 0) ? undefined : value), 2)}\n`;
}

export function rootMetadata(repoURL: string, { sha, author, date, subject, body, reference }: DryCommit): string {
  return metadata({
    repoURL,
    drySha: sha,
    author,
    date,
    subject,
    body,
    references: reference ? [{ commit: reference }] : [],
  });
}

export function appMetadata(repoURL: string, { sha }: DryCommit, commands: readonly string[]): string {
  return metadata({ repoURL, drySha: sha, commands });
}

export function appReadme(dryUrl: string, { sha }: DryCommit, commands: readonly string[]): string {
  const script = [
    `git clone ${shellWord(dryUrl.replace(/^-/, './-'))} dry`,
    'cd dry',
    `git checkout ${sha}`,
    ...commands,
  ].join('\n');
  const fence = '`'.repeat(Math.max(2, ...(script.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
  return `# Rendered manifests\n\nThese files are generated, so change their source instead. To render them again:\n\n${fence}shell\n${script}\n${fence}\n`;
}

const ATTRIBUTES = ['**/README.md linguist-generated=true', '**/hydrator.metadata linguist-generated=true'];

/** Argo CD overwrites .gitattributes. addonpin keeps the rules that are already there. */
export function withAttributes(existing = ''): string {
  const missing = ATTRIBUTES.filter((rule) => !existing.split(/\r?\n/).includes(rule));
  return missing.length === 0 ? existing : [existing.trimEnd() || [], missing].flat().join('\n');
}

export function commitMessage({ sha, subject, body, author, reference }: DryCommit, audit: readonly string[]): string {
  const trailers = [reference?.author ?? [], author].flat().map((name) => `Co-authored-by: ${name}`);
  return `${[`${sha.slice(0, 7)}: ${subject}`, body.trim(), ...audit, trailers.join('\n')].filter(Boolean).join('\n\n')}\n`;
}
