// The ConfigMaps and Secrets that `valuesFrom` and `substituteFrom` name.
import { groupBy, memoize } from '../../base/collections.ts';
import { attempt, attemptList } from '../../base/failure.ts';
import { mappingAt, textAt, type Mapping } from '../../data/access.ts';
import { textOf } from '../../engines/kustomize/read/file.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import { entriesOf } from '../../engines/kustomize/read/kustomization.ts';
import { parseManifests } from '../../kube/parse.ts';
import type { ObjectName } from '../../model/deployment.ts';
import { perView, type View } from '../../project/project.ts';
import { sha256 } from '../../system/cache.ts';
import { manifestFiles } from '../read/objects.ts';
import { mayBeIn, nearest, type Surroundings } from '../read/surroundings.ts';
import type { FluxObject } from './schema.ts';

/** Where the project writes an object of some name. It has no body if a kustomization generates it. */
export interface Definition {
  file: string;
  body?: Mapping;
  /** For a generated one: the kustomization's directory, and the files that the generator reads. */
  generator?: { dir: string; files: string[] };
}

const dataFiles = perView((view) =>
  manifestFiles(view).filter((file) => {
    const bytes = attempt(() => view.tree.read(file));
    return bytes instanceof Buffer && (bytes.includes('ConfigMap') || bytes.includes('Secret'));
  }),
);

const generators = perView((view) => {
  const all = graphOf(view)
    .all()
    .flatMap((kustomization) =>
      kustomization.steps
        .filter(({ field }) => field === 'configMapGenerator' || field === 'secretGenerator')
        .map((step) => {
          const files = entriesOf(kustomization, step).flatMap(({ local }) => local?.path ?? []);
          const key = `${step.field === 'secretGenerator' ? 'Secret' : 'ConfigMap'}/${textOf(step.value, 'name')}`;
          return { key, file: kustomization.file, generator: { dir: kustomization.dir, files } };
        }),
    );
  return groupBy(all, ({ key }) => key);
});

const definitions = perView(() => new Map<string, Definition[]>());

/** A SealedSecret or an ExternalSecret counts for the Secret of its name, whose values it does not show. */
export function definitionsOf(view: View, { kind, name }: ObjectName): Definition[] {
  return memoize(definitions(view), `${kind}/${name}`, () => {
    const written = dataFiles(view).flatMap((file) => {
      const bytes = view.tree.read(file);
      return (bytes?.includes(name) ? attemptList(() => parseManifests(bytes, file)) : [])
        .filter((body) => textAt(body, 'metadata', 'name') === name && textAt(body, 'kind')?.endsWith(kind))
        .map((body) => ({ file, body }));
    });
    return [...written, ...(generators(view).get(`${kind}/${name}`) ?? [])];
  });
}

export interface Data {
  /** Null for a value that is encrypted. Undefined where the repository does not hold the object. */
  values: Record<string, string | null> | undefined;
  /** A digest of what the repository shows of values that cannot be read. */
  opaque: string | undefined;
}

/** How SOPS marks a value, also inside a file that it has encrypted as a whole. */
const ENCRYPTED = 'ENC[AES256_GCM,';

function dataOf(body: Mapping): Data {
  const texts = (key: string, encoding: BufferEncoding) =>
    Object.entries(mappingAt(body, key)).map(([name, value]) => {
      const written = textAt(value) ?? JSON.stringify(value);
      const text = written.includes(ENCRYPTED) ? written : Buffer.from(written, encoding).toString();
      return [name, text.includes(ENCRYPTED) ? null : text] as const;
    });
  const entries = [...texts('data', body.kind === 'Secret' ? 'base64' : 'utf8'), ...texts('stringData', 'utf8')];
  const isOpaque = entries.some(([, value]) => value === null);
  const opaque = isOpaque ? sha256(JSON.stringify([body.data, body.stringData])) : undefined;
  return { values: Object.fromEntries(entries), opaque };
}

/** The object that `from` names in its own namespace: as rendered if it has been, else as the nearest file has it. */
export function findData(view: View, from: FluxObject, wanted: ObjectName, surroundings: Surroundings): Data {
  const written = definitionsOf(view, wanted).filter(({ body }) => body && mayBeIn(body, from.namespace));
  const body =
    surroundings.find(wanted).find((object) => mayBeIn(object, from.namespace)) ?? nearest(from.file, written)[0]?.body;
  if (body?.kind === wanted.kind) return dataOf(body);
  return { values: undefined, opaque: sha256(JSON.stringify([wanted, body?.spec])) };
}

export function namesIn(references: readonly { kind?: string | undefined; name?: string | undefined }[]): ObjectName[] {
  return references.map(({ kind = '', name = '' }) => ({ kind, name }));
}

export function filesDefining(view: View, names: readonly ObjectName[]): string[] {
  return names
    .flatMap((name) => definitionsOf(view, name))
    .flatMap(({ file, generator }) => [file, ...(generator?.files ?? [])]);
}
