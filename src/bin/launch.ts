import fs from 'node:fs';
import path from 'node:path';
import { Script } from 'node:vm';
import type * as Program from '../cli/main.ts';

const PROGRAM = path.join(__dirname, 'program.js');

/** The build caches bytecode for its own Node version. Any other version compiles the program as usual. */
export const BYTECODE = path.join(__dirname, `program-${process.version}-${process.platform}-${process.arch}.bin`);

/** Cached bytecode saves a third of a short run. Returns the script so that the build can save its bytecode. */
export function launch(args: readonly string[]): Script {
  const script = new Script(fs.readFileSync(PROGRAM, 'utf8'), {
    filename: PROGRAM,
    cachedData: fs.existsSync(BYTECODE) ? fs.readFileSync(BYTECODE) : undefined,
  });
  const loaded = { exports: {} as typeof Program };
  script.runInThisContext()(require, loaded, __dirname, PROGRAM);
  void loaded.exports.main(args);
  return script;
}
