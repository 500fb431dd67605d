import { memoize } from '../../base/collections.ts';
import { isMapping, mappingAt, type Mapping } from '../../data/access.ts';
import { rejectionOf, type Finding } from '../../kube/finding.ts';
import { typeOf } from '../../kube/identity.ts';
import type { Comparison, Deployed, Rule } from '../compare/comparison.ts';

const LIMIT = 262_144;
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

function goJsonBytes(json: string): number {
  // Go's encoder writes these characters as six-byte escapes.
  const escaped = json.match(/[<>&\u2028\u2029]/g) ?? [];
  return Buffer.byteLength(json) + 6 * escaped.length - Buffer.byteLength(escaped.join(''));
}

const schemaSizes = new WeakMap<object, number>();

/** The size of the object as JSON. Many targets share a CRD's schema, so each schema is measured once. */
function encodedSize(body: Mapping): number {
  if (body.kind !== 'CustomResourceDefinition') return goJsonBytes(JSON.stringify(body));
  let schemas = 0;
  const rest = JSON.stringify(body, (key, value: unknown) => {
    if (key !== 'openAPIV3Schema' || !isMapping(value)) return value;
    schemas += memoize(schemaSizes, value, () => goJsonBytes(JSON.stringify(value))) - '{}'.length;
    return {};
  });
  return goJsonBytes(rest) + schemas;
}

/** Client-side apply keeps the whole object, as one line of JSON, in one more annotation. */
function annotationBytes(
  { id, body, deployer }: Deployed,
  { clusterScoped }: Comparison,
): { own: number; total: number } {
  const { [LAST_APPLIED]: _replaced, ...annotations } = mappingAt(body, 'metadata', 'annotations');
  const own = Buffer.byteLength(Object.entries(annotations).flat().join(''));
  if (deployer.apply !== 'client-side') return { own, total: own };
  const namespace = clusterScoped.has(typeOf(id)) ? undefined : id.namespace || 'default';
  const copy = { ...body, metadata: { ...mappingAt(body, 'metadata'), annotations, namespace } };
  return { own, total: own + LAST_APPLIED.length + encodedSize(copy) + 1 };
}

export const tooLarge: Rule = (comparison) =>
  comparison.after.flatMap((object): Finding[] => {
    const { own, total } = annotationBytes(object, comparison);
    if (total <= LIMIT) return [];
    const [how, remedy] =
      own > LIMIT
        ? ['its annotations hold', 'Shorten them with a patch.']
        : [
            'client-side apply needs annotations of',
            object.deployer.tool === 'argocd'
              ? 'Set the sync option ServerSideApply=true, on the Application or on this object.'
              : 'Apply with --server-side --force-conflicts (in Argo CD: ServerSideApply=true), and tell addonpin with --server-side.',
          ];
    const why = `${how} ${total} bytes, and the limit is ${LIMIT}`;
    return [rejectionOf(object.id, 'too-large', why, remedy, 'metadata.annotations')];
  });
