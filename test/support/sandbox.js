// A git repository, a home and a forge of its own for each test, and the built command to run in them.
import { spawn } from 'node:child_process';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import os from 'node:os';
import path from 'node:path';
import { expect, onTestFinished, TestRunner } from 'vitest';
import { git, gitEach, GIT_ENV, startForge, writeFiles } from '../../fixtures/forge.mjs';
import { release, VERSIONS } from './addons.js';
import { RENDERER, which } from './tools.js';

export const CLI = path.join(import.meta.dirname, '../../dist/addonpin.js');

/** The standalone binary that ADDONPIN_BINARY names. Where it is set, sandboxes run it in place of Node. */
export const BINARY = process.env.ADDONPIN_BINARY && path.resolve(process.env.ADDONPIN_BINARY);

export const ids = (objects) => objects.map(({ kind, name }) => `${kind}/${name}`).sort();
export const rulesOf = ({ findings }) => [...new Set(findings.map(({ rule }) => rule))].sort();

const argumentsOf = (line) => (Array.isArray(line) ? line : line.split(' '));

class Sandbox {
  constructor(top, forge) {
    this.top = top;
    this.forge = forge;
    this.root = this.directory();
    // Without COLUMNS, a test of wording would depend on where a line breaks.
    this.env = {
      COLUMNS: '10000',
      PATH: process.env.PATH,
      HOME: this.directory(),
      TMPDIR: this.directory(),
      ...GIT_ENV,
    };
  }

  directory() {
    return fs.realpathSync(fs.mkdtempSync(path.join(this.top, 'd')));
  }

  raw(name, ref, file = 'install.yaml') {
    return `${this.forge.url}/harbour/${name}/raw/${ref}/${file}`;
  }

  base(name, ref, dir = 'deploy') {
    return `${this.forge.url}/harbour/${name}//${dir}?ref=${ref}`;
  }

  publish(
    name,
    releases = Object.fromEntries(VERSIONS.map((version) => [version, release(name, version)])),
    options = {},
  ) {
    return this.forge.publish(`harbour/${name}`, releases, options);
  }

  /** Answers for `url` in the forge's place. */
  route(url, handler) {
    this.forge.routes.set(url.slice(this.forge.url.length), handler);
  }

  write(files) {
    writeFiles(this.root, files);
    return this;
  }

  read(name) {
    return fs.readFileSync(path.join(this.root, name), 'utf8');
  }

  edit(name, from, to) {
    expect(this.read(name)).toMatch(from);
    this.write({ [name]: this.read(name).replace(from, to) });
  }

  remove(name) {
    fs.rmSync(path.join(this.root, name), { recursive: true });
  }

  git(...args) {
    return git(this.root, ...args);
  }

  commit(message = 'Change') {
    const commit = ['commit', '--quiet', '--allow-empty', '--message', message];
    return gitEach(this.root, [['add', '--all'], commit, ['rev-parse', 'HEAD']]);
  }

  /** Every file with its text, and every empty directory. */
  files(dir = '') {
    const entries = fs
      .readdirSync(path.join(this.root, dir), { withFileTypes: true })
      .filter(({ name }) => name !== '.git');
    if (entries.length === 0 && dir) return { [`${dir}/`]: '' };
    const contentOf = (entry, name) =>
      entry.isDirectory() ? this.files(name) : { [name]: entry.isFile() ? this.read(name) : 'link' };
    return Object.assign({}, ...entries.map((entry) => contentOf(entry, path.posix.join(dir, entry.name))));
  }

  names(prefix = '') {
    return Object.keys(this.files())
      .filter((name) => name.startsWith(prefix))
      .sort();
  }

  /** The result is a promise that also carries the `child`. */
  exec(command, args, { env, cwd = '.', input } = {}) {
    const child = spawn(command, args, { cwd: path.resolve(this.root, cwd), env: { ...this.env, ...env } });
    child.stdin.on('error', () => {}).end(input);
    const text = async (stream) => Buffer.concat(await stream.toArray()).toString();
    const closed = new Promise((resolve, reject) =>
      child.on('error', reject).on('close', (code, signal) => resolve(code ?? signal)),
    );
    const result = Promise.all([closed, text(child.stdout), text(child.stderr)]).then(([code, stdout, stderr]) => ({
      code,
      stdout,
      stderr,
    }));
    return Object.assign(result, { child });
  }

