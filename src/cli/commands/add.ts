import { createInterface } from 'node:readline/promises';
import { Failure } from '../../base/failure.ts';
import { inspectDeployed } from '../../engines/render.ts';
import { terraform } from '../../formats/terraform/index.ts';
import {
  PATTERNS,
  snakeCase,
  tfvarsLines,
  type IgnoredDifference,
  type Pattern,
  type Scaffold,
} from '../../formats/terraform/scaffold/files.ts';
import {
  checkFree,
  checkName,
  dependenciesOf,
  readableModule,
  writeScaffolds,
} from '../../formats/terraform/scaffold/module.ts';
import { blueprintsOf } from '../../formats/terraform/target.ts';
import { remoteOfSource } from '../../gitops/argocd/sources.ts';
import { loadHcl } from '../../hcl/parse.ts';
import type { Reference } from '../../model/format.ts';
import { withoutCredentials } from '../../system/secrets.ts';
import { log, print } from '../../system/terminal.ts';
import { resolveVersion } from '../../upstream/resolve.ts';
import type { Plan } from '../../workflows/plan/plan.ts';
import { finish, openPlan } from './planning.ts';

interface AddOptions {
  pattern?: Pattern;
  repo?: string;
  chart?: string;
  path?: string;
  version?: string;
  dir?: string;
  namespace?: string;
  displayName?: string;
  dependsOn?: string[];
  crds?: string;
  finalizer: boolean;
  ignoreDifferences?: string[];
  serverSideDiff?: boolean;
  skipCrds?: boolean;
  dryRun?: boolean;
  json?: boolean;
}

const USUAL_MODULE = 'infra/base/terraform';

async function askPattern(): Promise<Pattern> {
  const choices = Object.entries(PATTERNS)
    .map(([letter, use]) => `${letter}  ${use}`)
    .join('\n');
  const undecided = new Failure(`An addon follows one of four patterns:\n${choices}`, {
    remedy: 'Nothing was written. Choose one with --pattern.',
  });
  if (!process.stdin.isTTY || !process.stderr.isTTY) throw undecided;
  log(choices);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  terminal.on('SIGINT', () => process.kill(process.pid, 'SIGINT'));
  const closed = new Promise<string>((resolve) => terminal.on('close', () => resolve('')));
  const answer = (await Promise.race([terminal.question('Which pattern? ').catch(() => ''), closed]))
    .trim()
    .toUpperCase();
  terminal.close();
  if (!Object.hasOwn(PATTERNS, answer)) throw undecided;
  return answer as Pattern;
}

/** `GROUP/KIND[/NAME]:PATH`, with no group for the core kinds. */
function parseDifference(text: string): IgnoredDifference {
  const [, group = '', kind, name, path] = /^(?:([a-z\d.-]*)\/)?([A-Z]\w*)(?:\/([^:]+))?:([/.].*)$/.exec(text) ?? [];
  if (kind && path) return { group, kind, name, path };
  throw new Failure(`--ignore-differences cannot read "${text}".`, {
    remedy: 'Write it as rbac.authorization.k8s.io/ClusterRole:/rules, or with a jq path after the colon.',
  });
}

