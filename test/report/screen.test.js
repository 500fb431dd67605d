// Text fits a screen, and what that cuts or breaks does no harm.
import { expect, test } from 'vitest';
import { withContext } from '../../src/base/context.ts';
import { runAsText } from '../../src/cli/views/text.ts';
import { wrap } from '../../src/cli/views/wrap.ts';
import { buildReport } from '../../src/report/report.ts';
import { keepSecret } from '../../src/secrets/known.ts';

const onScreen = (columns, work) => withContext({ env: {}, stdout: { isTTY: columns !== undefined, columns } }, work);
const reportWith = (path, findings) => buildReport(path, { before: [], after: [] }, {}, findings);
const finding = (severity, message) => ({ rule: 'dead-value', severity, message, remedy: 'Remove it.' });
const linesOf = (reports, verbose) => onScreen(undefined, () => runAsText({ reports }, verbose, {}).split('\n'));

test('a secret is hidden wherever the line breaks', () => {
  for (let length = 1; length < 40; length++) {
    const lines = onScreen(40, () => wrap(`${'a'.repeat(length)} ${keepSecret('spring tide rising')} b`));
    expect(lines.join('\n')).not.toMatch(/spring|tide|rising/);
  }
});

test('no break lets a line start as a CI command, or leaves one too wide', () => {
  for (let length = 1; length < 90; length++) {
    const lines = onScreen(40, () => wrap(`${'a'.repeat(length)}::error::b ::warning::${'c'.repeat(length)} ##[d]`));
    expect(lines.filter((line) => /^\s*::|##\[/.test(line) || line.length > 40)).toEqual([]);
  }
});

test('a URL or a command stays whole if the screen is wide enough for it', () => {
  const url = `https://forge.example/${'a'.repeat(18)}`;
  expect(onScreen(40, () => wrap(`Read ${url} and then, in the end, run \`addonpin sync --fix\`.`, 2))).toEqual([
    '  Read',
    url,
    '    and then, in the end, run',
    '    `addonpin sync --fix`.',
  ]);
});

test('errors that do not fit are counted, and --verbose shows them all', () => {
  const findings = Array.from({ length: 80 }, (_item, index) => finding('error', `Value ${index} is dead.`));
  const reports = [reportWith('app', findings)];
  expect(linesOf(reports).length).toBeLessThanOrEqual(45);
  expect(linesOf(reports)).toContain('  … and 50 more (--verbose shows all)');
  expect(linesOf(reports, true).filter((line) => line.endsWith('is dead.'))).toHaveLength(80);
});

test('among many reports the errors get the room, and the rest is counted', () => {
  const reports = Array.from({ length: 30 }, (_item, index) =>
    reportWith(`site-${index}`, [finding('warning', `Doubt ${index}.`), finding('error', `Fault ${index}.`)]),
  );
  const lines = linesOf(reports);
  const shown = lines.filter((line) => line.includes('Fault')).length;
  expect(lines.length).toBeLessThanOrEqual(45);
  expect(lines.join('\n')).not.toContain('Doubt');
  expect(lines.join('\n')).toMatch(new RegExp(`Not shown: ${30 - shown} errors, 30 warnings, .*--verbose`));
});
