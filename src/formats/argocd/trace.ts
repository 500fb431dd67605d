// Finds the string that a generated Application takes its version from. Each string that could be the one gets a
// numbered mark at its end, the ApplicationSet is expanded again, and the mark that arrives in targetRevision tells.
import { unique } from '../../base/collections.ts';
import { isMapping, mappingAt, type KeyPath } from '../../data/access.ts';
import { mergePatch } from '../../data/patch.ts';
import { generatedApplications, type Generated } from '../../gitops/argocd/generators/applications.ts';
import { sourcesOf, type AppSource } from '../../gitops/argocd/sources.ts';
import type { GitopsObject } from '../../gitops/read/objects.ts';
import type { View } from '../../project/project.ts';

/** A string in a file, or a word inside one. */
export interface Holder {
  file: string;
  path: KeyPath;
  text: string;
  /** For a word inside a template: how often the same text comes before it in the string. */
  occurrence?: number;
}

export interface Traced {
  generated: Generated;
  source: AppSource;
  /** With what the template writes before and after it, such as the `v` of `v{{version}}`. */
  holder?: (Holder & { prefix: string; suffix: string }) | undefined;
}

/** Characters for private use, which YAML and JSON carry unescaped. */
const MARK = /\uE000(\d+)\uE001/g;
/** These decide which Applications there are, and hold no version. */
const UNMARKED = new Set(['selector', 'mergeKeys', 'files', 'directories', 'helm']);

export class Marker {
  readonly holders: Holder[] = [];
  readonly #versions: readonly string[];
  readonly #marks = new Map<string, string>();

  constructor(versions: readonly string[]) {
    this.#versions = versions;
  }

  #mark(holder: Holder): string {
    const key = JSON.stringify(holder);
    const mark = this.#marks.get(key) ?? `\uE000${this.holders.push(holder) - 1}\uE001`;
    this.#marks.set(key, mark);
    return mark;
  }

  #inTemplate(template: string, file: string, path: KeyPath): string {
    const found = this.#versions.flatMap((text) => {
      const parts = template.split(text);
      let end = 0;
      return parts.slice(0, -1).flatMap((part, occurrence) => {
        end += part.length + text.length;
        const around = template.charAt(end - text.length - 1) + template.charAt(end);
        return /[\w.+-]/.test(around) ? [] : [{ end, mark: this.#mark({ file, path, text, occurrence }) }];
      });
    });
    return found
      .sort((a, b) => b.end - a.end)
      .reduce((text, { end, mark }) => text.slice(0, end) + mark + text.slice(end), template);
  }

  /** `isData` is set inside parameters, whose keys are the user's own. */
  apply(value: unknown, file: string, path: KeyPath, isData: boolean): unknown {
    if (Array.isArray(value)) return value.map((item, index) => this.apply(item, file, [...path, index], isData));
    if (isMapping(value)) {
      const entries = Object.entries(value).map(([key, child]) => [
        key,
        !isData && UNMARKED.has(key)
          ? child
          : this.apply(child, file, [...path, key], isData || key === 'elements' || key === 'values'),
      ]);
      return Object.fromEntries(entries);
    }
    if (typeof value !== 'string') return value;
    if (/\{\{|\n/.test(value) || path.at(-1) === 'elementsYaml') return this.#inTemplate(value, file, path);
    const mayBePart = /\d\.\d/.test(value);
    const mayHold = this.#versions.some((version) => version === value || (mayBePart && version.includes(value)));
    return mayHold ? value + this.#mark({ file, path, text: value }) : value;
  }

  /** Undefined unless exactly one string has arrived whole, and the marks have changed nothing else. */
  holderOf(marked: string, version: string): Traced['holder'] {
    const [before = '', number, suffix = '', more] = marked.split(MARK);
    const holder = number && more === undefined ? this.holders[Number(number)] : undefined;
    return holder && before.endsWith(holder.text) && before + suffix === version
      ? { ...holder, prefix: before.slice(0, -holder.text.length), suffix }
      : undefined;
  }
}

/** Every source of every Application of the set. If `set` is a kustomize patch, `base` is the set that it patches. */
export function traceVersions(view: View, set: GitopsObject, base?: GitopsObject): Traced[] {
  const whole = (body: unknown) => ({ ...set, body: mappingAt(base ? mergePatch(base.body, body) : body) });
  const sourcesIn = (all: readonly Generated[]) =>
    all.flatMap((generated) => sourcesOf(generated.object).map((source) => ({ generated, source })));
  const keyOf = ({ generated, source }: Traced): string =>
    [generated.object.name, generated.qualifier, source.path].join('\n').replace(MARK, '');

  const plain = sourcesIn(generatedApplications(view, whole(set.body)));
  const versions = unique(plain.flatMap(({ source }) => source.source.targetRevision ?? []));
  const marker = new Marker(versions.filter((version) => !version.includes('{{')));
  const marked = generatedApplications(
    view,
    whole(marker.apply(set.body, set.file, set.path, false)),
    (content, file) => marker.apply(content, file, [0], true),
  );
  const arrived = new Map(sourcesIn(marked).map((one) => [keyOf(one), one.source.source.targetRevision]));
  return plain.map((one) => ({
    ...one,
    holder: marker.holderOf(arrived.get(keyOf(one)) ?? '', one.source.source.targetRevision ?? ''),
  }));
}
