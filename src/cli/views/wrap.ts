// Breaks the lines of a report at the width of the screen.
import { currentContext } from '../../base/context.ts';
import { redact } from '../../secrets/known.ts';
import { oneLine, withoutWorkflowCommands } from '../../system/terminal.ts';

const PIPE_WIDTH = 120;
const NARROWEST = 40;
/** A word, or a command in backticks, with the spaces before it. */
const WORD = /( *)([^ `]*`[^`]{1,100}`[^ ]*|[^ ]+)/g;

function screenWidth(): number {
  const { stdout, env } = currentContext();
  return Math.max(NARROWEST, Number(env.COLUMNS) || (stdout.isTTY && stdout.columns) || PIPE_WIDTH);
}

/** Takes text without colours. A URL, path or command is broken only if it is wider than the screen. */
export function wrap(text: string, indent = 0, hanging = indent + 2): string[] {
  const width = screenWidth();
  // A secret that is split over two lines would no longer be recognised.
  const safe = withoutWorkflowCommands(redact(oneLine(text)));
  const lines: string[] = [];
  for (const [, gap = '', word = ''] of safe.matchAll(WORD)) {
    const last = lines.at(-1);
    if (last !== undefined && last.length + gap.length + word.length <= width) {
      lines[lines.length - 1] = last + gap + word;
      continue;
    }
    let rest = last === undefined ? gap + word : word;
    while (rest) {
      rest = withoutWorkflowCommands(rest);
      const usual = lines.length > 0 ? hanging : indent;
      const margin = rest.length <= width ? Math.min(usual, width - rest.length) : usual;
      const fitting = rest.slice(0, width - margin).replace(/(?<=.)[\uD800-\uDBFF]$/, '');
      // A long path is cut after one of its parts.
      const piece = fitting === rest ? rest : (/^.{20,}[./,]/.exec(fitting)?.[0] ?? fitting);
      lines.push(' '.repeat(margin) + piece);
      rest = rest.slice(piece.length);
    }
  }
  return lines;
}
