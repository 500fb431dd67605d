import type { Exception } from '../../project/policy.ts';
import { dumpWithoutBlocks } from '../../yaml/document.ts';

/** YAML to append to .addonpinrc. If the file has exceptions, only the new items, since a key may not be repeated. */
export function exceptionsAsYaml(exceptions: readonly Exception[], hasOthers: boolean): string {
  const items = dumpWithoutBlocks(exceptions);
  return [
    `# To let the gate in CI pass this too, add ${hasOthers ? 'these items to the exceptions in' : 'this to'} .addonpinrc, with your own reason:`,
    ...(hasOthers ? [] : ['exceptions:']),
    ...items
      .trimEnd()
      .split('\n')
      .map((line) => `  ${line}`),
  ].join('\n');
}
