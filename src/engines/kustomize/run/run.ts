import path from 'node:path';
import { byText, escapeRegExp } from '../../../base/collections.ts';
import { currentContext, perRun } from '../../../base/context.ts';
import { BuildFailure } from '../../../model/deployment.ts';
import { secretsOfFiles, withoutQuotedInput, withoutValues } from '../../../secrets/tool-errors.ts';
import { withFiles } from '../../../system/cleanup.ts';
import { run, runSync } from '../../../system/process.ts';
import { progress } from '../../../system/terminal.ts';
import { goTuning } from '../../chart/go-tuning.ts';
import { digestOfFiles, reuseRender, type Reuse } from '../../chart/reuse-render.ts';

export interface Build {
  /** The name of the build in progress lines and errors. */
  label: string;
  files: ReadonlyMap<string, Buffer>;
  dir: string;
  flags: readonly string[];
  reuse: Reuse;
  /** The version of the helm that inflates its charts. */
  helm?: string | undefined;
}

interface Renderer {
  command: string;
  verb: string;
  version: string;
}

const RENDERERS = [
  ['kustomize', 'build', 'version'],
  ['kubectl', 'kustomize', 'version', '--client'],
] as const;

const findRenderer = perRun((): Renderer | undefined => {
  for (const [command, verb, ...probe] of RENDERERS) {
    const { status, stdout } = runSync(command, probe);
    if (status === 0) return { command, verb, version: `${command} ${stdout.toString()}` };
  }
  return undefined;
});

/** Since 5.8, a chart with no namespace is inflated with that of its kustomization. */
export function passesNamespaceToCharts(): boolean {
  return !/kustomize\D*v([34]\.|5\.[0-7]\.)/i.test(findRenderer()?.version ?? '');
}

export function requireKustomize(): Renderer {
  const renderer = findRenderer();
  if (!renderer) throw new BuildFailure('Neither kustomize nor kubectl is installed.', true);
  return renderer;
}

/** Kustomize wraps an error once for each kustomization on the include path. */
function innermostCause(stderr: string, dir: string, files: Build['files']): string {
  const text = withoutQuotedInput(stderr)
    .replace(/^# Warning.*\n?/gm, '')
    .replace(new RegExp(`(/private)?${escapeRegExp(dir)}/(_/)*(project/)?`, 'g'), '')
    .replace(/^(Error|error): /, '');
  const inner = text.split(/(?:recursed accumulation of path|accumulateDirectory:) (?:'[^']*': )?"?/).at(-1) ?? text;
  const cause = inner
    .replace(/^(accumulating (resources|components): )+/, '')
    .replace(/\\?"+$/, '')
    .trim();
  return withoutValues(cause, secretsOfFiles(files)).slice(0, 1500);
}

/** Kustomize reads variables of its own, and before version 5 also any that an env file names without a value. */
function environmentOf(version: string): [string, string | undefined][] {
  const readsAny = /kustomize\D*v[34]\./i.test(version);
  return Object.entries(currentContext().env)
    .filter(([name]) => readsAny || name.startsWith('KUSTOMIZE_'))
    .sort(([a], [b]) => byText(a, b));
}

/** Runs the user's kustomize on the files, unless the same files have been built before. */
export async function kustomizeBuild({ label, files, dir, flags, reuse, helm }: Build): Promise<Buffer> {
  const { command, verb, version } = requireKustomize();
  return reuseRender([version, helm, environmentOf(version), dir, flags, digestOfFiles(files)], reuse, () =>
    withFiles(files, async (top) => {
      progress(`Rendering ${label}`);
      const args = [verb, ...flags, path.join(top, dir)];
      const { status, stdout, stderr } = await run(command, args, { cwd: top, env: goTuning() });
      if (status !== 0) throw new BuildFailure(innermostCause(stderr, top, files));
      return stdout;
    }),
  );
}
