// What can be told of a chart from its text, without rendering it.
import { unique } from '../../base/collections.ts';
import { asFailure, describeFailure } from '../../base/failure.ts';
import { BuildFailure } from '../../model/deployment.ts';
import { API_NAME } from '../../project/config-schema.ts';
import { unpack } from '../../sources/archive.ts';
import { join } from '../../tree/paths.ts';

type Files = ReadonlyMap<string, Buffer>;

/** The files with each packed subchart replaced by its content. */
export async function withSubcharts(files: Files, depth = 0): Promise<Files> {
  const all = new Map<string, Buffer>();
  for (const [file, bytes] of files) {
    if (!/(^|\/)charts\/[^/_.][^/]*\.tgz$/.test(file)) {
      all.set(file, bytes);
      continue;
    }
    if (depth >= 16) throw new BuildFailure(`The subchart ${file} is nested too deeply.`);
    const packed = await unpack(bytes, file).catch((error) => {
      throw new BuildFailure(describeFailure(asFailure(error)));
    });
    // The archive's name stands for its top directory, since two archives can hold charts of one name.
    for (const [name, inner] of await withSubcharts(packed, depth + 1)) {
      all.set(join(file, name.slice(name.indexOf('/') + 1)), inner);
    }
  }
  return all;
}

const COMMENT_OR_ACTION = /\{\{-?\s*\/\*[^]*?\*\/|\{\{((?:"(?:\\.|[^"\\\n])*"|`[^`]*`|[^}]|\}(?!\}))*)/g;

/** The code inside each `{{ }}`. Through `tpl`, a value or any file of the chart can be a template. */
export function actionsIn(texts: readonly string[]): string[] {
  return texts.flatMap((text) => [...text.matchAll(COMMENT_OR_ACTION)].flatMap(([, code]) => code ?? []));
}

/** A date function takes the current time when its argument is not a time. */
const VARYING =
  /(?<![\w.$])(rand[A-Z]\w*|gen[A-Z]\w*|uuidv\d|shuffle|htpasswd|bcrypt|encryptAES|now|ago|date|dateInZone|date_in_zone|htmlDate\w*|durationRound)\b/;
const UNORDERED = /(?<![\w.$])(keys|values)\b(?![^|()]*\|\s*sortAlpha)/;

/** Whether two renders with the same values can differ. In doubt, the answer is yes. */
export function canVary(actions: readonly string[]): boolean {
  return actions
    .map((code) => code.replace(/"(?:\\.|[^"\\\n])*"/g, (quoted) => (/\{\{|\}\}/.test(quoted) ? quoted : '""')))
    .some((code) => VARYING.test(code) || UNORDERED.test(code));
}

export function readsApis(actions: readonly string[]): boolean {
  return actions.some((code) => /APIVersions|Capabilities(?!\.(Kube|Helm)Version)/.test(code));
}

export function usesLookup(actions: readonly string[]): boolean {
  return actions.some((code) => /(?<![\w.$])lookup\s/.test(code));
}

/** A call of `.Capabilities.APIVersions.Has`, with its argument if that is a literal. */
export const HAS_CALL = /APIVersions\.Has\b(?:\s+["`]([\w./-]+)["`])?/g;

/** The APIs that the chart asks for. If it computes an argument, every API that it names is a candidate. */
export function apisAskedFor(texts: readonly string[]): string[] {
  const literals = texts.flatMap((text) => [...text.matchAll(HAS_CALL)].map(([, api]) => api));
  const named = literals.includes(undefined)
    ? texts.flatMap(
        (text) =>
          text.match(/(?<![\w./-])[a-z0-9-]+\.[a-z0-9.-]+\/v\d(?:(?:alpha|beta)\d)?(?:\/[A-Z]\w*)?(?![\w./-])/g) ?? [],
      )
    : [];
  return unique([...literals, ...named].flatMap((api) => (api && API_NAME.test(api) ? api : [])));
}
