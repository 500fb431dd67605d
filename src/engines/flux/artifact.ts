// Which files of a repository Flux's source-controller leaves out of the artifact that it serves.
import ignore from 'ignore';
import { memoize } from '../../base/collections.ts';
import type { Content, SourceFilter } from '../../model/deployment.ts';
import { isWithin, join } from '../../tree/paths.ts';

/** The YAML files among those that are left out where the source has no rule of its own. */
const DEFAULT_RULES = `.github/ .circleci/ .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml
  codeship-services.yml codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml`.replace(/\s+/g, '\n');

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

/** The .sourceignore files that can apply to a file, outermost first, each with the file's path from there. */
export function ignoreFilesAbove({ view: { tree }, root, fromRoot }: Content, file: string) {
  const segments = fromRoot(file).split('/');
  return segments.flatMap((_segment, depth) => {
    const path = join(root, ...segments.slice(0, depth), '.sourceignore');
    return tree.locate(path)?.type === 'file' ? [{ path, rest: segments.slice(depth).join('/') }] : [];
  });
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
    ...ignoreFilesAbove(content, file).map((one) => ({ ...one, rules: rulesIn(content.view.tree.text(one.path)) })),
    { rest: path, rules: rulesIn(own) },
  ].filter(({ rules }) => rules.length > 0);
  const last = (layers.length > 0 ? layers : [{ rest: path, rules: rulesIn(DEFAULT_RULES) }])
    .flatMap(({ rest, rules }) => rules.filter(({ matches }) => matches(rest)))
    .at(-1);
  return !isCheckedOut || last?.includes === false;
}
