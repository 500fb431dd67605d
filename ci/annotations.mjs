// GitHub shows only the first annotations of each level in a step, and counts a composite action as one step.
const LIMIT = 10;
const LEVELS = ['error', 'warning', 'notice'];

/** The rule that starts the title. The lines that sum up a target count as one rule. */
function ruleOf(line) {
  return / Verdict: \w+\.$/.test(line) ? 'verdict' : /[ ,]title=([\w-]*)/.exec(line)?.[1];
}

/** The first line of each rule, then the second of each, and so on. */
function inTurns(lines) {
  const seen = new Map();
  return lines
    .map((line) => {
      const rule = ruleOf(line);
      const turn = seen.get(rule) ?? 0;
      seen.set(rule, turn + 1);
      return { line, turn };
    })
    .sort((a, b) => a.turn - b.turn)
    .map(({ line }) => line);
}

/** Orders the workflow commands so that one rule cannot crowd out another. The log still gets all of them. */
export function printAnnotations({ ofCheck = '', ofDiff = '' }) {
  const linesOf = (level, text) => text.split('\n').filter((line) => line.startsWith(`::${level} `));
  for (const level of LEVELS) {
    let lines = linesOf(level, ofCheck + ofDiff);
    if (lines.length > LIMIT) {
      const rest = `${lines.length - LIMIT + 1} more ${level}s are in the job's log.`;
      const summary = `::${level} title=addonpin::GitHub shows ${LIMIT} ${level}s for a step. ${rest}`;
      lines = inTurns(linesOf(level, ofDiff + ofCheck)).toSpliced(LIMIT - 1, 0, summary);
    }
    for (const line of lines) console.log(line);
  }
}
