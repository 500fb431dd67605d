// Which files of a repository Flux's source-controller leaves out of the artifact that it serves.
import ignore from 'ignore';
import { memoize } from '../../base/collections.ts';
import type { Content, SourceFilter } from '../../model/deployment.ts';
import { dirname, isWithin, join, relative } from '../../tree/paths.ts';

/** The YAML files among those that are left out where the source has no rule of its own. */
const LEFT_OUT_BY_DEFAULT = new Set(
  `.github .circleci .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml
  codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml`.split(/\s+/),
);

interface Rule {
  includes: boolean;
  matches: (path: string) => boolean;
}

const parsed = new Map<string, Rule[]>();

function rulesIn(text: string): Rule[] {
  return memoize(parsed, text, () =>
    text
      .split(/\r?\n/)
      .filter((line) => line.trim() !== '' && !line.startsWith('#'))
      .map((line) => {
        const pattern = ignore({ ignorecase: false }).add(line.replace(/^!/, ''));
        return { includes: line.startsWith('!'), matches: (path) => pattern.ignores(path) };
      }),
  );
}

/** The .sourceignore files that apply in a directory, outermost first. */
export function ignoreFilesOf(content: Content, dir: string): string[] {
  const { view, root, fromRoot } = content;
  const isTop = dir === root || fromRoot(dir).startsWith('..');
  const above = isTop ? [] : ignoreFilesOf(content, join(dir, '..'));
  return view.tree.list(dir)?.has('.sourceignore') ? [...above, join(dir, '.sourceignore')] : above;
}

/** The last rule that matches decides. Unlike in git, it can bring back a file whose directory is excluded. */
export function isLeftOut(
  content: Content,
  { ignore: own = '', sparseCheckout = [] }: SourceFilter,
  file: string,
): boolean {
  const path = content.fromRoot(file);
  if (path.startsWith('../')) return false;
  const isCheckedOut = sparseCheckout.length === 0 || sparseCheckout.some((dir) => isWithin(path, join(`./${dir}`)));
  const layers = [
    ...ignoreFilesOf(content, dirname(file)).map((ignoreFile) => ({
      rest: relative(dirname(ignoreFile), file),
      rules: rulesIn(String(content.view.tree.read(ignoreFile) ?? '')),
    })),
    { rest: path, rules: rulesIn(own) },
  ].filter(({ rules }) => rules.length > 0);
  if (!isCheckedOut) return true;
  if (layers.length === 0) return path.split('/').some((name) => LEFT_OUT_BY_DEFAULT.has(name));
  return layers.flatMap(({ rest, rules }) => rules.filter(({ matches }) => matches(rest))).at(-1)?.includes === false;
}
