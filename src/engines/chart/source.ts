// What can be told of a chart from its text, without rendering it.
import { memoize, once, unique } from '../../base/collections.ts';
import { asFailure, describeFailure } from '../../base/failure.ts';
import { BuildFailure } from '../../model/deployment.ts';
import { API_NAME } from '../../project/config-schema.ts';
import { unpack } from '../../sources/archive.ts';
import { join } from '../../tree/paths.ts';
import { REPEATABLE, type Reuse } from './reuse-render.ts';

type Files = ReadonlyMap<string, Buffer>;

const unpacked = new WeakMap<Buffer, Promise<Files>>();

/** The files with each packed subchart replaced by its content. */
export async function withSubcharts(files: Files, depth = 0): Promise<Files> {
  const all = new Map<string, Buffer>();
  for (const [file, bytes] of files) {
    if (!/(^|\/)charts\/[^/_.][^/]*\.tgz$/.test(file)) {
      all.set(file, bytes);
      continue;
    }
    if (depth >= 16) throw new BuildFailure(`The subchart ${file} is nested too deeply.`);
    const packed = await memoize(unpacked, bytes, () => unpack(bytes, file)).catch((error) => {
      throw new BuildFailure(describeFailure(asFailure(error)));
    });
    // The archive's name stands for its top directory, since two archives can hold charts of one name.
    for (const [name, inner] of await withSubcharts(packed, depth + 1)) {
      all.set(join(file, name.slice(name.indexOf('/') + 1)), inner);
    }
  }
  return all;
}

export const IN_CRDS = /^[^/]+(\/charts\/[^/]+)*\/crds\//;

const COMMENT_OR_ACTION = /\{\{-?\s*\/\*[^]*?\*\/|\{\{((?:"(?:\\.|[^"\\\n])*"|`[^`]*`|[^}]|\}(?!\}))*)/g;

/** The code inside each `{{ }}`. Through `tpl`, a value or any file of the chart can be a template. */
export function actionsIn(texts: readonly string[]): string[] {
  return texts.flatMap((text) => [...text.matchAll(COMMENT_OR_ACTION)].flatMap(([, code]) => code ?? []));
}

/** A date function takes the current time when its argument is not a time. */
const TIME = /(?<![\w.$])(now|ago|date|dateInZone|date_in_zone|htmlDate\w*|durationRound)\b/;
const RANDOM = /(?<![\w.$])(rand[A-Z]\w*|gen[A-Z]\w*|uuidv\d|shuffle|htpasswd|bcrypt|encryptAES)\b/;
const UNORDERED = /(?<![\w.$])(keys|values)\b(?![^|()]*\|\s*sortAlpha)/;

/** A call of `.Capabilities.APIVersions.Has`, with its argument if that is a literal. */
export const HAS_CALL = /APIVersions\.Has\b(?:\s+["`]([\w./-]+)["`])?/g;
const API = /(?<![\w./-])[a-z0-9-]+\.[a-z0-9.-]+\/v\d(?:(?:alpha|beta)\d)?(?:\/[A-Z]\w*)?(?![\w./-])/g;

function scan(bytes: Buffer) {
  const text = bytes.includes('{{') ? bytes.toString() : '';
  const actions = actionsIn([text]);
  const code = actions.join('\n|');
  const unquoted = code.replace(/"(?:\\.|[^"\\\n])*"/g, (quoted) => (/\{\{|\}\}/.test(quoted) ? quoted : '""'));
  return {
    usesTime: TIME.test(unquoted),
    canVary:
      [TIME, RANDOM].some((pattern) => pattern.test(unquoted)) ||
      unquoted.split('\n|').some((action) => UNORDERED.test(action)),
    readsApis: /APIVersions|Capabilities(?!\.(Kube|Helm)Version)/.test(code),
    readsFiles: /\.Files\b/.test(code),
    looksUp: /(?<![\w.$])lookup\s/.test(code),
    asksIfUpgrade: /\.Is(Upgrade|Install)\b/.test(code),
    asked: [...text.matchAll(HAS_CALL)].map(([, api]) => api),
    named: once(() => bytes.toString().match(API) ?? []),
  };
}

const scans = new WeakMap<Buffer, ReturnType<typeof scan>>();

/** What a chart's templates may do. A trait that cannot be ruled out is true. */
export interface ChartTraits {
  usesTime: boolean;
  /** Whether two renders with the same values can differ. */
  canVary: boolean;
  readsApis: boolean;
  readsFiles: boolean;
  looksUp: boolean;
  asksIfUpgrade: boolean;
  /** The APIs that it asks for. If it computes an argument, every API that it names is a candidate. */
  apisAskedFor(): string[];
  asksByName(api: string): boolean;
}

/** `sources` have their subcharts unpacked. Each file is scanned once, however many releases share it. */
export function traitsOf(sources: Files, texts: readonly string[] = []): ChartTraits {
  const isInert = (file: string) => IN_CRDS.test(file) || /\/(README\.md|NOTES\.txt)$/.test(file);
  const all = [
    ...[...sources].flatMap(([file, bytes]) => (isInert(file) ? [] : [bytes])),
    ...texts.map((text) => Buffer.from(text)),
  ];
  const found = all.map((bytes) => memoize(scans, bytes, () => scan(bytes)));
  const has = (trait: Exclude<keyof ChartTraits, 'apisAskedFor' | 'asksByName'>): boolean =>
    found.some((file) => file[trait]);
  return {
    usesTime: has('usesTime'),
    canVary: has('canVary'),
    readsApis: has('readsApis'),
    readsFiles: has('readsFiles'),
    looksUp: has('looksUp'),
    asksIfUpgrade: has('asksIfUpgrade'),
    asksByName: (api) => found.some(({ asked }) => asked.includes(api)),
    apisAskedFor: once(() => {
      const literals = found.flatMap(({ asked }) => asked);
      const named = literals.includes(undefined) ? found.flatMap((file) => file.named()) : [];
      return unique([...literals, ...named].flatMap((api) => (api && API_NAME.test(api) ? api : [])));
    }),
  };
}

/** How the renders of a chart with these traits can be shared, where the caller would allow `wanted`. */
export function reuseFor({ canVary, usesTime }: ChartTraits, { sample, isKept }: Reuse): Reuse {
  return { sample: canVary ? sample : REPEATABLE.sample, isKept: isKept && !usesTime };
}
