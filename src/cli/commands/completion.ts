import type { Option } from 'commander';
import { Failure } from '../../base/failure.ts';
import { printVerbatim } from '../../system/terminal.ts';
import { COMMANDS } from './table.ts';

const SPECS = COMMANDS.map(({ usage, summary, options }) => ({ name: usage.split(' ')[0], summary, options }));

function bash(): string {
  const cases = SPECS.flatMap(({ name, options }) => [
    ...options().flatMap(({ long, argChoices }) =>
      argChoices ? [`${name}:${long}:*) words='${argChoices.join(' ')}' ;;`] : [],
    ),
    `${name}:*:-*) words='${[...options().map(({ long }) => long), '--help'].join(' ')}' ;;`,
  ]);
  return `_addonpin() {
  local command=\${COMP_WORDS[1]} current=\${COMP_WORDS[COMP_CWORD]} words=
  if [ "\${COMP_WORDS[0]##*/}" = pin ]; then command=pin; elif [ "$COMP_CWORD" = 1 ]; then command=; fi
  case "$command:\${COMP_WORDS[COMP_CWORD - 1]}:$current" in
    :*) words='${SPECS.map(({ name }) => name).join(' ')}' ;;
    ${cases.join('\n    ')}
  esac
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _addonpin addonpin pin
`;
}

function fish(): string {
  const quoted = (text: string): string => `'${text.replace(/['\\]/g, '\\$&')}'`;
  const flag = ({ long = '', required, argChoices, description }: Option): string =>
    `-l ${long.slice(2)}${argChoices ? ` -xa '${argChoices.join(' ')}'` : required ? ' -r' : ''} -d ${quoted(description)}`;
  const lines = SPECS.flatMap(({ name, summary, options }) => [
    `complete -c addonpin -n __fish_use_subcommand -fa ${name} -d ${quoted(summary)}`,
    ...options().map((option) => `complete -c addonpin -n '__fish_seen_subcommand_from ${name}' ${flag(option)}`),
  ]);
  return `${[...lines, "complete -c pin -w 'addonpin pin'"].join('\n')}\n`;
}

const SCRIPTS = new Map([
  ['bash', bash],
  ['zsh', () => `autoload -Uz bashcompinit && bashcompinit\n${bash()}`],
  ['fish', fish],
]);

export async function completion([shell = '']: readonly string[]): Promise<number> {
  const script = SCRIPTS.get(shell);
  if (!script) throw new Failure(`There is completion for ${[...SCRIPTS.keys()].join(', ')}, but not for ${shell}.`);
  printVerbatim(script());
  return 0;
}
