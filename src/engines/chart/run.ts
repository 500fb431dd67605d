import path from 'node:path';
import { once } from '../../base/collections.ts';
import { BuildFailure } from '../../model/deployment.ts';
import { withFiles } from '../../system/cleanup.ts';
import { NOT_INSTALLED, run } from '../../system/process.ts';
import { renderSlot } from '../../system/render-slots.ts';
import { progress } from '../../system/terminal.ts';
import { secretsOfRelease, withoutValues } from './tool-errors.ts';

export interface HelmTemplate {
  /** The chart, and the files that the flags name. */
  files: ReadonlyMap<string, Buffer>;
  chart: string;
  release: string;

  flags: readonly string[];
}

export const requireHelm = once(async () => {
  if ((await run('helm', ['version'])).status === NOT_INSTALLED) throw new BuildFailure('helm is not installed.', true);
});

export async function helmTemplate({ files, chart, release, flags }: HelmTemplate): Promise<Buffer> {
  await requireHelm();
  return renderSlot(() =>
    withFiles(files, async (top) => {
      progress(`Rendering ${release}`);
      const { status, stdout, stderr } = await run(
        'helm',
        ['template', ...flags, '--', release, path.join(top, chart)],
        { cwd: top },
      );
      if (status === 0) return stdout;
      const message = stderr.replaceAll(top + path.sep, '').replace(/^Error: |\s*Use --debug.*/g, '');
      throw new BuildFailure(withoutValues(message, secretsOfRelease(files, chart, flags)).slice(0, 1500));
    }),
  );
}