  /** Runs the command as a process of its own, for a test that signals it or sets up Node. */
  spawn(line, options) {
    // A test that sets NODE_OPTIONS preloads a fault or caps V8's heap, which only Node can do.
    const isBinary = BINARY && !options?.env?.NODE_OPTIONS;
    const args = argumentsOf(line);
    return isBinary ? this.exec(BINARY, args, options) : this.exec(process.execPath, [CLI, ...args], options);
  }

  /** Runs the command in this process where it can, which saves starting Node and compiling the bundle each time. */
  run(line, options = {}) {
    const env = { ...this.env, ...options.env };
    if (BINARY || Object.keys(env).some((name) => name.startsWith('NODE_'))) return this.spawn(line, options);
    const { runCommand } = createRequire(CLI)('./program.js');
    const cwd = path.resolve(this.root, options.cwd ?? '.');
    return runCommand(argumentsOf(line), { cwd, env, stdin: options.input });
  }

  async exits(code, line, options) {
    const result = await this.run(line, options);
    // Moving a chart that cannot be rendered is refused, so such a test cannot go on where the machine lacks helm.
    if (
      result.code !== code &&
      !which('helm') &&
      `${result.stdout}${result.stderr}`.includes('helm is not installed')
    ) {
      TestRunner.getCurrentTest().context.skip('needs helm');
    }
    expect(result.code, `addonpin ${line}\n${result.stdout}\n${result.stderr}`).toBe(code);
    return result;
  }

  async ok(line, options) {
    return (await this.exits(0, line, options)).stdout;
  }

  async json(line, code = 0, options = {}) {
    return JSON.parse((await this.exits(code, `${line} --json`, options)).stdout);
  }

  /** The command must exit 2 with this message, and leave every file as it was. */
  async refuses(line, message, options) {
    const before = this.files();
    const { stderr } = await this.exits(2, line, options);
    expect(stderr).toMatch(message);
    expect(stderr).not.toMatch('This is a bug');
    expect(this.files()).toEqual(before);
  }

  /** What real kustomize makes of `dir`. */
  async build(dir, ...flags) {
    const { code, stdout, stderr } = await this.exec(RENDERER[0], [RENDERER[1], ...flags, dir]);
    expect(code, `kustomize build ${dir}\n${stderr}`).toBe(0);
    return stdout;
  }

  /** What real kustomize makes of `dir` in a tree that holds just these files. */
  buildOf(files, dir, ...flags) {
    const copy = this.directory();
    writeFiles(copy, files);
    return this.build(path.join(copy, dir), ...flags);
  }

  /** `dir` must render as it does in `files`, after plain replacement of `from` by `to`. */
  async expectRender(dir, files, [from, to] = ['', ''], ...flags) {
    const replaced = Object.entries(files).map(([name, text]) => [
      name,
      typeof text === 'string' ? text.replaceAll(from, to) : text,
    ]);
    const [got, wanted] = await Promise.all([
      this.build(dir, ...flags),
      this.buildOf(Object.fromEntries(replaced), dir, ...flags),
    ]);
    expect(got, dir).toBe(wanted);
  }

  /** Options under which only these programs are installed. */
  onlyWith(...programs) {
    const bin = this.directory();
    for (const program of programs) fs.symlinkSync(which(program), path.join(bin, program));
    return { env: { PATH: bin } };
  }

  /** Runs `work` and fails if it made any request. */
  async offline(work) {
    const { length } = this.forge.requests;
    const result = await work();
    expect(this.forge.requests.slice(length).map((request) => request.path)).toEqual([]);
    return result;
  }
}

/** An empty repository, with these addons published. */
export async function sandbox(...addons) {
  const top = fs.mkdtempSync(path.join(os.tmpdir(), 'addonpin-test-'));
  const box = new Sandbox(top, await startForge(path.join(top, 'forge')));
  onTestFinished(() => {
    box.forge.close();
    fs.rmSync(top, { recursive: true, force: true });
  });
  box.git('init', '--quiet', '--initial-branch=main');
  for (const name of addons) box.publish(name);
  return box;
}
