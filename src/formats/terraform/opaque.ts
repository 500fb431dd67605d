// Checksums of the expressions that cannot be evaluated, so that two states can tell whether one of them has changed.
import { unique } from '../../base/collections.ts';
import { attempt } from '../../base/failure.ts';
import { holdsUnknown, isUnknown, UNKNOWN } from '../../data/unknown.ts';
import { parseTemplate } from '../../hcl/parse.ts';
import type { Block, Expression, Span, TemplatePart } from '../../hcl/syntax.ts';
import { sha256 } from '../../system/cache.ts';
import { join, leavesTree, relative } from '../../tree/paths.ts';
import type { Evaluator, Scope } from './evaluate.ts';
import { fileNamedBy, fileSet } from './files.ts';
import { resolve } from './resolve.ts';
import { fillIn } from './template.ts';
import { asText } from './values.ts';

/** Source text without its layout and comments. Strings and heredocs are kept as they are. */
export function codeOf({ view }: Evaluator, { file, start, end }: Span): string {
  const text = view.tree.text(file).slice(start, end).replaceAll('\r\n', '\n');
  return text.replace(/(<<-?(\w+)\n[^]*?\n\s*\2\b|"(?:[^"\\\n]|\\.)*")|#.*|\/\/.*|\s+/g, '$1');
}

/** The files of the project that the strings in `code` may name. An interpolation stands for any name. */
function filesNamedIn(evaluator: Evaluator, code: string): string[] {
  const { module, rootDir, view } = evaluator;
  if (!/file\w*\(|pattern=|binary_path=/.test(code)) return [];
  return [...code.matchAll(/"(?:\$\{path\.\w+\}\/)?([^"]*\.[^"]+)"/g)].flatMap(([, name = '']) => {
    const pattern = name.replace(/\$\{[^}]*\}/g, '*');
    const matches =
      pattern.includes('*') && /\.\w+$/.test(pattern)
        ? fileSet(evaluator, relative(rootDir, module.dir), `**/${pattern.replace(/^\.\//, '')}`)
        : [pattern];
    return (Array.isArray(matches) ? matches : [])
      .flatMap((match) => unique([module.dir, rootDir]).map((dir) => join(dir, asText(match))))
      .filter((file) => !leavesTree(file) && view.tree.locate(file)?.type === 'file');
  });
}

function mentionsIn(evaluator: Evaluator, span: Span) {
  const found = codeOf(evaluator, span).matchAll(/(var|local|each|data\.[\w-]+)\.([\w-]+)/g);
  return [...found].map(([address, root, name = '']) => ({ address, root, name }));
}

/** The code, and the variables, locals and data sources that it mentions, at any depth and across module calls. */
export function reachedFrom(
  evaluator: Evaluator,
  span: Span,
  except: readonly Span[] = [],
  stopsAt?: (one: Span) => boolean,
): Set<Span> {
  const reached = new Set([span]);
  for (const one of reached) {
    if (stopsAt?.(one)) continue;
    const { module, settings } = evaluator.homeOf(one);
    for (const { address, root, name } of mentionsIn(evaluator, one)) {
      const variable =
        root === 'var' ? (settings.get(name) ?? module.variables.get(name)?.attributes.get('default')) : undefined;
      const next =
        variable?.value ?? (root === 'local' ? module.locals.get(name)?.value : module.dataSources.get(address));
      if (next && !except.includes(next)) reached.add(next);
    }
  }
  return reached;
}

/** Whether a tfvars file could change the value of this code. */
export function usesRootVariable(evaluator: Evaluator, span: Span): boolean {
  return [...reachedFrom(evaluator, span)].some(
    (one) => !evaluator.homeOf(one).call && mentionsIn(evaluator, one).some(({ root }) => root === 'var'),
  );
}

function isExpression(span: Span): span is Expression {
  return 'kind' in span;
}

/**
 * Covers the code, and the variables, locals, data sources and files that it mentions. One that can be evaluated counts
 * by its value, so that an edit elsewhere in a shared file or map changes nothing.
 */
