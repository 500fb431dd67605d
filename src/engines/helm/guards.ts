// Which objects a chart renders only for some values, as far as the text of its templates shows.
import { memoize } from '../../base/collections.ts';
import { at } from '../../data/access.ts';
import { dirname, join } from '../../tree/paths.ts';
import { parseLoose } from '../../yaml/data.ts';

/** A template's object, with all that decides whether it is rendered and what it is called. */
export interface GuardedObject {
  file: string;
  kind: string;
  /** Equal for two versions of a template that render the object for the same values, and under the same name. */
  signature: string;
  /** Whether it is rendered only while `lookup` does not find it, so that Helm deletes it on the next upgrade. */
  isDroppedOnceFound: boolean;
}

const TOKEN =
  /\{\{-?\s*\/\*[^]*?\*\/|\{\{-?\s*(?<keyword>if|range|with|define|block|else|end)\b(?<condition>[^]*?)-?\}\}|^kind:(?<kind>.*)|^ {2}name:(?<name>.*)/gm;

const IF_NOT_FOUND = /^if\s+(not|empty)\s*\(\s*lookup\b(?![^]* else )/;
const STAYS = /helm\.sh\/(resource-policy|hook)/;

function guardedIn(file: string, text: string, defaults: () => unknown): GuardedObject[] {
  const objects: GuardedObject[] = [];
  const open: string[] = [];
  let pending: { kind: string; guards: string[] } | undefined;
  for (const { groups: { keyword, condition = '', kind, name } = {} } of text.matchAll(TOKEN)) {
    if (keyword === 'end') open.pop();
    else if (keyword === 'else') open.push(`${open.pop()} else ${condition}`);
    else if (keyword) open.push(`${keyword} ${condition}`);
    else if (kind !== undefined) pending = { kind: kind.trim(), guards: [...open] };
    else if (name !== undefined && pending) {
      const code = [pending.kind, name, ...pending.guards].join(' ');
      const used = [...code.matchAll(/\.Values((?:\.\w+)+)/g)].map(([, path = '']) =>
        at(defaults(), ...path.slice(1).split('.')),
      );
      const signature = code.replace(/[\s-]+/g, '') + JSON.stringify(used);
      const looksUp = `"${pending.kind}"`;
      const isDroppedOnceFound =
        pending.guards.some((guard) => IF_NOT_FOUND.test(guard) && guard.includes(looksUp)) && !STAYS.test(text);
      if (pending.guards.length > 0) objects.push({ file, kind: pending.kind, signature, isDroppedOnceFound });
      pending = undefined;
    }
  }
  return objects;
}

/** `files` are those of a chart, with its subcharts unpacked. */
export function guardedObjects(files: ReadonlyMap<string, Buffer>): GuardedObject[] {
  const defaults = new Map<string, unknown>();
  return [...files].flatMap(([file, bytes]) => {
    const start = file.lastIndexOf('/templates/');
    if (start < 0 || dirname(file).endsWith('/tests')) return [];
    const values = join(file.slice(0, start), 'values.yaml');
    const parse = () => parseLoose(files.get(values)?.toString() ?? '', values)[0];
    return guardedIn(file.slice(start + 1), bytes.toString(), () => memoize(defaults, values, parse));
  });
}
