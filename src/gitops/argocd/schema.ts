import * as v from 'valibot';
import { list, section, text, texts } from '../../yaml/schema.ts';

const source = v.looseObject({
  repoURL: text,
  chart: text,
  path: text,
  targetRevision: text,
  tagPrefix: text,
  ref: text,
});
const optionalSource = v.fallback(v.optional(source), undefined);
const branch = section({ repoURL: text, targetBranch: text, path: text });

export const applicationSchema = section({
  metadata: section({ name: text, namespace: text }),
  spec: section({
    project: text,
    source: optionalSource,
    sources: list(source),
    sourceHydrator: v.fallback(
      v.optional(v.object({ drySource: optionalSource, syncSource: branch, hydrateTo: branch })),
      undefined,
    ),
    destination: section({ namespace: text }),
    syncPolicy: section({ syncOptions: texts }),
  }),
});

export type Source = v.InferOutput<typeof source>;
/** An Application, or the template of an ApplicationSet. */
export type Application = v.InferOutput<typeof applicationSchema>;
