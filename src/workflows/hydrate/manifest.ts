// An app's manifest.yaml, from its render until its commit. CRD schemas are most of it, and apps share them, so each
// schema is parsed and formatted once, and the rest waits on disk.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { perRun } from '../../base/context.ts';
import { onExit, temporaryDirectory } from '../../system/cleanup.ts';
import { memoize } from '../../base/collections.ts';
import { isMapping, mappingAt, type Mapping } from '../../data/access.ts';
import { mapTexts } from '../../data/walk.ts';
import { parseManifests } from '../../kube/parse.ts';
import type { Rendering } from '../../model/deployment.ts';
import { parseInBlocks, parseTyped } from '../../yaml/typed.ts';
import { goYaml } from './go-yaml.ts';

// Keeps rendered manifests on disk until they are committed, since a fleet's manifests do not fit in memory.

/** The file loses its name before anything is written, so the system frees it however the process ends. */
const descriptor = perRun(() => {
  const file = path.join(temporaryDirectory(), `addonpin-${randomUUID()}`);
  const opened = fs.openSync(file, 'ax+', 0o600);
  fs.unlinkSync(file);
  onExit(() => fs.closeSync(opened));
  return opened;
});

/** Appends the bytes to a private temporary file, and returns a function that reads them back. */
export function spool(bytes: Buffer): () => Buffer {
  const [start, length] = [fs.fstatSync(descriptor()).size, bytes.length];
  fs.appendFileSync(descriptor(), bytes);
  return () => {
    const read = Buffer.alloc(length);
    fs.readSync(descriptor(), read, 0, length, start);
    return read;
  };
}

const TRACKING = 'argocd.argoproj.io/tracking-id';
const SCHEMA_LINE = /^( +)openAPIV3Schema: ([\w-]+)\n/gm;

export interface StoredManifest {
  /** The bytes of the file, in pieces. */
  chunks: () => Buffer[];
  objects: () => Mapping[];
}

function withoutTracking(body: Mapping): Mapping {
  const { annotations, ...metadata } = mappingAt(body, 'metadata');
  if (!isMapping(annotations) || !(TRACKING in annotations)) return body;
  const { [TRACKING]: _tracking, ...others } = annotations;
  return { ...body, metadata: Object.keys(others).length > 0 ? { ...metadata, annotations: others } : metadata };
}

const parsed = new WeakMap<Buffer, unknown>();
const formatted = new WeakMap<Buffer, Map<string, Buffer>>();

function parseSchema(lines: Buffer): unknown {
  const text = (): string => lines.toString();
  return memoize(parsed, lines, () => (parseInBlocks(text(), 'exact') ?? parseTyped(text(), 'a schema', 'exact'))[0]);
}

function formatSchema(lines: Buffer, indent: string): Buffer {
  return memoize(
    memoize(formatted, lines, () => new Map()),
    indent,
    () => Buffer.from(goYaml([{ openAPIV3Schema: parseSchema(lines) }]).replace(/^(?=.)/gm, indent)),
  );
}

function chunksOf(text: string, schemas: NonNullable<Rendering['schemas']>): Buffer[] {
  const chunks: Buffer[] = [];
  let done = 0;
  for (const { 0: line, 1: indent = '', 2: digest = '', index } of text.matchAll(SCHEMA_LINE)) {
    const lines = schemas.get(digest);
    if (!lines) continue;
    chunks.push(Buffer.from(text.slice(done, index)), formatSchema(lines, indent));
    done = index + line.length;
  }
  return [...chunks, Buffer.from(text.slice(done))];
}

/** The objects of a render. A digest may stand for a CRD's schema. */
export function briefObjects(rendering: Rendering, name: string): Mapping[] {
  return parseManifests(rendering.brief ?? rendering.text, name, 'exact');
}

/** Formats the objects as Argo CD's hydrator does, without its tracking annotation. */
export function storeManifest(
  objects: readonly Mapping[],
  schemas: Rendering['schemas'],
  name: string,
): StoredManifest {
  const read = spool(Buffer.from(goYaml(objects.map(withoutTracking))));
  if (!schemas) return { chunks: () => [read()], objects: () => parseManifests(read(), name) };
  const withSchemas = (body: Mapping): Mapping =>
    body.kind === 'CustomResourceDefinition'
      ? mappingAt(
          mapTexts(body, (text) => {
            const lines = schemas.get(text);
            return lines ? parseSchema(lines) : text;
          }),
        )
      : body;
  return {
    chunks: () => chunksOf(read().toString(), schemas),
    objects: () => parseManifests(read(), name).map(withSchemas),
  };
}
