// The objects that the Flux operator makes from a ResourceSet whose inputs are written in it.
import { memoize, uniqueBy } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { Budget } from '../../base/limits.ts';
import { isMapping, listAt, mappingAt, textAt, type Mapping } from '../../data/access.ts';
import { mergePatch } from '../../data/patch.ts';
import { renderTemplate } from '../../gotemplate/index.ts';
import { parseManifests } from '../../kube/parse.ts';
import { dumpYaml } from '../../yaml/data.ts';

/** The fields that are modelled, then those that have no bearing. A set with any other is not expanded. */
const STEP_FIELDS = ['resources', 'resourcesTemplate', 'name', 'timeout'];
const FIELDS = 'inputs resources resourcesTemplate steps commonMetadata wait dependsOn serviceAccountName'.split(' ');

const RECONCILE = 'fluxcd.controlplane.io/reconcile';

/** The operator's actions stand between `<<` and `>>`, and braces are plain text. */
function withGoDelimiters(template: string): string {
  return template.replace(/<<((?:"(?:[^"\\\n]|\\.)*"|[^"<])*?)>>|\{/g, (_whole, action?: string) =>
    action === undefined ? '{{"{"}}' : `{{${action}}}`,
  );
}

function expand(set: Mapping): Mapping[] | undefined {
  const spec = mappingAt(set, 'spec');
  const steps = listAt(spec, 'steps');
  const hasOnly = (value: unknown, keys: string[]) => Object.keys(mappingAt(value)).every((key) => keys.includes(key));
  if (!hasOnly(spec, FIELDS) || !steps.every((step) => hasOnly(step, STEP_FIELDS))) return undefined;
  const file = `ResourceSet ${textAt(set, 'metadata', 'name')}`;
  const meter = new Budget().meter([]);
  const inputs = listAt(spec, 'inputs');
  const templates = [spec, ...steps].flatMap((step) => [
    ...listAt(step, 'resources').map((resource) => dumpYaml(resource, { lineWidth: -1 })),
    textAt(step, 'resourcesTemplate') ?? '',
  ]);
  const objects = templates.map(withGoDelimiters).flatMap((template) =>
    (inputs.length > 0 ? inputs : [{}]).flatMap((input) => {
      const functions = {
        inputs: () => input,
        toYaml: (value: unknown) => dumpYaml(value, { sortKeys: true, noArrayIndent: true }),
      };
      const text = renderTemplate(template, undefined, { meter, file, missingKey: 'error', functions });
      return parseManifests(Buffer.from(text), file);
    }),
  );
  const { commonMetadata } = spec;
  return uniqueBy(
    objects.filter((body) => textAt(body, 'metadata', 'annotations', RECONCILE) !== 'disabled'),
    (body) =>
      [
        textAt(body, 'apiVersion')?.split('/')[0],
        body.kind,
        ...['namespace', 'name'].map((key) => textAt(body, 'metadata', key)),
      ].join('/'),
  ).map((body) =>
    isMapping(commonMetadata) ? { ...body, metadata: mergePatch(body.metadata, commonMetadata) } : body,
  );
}

const expansions = new WeakMap<Mapping, { objects: Mapping[] | undefined }>();

/** Undefined for any other object, and for a set whose objects only the cluster knows or whose template fails here. */
export function objectsOfResourceSet(body: Mapping): Mapping[] | undefined {
  if (body.kind !== 'ResourceSet' || !textAt(body, 'apiVersion')?.startsWith('fluxcd.controlplane.io/')) {
    return undefined;
  }
  return memoize(expansions, body, () => {
    const objects = attempt(() => expand(body));
    return { objects: objects instanceof Failure ? undefined : objects };
  }).objects;
}
