// `diff OLD NEW`: each operand is the root of a state.
import fs from 'node:fs';
import path from 'node:path';
import { truncate } from '../../base/collections.ts';
import { currentContext, fromWorkingDirectory } from '../../base/context.ts';
import { asFailure, errorCode, Failure } from '../../base/failure.ts';
import { LIMITS, megabytes } from '../../base/limits.ts';
import { Unfetchable, type Difference } from '../../compare/compare-states.ts';
import { withExceptions } from '../../compare/exceptions.ts';
import { settingsFor, withCluster, type ReportOptions } from '../../compare/options.ts';
import { reportStates, type Subject } from '../../compare/reports.ts';
import { versionsOf, type InUse } from '../../compare/versions.ts';
import type { Mapping } from '../../data/access.ts';
import { deployedTargetAt } from '../../formats/deployed.ts';
import { kustomize } from '../../formats/kustomize/index.ts';
import { loadParsers, targetAt } from '../../formats/targets.ts';
import { isGitopsObject, isManifestFile } from '../../gitops/read/objects.ts';
import { deploymentGraph, rootInstance, type Instance } from '../../graph/graph.ts';
import { instancesToBuild } from '../../graph/targets.ts';
import type { Finding } from '../../kube/finding.ts';
import { parseManifests } from '../../kube/parse.ts';
import { BuildFailure, manifestDeployment } from '../../model/deployment.ts';
import type { Target } from '../../model/format.ts';
import { parseConfig, readConfig } from '../../project/config.ts';
import { Fetcher } from '../../project/fetcher.ts';
import { Lock } from '../../project/lock.ts';
import { draftOf, viewOf, type Project, type View } from '../../project/project.ts';
import type { Report } from '../../report/report.ts';
import type { Remote } from '../../sources/remote.ts';
import { parseRemote } from '../../sources/url/parse.ts';
import { CheckoutTree } from '../../tree/checkout-tree.ts';
import { toTreePath } from '../../tree/disk-tree.ts';
import { MemoryTree } from '../../tree/memory-tree.ts';
import { dumpYaml } from '../../yaml/data.ts';
import { pruneFileChange } from './prune-file.ts';

interface Operand {
  label: string;
  view: View;
  target?: Target;
  /** The operand's objects, if it is not a target. */
  objects?: Mapping[];
  versions?: InUse[];
  findings?: Finding[];
}

/** A stream, since the file may be a pipe. */
async function readBytes(stream: NodeJS.ReadableStream, label: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > LIMITS.fileBytes) {
        throw new Failure(`${label} is larger than the limit of ${megabytes(LIMITS.fileBytes)}.`);
      }
      chunks.push(chunk);
    }
  } catch (error) {
    throw errorCode(error) ? new Failure(`${label} could not be read (${errorCode(error)}).`) : error;
  }
  return Buffer.concat(chunks);
}

async function readObjects({ tree, root }: Project, file: string): Promise<Mapping[]> {
  const onDisk = fromWorkingDirectory(file);
  const bytes = await readBytes(fs.createReadStream(onDisk, { highWaterMark: 2 ** 22 }), file);
  if (tree instanceof CheckoutTree && fs.statSync(onDisk).isFile()) {
    tree.noteOrigin(toTreePath(root, fs.realpathSync(onDisk)), bytes);
  }
  return parseManifests(bytes, file);
}

/** Plain manifests do not depend on the project's lock, which may be in the middle of a merge. */
function bareView({ tree }: Project, options: ReportOptions): View {
  return withCluster({ tree, config: readConfig(tree), lock: new Lock() }, options);
}

async function fromRemote(remote: Remote, view: View, fetcher: Fetcher): Promise<Operand> {
  const { tree, entry } = await fetcher.current(remote);
  const label = remote.url;
  if (remote.kind === 'file') {
    return {
      label,
      view,
      objects: parseManifests(tree.readEntry(entry), label),
      versions: [{ remote, release: remote.version }],
    };
  }
  const kustomization = Buffer.from(JSON.stringify({ resources: [remote.text] }));
  const wrapper = {
    tree: new MemoryTree(new Map([['kustomization.yaml', kustomization]])),
    config: parseConfig('', ''),
    lock: new Lock(),
  };
  return { label, view: wrapper, target: { format: kustomize, path: '.' } };
}

