// The gaps for what a render leaves out, and what a piece of code mentions.
import { attempt } from '../../base/failure.ts';
import { isMapping, textAt } from '../../data/access.ts';
import { holdsUnknown, isUnknown } from '../../data/unknown.ts';
import type { Block, Span } from '../../hcl/syntax.ts';
import { unevaluated, type Gap } from '../../model/deployment.ts';
import type { View } from '../../project/project.ts';
import { parseTyped } from '../../yaml/typed.ts';
import { argumentValues } from './blocks.ts';
import type { Evaluator } from './evaluate.ts';
import { tokensIn } from './unknowns.ts';

/** Source text without its layout and comments. Strings and heredocs are kept as they are. */
export function codeOf({ view }: { view: View }, { file, start, end }: Span): string {
  const text = view.tree.text(file).slice(start, end).replaceAll('\r\n', '\n');
  return text.replace(/(<<-?(\w+)\n[^]*?\n\s*\2\b|"(?:[^"\\\n]|\\.)*")|#.*|\/\/.*|\/\*[^]*?\*\/|\s+/g, '$1');
}

function mentionsIn(evaluator: Evaluator, span: Span) {
  const found = codeOf(evaluator, span).matchAll(/(var|local|each|data\.[\w-]+)\.([\w-]+)/g);
  return [...found].map(([address, root, name = '']) => ({ address, root, name }));
}

/** The code, and the variables, locals and data sources that it mentions, at any depth and across module calls. */
export function reachedFrom(evaluator: Evaluator, span: Span): Set<Span> {
  const reached = new Set([span]);
  for (const code of reached) {
    const { module, settings } = evaluator.homeOf(code);
    for (const { address, root, name } of mentionsIn(evaluator, code)) {
      const variable =
        root === 'var' ? (settings.get(name) ?? module.variables.get(name)?.attributes.get('default')) : undefined;
      const next =
        variable?.value ?? (root === 'local' ? module.locals.get(name)?.value : module.dataSources.get(address));
      if (next) reached.add(next);
    }
  }
  return reached;
}

/** Whether a tfvars file could change the value of this code. */
export function usesRootVariable(evaluator: Evaluator, span: Span): boolean {
  return [...reachedFrom(evaluator, span)].some(
    (code) => !evaluator.homeOf(code).call && mentionsIn(evaluator, code).some(({ root }) => root === 'var'),
  );
}

/** The parts of a traced value that a render leaves out or shows as unknown, also inside YAML text. */
export function unknownParts(value: unknown, path: readonly string[] = []): unknown[] {
  if (!holdsUnknown(value)) return [];
  if (Array.isArray(value)) {
    // An item of a list is left out as a whole, but for a source of an Application.
    const isWhole = (item: unknown) => isMapping(item) && holdsUnknown(item) && path.at(-1) !== 'sources';
    return value.flatMap((item) => (isWhole(item) ? [[path, item]] : unknownParts(item, path)));
  }
  if (isMapping(value)) {
    return Object.keys(value)
      .sort()
      .flatMap((key) => (isUnknown(key) ? [[path, key, value[key]]] : unknownParts(value[key], [...path, key])));
  }
  // Only `values` and `yaml_body` hold YAML that addonpin renders. Any other text is treated as one opaque value.
  const isYaml = path.length === 0 || ['values', 'yaml_body'].includes(path.at(-1) ?? '');
  const parsed = isYaml ? attempt(() => parseTyped(textAt(value) ?? '', 'values')) : undefined;
  const isParsed = Array.isArray(parsed) && parsed.length === 1 && isMapping(parsed[0]);
  // A directive of a template leaves its unknown in a comment.
  return isParsed ? [tokensIn(value).sort(), ...unknownParts(parsed[0], [...path, ''])] : [[path, value]];
}

/** A gap for each of these arguments of which `leftOut` gives a part. `rendered` has the addresses of the downloads that are compared by content. */
export function argumentGaps(
  evaluator: Evaluator,
  block: Block,
  isWanted: (name: string) => boolean,
  leftOut = (value: unknown, name: string): unknown[] => unknownParts(value, [name]),
  rendered: readonly string[] = [],
): Gap[] {
  const values = evaluator.quietly(() => argumentValues(evaluator, block, isWanted));
  return Object.entries(values).flatMap(([name, value]) => {
    const parts = leftOut(value, name);
    if (parts.length === 0) return [];
    const place = evaluator.placeOf(block.attributes.get(name) ?? block);
    return unevaluated(
      [evaluator.unknowns.digestOf([name, parts], ({ address }) => !rendered.includes(address))],
      place,
      `its argument ${name}`,
    );
  });
}

/** Tells `argumentGaps` that no part of an argument is rendered. */
export function wholly(value: unknown): unknown[] {
  return value === null || (Array.isArray(value) && value.length === 0) ? [] : [value];
}

/** The arguments that say how Terraform handles a resource, and nothing of its objects. */
export const META_ARGUMENT = /^(count|for_each|provider|depends_on|lifecycle|timeouts|wait(_\w+)?)$/;
