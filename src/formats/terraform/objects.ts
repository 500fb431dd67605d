// The plain Kubernetes objects that a `kubectl_manifest` or `kubernetes_manifest` applies.
import { attempt, describeFailure, Failure } from '../../base/failure.ts';
import type { Block, Expression } from '../../hcl/syntax.ts';
import { BuildFailure, type Deployment } from '../../model/deployment.ts';
import type { Remote } from '../../sources/remote.ts';
import { sha256 } from '../../system/cache.ts';
import { MemoryTree } from '../../tree/memory-tree.ts';
import { dumpYaml, textAt } from '../../yaml/data.ts';
import { parseTyped } from '../../yaml/typed.ts';
import type { Evaluator } from './evaluate.ts';
import { addressOf, attributeValue } from './resource.ts';
import { asText, isUnknown, UNKNOWNS } from './values.ts';

/** Evaluated text has no directory in the project, so it is rendered from a snapshot that holds only that text. */
function inMemory(name: string, text: string): Remote {
  const id = `sha256:${sha256(text)}`;
  const snapshot = { id, tree: new MemoryTree(new Map([['manifest.yaml', Buffer.from(text)]])), entry: '.' };
  const remote: Remote = {
    kind: 'artifact',
    text: `${name}@${id}`,
    url: name,
    upstream: name,
    addon: name,
    path: '',
    version: id,
    floating: false,
    at: () => remote,
    releases: async () => undefined,
    fetch: async () => snapshot,
    fetchById: async (wanted) => (wanted === id ? snapshot : undefined),
  };
  return remote;
}

/** How a `kubectl_manifest` or `kubernetes_manifest` applies its objects. */
export function applySettings(evaluator: Evaluator, block: Block): Pick<Deployment, 'commonMetadata' | 'deployer'> {
  const valueOf = (name: string): unknown => attributeValue(evaluator, block, name);
  const namespace = valueOf('override_namespace');
  const removal = valueOf('apply_only') === true ? 'stays' : 'deleted';
  const isServerSide = block.labels[0] === 'kubernetes_manifest' || valueOf('server_side_apply') === true;
  return {
    commonMetadata: typeof namespace === 'string' ? { namespace } : undefined,
    deployer: { tool: 'kubectl', apply: isServerSide ? 'server-side' : 'client-side', removal, deletion: removal },
  };
}

export function objectDeployment(evaluator: Evaluator, block: Block, body: Expression): Deployment {
  const name = addressOf(evaluator, block);
  const value = evaluator.value(body);
  const text = typeof value === 'object' ? dumpYaml(value, { skipInvalid: true }) : asText(value);
  const object = attempt(() => parseTyped(text, name)[0]);
  const isIdentified = [textAt(object, 'kind'), textAt(object, 'metadata', 'name')].every(
    (one) => one && !isUnknown(one),
  );
  // Without its kind and name nothing of the object can be compared, so every change to it counts as unknown.
  const isOpaque = !isIdentified && isUnknown(text);
  if (!isOpaque && object instanceof Failure) throw new BuildFailure(describeFailure(object));
  return {
    id: name,
    name,
    place: { file: block.file },
    content: { remote: inMemory(name, isOpaque ? '' : text), dir: '.' },
    settings: () => ({ tool: 'directory', recurse: false }),
    declared: null,
    ...applySettings(evaluator, block),
    unknowns: isUnknown(text)
      ? [`${name} depends on ${UNKNOWNS.origin}, so ${isOpaque ? 'it is' : 'some of its values are'} left out.`]
      : [],
    opaque: isOpaque ? sha256(text) : undefined,
    isSensitive: block.attributes.has('sensitive_fields'),
  };
}
