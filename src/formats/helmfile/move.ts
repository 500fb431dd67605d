// Writes a version into the string that holds it, and into helmfile's own lock.
import { groupBy } from '../../base/collections.ts';
import { Failure } from '../../base/failure.ts';
import type { PlanContext, VersionChange } from '../../model/format.ts';
import type { DraftView, View } from '../../project/project.ts';
import { yamlString } from '../../yaml/data.ts';
import { lineEnding, splice, type Splice } from '../../yaml/source.ts';
import { inheritedBy, overrideKey } from './inherited.ts';
import { addEntry, setEntry } from './lock.ts';
import { projectUses, usesOfTarget, type Span, type Use } from './uses.ts';

/** A target moves the strings that it holds. A helmfile that holds none moves those of its values files. */
export function movedBy(view: View, target: string, upstream: string): Use[] {
  const uses = usesOfTarget(view, target).filter(({ reference }) => reference?.remote.upstream === upstream);
  const own = uses.filter(({ reference }) => reference?.owner === target);
  return own.length > 0 ? own : uses;
}

/** The inherited versions that a pin of this values file gives a key of their own. */
export function overriddenBy(view: View, target: string, upstream: string): Use[] {
  const uses = inheritedBy(view, target).filter(({ reference }) => reference?.remote.upstream === upstream);
  return movedBy(view, target, upstream).length > 0 ? [] : uses;
}

function keyOf({ run, release }: Use): string {
  return [run.root, run.assumesSet, release.key].join('\n');
}

/** Adds `version` after the chart, in a block or in a flow mapping. */
function insertion(text: string, { start, end }: Span, version: string): Splice {
  const before = text.slice(text.lastIndexOf('\n', start) + 1, start);
  const pair = `version: ${yamlString(version)}`;
  const indent = /^([\s-]*)["']?chart["']?:\s*["']?$/.exec(before)?.[1];
  const rest = /^[^\r\n]*/.exec(text.slice(end))?.[0] ?? '';
  const isBlock = indent !== undefined && !/^["']?\s*[,}]/.test(rest);
  const position = end + (isBlock ? rest.length : Number(/^["']/.test(rest)));
  return {
    start: position,
    end: position,
    text: isBlock ? lineEnding(text) + ' '.repeat(indent.length) + pair : `, ${pair}`,
  };
}

function withoutPrefix(version: string, { prefix }: Span): string {
  return version.startsWith(prefix) ? version.slice(prefix.length) : version;
}

function replacement(text: string, span: Span, version: string): Splice {
  const [{ start, end }, value] = [span, withoutPrefix(version, span)];
  const isWholeScalar = /\s/.test(text.charAt(start - 1));
  return { start, end, text: isWholeScalar ? yamlString(value) : value };
}

/** A release whose entry no longer fits gets that entry rewritten, or a new one if another release still uses it. */
function updateLocks(view: DraftView, before: ReadonlyMap<string, Use>): void {
  for (const [key, { locked: old }] of before) {
    if (!old?.entry) continue;
    const uses = projectUses(view);
    const now = uses.find((use) => keyOf(use) === key);
    if (!now?.release.version || !now.locked || now.locked.entry) continue;
    const isNeeded = uses.some(({ locked }) => locked?.file === old.file && locked.entry?.index === old.entry?.index);
    (isNeeded ? addEntry : setEntry)(view.tree, old.file, old.entry.index, now.release.version);
  }
}

export async function moveHelmfile({ view }: PlanContext, { target, upstream, destinations }: VersionChange) {
  const before = new Map(projectUses(view).map((use) => [keyOf(use), use]));
  const inherited = overriddenBy(view, target, upstream);
  const moves = [...movedBy(view, target, upstream), ...inherited].flatMap((use) => {
    const { reference, span } = use;
    const to = reference && destinations.get(reference.remote.text)?.remote;
    const isWritten = to?.text === reference?.remote.text && inherited.length === 0;
    return span && to?.version && !isWritten ? [{ use, span, version: to.version }] : [];
  });
  for (const { span, version } of inherited.length > 0 ? moves : []) {
    overrideKey(view, target, span, withoutPrefix(version, span));
  }
  for (const [file, own] of groupBy(inherited.length > 0 ? [] : moves, ({ span }) => span.file)) {
    const text = view.tree.text(file);
    const splices = own.map(({ use, span, version }) => {
      // The version lands in YAML or in a template, so it may hold nothing that either would interpret.
      if (!/^[\w.+-]+$/.test(version)) throw new Failure(`${version} is not a version that a helmfile can hold.`);
      return (use.release.version ? replacement : insertion)(text, span, version);
    });
    view.tree.write(file, splice(text, splices));
  }
  updateLocks(view, before);
  const after = new Map(projectUses(view).map((use) => [keyOf(use), use]));
  const missed = moves.find(({ use, version }) => after.get(keyOf(use))?.release.version !== version);
  if (!missed) return;
  throw new Failure(
    `An edit of this string would not give the release ${missed.use.release.name} the version ${missed.version}.`,
    {
      place: missed.use.reference,
      remedy: 'Nothing was changed. Write the version in the release, or as one string in a values file.',
    },
  );
}
