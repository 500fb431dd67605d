// The Terraform functions that read files of the project.
import picomatch from 'picomatch';
import { memoize } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import type { Mapping } from '../../data/access.ts';
import { isUnknown, UNKNOWN } from '../../data/unknown.ts';
import { parseHcl } from '../../hcl/parse.ts';
import type { Body, Expression, Span } from '../../hcl/syntax.ts';
import type { View } from '../../project/project.ts';
import { sha256 } from '../../system/cache.ts';
import { dirname, isWithin, join, leavesTree, relative } from '../../tree/paths.ts';
import { parseTyped } from '../../yaml/typed.ts';
import { Evaluator, type Scope } from './evaluate.ts';
import { mentionsTerraform, moduleAt } from './module.ts';
import { codeOf } from './opaque.ts';
import { asText } from './values.ts';

/** A Terraform file as plain data, without its provider settings. An unknown value is given as its source text. */
export function terraformData(view: View, file: string): Mapping {
  if (!mentionsTerraform(view.tree)) return {};
  const text = view.tree.text(file);
  const evaluator = new Evaluator(view, moduleAt(view, dirname(file)), new Map());
  const valueOf = (expression: Expression): unknown => {
    const value = evaluator.value(expression);
    return isUnknown(value) ? text.slice(expression.start, expression.end) : value;
  };
  const convert = ({ attributes, blocks }: Body): Mapping => ({
    ...Object.fromEntries([...attributes].map(([name, { value }]) => [name, valueOf(value)])),
    blocks: blocks.filter(({ type }) => type !== 'terraform' && type !== 'provider').map(convert),
  });
  return convert(parseHcl(text, file));
}

export function fileSet({ rootDir, view }: Evaluator, from: string, pattern: string): unknown {
  const dir = join(rootDir, from);
  if ([from, pattern].some(isUnknown) || !pattern || from.startsWith('/') || leavesTree(dir)) return UNKNOWN;
  const matches = picomatch(pattern.replace(/^\.\//, ''), { dot: true });
  const below = view.tree.files().filter((file) => isWithin(file, dir));
  return below
    .map((file) => relative(dir, file))
    .filter((name) => matches(name))
    .sort();
}

/** The names and checksums of the files that a path may name, where any of its parts may be unknown or a wildcard. */
export function filesMatching({ rootDir, view, filesRead, unknowns }: Evaluator, path: string): string[][] {
  const pattern = join(rootDir, asText(unknowns.masked(path)).replaceAll(UNKNOWN, '*'));
  if (path.startsWith('/') || leavesTree(pattern)) return [];
  const [start = '', ...rest] = pattern.split(/[*?]|\{.*\}|\[.*\]/);
  const isMatch = (file: string): boolean =>
    file.startsWith(start) && file.endsWith(rest.at(-1) ?? '') && !/\.(tf|tofu|tfvars|md)$/.test(file);
  const files = rest.length > 0 ? view.tree.files().filter(isMatch).sort() : [pattern];
  return files.flatMap((file) => {
    const found = view.tree.locate(file);
    if (found?.type !== 'file' || leavesTree(found.path)) return [];
    filesRead.add(found.path);
    return [[relative(rootDir, file), sha256(String(view.tree.read(found.path)).replaceAll('\r\n', '\n'))]];
  });
}

/** The file patterns in a block whose provider reads files by itself. An interpolation matches any name. */
export function filesNamedIn(evaluator: Evaluator, span: Span): string[][] {
  const module = relative(evaluator.rootDir, evaluator.module.dir) || '.';
  const named = codeOf(evaluator, span).matchAll(/(?:pattern|path|filename|program|args)=(\[[^\]]*\]|"[^"]*")/g);
  const paths = [...named].flatMap(([, list = '']) => [...list.matchAll(/"([^"]*[./][^"]*)"/g)]);
  return paths.flatMap(([, path = '']) =>
    filesMatching(
      evaluator,
      path
        .replace('${path.module}', module)
        .replace(/\$\{path\.\w+\}/, '.')
        .replace(/\$\{[^}]*\}/g, '*'),
    ),
  );
}

/** The file that the first argument of `file` or `templatefile` names, if it is in the project. */
export function fileNamedBy(evaluator: Evaluator, argument: Expression | undefined, scope?: Scope): string | undefined {
  const name = asText(argument && evaluator.value(argument, scope));
  const path = join(evaluator.rootDir, name);
  if (!argument || isUnknown(name) || name.startsWith('/') || leavesTree(path)) return undefined;
  const found = evaluator.view.tree.locate(path);
  if (!found) {
    const remedy = 'Create the file: Terraform needs it even while the addon is disabled.';
    evaluator.fault('broken-template', evaluator.placeOf(argument), `${path} does not exist.`, remedy);
  }
  if (found?.type !== 'file' || leavesTree(found.path)) return undefined;
  evaluator.filesRead.add(found.path);
  return found.path;
}

const decoded = new Map<string, unknown[]>();

/** Each tfvars file of a module decodes the same texts, so they are parsed once. */
function documentsIn(text: string, file: string): unknown[] {
  const plain = (_key: string, value: unknown) => (typeof value === 'bigint' ? Number(value) : value);
  return memoize(decoded, text, () => JSON.parse(JSON.stringify(parseTyped(text, file, 'exact'), plain)) as unknown[]);
}

export function decodeYaml(
  evaluator: Evaluator,
  call: Expression,
  text: string,
  source: Expression | undefined,
  scope?: Scope,
): unknown {
  const file =
    source?.kind === 'call' && source.name.endsWith('file') ? fileNamedBy(evaluator, source.args[0], scope) : undefined;
  const place = file ? { file } : evaluator.placeOf(call);
  const documents = attempt(() => documentsIn(text, place.file));
  if (documents instanceof Failure) {
    if (isUnknown(text)) return UNKNOWN;
    return evaluator.fault('broken-template', documents.place ?? place, documents.message, 'Fix the YAML syntax.');
  }
  if (/^(\s|#.*)*$/.test(text.slice(0, 10_000))) {
    const message = 'yamldecode fails on a file with no document, even while the addon is disabled.';
    return evaluator.fault('empty-values', place, message, 'Write {} in it.');
  }
  if (documents.length > 1) {
    return evaluator.fault('broken-template', place, 'yamldecode fails on a file with several documents.', 'Keep one.');
  }
  return documents[0] ?? null;
}
