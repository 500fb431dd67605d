import path from 'node:path';
import { memoize } from '../../base/collections.ts';
import { currentContext, perRun } from '../../base/context.ts';
import { BuildFailure } from '../../model/deployment.ts';
import { knownSecretsIn } from '../../secrets/known.ts';
import { secretsOfRelease, withoutValues } from '../../secrets/tool-errors.ts';
import { stageFiles, withFiles } from '../../system/cleanup.ts';
import { NOT_INSTALLED, run, type ProcessResult } from '../../system/process.ts';
import { progress } from '../../system/terminal.ts';
import { isWithin } from '../../tree/paths.ts';
import { goTuning } from './go-tuning.ts';
import { digestOfFiles, reuseRender, type Reuse } from './reuse-render.ts';

export interface HelmTemplate {
  /** The chart, and the files that the flags name. */
  files: ReadonlyMap<string, Buffer>;
  chart: string;
  release: string;

  flags: readonly string[];
  /** Set where only the fact of a failure matters. Taking secrets out of helm's message is slow. */
  omitsReason?: boolean;
  reuse?: Reuse;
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

/** Throws if helm is not installed. */
export const helmVersion = perRun(async (): Promise<string> => {
  const outcome = await run('helm', ['version']);
  refuseMissingHelm(outcome);
  return outcome.stdout.toString();
});

const stagedCharts = perRun(() => new Map<string, string>());

/** A chart is written to disk once, however many releases and trials render it. */
export async function helmTemplate({
  files,
  chart,
  release,
  flags,
  omitsReason,
  reuse = {},
}: HelmTemplate): Promise<Buffer> {
  const ofChart = new Map([...files].filter(([file]) => isWithin(file, chart)));
  const named = flags.filter((flag) => /^--(values|set-file)=/.test(flag));
  const others = new Map(
    [...files].filter(([file]) => !ofChart.has(file) || named.some((flag) => flag.includes(file))),
  );
  const digest = digestOfFiles(ofChart);
  const isKept =
    reuse.isKept && ![...flags, ...[...others.values()].map(String)].some((text) => knownSecretsIn(text, 'value')[0]);
  const environment = Object.entries(currentContext().env).filter(([name]) => name === 'HELM_NAMESPACE');
  const input = [isKept && (await helmVersion()), environment, release, flags, digest, digestOfFiles(others)];
  return reuseRender(input, { ...reuse, isKept }, () =>
    withFiles(others, async (top) => {
      progress(`Rendering ${release}`);
      const staged = memoize(stagedCharts(), digest, () => stageFiles(ofChart));
      const outcome = await run('helm', ['template', ...flags, '--', release, path.join(staged, chart)], {
        cwd: top,
        env: goTuning(),
      });
      refuseMissingHelm(outcome);
      const { status, stdout, stderr } = outcome;
      if (status === 0) return stdout;
      if (omitsReason) throw new BuildFailure(`The release ${release} does not render.`);
      const message = reasonIn(stderr)
        .replaceAll(top + path.sep, '')
        .replaceAll(staged + path.sep, '');
      throw new BuildFailure(withoutValues(message, secretsOfRelease(files, chart, flags)).slice(0, 1500));
    }),
  );
}
