// Reads the files that one run of helmfile would read, and notes what it cannot.
import picomatch from 'picomatch';
import { byText, compact, memoize } from '../../base/collections.ts';
import { perRun } from '../../base/context.ts';
import { attempt, Failure } from '../../base/failure.ts';
import type { Meter } from '../../base/limits.ts';
import { at, isMapping, mappingAt, type Mapping } from '../../data/access.ts';
import { mergeValues } from '../../data/patch.ts';
import { isUnknown, Unknown, unknownFrom } from '../../data/unknown.ts';
import { expand, type TemplateGap } from '../../gitops/partial-template.ts';
import type { Functions } from '../../gotemplate/functions.ts';
import type { Surroundings } from '../../gotemplate/reach.ts';
import { asString, invalid, unsupported } from '../../gotemplate/values.ts';
import { dirname, join, leavesTree } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';
import { dumpYaml } from '../../yaml/data.ts';
import { parseTyped } from '../../yaml/typed.ts';

const MOST_BROKEN_LINES = 200;

export function isRemotePath(path: string): boolean {
  return /::|:\/\//.test(path);
}

/** As `mergeValues`, but lists are joined, as `bases` and `inherit` join them. */
export function mergeJoining(weak: Mapping, strong: Mapping): Mapping {
  const entries = Object.entries(strong).map(([key, value]) => {
    const old = at(weak, key);
    if (isMapping(old) && isMapping(value)) return [key, mergeJoining(old, value)];
    return [key, Array.isArray(old) ? (Array.isArray(value) ? [...old, ...value] : (value ?? old)) : value];
  });
  return { ...weak, ...Object.fromEntries(entries) };
}

/** Looks up a dotted path. A field below an unknown value is unknown too, rather than missing. */
function valueAt(path: unknown, map: unknown): unknown {
  const keys = asString(path).split('.').filter(Boolean);
  return keys.reduce((value, key) => (value instanceof Unknown ? value.field(key) : at(value, key)), map);
}

const wellFormed = perRun(() => new Set<string>());

export class Reader {
  readonly tree: Tree;
  readonly assumesSet: boolean;
  /** Every file that was asked for, whether or not it exists. */
  readonly files = new Set<string>();
  readonly gaps: TemplateGap[] = [];
  readonly meter: Meter;
  readonly #replaced: ReadonlyMap<string, string>;
  readonly #digests = new Map<string, string>();

  /** `replaced` gives other texts for some files. `work` names the run for the budget. */
  constructor(
    tree: Tree,
    assumesSet: boolean,
    replaced: ReadonlyMap<string, string> = new Map(),
    work: unknown[] = [],
  ) {
    this.meter = tree.budget.meter(['helmfile', assumesSet, ...work]);
    this.tree = tree;
    this.assumesSet = assumesSet;
    this.#replaced = replaced;
  }

