// The sides of `diff OLD NEW`.
import fs from 'node:fs';
import path from 'node:path';
import { truncate } from '../../base/collections.ts';
import { asFailure, errorCode, Failure } from '../../base/failure.ts';
import { LIMITS, megabytes } from '../../base/limits.ts';
import { kustomize } from '../../formats/kustomize/index.ts';
import { prepared, targetAt } from '../../formats/targets.ts';
import { terraform } from '../../formats/terraform/index.ts';
import { isGitopsObject } from '../../gitops/read/objects.ts';
import { appliedBy, type Manifest } from '../../kube/deployer.ts';
import type { Finding } from '../../kube/finding.ts';
import { parseManifests } from '../../kube/parse.ts';
import type { Target } from '../../model/format.ts';
import { parseConfig } from '../../project/config.ts';
import { Fetcher } from '../../project/fetcher.ts';
import { Lock } from '../../project/lock.ts';
import { draftOf, viewOf, type Project, type View } from '../../project/project.ts';
import type { Remote } from '../../sources/remote.ts';
import { parseRemote } from '../../sources/url/parse.ts';
import { CheckoutTree } from '../../tree/checkout-tree.ts';
import { toTreePath } from '../../tree/disk-tree.ts';
import { MemoryTree } from '../../tree/memory-tree.ts';
import { dumpYaml, type Mapping } from '../../yaml/data.ts';
import { manifestsIn, renderDeployed, tryRender, unknownFindings, withNested } from './rendering.ts';
import { withCluster, type ReportOptions } from './report-options.ts';
import { versionsOf, type InUse } from './versions.ts';

export interface Operand {
  label: string;
  objects: Manifest[];
  versions: InUse[];
  findings: Finding[];
  /** Set if the operand is a rendered target. */
  source?: { view: View; target: Target } | undefined;
  /** Set if the operand is a directory, whose Applications and Flux objects may deploy more objects. */
  directory?: { view: View; path: string } | undefined;
}

function plain(label: string, objects: Mapping[], versions: InUse[] = []): Operand {
  return { label, objects: appliedBy(objects), versions, findings: [] };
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
  const bytes = await readBytes(fs.createReadStream(file, { highWaterMark: 2 ** 22 }), file);
  if (tree instanceof CheckoutTree && fs.statSync(file).isFile()) {
    tree.noteOrigin(toTreePath(root, fs.realpathSync(file)), bytes);
  }
  return parseManifests(bytes, file);
}

async function rendered(label: string, view: View, target: Target, fetcher: Fetcher): Promise<Operand> {
  const rendering = await tryRender(renderDeployed(view, target, fetcher));
  if (rendering instanceof Failure) throw new Failure(`${label} cannot be built: ${rendering.message}`);
  return {
    label,
    objects: manifestsIn(rendering),
    versions: versionsOf(view, target),
    findings: unknownFindings(rendering),
    ...(target.format !== kustomize ? { source: { view, target } } : { directory: { view, path: target.path } }),
  };
}

async function fromRemote(remote: Remote, fetcher: Fetcher): Promise<Operand> {
  const { tree, entry } = await fetcher.current(remote);
  const versions = [{ remote, release: remote.version }];
  if (remote.kind === 'file') return plain(remote.url, parseManifests(tree.readEntry(entry), remote.url), versions);
  const wrapper = new MemoryTree(
    new Map([['kustomization.yaml', Buffer.from(JSON.stringify({ resources: [remote.text] }))]]),
  );
  const view = { tree: wrapper, config: parseConfig('', ''), lock: new Lock() };
  const target = targetAt(view, '.');
  if (!target) throw new Error('the wrapper of a git base is not a target');
  return rendered(remote.url, view, target, fetcher);
}

async function readOperand(
  project: Project,
  fetcher: Fetcher,
  argument: string,
  options: ReportOptions,
): Promise<Operand> {
  if (argument === '-') {
    return plain('standard input', parseManifests(await readBytes(process.stdin, 'standard input'), 'standard input'));
  }
  const stat = fs.statSync(argument, { throwIfNoEntry: false });
  const remote = stat ? undefined : parseRemote(argument, 'either');
  if (remote) return fromRemote(remote, fetcher);
  if (!stat) {
    throw new Failure(`${argument} does not exist.`, {
      remedy: 'Name a file, a URL or a target, or - for standard input.',
    });
  }

  // A file of Applications or Flux objects is compared by what they deploy. A tfvars file is also a target.
  const objects = stat.isDirectory() ? [] : await readObjects(project, argument).catch(asFailure);
  const mayBeTarget =
    objects instanceof Failure || objects.every((body) => body.kind === 'Kustomization' || isGitopsObject(body));
  const view =
    mayBeTarget && (stat.isFile() || stat.isDirectory())
      ? await prepared(withCluster(viewOf(project.tree), options))
      : undefined;
  const target = view && targetAt(view, toTreePath(project.root, fs.realpathSync(argument)));
  if (view && target) return rendered(target.path, view, target, fetcher);
  if (objects instanceof Failure) throw objects;
  if (!stat.isDirectory()) return plain(argument, objects);
  const entries = fs.readdirSync(argument, { withFileTypes: true });
  const files = entries.flatMap(({ name }) => (/\.(ya?ml|json)$/.test(name) ? [path.join(argument, name)] : []));
  const skipped = entries.flatMap((entry) => (entry.isDirectory() && !entry.name.startsWith('.') ? [entry.name] : []));
  const message = `As with kubectl apply -f, the directories in ${argument} are left out: ${truncate(skipped)}.`;
  return {
    ...plain(argument, (await Promise.all(files.sort().map((file) => readObjects(project, file)))).flat()),
    directory: view && { view, path: '.' },
    findings: skipped.length > 0 ? [{ rule: 'partial-render', severity: 'warning', message }] : [],
  };
}

/** Renders Applications from standard input as if they were in the other operand's file, to compare like with like. */
async function renderLike(side: Operand, { source }: Operand, fetcher: Fetcher): Promise<Operand> {
  const isOwned = source?.target.format !== terraform && side.objects.some(({ body }) => isGitopsObject(body));
  if (side.source || !source || !isOwned) return side;
  const draft = draftOf(source.view);
  draft.tree.write(source.target.path, side.objects.map(({ body }) => dumpYaml(body)).join('---\n'));
  return rendered(side.label, draft, source.target, fetcher);
}

export async function readOperands(
  project: Project,
  from: string,
  to: string,
  options: ReportOptions,
): Promise<[Operand, Operand]> {
  const fetcher = new Fetcher();
  const sides = await Promise.all([
    readOperand(project, fetcher, from, options),
    readOperand(project, fetcher, to, options),
  ]);
  const [old, next] = await Promise.all([
    renderLike(sides[0], sides[1], fetcher),
    renderLike(sides[1], sides[0], fetcher),
  ]);
  if (!old.directory || !next.directory) return [old, next];
  const states = { before: old.directory.view, after: next.directory.view, fetcher };
  const whole = await withNested(states, next.directory.path, { before: old.objects, after: next.objects });
  return [
    { ...old, objects: [...whole.before] },
    { ...next, objects: [...whole.after], findings: [...next.findings, ...whole.findings] },
  ];
}
