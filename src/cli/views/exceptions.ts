import { groupBy } from '../../base/collections.ts';
import type { Exception } from '../../project/policy.ts';
import { dumpWithoutBlocks } from '../../yaml/document.ts';

const MOST_APART = 2;
const WIDTH = 100;

/** Exceptions that differ only in this key become one, with a glob that lists exactly their names. */
function joinedBy(key: 'object' | 'path', exceptions: readonly Exception[]): Exception[] {
  const groups = groupBy(exceptions, (exception) =>
    /^[\w./:-]+$/.test(exception[key] ?? '') && exception[key] !== '.'
      ? JSON.stringify({ ...exception, [key]: '' })
      : exception,
  );
  return [...groups.values()].map((group) => {
    const names = group.map((exception) => exception[key] ?? '');
    if (names.length === 1) return group[0];
    const start = /^(.*\/).*(?:\n\1.*)*$/.exec(names.join('\n'))?.[1] ?? '';
    return { ...group[0], [key]: `${start}{${names.map((name) => name.slice(start.length)).join()}}` };
  });
}

/** In double quotes, YAML joins a line that ends in a backslash to the next one. */
function folded(line: string): string[] {
  const [, lead, glob] = /^( +\w+: )"?([\w./:-]*\{[\w./:,-]+\})"?$/.exec(line) ?? [];
  if (!glob || line.length <= WIDTH) return [line];
  const pieces = glob.match(new RegExp(`.{1,${WIDTH}}(,|$)|.{${WIDTH}}`, 'g')) ?? [];
  return `${lead}"${pieces.join('\\\n    ')}"`.split('\n');
}

/** YAML to append to .addonpinrc. If the file has exceptions, only the new items, since a key may not be repeated. */
export function exceptionsAsYaml(exceptions: readonly Exception[], hasOthers: boolean): string {
  const items = dumpWithoutBlocks(
    exceptions.length > MOST_APART ? joinedBy('path', joinedBy('object', exceptions)) : exceptions,
  );
  return [
    `# To let the gate in CI pass this too, add ${hasOthers ? 'these items to the exceptions in' : 'this to'} .addonpinrc, with your own reason:`,
    ...(hasOthers ? [] : ['exceptions:']),
    ...items
      .trimEnd()
      .split('\n')
      .flatMap(folded)
      .map((line) => `  ${line}`),
  ].join('\n');
}
