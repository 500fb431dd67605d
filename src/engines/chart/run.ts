import path from 'node:path';
import { perRun } from '../../base/context.ts';
import { BuildFailure } from '../../model/deployment.ts';
import { secretsOfRelease, withoutValues } from '../../secrets/tool-errors.ts';
import { withFiles } from '../../system/cleanup.ts';
import { NOT_INSTALLED, renderSlot, run, type ProcessResult } from '../../system/process.ts';
import { progress } from '../../system/terminal.ts';
import { goTuning } from './go-tuning.ts';

export interface HelmTemplate {
  /** The chart, and the files that the flags name. */
  files: ReadonlyMap<string, Buffer>;
  chart: string;
  release: string;

  flags: readonly string[];
  /** Set where only the fact of a failure matters. Taking secrets out of helm's message is slow. */
  omitsReason?: boolean;
}

function refuseMissingHelm({ status }: ProcessResult): void {
  if (status === NOT_INSTALLED) throw new BuildFailure('helm is not installed.', true);
}

/** Helm's error, without the warnings before it and the banners that charts draw around their own messages. */
function reasonIn(stderr: string): string {
  return stderr
    .slice(Math.max(0, stderr.search(/^Error: /m)))
    .replace(/^Error: |\s*Use --debug.*/g, '')
    .replace(/ *[#=]{5,} */g, '')
    .replace(/\n\s*\n/g, '\n');
}

export const requireHelm = perRun(async () => refuseMissingHelm(await run('helm', ['version'])));

export async function helmTemplate({ files, chart, release, flags, omitsReason }: HelmTemplate): Promise<Buffer> {
  return renderSlot(() =>
    withFiles(files, async (top) => {
      progress(`Rendering ${release}`);
      const outcome = await run('helm', ['template', ...flags, '--', release, path.join(top, chart)], {
        cwd: top,
        env: goTuning(),
      });
      refuseMissingHelm(outcome);
      const { status, stdout, stderr } = outcome;
      if (status === 0) return stdout;
      if (omitsReason) throw new BuildFailure(`The release ${release} does not render.`);
      const message = reasonIn(stderr).replaceAll(top + path.sep, '');
      throw new BuildFailure(withoutValues(message, secretsOfRelease(files, chart, flags)).slice(0, 1500));
    }),
  );
}