function sourceOf(
  pattern: Pattern,
  { repo, chart, path, skipCrds }: AddOptions,
): { repository: string; chart: string } {
  const [wanted, unwanted] = pattern === 'D' ? [path, chart ?? skipCrds] : [chart, path];
  if (!repo || !wanted || unwanted) {
    throw new Failure(
      `Pattern ${pattern} takes --repo and ${pattern === 'D' ? '--path, and no --chart or --skip-crds' : '--chart, and no --path'}.`,
    );
  }
  if (withoutCredentials(repo) !== repo) {
    throw new Failure('--repo holds credentials, which would be written into the Application.', {
      remedy: 'Give them to Argo CD as a repository secret instead.',
    });
  }
  const bare = repo.replace(/\/+$/, '');
  // Argo CD takes a chart's registry with no scheme. Azure DevOps is the one host that refuses `.git`.
  if (pattern !== 'D') return { repository: bare.replace(/^oci:\/\//, ''), chart: wanted };
  return { repository: /^https?:/.test(bare) && !/\.git$|\/_git\//.test(bare) ? `${bare}.git` : bare, chart: wanted };
}

async function newestTag(
  { view, fetcher }: Plan,
  pattern: Pattern,
  { repository, chart }: Pick<Scaffold, 'repository' | 'chart'>,
  wanted = '*',
): Promise<string> {
  const remote = remoteOfSource({ repoURL: repository, [pattern === 'D' ? 'path' : 'chart']: chart });
  if (remote.unpinnable) throw new Failure(`${remote.url} cannot be used: ${remote.unpinnable}.`);
  const reference: Reference = {
    file: '--repo',
    remote,
    owner: '',
    inspect: inspectDeployed(view.config),
  };
  const { destinations } = await resolveVersion([reference], wanted, { fetcher, lock: view.lock });
  return destinations.get(remote.text)?.remote.version ?? wanted;
}

export async function run([name = '']: readonly string[], options: AddOptions): Promise<number> {
  checkName(name);
  const namespace = options.namespace ?? `${name.replace(/-system$/, '')}-system`;
  if (!/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/.test(namespace)) {
    throw new Failure(`"${namespace}" cannot be the name of a namespace.`);
  }
  const ignoreDifferences = (options.ignoreDifferences ?? []).map(parseDifference);
  const pattern = options.pattern ?? (await askPattern());
  const source = sourceOf(pattern, options);

  const [plan] = await Promise.all([openPlan({ dryRun: options.dryRun }, [options.dir]), loadHcl()]);
  const dir = options.dir === undefined ? USUAL_MODULE : plan.project.pathOf(options.dir);
  const module = readableModule(plan.view, dir);
  const crdsName = `${name}-crds`;
  checkFree(plan.view, module, options.crds ? [name, crdsName] : [name]);
  const dependsOn = dependenciesOf(plan.view, module, options.dependsOn ?? []);

  const { finalizer, serverSideDiff = false, skipCrds = false } = options;
  const tag = await newestTag(plan, pattern, source, options.version);
  const main: Scaffold = {
    ...source,
    name,
    addon: name,
    pattern,
    tag,
    namespace,
    dependsOn,
    finalizer,
    serverSideDiff,
    skipCrds,
    ignoreDifferences,
  };
  const scaffolds = [main];
  if (options.crds) {
    const crdsTag = await newestTag(plan, pattern, { ...source, chart: options.crds }, tag);
    scaffolds.unshift({
      ...main,
      name: crdsName,
      chart: options.crds,
      tag: crdsTag,
      pattern: pattern === 'C' ? 'B' : pattern,
      skipCrds: false,
      ignoreDifferences: [],
    });
    main.dependsOn = [...dependsOn, `kubectl_manifest.${snakeCase(crdsName)}`];
  }

  // No blueprint changes before it enables the addon, so there is nothing to prove or report.
  for (const path of [dir, ...blueprintsOf(plan.view, dir)]) plan.parts.add(path);
  writeScaffolds(
    plan.view,
    dir,
    scaffolds,
    options.displayName ??
      name.replace(/(^|-)(.)/g, (_whole, dash: string, letter: string) => (dash && ' ') + letter.toUpperCase()),
  );
  await plan.lockNew({ format: terraform, path: dir });
  const code = await finish(
    plan,
    { dryRun: options.dryRun, json: options.json },
    { isVersionTyped: true, more: { version: tag, tfvars: tfvarsLines(main) } },
  );
  if (!options.json) {
    print(`\n${name} is at ${tag}. To enable it, add to a blueprint's tfvars:\n\n${tfvarsLines(main).join('\n')}`);
  }
  return code;
}