export function checksumOf(evaluator: Evaluator, span: Span, except: readonly Span[] = []): string {
  const isKnown = (one: Span): one is Expression =>
    one !== span &&
    isExpression(one) &&
    attempt(() => evaluator.works(one) && !holdsUnknown(evaluator.value(one))) === true;
  const parts = [...reachedFrom(evaluator, span, except, isKnown)].map((one) => {
    if (isKnown(one)) return evaluator.value(one);
    const home = evaluator.homeOf(one);
    const code = codeOf(home, one);
    const each = mentionsIn(home, one).filter(({ root }) => root === 'each');
    const files = filesNamedIn(home, code);
    for (const file of files) evaluator.filesRead.add(file);
    return [
      code,
      each.map(({ name }) => home.each(name === 'key' ? 'key' : 'value')),
      files.map((file) => sha256(evaluator.view.tree.read(file) ?? '')),
    ];
  });
  return sha256(JSON.stringify(parts));
}

/** Inside a template, an expression also depends on the arguments that it names. */
function checksumInScope(evaluator: Evaluator, expression: Expression, scope: Scope | undefined): string {
  const { file, start, end } = expression;
  const words = new Set(
    evaluator.view.tree
      .text(file)
      .slice(start, end)
      .split(/[^\w-]+/),
  );
  const named = Object.entries(scope?.values ?? {}).filter(([name]) => words.has(name));
  return sha256(JSON.stringify([checksumOf(evaluator, expression), named]));
}

/** An `if` or `for` of a template, with all the text that it governs. */
function checksumOfDirective(evaluator: Evaluator, part: TemplatePart, scope: Scope | undefined): string {
  if (typeof part === 'string') return part;
  if (part.kind === 'value') return checksumInScope(evaluator, part.value, scope);
  const [head, bodies] =
    part.kind === 'if' ? [part.condition, [part.body, part.otherwise]] : [part.collection, [part.body]];
  const inner = bodies.map((body) => body.map((one) => checksumOfDirective(evaluator, one, scope)));
  return sha256(JSON.stringify([checksumInScope(evaluator, head, scope), inner]));
}

/** A checksum for each smallest part of `written` that is unknown. Its known parts are compared by rendering. */
export function unknownParts(evaluator: Evaluator, written: Expression, outer?: Scope): string[] {
  const value = evaluator.value(written, outer);
  if (!holdsUnknown(value)) return [];
  const { expression, scope } = resolve(evaluator, written, outer);
  const whole = (): string[] => [checksumInScope(evaluator, expression, scope)];
  const within = (list: readonly Expression[]): string[] => list.flatMap((one) => unknownParts(evaluator, one, scope));
  if (value === UNKNOWN) return whole();
  switch (expression.kind) {
    case 'tuple':
      return within(expression.items);
    case 'object':
      return within(expression.entries.flat());
    case 'operation':
      return within(expression.operands);
    case 'member':
      return within([expression.object]);
    case 'template':
      return expression.parts.flatMap((part) => {
        if (typeof part === 'string') return [];
        if (part.kind === 'value') return within([part.value]);
        if (!isUnknown(fillIn(evaluator, part, scope))) return [];
        return [checksumOfDirective(evaluator, part, scope)];
      });
    case 'call': {
      const [name, variables] = expression.args;
      const file = expression.name === 'templatefile' ? fileNamedBy(evaluator, name, scope) : undefined;
      const template = file ? parseTemplate(evaluator.view.tree.text(file), file) : undefined;
      const inTemplate = template ? unknownParts(evaluator, template, evaluator.scopeOf(variables, scope)) : [];
      return [...within(expression.args), ...inTemplate];
    }
    case 'literal':
    case 'name':
    case 'for':
    case 'opaque':
      return whole();
  }
}

/** The unknown parts of these attributes of a block. */
export function unknownAttributes(evaluator: Evaluator, { attributes }: Block, names: readonly string[]): string[] {
  return names.flatMap((name) => {
    const value = attributes.get(name)?.value;
    return value ? unknownParts(evaluator, value) : [];
  });
}
