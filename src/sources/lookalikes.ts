import { distance } from 'fastest-levenshtein';
import { basename } from '../tree/paths.ts';

const MAX_SUGGESTIONS = 4;

function words(path: string): Set<string> {
  return new Set(
    path
      .toLowerCase()
      .split(/[^a-z]+/)
      .filter((word) => !['', 'yaml', 'yml'].includes(word)),
  );
}

/** The paths most similar to a missing one, best first. Words shared by the file names weigh most. */
export function lookalikePaths(gone: string, paths: readonly string[]): string[] {
  const shared = (a: string, b: string): number => [...words(a)].filter((word) => words(b).has(word)).length;
  return paths
    .map((path) => ({ path, name: shared(basename(gone), basename(path)), whole: shared(gone, path) }))
    .filter(({ name }) => name > 0)
    .map((candidate) => ({
      ...candidate,
      score: candidate.name + candidate.whole + Number(basename(candidate.path) === basename(gone)),
    }))
    .sort((a, b) => b.score - a.score || distance(gone, a.path) - distance(gone, b.path))
    .slice(0, MAX_SUGGESTIONS)
    .map(({ path }) => path);
}
