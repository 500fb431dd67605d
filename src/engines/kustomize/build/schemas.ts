// CRD schemas are most of a large addon, and most of kustomize's time. Where nothing can read or patch them,
// they are folded: kustomize builds with a placeholder for each, and the schemas are put back into its output.
import { memoize, once } from '../../../base/collections.ts';
import { attempt, Failure } from '../../../base/failure.ts';
import { listAt, textAt } from '../../../data/access.ts';
import { sha256 } from '../../../system/cache.ts';
import { documentsOf } from '../../../yaml/blocks.ts';
import { parseLoose } from '../../../yaml/data.ts';
import { parseInBlocks } from '../../../yaml/typed.ts';

const KEY = 'openAPIV3Schema';
const PREFIX = 'addonpin-schema-';
const WORTH_FOLDING = 20_000;
/** The indentation of the schema key in kustomize's output. */
const PRINTED_INDENT = ' '.repeat(6);
/** Huge numbers, dates and keys that are not strings, which kustomize rewrites or refuses. */
const IRREGULAR = /\d(?:\d{15}|(?<=[:-] \d{4})-\d\d?-\d|(?<=  \d+):\s)|  (?:true|false|null):\s/;

/** The lines of each schema by placeholder, indented as in kustomize's output. */
export type Schemas = ReadonlyMap<string, Buffer>;

interface Folded {
  bytes: Buffer;
  schemas: Schemas;
}

/** Replaces each schema in the text by the placeholder that `tokenFor` returns, if any. */
function replaceSchemas(text: string, tokenFor: (lines: string, indent: string) => string | undefined): string {
  const keys = new RegExp(`${KEY}: *\\n`, 'g');
  let [result, done] = ['', 0];
  for (let key = keys.exec(text); key; key = keys.exec(text)) {
    const indent = text.slice(text.lastIndexOf('\n', key.index) + 1, key.index);
    const ends = new RegExp(`\\n {0,${indent.length}}[^ \\n]`, 'g');
    ends.lastIndex = keys.lastIndex - 1;
    const end = (ends.exec(text)?.index ?? text.length - 1) + 1;
    const token = indent.trim() === '' ? tokenFor(text.slice(keys.lastIndex, end), indent) : undefined;
    if (token) [result, done] = [`${result}${text.slice(done, key.index)}${KEY}: ${token}\n`, end];
    keys.lastIndex = end;
  }
  return result + text.slice(done);
}

function reindent(lines: string, indent: string): string {
  return lines.replaceAll(`\n${indent}`, `\n${PRINTED_INDENT}`).replace(indent, PRINTED_INDENT);
}

function foldDefinition(document: string, schemas: Map<string, Buffer>): string {
  const own = new Map<string, string>();
  let count = 0;
  const folded = replaceSchemas(document, (lines, indent) => {
    if (!lines.endsWith('\n') || IRREGULAR.test(lines)) return undefined;
    const token = PREFIX + sha256(lines).slice(0, 32);
    own.set(token, indent === PRINTED_INDENT ? lines : reindent(lines, indent));
    count++;
    return token;
  });
  // Check the result: a comment or quoted string can end a block early, and patches reach a schema outside a list.
  const skeleton = attempt(() => parseLoose(folded, '')[0]);
  const placed = listAt(skeleton, 'spec', 'versions').filter((version) =>
    own.has(textAt(version, 'schema', KEY) ?? ''),
  );
  if (skeleton instanceof Failure || placed.length !== count) return document;
  for (const [token, lines] of own) schemas.set(token, Buffer.from(lines));
  return folded;
}

const files = new WeakMap<Buffer, Folded | undefined>();
const parsesCleanly = new WeakMap<Buffer, boolean>();

/** Returns undefined if the file mentions a schema outside a CRD, as a patch would. */
function foldFile(bytes: Buffer): Folded | undefined {
  const text = bytes.toString();
  const documents = documentsOf(text);
  const isDefinition = (document: string): boolean => /(?:^|\n)kind: *["']?CustomResourceDefinition\b/.test(document);
  if (documents.some((document) => document.includes(KEY) && !isDefinition(document))) return undefined;
  const schemas = new Map<string, Buffer>();
  if (text.length < WORTH_FOLDING || text.includes('\uFFFD')) return { bytes, schemas };
  const folded = documents.map((document) => (document.includes(KEY) ? foldDefinition(document, schemas) : document));
  return { bytes: schemas.size > 0 ? Buffer.from(folded.join('---\n')) : bytes, schemas };
}

/** Returns undefined if nothing can be folded. `isManifest` is true of files that are loaded only as resources. */
export function foldSchemas(
  all: ReadonlyMap<string, Buffer>,
  isManifest: (name: string) => boolean,
): { files: Map<string, Buffer>; schemas: Schemas } | undefined {
  const result = { files: new Map(all), schemas: new Map<string, Buffer>() };
  for (const [name, bytes] of [...all].filter((file) => file[1].includes(KEY))) {
    const folded = isManifest(name) ? memoize(files, bytes, () => foldFile(bytes)) : undefined;
    if (!folded) return undefined;
    result.files.set(name, folded.bytes);
    for (const [token, lines] of folded.schemas) result.schemas.set(token, lines);
  }
  return result.schemas.size > 0 ? result : undefined;
}

/** A syntax error or an anchor in a schema requires an unfolded build. This check is slow, so it runs separately. */
export function wereSafeToFold(all: ReadonlyMap<string, Buffer>): boolean {
  return [...all.values()].every(
    (bytes) =>
      !files.get(bytes)?.schemas.size ||
      memoize(parsesCleanly, bytes, () => parseInBlocks(bytes.toString()) !== undefined),
  );
}

/** Returns undefined if a placeholder has ended up anywhere but under a schema key. */
export function unfoldSchemas(output: Buffer, schemas: Schemas): (() => Buffer) | undefined {
  const parts = output.toString().split(new RegExp(`(?<=\\n${PRINTED_INDENT}${KEY}:) (${PREFIX}\\w+)\\n`));
  if (parts.some((part, index) => (index % 2 === 0 ? part.includes(PREFIX) : !schemas.has(part)))) return undefined;
  const restore = (part: string, index: number): Buffer[] =>
    index % 2 === 0 ? [Buffer.from(part)] : [Buffer.from('\n'), schemas.get(part) ?? []].flat();
  return once(() => Buffer.concat(parts.flatMap(restore)));
}

/** A kustomization that makes kustomize print the schemas, in their order. */
export function schemasToPrint(schemas: Schemas): Map<string, Buffer> {
  const versions = [...schemas.values()].map((lines) => `  - schema:\n${PRINTED_INDENT}${KEY}:\n${lines.toString()}`);
  const definition = `apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: schemas\nspec:\n  versions:\n${versions.join('')}`;
  return new Map([
    ['kustomization.yaml', Buffer.from('resources: [schemas.yaml]\n')],
    ['schemas.yaml', Buffer.from(definition)],
  ]);
}

export function printedSchemas(schemas: Schemas, output: Buffer): Schemas {
  const [tokens, printed] = [[...schemas.keys()], new Map<string, Buffer>()];
  replaceSchemas(output.toString(), (lines) => void printed.set(tokens[printed.size] ?? '', Buffer.from(lines)));
  return printed.size === tokens.length ? printed : new Map();
}
