// The config management plugins that the project defines and that only run `kustomize build`.
import { attempt, attemptList } from '../../base/failure.ts';
import { at, isMapping, listAt, mappingAt, textAt, textsAt } from '../../data/access.ts';
import { perView, type View } from '../../project/project.ts';
import { parseLoose } from '../../yaml/data.ts';
import { manifestFiles } from '../read/objects.ts';
import type { Source } from './sources.ts';

interface Plugin {
  name: string;
  spec: unknown;
}

const MAY_DEFINE = /onfigManagementPlugin|\bcmp:/;
/** With the flags that only allow what addonpin allows anyway. */
const PLAIN_BUILD = /^(kustomize build|kubectl kustomize)( +(\.|--enable-helm|--load[-_]restrictor[= ]\w+))*$/;

function embedded(text: string, file: string): unknown[] {
  return attemptList(() => parseLoose(text, file));
}

/** A plugin is a document of its own, an item of argocd-cm, or a value of Argo CD's chart. Each may stand inside a string. */
function pluginsIn(value: unknown, file: string): Plugin[] {
  if (typeof value === 'string') {
    return value.includes('\n') && MAY_DEFINE.test(value) ? pluginsIn(embedded(value, file), file) : [];
  }
  if (Array.isArray(value)) return value.flatMap((item) => pluginsIn(item, file));
  if (!isMapping(value)) return [];
  if (value.kind === 'ConfigManagementPlugin') {
    const name = [textAt(value, 'metadata', 'name'), textAt(value, 'spec', 'version')].filter(Boolean).join('-');
    return [{ name, spec: value.spec }];
  }
  const listed = listAt(embedded(textAt(value, 'configManagementPlugins') ?? '', file), 0);
  return [
    ...listed.map((spec) => ({ name: textAt(spec, 'name') ?? '', spec })),
    ...Object.entries(mappingAt(value, 'cmp', 'plugins')).map(([name, spec]) => ({ name, spec })),
    ...pluginsIn(Object.values(value), file),
  ];
}

const plugins = perView((view) =>
  manifestFiles(view).flatMap((file) => {
    const text = String(attempt(() => view.tree.read(file)));
    return MAY_DEFINE.test(text) ? pluginsIn(embedded(text, file), file) : [];
  }),
);

function isPlainBuild({ spec }: Plugin): boolean {
  const line = ['command', 'args'].flatMap((key) => textsAt(spec, 'generate', key)).join(' ');
  return !at(spec, 'init') && PLAIN_BUILD.test(line.replace(/^(\/bin\/)?(ba)?sh -e?c /, '').trim());
}

/** Whether the project defines the source's plugin, and each definition only runs `kustomize build`. */
export function hasKustomizePlugin(view: View, source: Source): boolean {
  const name = textAt(source, 'plugin', 'name');
  const named = name ? plugins(view).filter((plugin) => plugin.name === name) : [];
  return named.length > 0 && named.every(isPlainBuild);
}
