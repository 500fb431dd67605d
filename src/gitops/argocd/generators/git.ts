// The git generator, over the files and directories of this repository.
import { byText } from '../../../base/collections.ts';
import { attempt, Failure } from '../../../base/failure.ts';
import { at, isMapping, listAt, mappingAt, textAt, type Mapping } from '../../../data/access.ts';
import { doublestar, pathMatch, pathspec, type Matcher } from '../../../engines/argocd/glob.ts';
import { isOwnRepository } from '../../../git/remotes.ts';
import { ACTION } from '../../../gotemplate/parse.ts';
import { perView, type View } from '../../../project/project.ts';
import { sha256 } from '../../../system/cache.ts';
import { basename, dirname, join, leavesTree } from '../../../tree/paths.ts';
import { looksFloating } from '../../../versions/version.ts';
import { parseTyped } from '../../../yaml/typed.ts';
import { pathInProject } from '../../read/objects.ts';
import { usesNewGlobbing } from './controller.ts';
import {
  flatten,
  normalize,
  notExpanded,
  parameters,
  withValues,
  type Context,
  type Parameters,
} from './parameters.ts';

/** The project's files, by their paths from the root of the repository. */
const files = perView(({ tree }) => new Map(tree.files().map((file) => [join(tree.top, file), file])));

/** Each directory with one of its files, which is enough to tell when it comes or goes. Argo CD skips hidden ones. */
const directories = perView((view) => {
  const found = new Map<string, string>();
  for (const [path, file] of files(view)) {
    if (found.has(dirname(path)) || !view.tree.locate(file)) continue;
    for (let dir = dirname(path); dir !== '.' && !found.has(dir); dir = dirname(dir)) found.set(dir, file);
  }
  return new Map([...found].filter(([dir]) => !dir.split('/').some((name) => name.startsWith('.'))));
});

function matcher(view: View, pattern: string, isFile: boolean): Matcher {
  if (!isFile || !pattern) return pathMatch(pattern);
  return (usesNewGlobbing(view) ? doublestar : pathspec)(join(`./${pattern}`));
}

/** The files of the project that a pattern may name, where a star stands for any text. */
export function filesMatching(view: View, pattern: string): string[] {
  const matches = pathspec(join(`./${pattern}`));
  return [...files(view)].flatMap(([path, file]) => (matches(path) ? [file] : []));
}

function select(view: View, items: readonly unknown[], isFile: boolean): [string, string][] {
  const [included = [], excluded = []] = [false, true].map((excludes) =>
    items
      .filter((item) => (at(item, 'exclude') === true) === excludes)
      .map((item) => matcher(view, textAt(item, 'path') ?? '', isFile)),
  );
  return [...(isFile ? files(view) : directories(view))]
    .filter(([path]) => included.some((matches) => matches(path)) && !excluded.some((matches) => matches(path)))
    .sort(([a], [b]) => byText(a, b));
}

function pathParameters(
  { isGoTemplate }: Context,
  prefix: string | undefined,
  dir: string,
  filename?: string,
): Mapping {
  const names = {
    basename: basename(dir),
    basenameNormalized: normalize(basename(dir)),
    ...(filename && { filename, filenameNormalized: normalize(filename) }),
  };
  const segments = dir.split('/');
  if (isGoTemplate) {
    const path = { path: dir, ...names, segments };
    return prefix ? { [prefix]: { path } } : { path };
  }
  const key = prefix ? `${prefix}.path` : 'path';
  const indexed = Object.fromEntries(segments.map((segment, index) => [`${key}[${index}]`, segment]));
  return { [key]: dir, ...flatten({ [key]: names }), ...indexed };
}

function fileParameters(context: Context, prefix: string | undefined, path: string, file: string): Parameters[] {
  const { tree } = context.view;
  const content = attempt(() => context.transform(parseTyped(tree.text(file), file, 'exact')[0] ?? {}, file));
  const objects = [content].flat();
  if (content instanceof Failure || !objects.every(isMapping)) {
    const bytes = attempt(() => tree.read(file));
    const digest = bytes instanceof Buffer ? sha256(bytes) : file;
    const problems = content instanceof Failure ? [content] : [];
    return [{ ...notExpanded(digest, `${file} is not a YAML map or a list of maps`, [file]), problems }];
  }
  const own = pathParameters(context, prefix, dirname(path), basename(path));
  return objects.map((object) =>
    parameters({ ...(context.isGoTemplate ? object : flatten(object)), ...own }, { files: [file] }),
  );
}

export function gitParameters(context: Context, generator: Mapping, outer: Parameters | undefined): Parameters[] {
  const { view } = context;
  const { template: _template, values: _values, ...address } = generator;
  const [repoURL = '', revision, prefix] = ['repoURL', 'revision', 'pathParamPrefix'].map((key) =>
    textAt(generator, key),
  );
  const isFile = listAt(generator, 'directories').length === 0;
  const items = listAt(generator, isFile ? 'files' : 'directories');
  const patterns = items.map((item) => textAt(item, 'path') ?? '');
  const found = select(view, items, isFile);
  const generate = (): Parameters[] => {
    if ([repoURL, ...patterns].some((text) => text.includes('{{'))) {
      const candidates = patterns.flatMap((pattern) =>
        filesMatching(view, pattern.replace(new RegExp(ACTION, 'g'), '*')),
      );
      const shown = isFile ? candidates : [];
      const digests = shown.map((file) => [file, sha256(view.tree.read(file) ?? '')]);
      return [notExpanded([address, digests], 'Its git generator depends on unknown parameters', shown)];
    }
    if (!isOwnRepository(repoURL, () => found.length > 0)) {
      return [notExpanded(address, 'Its git generator reads another repository')];
    }
    if (patterns.some((pattern) => leavesTree(pathInProject(view, pattern)))) {
      return [notExpanded(address, 'Its git generator reads paths outside this project')];
    }
    const notes = looksFloating(revision) ? [] : [`Its git generator is run on the working tree, not on ${revision}.`];
    return found
      .flatMap(([path, file]) =>
        isFile
          ? fileParameters(context, prefix, path, file)
          : [parameters(pathParameters(context, prefix, path), { files: [file] })],
      )
      .map((row) => ({ ...row, notes: [...row.notes, ...notes], opaque: [...row.opaque, revision] }));
  };
  return generate().map((row) => withValues(context, row, mappingAt(generator, 'values'), outer));
}
