// The plain Kubernetes objects that a `kubectl_manifest` or `kubernetes_manifest` applies.
import { attempt, describeFailure, Failure } from '../../base/failure.ts';
import { textAt } from '../../data/access.ts';
import { isUnknown } from '../../data/unknown.ts';
import type { Block, Expression } from '../../hcl/syntax.ts';
import { parseManifests } from '../../kube/parse.ts';
import {
  BuildFailure,
  leftOut,
  manifestDeployment,
  unevaluated,
  type Deployment,
  type DeploymentSpec,
} from '../../model/deployment.ts';
import { dumpYaml } from '../../yaml/data.ts';
import { parseTyped } from '../../yaml/typed.ts';
import { addressOf, attributeValue } from './blocks.ts';
import type { Evaluator } from './evaluate.ts';
import { asText, UNKNOWNS } from './values.ts';

/** How a `kubectl_manifest` or `kubernetes_manifest` applies its objects. */
export function applySettings(
  evaluator: Evaluator,
  block: Block,
  spec: DeploymentSpec,
): Pick<Deployment, 'spec' | 'deployer'> {
  const valueOf = (name: string): unknown => attributeValue(evaluator, block, name);
  const namespace = valueOf('override_namespace');
  const removal = valueOf('apply_only') === true ? 'stays' : 'deleted';
  const isServerSide = block.labels[0] === 'kubernetes_manifest' || valueOf('server_side_apply') === true;
  return {
    spec: { ...spec, commonMetadata: typeof namespace === 'string' ? { namespace } : undefined },
    deployer: { tool: 'kubectl', apply: isServerSide ? 'server-side' : 'client-side', removal, deletion: removal },
  };
}

export function objectDeployment(evaluator: Evaluator, block: Block, body: Expression): Deployment {
  const name = addressOf(evaluator, block);
  const value = evaluator.value(body);
  const text = typeof value === 'object' ? dumpYaml(value, { skipInvalid: true }) : asText(value);
  const object = attempt(() => parseTyped(text, name)[0]);
  const isIdentified = [textAt(object, 'kind'), textAt(object, 'metadata', 'name')].every(
    (field) => field && !isUnknown(field),
  );
  // An object without a known kind and name cannot be compared, so any change to it is reported as unknown.
  const isOpaque = !isIdentified && isUnknown(text);
  const objects = isOpaque ? [] : attempt(() => parseManifests(Buffer.from(text), name));
  if (objects instanceof Failure) throw new BuildFailure(describeFailure(objects));
  return {
    id: name,
    name,
    place: { file: block.file },
    ...applySettings(evaluator, block, manifestDeployment(name, objects).spec),
    gaps: [
      ...leftOut(
        isUnknown(text)
          ? [`${name} depends on ${UNKNOWNS.origin}, so ${isOpaque ? 'it is' : 'some of its values are'} left out.`]
          : [],
      ),
      ...unevaluated(isOpaque ? [evaluator.unknowns.digestOf(text)] : []),
    ],
    isSensitive: block.attributes.has('sensitive_fields'),
  };
}
