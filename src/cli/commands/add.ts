import { createInterface } from 'node:readline/promises';
import { currentContext } from '../../base/context.ts';
import { Failure } from '../../base/failure.ts';
import { PATTERNS, type Pattern } from '../../formats/terraform/scaffold/module.ts';
import { Project } from '../../project/project.ts';
import { log, print } from '../../system/terminal.ts';
import { describeAddon, planAdd, type AddOptions } from '../../workflows/changes/add.ts';
import { writeAndPrint, type WriteOptions } from './changes.ts';

async function askPattern(): Promise<Pattern> {
  const choices = Object.entries(PATTERNS)
    .map(([letter, use]) => `${letter}  ${use}`)
    .join('\n');
  const undecided = new Failure(`An addon follows one of four patterns:\n${choices}`, {
    remedy: 'Nothing was written. Choose one with --pattern.',
  });
  if (!currentContext().stdin.isTTY || !currentContext().stderr.isTTY) throw undecided;
  log(choices);
  const terminal = createInterface({ input: currentContext().stdin, output: currentContext().stderr });
  terminal.on('SIGINT', () => process.kill(process.pid, 'SIGINT'));
  const closed = new Promise<string>((resolve) => terminal.on('close', () => resolve('')));
  const answer = (await Promise.race([terminal.question('Which pattern? ').catch(() => ''), closed]))
    .trim()
    .toUpperCase();
  terminal.close();
  if (!Object.hasOwn(PATTERNS, answer)) throw undecided;
  return answer as Pattern;
}

export async function add([name = '']: readonly string[], options: AddOptions & WriteOptions): Promise<number> {
  const addon = await describeAddon(name, options, askPattern);
  const project = await Project.open({ exclusive: !options.dryRun, named: options.dir });
  const { result, version, tfvars } = await planAdd(project, addon, options);
  const code = await writeAndPrint(project, result, options, { version, tfvars });
  if (!options.json) {
    print(`\n${name} is at ${version}. To enable it, add to a blueprint's tfvars:\n\n${tfvars.join('\n')}`);
  }
  return code;
}
