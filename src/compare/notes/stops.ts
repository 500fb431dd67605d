// Finds where upstream's notes forbid taking an upgrade in one step.
import { sentencesOf } from './match.ts';
import { isInSpan, type Passage, type Span } from './passages.ts';

/** "Before upgrading to 3.0" names the destination, and "upgrade Kubernetes to 1.30" another program. */
const GOES_TO =
  /(?<!\b(?:before|prior to|not|when|after|if)(?: you)? )\b(?:(?:upgrad|updat)(?:e|ed|ing)(?: first| it| the chart)? to|(?:go|step) through|must be (?:on|running)) (?:at least |the latest )?(?:chart )?(?:version |release )?v?(\d+(?:\.(?:\d+|x)){1,2})\b/gi;
const IS_ORDER = /\b(first|before|prior to|through|intermediate)\b/i;
const IS_DENIED = /\b(no need|not (need|have|necessary|required)|no longer)\b|n't (need|have)\b/i;
const EACH_MINOR =
  /\bone minor (version |release )?at a time\b|\b(not|cannot|never|don't) skip (a |any )?minor\b|\bskipping (a )?minor (versions?|releases?) (is|are) (not |un)supported/i;

export interface DemandedStop {
  /** A range of the releases to stop at. */
  range: string;
  sentence: string;
  passage: Passage;
}

export function demandedStops(passages: readonly Passage[], { from, to }: Span): DemandedStop[] {
  const [[major = 0, minor = 0], [lastMajor = 0, lastMinor = 0]] = [from, to];
  const skipsMinor = lastMajor === major ? lastMinor > minor + 1 : lastMajor > major + 1 || lastMinor > 0;
  const nextMinor = lastMajor === major ? `<=${major}.${minor + 1}` : `<=${major}.${minor + 1} || ${major + 1}.0`;
  const rangesIn = (sentence: string, passage: Passage): string[] => {
    if (EACH_MINOR.test(sentence)) return skipsMinor ? [nextMinor] : [];
    if (!IS_ORDER.test(sentence) || IS_DENIED.test(sentence)) return [];
    return [...sentence.replaceAll('`', '').matchAll(GOES_TO)]
      .map(([, version = '']) => version)
      .filter((version) => {
        const numbers = version.split('.').map((part) => Number(part) || 0);
        return isInSpan(version, { from, to }) && isInSpan(passage.version, { from: numbers, to });
      });
  };
  return passages.flatMap((passage) =>
    sentencesOf(passage).flatMap((sentence) =>
      rangesIn(sentence, passage).map((range) => ({ range, sentence, passage })),
    ),
  );
}
