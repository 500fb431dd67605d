// The patch that gives an overlay its own version of an object in its base.
import { isDeepStrictEqual } from 'node:util';
import { attempt, Failure } from '../../../base/failure.ts';
import { at, mappingAt, textAt, type Mapping } from '../../../data/access.ts';
import { formatPointer } from '../../../data/patch.ts';
import { keyOf, listOf, readKustomizationFile } from '../../../engines/kustomize/read/file.ts';
import { graphOf } from '../../../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { PATCH_MARK } from '../../../engines/kustomize/read/marks.ts';
import { REF_FIELDS } from '../../../gitops/flux/remotes.ts';
import { selects } from '../../../trace/patches.ts';
import type { Destination } from '../../../model/format.ts';
import type { DraftView, View } from '../../../project/project.ts';
import { join } from '../../../tree/paths.ts';
import { isCommit, isDigest } from '../../../versions/version.ts';
import { yamlString } from '../../../yaml/data.ts';
import type { Edit } from '../../../yaml/source.ts';
import { appendItem } from '../../../yaml/structure.ts';
import { tracedObjects, type Traced } from './trace.ts';
import type { ObjectVersion } from './versions.ts';

/** The edits for a destination. Where the version stays, they write it again. */
export function editsTo(version: ObjectVersion, to: Destination): Edit[] {
  const { path, object, remote } = version;
  const value = textAt(object.body, ...path);
  return to.remote.text === remote.text && value !== undefined ? [{ path, value }] : version.edits(to);
}

/** A source's `ref` is written whole, so that no stronger field of the base wins, now or later. */
function refFor(version: ObjectVersion, to: Destination): Mapping {
  const edits = attempt(() => editsTo(version, to));
  if (edits instanceof Failure) {
    // Several fields compete in the base's ref, and the overlay needs none of them.
    const { version: value = '' } = to.remote;
    const isTag = to.release !== undefined || version.object.written.kind === 'OCIRepository';
    return { [isCommit(value) ? 'commit' : isDigest(value) ? 'digest' : isTag ? 'tag' : 'branch']: value };
  }
  const ref = new Map(Object.entries(mappingAt(version.object.body, 'spec', 'ref')));
  for (const { path, key, value } of edits) {
    if (key) ref.delete(String(path.at(-1)));
    ref.set(key ?? String(path.at(-1)), value);
  }
  return Object.fromEntries(ref);
}

function operation(op: string, path: ObjectVersion['path'], value: string | Mapping): string {
  const pairs = Object.entries(mappingAt(value)).map(
    ([key, one]) => `${yamlString(key)}: ${yamlString(textAt(one) ?? '')}`,
  );
  const text = typeof value === 'string' ? yamlString(value) : `{ ${pairs.join(', ')} }`;
  return `- { op: ${op}, path: ${formatPointer(path)}, value: ${text} }`;
}

function operationsFor(version: ObjectVersion, to: Destination): string[] {
  const { object, path } = version;
  const holder = path.slice(0, -1);
  if (REF_FIELDS.has(object.written.kind)) return [operation('add', holder, refFor(version, to))];
  // A source is addressed by its position, so the build must fail if the base reorders its sources.
  const guards = (typeof holder.at(-1) === 'number' ? ['chart', 'repoURL'] : []).flatMap((key) => {
    const value = textAt(object.body, ...holder, key);
    return value ? [operation('test', [...holder, key], value)] : [];
  });
  return [...guards.slice(0, 1), ...editsTo(version, to).map((edit) => operation('add', edit.path, edit.value))];
}

/** The shortest target that selects only this object, or also the copies that other prefixes have made of it. */
function targetFor(view: View, dir: string, home: Kustomization, { object, reference }: ObjectVersion): Mapping {
  // A kustomization applies its patches before its own namespace and prefix.
  const whenPatched = (one: Traced): Traced => ({ ...one, names: one.names.filter(({ givenBy }) => givenBy !== home) });
  const others = tracedObjects(view, graphOf(view).existing(dir))
    .filter((one) => one !== object)
    .map(whenPatched);
  const { kind } = object.written;
  const { name, namespace = 'default' } = whenPatched(object).names.at(-1) ?? object.written;
  // Other API groups have a kind Application too.
  const type = kind === 'Application' ? { group: 'argoproj.io', kind } : { kind };
  const exact = name.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&');
  const candidates = [
    { ...type, name: exact },
    { ...type, name: exact, namespace },
  ];
  const isTwin = ({ written, body }: Traced): boolean =>
    written === object.written && isDeepStrictEqual(at(body, 'spec'), at(object.body, 'spec'));
  const found =
    candidates.find((target) => !others.some((one) => selects(target, one))) ??
    candidates.find((target) => others.every((one) => isTwin(one) || !selects(target, one)));
  if (found) return found;
  throw new Failure(`In ${dir}, kustomize cannot tell ${kind} ${name} from another of that name.`, {
    place: reference,
    remedy: 'Write an inline patch with a labelSelector that sets its version. `addonpin pin` can then move it.',
  });
}

export function addPatch(view: DraftView, dir: string, version: ObjectVersion, to: Destination): void {
  const graph = graphOf(view);
  // The overlays that a split has pinned see only the common part of this kustomization.
  const home = graph.kustomization(join(dir, graph.existing(dir).marks.splitInto ?? '.')) ?? graph.existing(dir);
  const mark = PATCH_MARK + to.remote.addon.replace(/[^\w./-]/g, '_');
  const item = { target: targetFor(view, dir, home, version), patch: [mark, ...operationsFor(version, to)].join('\n') };
  const key = keyOf(home.data, 'patches') ?? 'patches';
  view.tree.write(home.file, appendItem(home.text, key, item));
  const written = attempt(() => readKustomizationFile(view.tree, home.dir)?.data);
  if (isDeepStrictEqual(written, { ...home.data, [key]: [...listOf(home.data, key), item] })) return;
  throw new Failure('A patch cannot be added to this file safely.', {
    place: { file: home.file },
    remedy: 'Write patches as a plain list with no anchor, and end the file with a line break.',
  });
}