async function readOperand(
  project: Project,
  fetcher: Fetcher,
  argument: string,
  options: ReportOptions,
): Promise<Operand> {
  const bare = { label: argument, view: bareView(project, options) };
  if (argument === '-') {
    const label = 'standard input';
    return { ...bare, label, objects: parseManifests(await readBytes(currentContext().stdin, label), label) };
  }
  const onDisk = argument && fromWorkingDirectory(argument);
  const stat = fs.statSync(onDisk, { throwIfNoEntry: false });
  const remote = stat ? undefined : parseRemote(argument, 'either');
  if (remote) return fromRemote(remote, bare.view, fetcher);
  if (!stat) {
    throw new Failure(`${argument} does not exist.`, {
      remedy: 'Name a file, a URL or a target, or - for standard input.',
    });
  }

  // A file of Applications or Flux objects is compared by what they deploy. A tfvars file is also a target.
  const objects = stat.isDirectory() ? [] : await readObjects(project, argument).catch(asFailure);
  const mayBeTarget =
    objects instanceof Failure || objects.every((body) => body.kind === 'Kustomization' || isGitopsObject(body));
  if (mayBeTarget && (stat.isFile() || stat.isDirectory())) {
    const view = await loadParsers(withCluster(viewOf(project.tree), options));
    const inTree = toTreePath(project.root, fs.realpathSync(onDisk));
    const target = stat.isFile() ? deployedTargetAt(view, inTree) : targetAt(view, inTree);
    if (target) return { label: target.path, view, target };
  }
  if (objects instanceof Failure) throw objects;
  if (!stat.isDirectory()) return { ...bare, objects };
  const entries = fs.readdirSync(onDisk, { withFileTypes: true });
  const files = entries.flatMap(({ name }) => (/\.(ya?ml|json)$/.test(name) ? [path.join(argument, name)] : []));
  const skipped = entries.flatMap((entry) => (entry.isDirectory() && !entry.name.startsWith('.') ? [entry.name] : []));
  const message = `As with kubectl apply -f, the directories in ${argument} are left out: ${truncate(skipped)}.`;
  return {
    ...bare,
    objects: (await Promise.all(files.sort().map((file) => readObjects(project, file)))).flat(),
    findings: skipped.length > 0 ? [{ rule: 'partial-render', severity: 'warning', message }] : [],
  };
}

/** Reads Applications from standard input as if they were in the other operand's file, to compare like with like. */
function inPlaceOf(operand: Operand, { view, target }: Operand): Operand {
  const { label, objects } = operand;
  if (!target || !isManifestFile(view, target.path) || !objects?.some(isGitopsObject)) return operand;
  const draft = draftOf(view);
  draft.tree.write(target.path, objects.map((body) => dumpYaml(body)).join('---\n'));
  return { label, view: draft, target: deployedTargetAt(draft, target.path) ?? target };
}

/** An operand that does not build is a mistake on the command line, and not a finding. */
async function instancesOf({ label, view, target, objects = [] }: Operand, fetcher: Fetcher): Promise<Instance[]> {
  if (!target) return [rootInstance(manifestDeployment(label, objects))];
  return instancesToBuild(deploymentGraph(view, fetcher), target).catch((error: unknown) => {
    throw error instanceof BuildFailure ? new Failure(`${label} cannot be built: ${error.message}`) : error;
  });
}

export async function diffOperands(
  project: Project,
  args: readonly string[],
  options: ReportOptions,
): Promise<Report[]> {
  const [from, to, extra] = args;
  if (from === undefined || to === undefined || extra !== undefined) {
    throw new Failure('diff takes OLD and NEW, or --base REF.');
  }
  if (from === '-' && to === '-') throw new Failure('Only one side can come from standard input.');
  const fetcher = new Fetcher();
  const given = await Promise.all([
    readOperand(project, fetcher, from, options),
    readOperand(project, fetcher, to, options),
  ]);
  const [old, next] = [inPlaceOf(given[0], given[1]), inPlaceOf(given[1], given[0])];
  const [before, after] = await Promise.all([instancesOf(old, fetcher), instancesOf(next, fetcher)]);
  const versionsIn = ({ view, target, versions = [] }: Operand) => (target ? versionsOf(view, target) : versions);
  const subject: Subject = {
    path: next.label,
    instances: { before, after },
    targets: { before: old.target, after: next.target },
    versions: { before: versionsIn(old), after: versionsIn(next) },
    noted: [...(old.findings ?? []), ...(next.findings ?? [])],
    isNamed: true,
  };
  const { config } = bareView(project, options);
  const states = { before: old.view, after: next.view, fetcher };
  const check = (starts: readonly Difference[]): void => {
    for (const { failure = {} } of starts) {
      const [label, error] = failure.before ? [old.label, failure.before] : [next.label, failure.after];
      if (error instanceof Unfetchable || !error) continue;
      throw error instanceof BuildFailure ? new Failure(`${label} cannot be built: ${error.message}`) : error;
    }
    if (starts.some((start) => start.failure ?? start.after[0])) return;
    throw new Failure(`${next.label} holds no objects.`, { remedy: 'Check the command that made it.' });
  };
  const found = await reportStates(states, [subject], settingsFor(options, config), { isStandalone: true, check });
  // An addon that only one operand has is not a move.
  const reports = found.map((report) => ({
    ...report,
    versions: report.versions.filter((move) => move.from && move.to),
  }));
  project.apply(await pruneFileChange(project, reports, options));
  return reports.map((report) => withExceptions(report, { config, accept: options.accept }));
}
