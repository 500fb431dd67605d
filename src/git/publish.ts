// Updates branches and their notes. If another writer pushes first, the refs are read again and the commits rebuilt.
import { setTimeout as sleep } from 'node:timers/promises';
import { asFailure, Failure } from '../base/failure.ts';
import { log } from '../system/terminal.ts';
import { BranchRefs, type Destination } from './branch-refs.ts';
import { now, type NewCommit } from './fast-import.ts';
import { headRef, NOTES, type Refs, type Repository } from './repository.ts';

const ROUNDS = 8;

/** The commits and ref moves of one job. A number refers to an entry of `commits` by its index. */
export interface Update {
  commits: NewCommit[];
  /** The commit that each branch should point at. */
  tips: Map<string, string | number>;
  /** The dry commit to note on the tip of the job's branch. */
  drySha: string | undefined;
}

export const NO_UPDATE: Update = { commits: [], tips: new Map(), drySha: undefined };

export interface Job {
  branch: string;
  /** Other branches that `prepare` reads. */
  related: readonly string[];
  /** Called again with fresh refs if the push is refused. */
  prepare(branchRefs: BranchRefs): Promise<Update>;
  /** Set by `publish`. */
  outcome?: { commit: string | undefined; failure?: Failure };
}

/** Writes the commits of all updates in one batch, and returns the new refs of each job. */
async function writeAll(repository: Repository, updates: ReadonlyMap<Job, Update>): Promise<Map<Job, Refs>> {
  const commits: NewCommit[] = [];
  const tipsByJob = [...updates].map(([job, update]) => {
    const offset = commits.length;
    const shift = (commit: string | number) => (typeof commit === 'number' ? commit + offset : commit);
    commits.push(...update.commits.map((commit) => ({ ...commit, parents: commit.parents.map(shift) })));
    return { job, tips: [...update.tips].map(([branch, tip]) => [headRef(branch), shift(tip)] as const) };
  });
  const ids = await repository.write(commits);
  const idOf = (tip: string | number): string => (typeof tip === 'number' ? (ids[tip] ?? '') : tip);
  return new Map(tipsByJob.map(({ job, tips }) => [job, new Map(tips.map(([ref, tip]) => [ref, idOf(tip)]))]));
}

/** Commits the notes that are new, and returns the update to the notes ref, if there is one. */
async function writeNotes(branchRefs: BranchRefs, wanted: { commit: string; drySha: string }[]): Promise<Refs> {
  const known = await Promise.all(wanted.map(({ commit }) => branchRefs.noteOn(commit)));
  const notes = wanted
    .filter(({ drySha }, index) => drySha !== known[index])
    .map(({ commit, drySha }) => ({ commit, text: `${JSON.stringify({ drySha })}\n` }));
  const parents = [branchRefs.at(NOTES) ?? []].flat();
  const commit = { parents, notes, message: 'Note the dry commits of hydrated branches\n', date: now() };
  return new Map((await branchRefs.repository.write(notes.length > 0 ? [commit] : [])).map((id) => [NOTES, id]));
}

interface Round {
  /** The jobs whose push was refused. */
  refused: Job[];
  /** The jobs that must wait a round, because another job moves the same branch. */
  waiting: Job[];
}

/** Given `unpushed`, a round pushes nothing and records its refs there, for later rounds to build on. */
async function round(destination: Destination, jobs: readonly Job[], unpushed?: Map<string, string>): Promise<Round> {
  const isPushed = !unpushed;
  const { repository, remote, isOwn } = destination;
  const branches = jobs.flatMap(({ branch, related }) => [branch, ...related]);
  const branchRefs = await BranchRefs.read(destination, branches, isPushed ? 'users' : 'all', unpushed);
  const updates = new Map<Job, Update>();
  const moved = new Set<string>();
  const waiting: Job[] = [];
  for (const job of jobs) {
    const update = await job.prepare(branchRefs).catch(asFailure);
    if (update instanceof Failure) job.outcome = { commit: undefined, failure: update };
    else if ([...update.tips.keys()].some((branch) => moved.has(branch))) waiting.push(job);
    else {
      updates.set(job, update);
      for (const branch of update.tips.keys()) moved.add(branch);
    }
  }
  const refs = await writeAll(repository, updates);
  const send = async (wanted: Refs): Promise<Map<string, string>> =>
    remote && isPushed
      ? repository.push(remote, new Map([...wanted].filter(([ref, id]) => branchRefs.published.get(ref) !== id)))
      : new Map();

  // A note is pushed after its branch, so that it never refers to a commit that the remote lacks.
  const refused = await send(new Map([...refs.values()].flatMap((own) => [...own])));
  const landed = [...refs].filter(([, own]) => [...own.keys()].every((ref) => !refused.has(ref)));
  const toNote = landed.flatMap(([job, own]) => {
    const [commit, drySha] = [own.get(headRef(job.branch)), updates.get(job)?.drySha];
    return commit && drySha ? [{ commit, drySha }] : [];
  });
  const notes = await writeNotes(branchRefs, toNote);
  const noteRefused = (await send(notes)).get(NOTES);
  const written = new Map([...landed.flatMap(([, own]) => [...own]), ...(noteRefused ? [] : notes)]);
  for (const [ref, id] of written) unpushed?.set(ref, id);
  const left = isOwn ? await repository.updateLocal(written) : [];
  for (const ref of left) {
    log(`The local ${ref} was left as it is: it is checked out, has commits of its own, or clashes with another ref.`);
  }

  const failed = [...refs].flatMap(([job, own]) => {
    const reason = [...own.keys()].map((ref) => refused.get(ref)).find(Boolean);
    const message = reason
      ? `The push was refused: ${reason}`
      : noteRefused && `The branch is pushed, but its note was refused: ${noteRefused}`;
    job.outcome = {
      commit: reason ? undefined : own.get(headRef(job.branch)),
      ...(message && { failure: new Failure(message, { remedy: 'Run the command again to finish the push.' }) }),
    };
    return message ? [job] : [];
  });
  return { refused: failed, waiting };
}

export async function publish(destination: Destination, jobs: readonly Job[], isPushed: boolean): Promise<void> {
  if (isPushed && !destination.remote) throw new Failure('This repository has no remote to push to.');
  const unpushed = isPushed ? undefined : new Map<string, string>();
  const refusals = new Map<Job, number>();
  for (let pending = jobs; pending.length > 0;) {
    const { refused, waiting } = await round(destination, pending, unpushed);
    const counts = refused.map((job) => refusals.set(job, (refusals.get(job) ?? 0) + 1).get(job) ?? 0);
    pending = [...waiting, ...refused.filter((job) => refusals.get(job) !== ROUNDS)];
    // The delay is random, so that writers that collided once do not collide again.
    if (pending.length > waiting.length) await sleep(Math.random() * Math.min(1500, 100 * 2 ** Math.max(...counts)));
  }
}
