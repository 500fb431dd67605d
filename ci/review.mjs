// What the GitHub Action and the GitLab job share: one `check`, and one `diff` against the merge base.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';

const CLI = path.join(import.meta.dirname, '../dist/addonpin.js');
const EXIT_FAILURE = 2;
const NO_REPORT = "**Verdict: blocked.** The report could not be made. The job's log says why.\n";
const CHECK_FAILED = "\n`addonpin check` failed; see the job's log.\n";

function addonpin(...args) {
  // The programs that addonpin starts have no use for a token that can write.
  const env = { ...process.env, ADDONPIN_COMMENT_TOKEN: undefined };
  return spawnSync(process.execPath, [CLI, ...args], { stdio: 'inherit', env }).status ?? EXIT_FAILURE;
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

/** Returns the exit code. */
export function check(format) {
  return addonpin('check', `--format=${format}`);
}

function diff(findBase, flags) {
  try {
    return addonpin('diff', ...reportFlags(), `--base=${findBase()}`, ...flags);
  } catch (error) {
    console.error(`error: ${error.message}`);
    return EXIT_FAILURE;
  }
}

/** Runs both commands, and always leaves both reports in `directory`. The worse exit code is the `status`. */
export function review({ findBase, format, directory }) {
  const files = {
    markdown: path.resolve(directory, 'addonpin-report.md'),
    json: path.resolve(directory, 'addonpin-report.json'),
  };
  // The checkout may hold an old report, or a link, under these names.
  for (const file of Object.values(files)) fs.rmSync(file, { force: true });
  const checked = check(format);
  const flags = [`--format=${format}`, `--markdown-file=${files.markdown}`, `--json-file=${files.json}`];
  const status = Math.max(checked, diff(findBase, flags));
  if (!fs.existsSync(files.json)) {
    const error = { message: 'The report could not be made.' };
    fs.writeFileSync(files.markdown, NO_REPORT);
    fs.writeFileSync(files.json, `${JSON.stringify({ error, verdict: 'blocked', targets: [] })}\n`);
  }
  if (checked !== 0) fs.appendFileSync(files.markdown, CHECK_FAILED);
  const { verdict, targets } = JSON.parse(fs.readFileSync(files.json, 'utf8'));
  const markdown = fs.readFileSync(files.markdown, 'utf8');
  return { status, files, verdict, markdown, isQuiet: status === 0 && targets.length === 0 };
}
