// Flux's `postBuild` substitution, after the envsubst package of fluxcd/pkg.
import { at, textAt } from '../../data/access.ts';
import { unknownNamed } from '../../data/unknown.ts';
import { BuildFailure, type Variables } from '../../model/deployment.ts';
import { documentsOf } from '../../yaml/blocks.ts';
import { parseLoose } from '../../yaml/data.ts';

const EXPRESSION = /^(#?)(\w+)(:[-=?+]|=|##?|%%?|\^\^?|,,?|\/[/#%]?|:|$)(.*)$/s;

function globPattern(glob: string): RegExp {
  return new RegExp(
    `^${glob
      .replace(/[.+^${}()|]/g, '\\$&')
      .replaceAll('*', '.*')
      .replaceAll('?', '.')}$`,
    's',
  );
}

/** Removes the shortest or the longest prefix or suffix that matches the glob. */
function trim(value: string, operator: string, glob: string): string {
  const pattern = globPattern(glob);
  const lengths = Array.from({ length: value.length }, (_unused, index) => index + 1);
  const isPrefix = operator.startsWith('#');
  const matches = (length: number): boolean => pattern.test(isPrefix ? value.slice(0, length) : value.slice(-length));
  const length = (operator.length > 1 ? lengths.findLast(matches) : lengths.find(matches)) ?? 0;
  return isPrefix ? value.slice(length) : value.slice(0, value.length - length);
}

function transform(value: string, operator: string, argument: string): string {
  const [from = '', to = ''] = argument.split(/(?<!\\)\/(.*)/s).map((part) => part.replaceAll('\\/', '/'));
  if (/^[#%]/.test(operator)) return trim(value, operator, argument);
  if (/^[,^]/.test(operator)) {
    const part = operator.length > 1 ? value : value.slice(0, 1);
    return (operator.startsWith(',') ? part.toLowerCase() : part.toUpperCase()) + value.slice(part.length);
  }
  if (operator === ':') {
    // Flux gives the whole value for a position that Go cannot read as a number.
    if (!/^\d+(:\d+)?$/.test(argument)) return value;
    const [start = 0, length] = argument.split(':').map(Number);
    return value.slice(start).slice(0, length);
  }
  if (operator === '/') return value.replace(from, () => to);
  if (operator === '//') return value.replaceAll(from, () => to);
  if (operator === '/#') return value.startsWith(from) ? to + value.slice(from.length) : value;
  if (operator === '/%') return value.endsWith(from) ? value.slice(0, value.length - from.length) + to : value;
  // Flux treats every other operator as "use this default if the variable is empty".
  return value || argument;
}

/** Fills in the variables of `text`. Each that the repository does not decide is added to `unknown`, and each that is known to have no value to `unset`. */
export function substitute(
  text: string,
  variables: Variables,
  unknown: Set<string>,
  unset = new Set<string>(),
): string {
  const evaluate = (expression: string): string => {
    const [, length, name, operator = '', argument = ''] = EXPRESSION.exec(expression) ?? [];
    const lacksPart = (/^[#%/]/.test(operator) && !argument) || (operator.startsWith('/') && !argument.includes('/'));
    if (!name || lacksPart) {
      throw new BuildFailure('Flux cannot substitute variables, because a ${…} is not a variable.');
    }
    const value = at(variables.values, name);
    const hasDefault = value === undefined && /^:?[-=]$/.test(operator);
    if (value === null || (value === undefined && !variables.isComplete)) {
      unknown.add(name);
      if (!hasDefault) return unknownNamed(name);
    } else if (value === undefined && !hasDefault) unset.add(name);
    const known = textAt(value) ?? '';
    return length ? String(known.length) : transform(known, operator, argument);
  };
  // Expressions nest, so each `${` opens a level and each `}` closes one.
  const levels = [''];
  for (const token of text.split(/(\$\$|\$\{|\})/)) {
    if (token === '${') levels.push('');
    else {
      const piece = token === '}' && levels.length > 1 ? evaluate(levels.pop() ?? '') : token === '$$' ? '$' : token;
      levels.push((levels.pop() ?? '') + piece);
    }
  }
  if (levels.length > 1) throw new BuildFailure('Flux cannot substitute variables, because a ${ is never closed.');
  return levels.join('');
}

const SWITCH = 'kustomize.toolkit.fluxcd.io/substitute';

/** Substitutes in each object of kustomize's output that has not opted out. */
export function substituteObjects(
  output: Buffer,
  variables: Variables,
  unknown: Set<string>,
  unset?: Set<string>,
): Buffer {
  const documents = documentsOf(output.toString()).map((document) => {
    const metadata = document.includes(SWITCH) && at(parseLoose(document, 'the render'), 0, 'metadata');
    const isDisabled = ['labels', 'annotations'].some((key) => at(metadata, key, SWITCH) === 'disabled');
    return isDisabled ? document : substitute(document, variables, unknown, unset);
  });
  return Buffer.from(documents.join('---\n'));
}
