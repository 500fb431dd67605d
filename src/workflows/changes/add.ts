import { Failure } from '../../base/failure.ts';
import { inspectDeployed } from '../../engines/render.ts';
import { terraform } from '../../formats/terraform/index.ts';
import {
  checkFree,
  checkName,
  dependenciesOf,
  readableModule,
  snakeCase,
  tfvarsLines,
  writeScaffolds,
  type IgnoredDifference,
  type Pattern,
  type Scaffold,
} from '../../formats/terraform/scaffold/module.ts';
import { blueprintsOf } from '../../formats/terraform/target.ts';
import { remoteOfSource } from '../../gitops/argocd/sources.ts';
import { loadHcl } from '../../hcl/parse.ts';
import type { Reference } from '../../model/format.ts';
import { Project } from '../../project/project.ts';
import { withoutCredentials } from '../../secrets/urls.ts';
import { resolveVersion } from '../../upstream/resolve.ts';
import { conclude } from '../plan/conclude.ts';
import { Plan } from '../plan/plan.ts';

export interface AddOptions {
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
}

type NewAddon = Omit<Scaffold, 'tag' | 'dependsOn'>;

const DEFAULT_MODULE = 'infra/base/terraform';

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
  // Argo CD expects an OCI registry without a scheme. Git URLs get `.git`, which only Azure DevOps rejects.
  if (pattern !== 'D') return { repository: bare.replace(/^oci:\/\//, ''), chart: wanted };
  return { repository: /^https?:/.test(bare) && !/\.git$|\/_git\//.test(bare) ? `${bare}.git` : bare, chart: wanted };
}

async function newestTag(
  { view, fetcher }: Plan,
  { pattern, repository, chart }: NewAddon,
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

/** Validates the arguments before the project is locked, since `askPattern` may wait for the user. */
export async function describeAddon(
  name: string,
  options: AddOptions,
  askPattern: () => Promise<Pattern>,
): Promise<NewAddon> {
  checkName(name);
  const namespace = options.namespace ?? `${name.replace(/-system$/, '')}-system`;
  if (!/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/.test(namespace)) {
    throw new Failure(`"${namespace}" is not a valid namespace name.`);
  }
  const ignoreDifferences = (options.ignoreDifferences ?? []).map(parseDifference);
  const pattern = options.pattern ?? (await askPattern());
  const { finalizer, serverSideDiff = false, skipCrds = false } = options;
  const settings = { finalizer, serverSideDiff, skipCrds, ignoreDifferences };
  return { name, addon: name, pattern, namespace, ...sourceOf(pattern, options), ...settings };
}

/** Also returns the chosen version, and the tfvars lines that enable the addon. */
export async function planAdd(project: Project, addon: NewAddon, options: AddOptions) {
  const { name, pattern } = addon;
  const [plan] = await Promise.all([Plan.open(project, {}), loadHcl()]);
  const dir = options.dir === undefined ? DEFAULT_MODULE : plan.project.pathOf(options.dir);
  const module = readableModule(plan.view, dir);
  const crdsName = `${name}-crds`;
  checkFree(plan.view, module, options.crds ? [name, crdsName] : [name]);
  const dependsOn = dependenciesOf(plan.view, module, options.dependsOn ?? []);

  const tag = await newestTag(plan, addon, options.version);
  const main: Scaffold = { ...addon, tag, dependsOn };
  const scaffolds = [main];
  if (options.crds) {
    const crdsTag = await newestTag(plan, { ...addon, chart: options.crds }, tag);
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

  // A blueprint renders the same until its tfvars enable the addon, so there is nothing to prove or report.
  for (const path of [dir, ...blueprintsOf(plan.view, dir)]) plan.parts.add(path);
  const title = name.replace(
    /(^|-)(.)/g,
    (_whole, dash: string, letter: string) => (dash && ' ') + letter.toUpperCase(),
  );
  writeScaffolds(plan.view, dir, scaffolds, options.displayName ?? title);
  await plan.lockNew({ format: terraform, path: dir });
  return { result: await conclude(plan, { allowDowngrade: true }), version: tag, tfvars: tfvarsLines(main) };
}
