// What the GitHub Action and the GitLab job share: one `check`, and one `diff` against the merge base.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';

const CLI = path.join(import.meta.dirname, '../dist/addonpin.js');
const EXIT_FAILURE = 2;
/** GitHub refuses a comment of more than 65,536 characters, and the comment's marker needs some of them. */
const LONGEST_COMMENT = 65_450;
const NO_REPORT = "**Verdict: blocked.** The report could not be made. The job's log says why.\n";
const CHECK_FAILED = "\n`addonpin check` failed; see the job's log.\n";

/** Annotations come back as `output`, so that those of two commands can be ordered together. Text is printed. */
function addonpin(format, ...args) {
  // The programs that addonpin starts have no use for a token that can write.
  const env = { ...process.env, ADDONPIN_COMMENT_TOKEN: undefined };
  const stdio = ['inherit', format === 'github' ? 'pipe' : 'inherit', 'inherit'];
  const options = { stdio, env, encoding: 'utf8', maxBuffer: Infinity };
  const { status, stdout } = spawnSync(process.execPath, [CLI, ...args, `--format=${format}`], options);
  return { status: status ?? EXIT_FAILURE, output: stdout ?? '' };
}

/** Each value is joined to its flag, so that it cannot become a flag itself. */
function reportFlags() {
  const { ADDONPIN_FAIL_ON = 'error', ADDONPIN_ACCEPT = '', ADDONPIN_KUBE_VERSION, ADDONPIN_VERBOSE } = process.env;
  if (!/^(true|false|)$/i.test(ADDONPIN_VERBOSE ?? '')) throw new Error('The verbose setting must be true or false.');
  return [
    `--fail-on=${ADDONPIN_FAIL_ON || 'none'}`,
    ...(ADDONPIN_ACCEPT.match(/[^\s,]+/g) ?? []).map((rule) => `--accept=${rule}`),
    ...(ADDONPIN_KUBE_VERSION ? [`--kube-version=${ADDONPIN_KUBE_VERSION}`] : []),
    ...(ADDONPIN_VERBOSE?.toLowerCase() === 'true' ? ['--verbose'] : []),
  ];
}

export function check(format) {
  return addonpin(format, 'check');
}

/** Runs a command, unless what it needs cannot be found. */
export function orFailure(command) {
  try {
    return command();
  } catch (error) {
    console.error(`error: ${error.message}`);
    return { status: EXIT_FAILURE, output: '' };
  }
}

/**
 * Runs both commands, and always leaves the Markdown and JSON reports in `directory`. `pageLink` is the sentence that
 * leads to the HTML page. The worse exit code is the `status`.
 */
export function review({ findBase, format, directory, pageLink }) {
  const files = {
    markdown: path.resolve(directory, 'addonpin-report.md'),
    json: path.resolve(directory, 'addonpin-report.json'),
    html: path.resolve(directory, 'addonpin-report.html'),
  };
  // The checkout may hold an old report, or a link, under these names.
  for (const file of Object.values(files)) fs.rmSync(file, { force: true });
  const flags = ['--images', ...Object.entries(files).map(([view, file]) => `--${view}-file=${file}`)];
  // The diff comes first, since `findBase` may change to the directory that is to be checked.
  const compared = orFailure(() => addonpin(format, 'diff', `--base=${findBase()}`, ...reportFlags(), ...flags));
  const checked = check(format);
  const status = Math.max(checked.status, compared.status);
  if (!fs.existsSync(files.json)) {
    const error = { message: 'The report could not be made.' };
    fs.writeFileSync(files.markdown, NO_REPORT);
    fs.writeFileSync(files.json, `${JSON.stringify({ error, verdict: 'blocked', targets: [] })}\n`);
  }
  if (checked.status !== 0) fs.appendFileSync(files.markdown, CHECK_FAILED);
  const { verdict, targets } = JSON.parse(fs.readFileSync(files.json, 'utf8'));
  const hasPage = targets.length > 0;
  const hasRoom = fs.readFileSync(files.markdown, 'utf8').length + pageLink.length < LONGEST_COMMENT;
  if (hasPage && hasRoom) fs.appendFileSync(files.markdown, `\n${pageLink}\n`);
  const markdown = fs.readFileSync(files.markdown, 'utf8');
  const annotations = { ofCheck: checked.output, ofDiff: compared.output };
  return { status, files, verdict, markdown, annotations, hasPage, isQuiet: status === 0 && !hasPage };
}
