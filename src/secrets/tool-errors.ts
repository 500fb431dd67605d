// Keeps secrets out of the errors of helm and kustomize, which quote their input.
import { isCredentialName } from './classify.ts';
import { knownSecretsIn } from './known.ts';
import { HIDDEN, hideSpans } from './spans.ts';
import { isOrdinaryWord, ValueFinder } from './value-finder.ts';
import { allValuesIn, secretValuesIn } from './yaml.ts';

/** The places in the tools' messages where a value of the input is printed. */
const QUOTED_VALUES = [
  /(?<=unknown anchor )'.*?'/g,
  /(?<=cannot (?:unmarshal|decode) !!\w+ )`[^]*?`/g,
  /(?<=invalid map key: ).*/g,
  /(?<=range can't iterate over ).*/g,
  /(?<=- at '[^']*': )'.*'(?= (?:does not match|is not valid))/g,
  /(?<=failed parsing --set[\w-]* data: ).*/g,
  /(?<=(?:Not a table|non-table value) \().*(?=\))/g,
];

/** Larger files are upstream's manifests and schemas. */
const LARGEST_INPUT = 256 * 1024;

type Files = ReadonlyMap<string, Buffer>;

/** A chart's own error message can hold any value, so values are also looked up where they are in the input. */
export function withoutValues(message: string, values: readonly string[]): string {
  const text = QUOTED_VALUES.reduce((result, place) => result.replace(place, HIDDEN), message);
  return hideSpans(text, [...new ValueFinder(values).find(text, 'message'), ...knownSecretsIn(text, 'message')]);
}

/** Kustomize's errors quote a patch or object that it cannot use, which may be a Secret. */
export function withoutQuotedInput(stderr: string): string {
  const text = stderr
    .replace(/ with config: `[^]*`(?=: )/, '')
    .replace(/\[patch: \\*"[^]*"\]/, 'its text')
    .replace(/line \[[\d ]*\] has invalid utf8 bytes[^]*/, 'a line is not UTF-8 text')
    .replace(/literal sources \[[^]*/, 'an entry of literals is not KEY=VALUE');
  const start = /secret/i.test(text) ? text.search(/(?<![a-z])(stringData|data)\\*["']?[:/]/) : -1;
  return start < 0 ? text : `${text.slice(0, start)}… (the rest may hold a Secret's values)`;
}

export function secretsOfFiles(files: Files): string[] {
  return [...files]
    .filter(
      ([name, bytes]) =>
        /\.(ya?ml|json)$|Kustomization$/.test(name) && !name.includes('/templates/') && bytes.length < LARGEST_INPUT,
    )
    .flatMap(([, bytes]) => secretValuesIn(bytes.toString()).map(({ value }) => value));
}

/** Any value of a release may come from a Secret. Short words, and what the chart spells out, are taken as public. */
export function secretsOfRelease(files: Files, chart: string, flags: readonly string[]): string[] {
  const isOfChart = ([name]: [string, Buffer]): boolean => name.startsWith(`${chart}/`);
  const isGiven = (file: [string, Buffer]): boolean => !isOfChart(file) || flags.includes(`--values=${file[0]}`);
  const own = [...files].filter((file) => !isGiven(file));
  const parameters = flags.flatMap((flag) => {
    const [, name, value] = /^--set(?:-string)?=([^=]*)=(.*)/s.exec(flag) ?? [];
    return name && value ? [{ name, value: value.replaceAll('\\,', ',') }] : [];
  });
  const given = [...files].filter(isGiven).flatMap(([, bytes]) => {
    const values = allValuesIn(bytes.toString()).map(({ value }) => value);
    return values.length > 0 ? values : [bytes.toString()];
  });
  return [
    ...secretsOfFiles(new Map([...files].filter((file) => isGiven(file) || file[0] === `${chart}/values.yaml`))),
    ...parameters.flatMap(({ name, value }) => (isCredentialName(name) ? [value] : [])),
    ...[...given, ...parameters.map(({ value }) => value)].filter(
      (value) => !(isOrdinaryWord(value) && value.length < 8) && !own.some(([, bytes]) => bytes.includes(value)),
    ),
  ];
}
