// The values that a chart's values.schema.json refuses, and the way to examine a release in spite of it.
import { asFailure, Failure } from '../../base/failure.ts';
import { parsePointer } from '../../data/patch.ts';
import { openContent, settingsOf } from '../../engines/render.ts';
import type { DeploymentGraph } from '../../graph/graph.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import type { Deployment } from '../../model/deployment.ts';
import { dotted, startsWith } from './paths.ts';
import { releasesIn, type Configured } from './releases.ts';
import { valuesOf } from './settings.ts';

const REFUSAL = "values don't meet the specifications of the schema";

function isSchemaRefusal(outcome: unknown): outcome is Failure {
  return outcome instanceof Failure && outcome.message.includes(REFUSAL);
}

/** Whether the chart's schema, or a `fail` or `required` in its templates, refuses the values. */
export function refusesValues(outcome: unknown): outcome is Failure {
  return isSchemaRefusal(outcome) || (outcome instanceof Failure && outcome.message.includes('execution error at ('));
}

/** Renders nothing. Gives no result if the content cannot be had. */
export async function configured({ view, fetcher }: DeploymentGraph, deployment: Deployment): Promise<Configured[]> {
  if (deployment.spec.content.remote?.kind === 'unsupported') return [];
  const settings = await openContent(deployment, view, fetcher)
    .then((content) => settingsOf(deployment, content))
    .catch(asFailure);
  return settings instanceof Failure ? [] : [{ deployment, settings }];
}

/** Renders the chart even if its values.schema.json refuses the values. These renders are not kept in the graph. */
export async function renderedPastSchema(graph: DeploymentGraph, given: Configured): Promise<Configured> {
  const { deployment, settings } = given;
  if (settings.tool !== 'helm') return given;
  const strict = await graph.render({ ...deployment }).catch(asFailure);
  const spec = { ...deployment.spec, settings: { ...settings, skipSchemaValidation: true } };
  const outcome = isSchemaRefusal(strict) ? await graph.render({ ...deployment, spec }).catch(asFailure) : strict;
  return outcome instanceof Failure ? given : outcome;
}

/** Helm writes `- at '/a/b': why` since 3.18.5, and `- a.b: why` before. One line may name several unknown keys. */
function refusalsIn(message: string): { path: string[]; why: string }[] {
  return [...message.matchAll(/^\s*- (?:at '(.*?)'|(\S+)): (.*)/gm)].flatMap(([, pointer, field = '', why = '']) => {
    // Helm's "validation failed" line is only a heading for the errors below it.
    if (why === 'validation failed') return [];
    const path = pointer === undefined ? field.split('.').filter((key) => key !== '(root)') : parsePointer(pointer);
    const unknown = /^additional propert(?:y|ies) (.*?) (?:is )?not allowed/i.exec(why)?.[1]?.split(', ');
    const refusal = (key: string) => ({ path: [...path, key.replace(/^'|'$/g, '')], why: 'it knows no such key' });
    return unknown?.map(refusal) ?? { path, why };
  });
}

/** One finding for each key that the failure names, at the line that sets it. */
export function schemaFindings({ view }: DeploymentGraph, all: readonly Configured[], failure: Failure): Finding[] {
  const values = all.flatMap((each) => releasesIn(view, each)).flatMap((release) => valuesOf(view, release));
  return refusalsIn(isSchemaRefusal(failure) ? failure.message : '').map(({ path, why }) => {
    // A subchart's schema names the keys below the subchart's own.
    const [holder] = [0, 1].flatMap((depth) =>
      values
        .filter(
          (value) =>
            startsWith(value.path.slice(depth), path) ||
            (value.path.length > depth && startsWith(path, value.path.slice(depth))),
        )
        .map((value) => ({ value, key: [...value.path.slice(0, depth), ...path] })),
    );
    return {
      rule: 'build-broken',
      severity: 'error',
      message: `The chart's schema refuses ${dotted(holder?.key ?? path) || 'the values'}: ${why}.`,
      remedy: "Compare it with the chart's values.yaml.",
      ...(holder && path.length > 0 && placeOf(holder.value.place)),
    };
  });
}
