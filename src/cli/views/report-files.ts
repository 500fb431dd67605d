// Further views of a run, written to files, so that CI gets all of them from one render.
import fs from 'node:fs';
import { fromWorkingDirectory } from '../../base/context.ts';
import { errorMessage, Failure } from '../../base/failure.ts';
import { redact } from '../../secrets/known.ts';
import { runAsMarkdown } from './markdown.ts';
import { runAsJson } from './reports.ts';
import type { Run } from './run.ts';

export interface ReportFiles {
  markdownFile?: string;
  jsonFile?: string;
  htmlFile?: string;
  verbose?: boolean;
}

export function writeReportFile(file: string, text: string): void {
  try {
    fs.writeFileSync(fromWorkingDirectory(file), `${text}\n`);
  } catch (error) {
    throw new Failure(`The report could not be written: ${errorMessage(error)}.`);
  }
}

export async function writeReportFiles(run: Run, files: ReportFiles): Promise<void> {
  const { markdownFile, jsonFile, htmlFile, verbose } = files;
  const redacted = (_key: string, value: unknown): unknown => (typeof value === 'string' ? redact(value) : value);
  if (markdownFile !== undefined) writeReportFile(markdownFile, runAsMarkdown(run, verbose));
  if (htmlFile !== undefined) writeReportFile(htmlFile, (await import('./html.ts')).runAsHtml(run, verbose));
  if (jsonFile !== undefined) writeReportFile(jsonFile, JSON.stringify(runAsJson(run), redacted, 2));
}
