import { Command, Help } from 'commander';
import { description, version } from '../../package.json';
import { writeTo } from '../system/output.ts';
import { MOST_CHOICES } from './commands/options.ts';
import { COMMANDS, type CommandSpec } from './commands/table.ts';

const FOOTER = `
A target is a kustomization or chart directory, an Application or Flux file, a helmfile, a Terraform module,
or a file of values for one of these.
Naming a directory of targets, or a wave, selects the targets in it.
Exit codes: 0 done; 1 findings that fail the run; 2 could not do the job.
Run "addonpin COMMAND --help" for options and examples.`;

type OnDone = (exitCode: number) => void;

function register(program: Command, spec: CommandSpec, onDone: OnDone): void {
  const { usage, task, summary, options, examples, load } = spec;
  const command = program.command(usage).description(summary).helpGroup(task);
  for (const option of options()) command.addOption(option);
  const lines = Object.entries(examples).map(([line, purpose]) => `  # ${purpose}\n  addonpin ${line}`);
  command.addHelpText('after', `\nExamples:\n${lines.join('\n')}`).action(async () => {
    const run = await load();
    onDone(await run(command.args, command.opts() as never));
  });
}

export function createProgram(onDone: OnDone): Command {
  // Without positional options, `pin --version 2.6.2` would print addonpin's own version and do nothing.
  const program = new Command('addonpin')
    .description(description)
    .configureHelp({
      optionDescription: (option) =>
        (option.argChoices?.length ?? 0) > MOST_CHOICES ? option.description : new Help().optionDescription(option),
    })
    .configureOutput({ writeOut: (text) => writeTo('stdout', text), writeErr: (text) => writeTo('stderr', text) })
    .enablePositionalOptions()
    .version(version)
    .exitOverride();
  program.addHelpText('after', FOOTER).showHelpAfterError('Add --help for usage.');
  for (const spec of COMMANDS) register(program, spec, onDone);
  return program.commandsGroup('Get help:').helpCommand(true);
}
