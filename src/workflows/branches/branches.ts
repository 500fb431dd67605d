// `update --branches` and `--pr`: a branch for each addon's step, made without touching the checkout.
import { uniqueBy } from '../../base/collections.ts';
import { asFailure, Failure } from '../../base/failure.ts';
import { openView } from '../../formats/targets.ts';
import { forgeAt } from '../../git/forges/index.ts';
import { remoteFor } from '../../git/remotes.ts';
import { headRef, Repository } from '../../git/repository.ts';
import type { Finding } from '../../kube/finding.ts';
import { holdOn } from '../../project/policy.ts';
import { Project } from '../../project/project.ts';
import { resolveCommit, TreeAtRef } from '../../tree/tree-at-ref.ts';
import type { AddonFailure, PlanResult } from '../plan/result.ts';
import { deliver, type Delivery, type Site } from './deliver.ts';
import { baseBranch, contentOf, declinedIn, withdraw, type Withdrawal } from './pull-request.ts';
import {
  branchesIn,
  branchNames,
  digestOf,
  openSteps,
  projectSuffix,
  proposalOf,
  type Planner,
  type Step,
} from './steps.ts';

interface BranchOptions {
  pr?: boolean;
  dryRun?: boolean;
  addon?: string;
  urgent?: string;
  /** Whether the run covers all targets. Only then can it tell that an addon needs no further step. */
  isWholeProject: boolean;
  /** The report on a step, for the body of its pull request. */
  describe(result: PlanResult): { markdown: string; isBlocked: boolean };
}

export interface BranchesResult {
  branches: (Step & Delivery & { branch: string })[];
  withdrawn: Withdrawal[];
  /** The findings on addons that have no step to take, such as a wave that waits. */
  notes: Finding[];
  failures: AddonFailure[];
  /** What the user should know about the run as a whole. */
  warnings: string[];
}

async function openSite(
  { checkout, top }: Project,
  { pr, dryRun, urgent }: BranchOptions,
  warnings: string[],
): Promise<Site> {
  if (!checkout) throw new Failure('--branches and --pr need a git checkout.');
  const [repository, remote] = [new Repository(checkout), remoteFor(undefined)];
  const head = await resolveCommit(checkout, 'HEAD');
  const site = { repository, head, top, local: await repository.localRefs(), isDryRun: Boolean(dryRun), urgent };
  const offline = { ...site, published: new Map(), review: undefined };
  if (!remote) {
    if (pr) throw new Failure('This repository has no remote to push to.');
    return offline;
  }
  const forge = pr ? await forgeAt(remote.url) : undefined;
  const advertised = await repository.remoteRefs(remote).catch(asFailure);
  if (advertised instanceof Failure) {
    if (pr) throw advertised;
    warnings.push(
      `The branches on ${remote.name} could not be checked for other people's commits: ${advertised.message}`,
    );
    return offline;
  }
  const published = new Map([...advertised.refs].filter(([ref]) => ref.startsWith(headRef('addonpin/'))));
  await repository.fetch(remote, published);
  const review = forge && { forge, remote, ...(await baseBranch(repository, remote, advertised, head)) };
  return { ...site, published, review };
}

/** What an earlier run proposed on the branch: the words of its title, and whether it is urgent and still open. */
async function proposedOn({ repository, head, local, published, review }: Site, branch: string) {
  const tip = (review ? published : local).get(headRef(branch));
  const [header = '', title = '', reason = ''] = tip ? (await repository.rawCommit(tip)).split('\n\n') : [];
  const isUrgent =
    reason.startsWith('Urgent: ') &&
    (review
      ? (await review.forge.list(branch)).some(({ state }) => state === 'open')
      : header.includes(`\nparent ${head}\n`));
  return { words: title.split(/,? /), isUrgent };
}

export async function updateBranches(
  project: Project,
  planner: Planner,
  options: BranchOptions,
): Promise<BranchesResult> {
  const outcome: BranchesResult = { branches: [], withdrawn: [], notes: [], failures: [], warnings: [] };
  const site = await openSite(project, options, outcome.warnings);
  const { repository, head } = site;
  const tree = await TreeAtRef.open(repository.checkout, project.tree, head);
  if (tree.changes.size > 0) outcome.warnings.push('The branches start from HEAD, without your uncommitted changes.');
  const view = await openView(tree);
  const { found, plan } = await openSteps(planner, view);
  const delivered = new Set<string>();

  const idle: string[] = [];
  const held: string[] = [];

  const take = async (upstream: string, branch: string): Promise<void> => {
    const addon = found.get(upstream) ?? upstream;
    const { words, isUrgent } = await proposedOn(site, branch);
    const isHeld = words.some((word) => holdOn(view.config, { addon, upstream }, word));
    if (isUrgent && !isHeld && !options.urgent) {
      const message = `${addon} waits until the urgent update on ${branch} is merged or closed.`;
      outcome.notes.push({ rule: 'rollout', severity: 'note', message });
      return;
    }
    let step = await plan(upstream);
    if (step.result.changes.length === 0) {
      const { notes, reports, refusal } = step.result;
      if (refusal) throw new Failure(refusal.message, refusal);
      outcome.notes.push(...notes, ...reports.flatMap(({ findings }) => findings));
      if (isHeld) held.push(branch);
      else if (!options.urgent) idle.push(branch);
      return;
    }
    const requests = (await site.review?.forge.list(branch)) ?? [];
    const declined = declinedIn(requests, site.review?.base);
    // A release that was declined for the first wave must not hold up, or ride along with, the rollout under way.
    if (declined.size > 0 && view.config.waves.length > 0) {
      const rest = await plan(upstream, true);
      if (rest.result.changes.length > 0 && declined.has(proposalOf(step, rest))) step = rest;
    }
    const { changes, isGated } = step.result;
    // Addons that take their version from one variable have the same step.
    if (delivered.has(digestOf(changes))) return;
    delivered.add(digestOf(changes));
    const { markdown, isBlocked } = options.describe(step.result);
    const { failure, ...delivery }: Delivery = isGated
      ? { action: 'left-alone', reason: 'its report fails --fail-on' }
      : await deliver(site, step, branch, contentOf(step, markdown, isBlocked), requests);
    outcome.branches.push({ ...step, ...delivery, branch });
    if (failure) throw failure;
  };
  const failAs = (addon: string, upstream: string) => (error: unknown) => {
    const { message, place, remedy } = asFailure(error);
    outcome.failures.push({ addon, upstream, message, place, remedy, reports: [] });
  };
  const suffix = projectSuffix(view, (await repository.entriesOf(head)).keys());
  const names = branchNames(view, found, suffix);
  for (const [upstream, branch] of names) {
    await take(upstream, branch).catch(failAs(found.get(upstream) ?? upstream, upstream));
  }

  // A shallow clone hides soak times and a sparse checkout hides targets, so a step that is due can go unnoticed.
  const isBlind =
    project.tree.isSparse() || (view.config.waves.some(({ soak }) => soak) && (await repository.isShallow()));
  const existing = branchesIn([...site.local.keys(), ...site.published.keys()], suffix);
  const gone = options.addon === undefined ? existing.filter((branch) => ![...names.values()].includes(branch)) : [];
  for (const branch of [...held, ...(options.isWholeProject && !isBlind ? [...idle, ...gone] : [])]) {
    const withdrawal = await withdraw(site, branch).catch(failAs(branch, branch));
    if (withdrawal) outcome.withdrawn.push(withdrawal);
  }
  return { ...outcome, notes: uniqueBy(outcome.notes, (note) => JSON.stringify(note)) };
}
