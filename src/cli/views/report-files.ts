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
  verbose?: boolean;
}

function write(file: string, text: string): void {
  try {
    fs.writeFileSync(fromWorkingDirectory(file), `${text}\n`);
  } catch (error) {
    throw new Failure(`The report could not be written: ${errorMessage(error)}.`);
  }
}

export function writeReportFiles(run: Run, { markdownFile, jsonFile, verbose }: ReportFiles): void {
  const redacted = (_key: string, value: unknown): unknown => (typeof value === 'string' ? redact(value) : value);
  if (markdownFile !== undefined) write(markdownFile, runAsMarkdown(run, verbose));
  if (jsonFile !== undefined) write(jsonFile, JSON.stringify(runAsJson(run), redacted, 2));
}