  /** Undefined for a file that is missing, or outside the project. */
  #locate(path: string): string | undefined {
    const found = leavesTree(path) ? undefined : this.tree.locate(path);
    if (!leavesTree(found?.path ?? path)) this.files.add(found?.path ?? path);
    return found?.type === 'file' && !leavesTree(found.path) ? found.path : undefined;
  }

  /** Undefined as for `#locate`, and for a binary file. Throws for YAML that is not UTF-8, which helmfile may read. */
  text(path: string): string | undefined {
    const file = this.#locate(path);
    if (file === undefined) return undefined;
    const text = this.#replaced.get(file) ?? attempt(() => this.tree.text(file));
    if (text instanceof Failure && /\.(ya?ml|gotmpl)$/.test(file)) throw text;
    return text instanceof Failure ? undefined : text.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');
  }

  /** The files that a path or a glob names. A path that is absolute, remote or unknown names none. */
  resolve(dir: string, pattern: string): string[] {
    if (isRemotePath(pattern) || isUnknown(pattern) || pattern.startsWith('/')) return [];
    const path = join(dir, pattern);
    if (!/[*?[]/.test(pattern)) return compact([this.#locate(path)]);
    const matches = picomatch(path, { dot: true, noglobstar: true, nobrace: true, noextglob: true });
    return this.tree
      .files()
      .filter((file) => matches(file))
      .sort(byText);
  }

  /** A token that changes with the file at `path`, or with any file below it. */
  digestOf(path: string): string {
    return memoize(this.#digests, path, () => {
      const isDirectory = !leavesTree(path) && this.tree.locate(path)?.type === 'directory';
      const files = isDirectory ? this.tree.walk(path) : [path];
      const contentOf = (file: string) => {
        const text = attempt(() => this.text(file));
        return typeof text === 'string' ? text : this.#locate(file) && this.tree.read(file)?.toString('base64');
      };
      return unknownFrom(files.map((file) => [isDirectory && file, contentOf(file)]));
    });
  }

  #surroundings(dir: string): Surroundings {
    return {
      contentOf: (path) => (/^[\w.][\w./-]*$/.test(path) ? this.digestOf(join(dir, path)) : undefined),
      partials: () =>
        this.resolve(dir, '_*.tpl')
          .map((file) => this.text(file))
          .join('\n'),
    };
  }

  #functions(dir: string): Functions {
    const inside = (path: unknown): string => {
      const whole = asString(path).startsWith('/') ? asString(path) : join(dir, asString(path));
      return leavesTree(whole) ? unsupported('a file outside the project') : whole;
    };
    return {
      readFile: (path) => this.text(inside(path)) ?? invalid('a readFile of a file that is not in the project'),
      isFile: (path) => this.#locate(inside(path)) !== undefined,
      isDir: (path) => this.tree.locate(inside(path))?.type === 'directory',
      toYaml: (value) => dumpYaml(value ?? null, { sortKeys: true }),
      fromYaml: (text) => {
        const documents = attempt(() => parseTyped(asString(text), dir));
        return documents instanceof Failure ? invalid('a fromYaml of invalid YAML') : documents[0];
      },
      getOrNil: (path, map) => valueAt(path, map),
      get: (path, first, ...rest) => {
        const found = valueAt(path, rest.length > 0 ? rest[0] : first);
        return found !== undefined ? found : rest.length > 0 ? first : invalid(`the missing key ${String(path)}`);
      },
    };
  }

  /** `dir` is where `readFile` starts. */
  expand(template: string, data: unknown, place: { file: string; dir: string; firstLine?: number }): string {
    const { assumesSet, gaps, meter } = this;
    const [functions, surroundings] = [this.#functions(place.dir), this.#surroundings(place.dir)];
    return expand(template, data, { ...place, assumesSet, gaps, meter, functions, surroundings });
  }

  /** Placeholders can leave lines that are not YAML. Those are dropped, so that the others can be read. */
  repaired(text: string, file: string): string {
    if (wellFormed().has(text)) return text;
    const lines = text.split('\n');
    for (let broken = 0; broken < MOST_BROKEN_LINES; broken++) {
      const result = attempt(() => parseTyped(lines.join('\n'), file));
      if (!(result instanceof Failure)) {
        if (broken === 0) wellFormed().add(text);
        return lines.join('\n');
      }
      const index = lines.slice(0, result.place?.line).findLastIndex((line) => line.trim() !== '');
      const [line = ''] = lines.splice(index, 1);
      const what = 'a line that is not YAML once its template is evaluated';
      this.gaps.push({ file, what, digest: unknownFrom(line), mayHoldReleases: /\b(chart|version):/.test(line) });
    }
    return '';
  }

  /** A values file, which is a template if its name ends in .gotmpl. A syntax error in a plain one is added to `problems`. */
  values(file: string, data: unknown, problems: Failure[] = []): Mapping {
    const text = this.text(file) ?? '';
    const yaml = file.endsWith('.gotmpl')
      ? this.repaired(this.expand(text, data, { file, dir: dirname(file), firstLine: 1 }), file)
      : text;
    const documents = attempt(() => parseTyped(yaml, file));
    if (!(documents instanceof Failure)) {
      return documents.reduce<Mapping>((all, document) => mergeValues(all, mappingAt(document)), {});
    }
    // Early versions of helmfile evaluate a .yaml file too.
    if (!text.includes('{{')) problems.push(documents);
    this.gaps.push({ file, what: `${file}, which is not YAML`, digest: unknownFrom(text) });
    return {};
  }
}
