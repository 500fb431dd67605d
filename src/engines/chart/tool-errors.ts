// Keeps secrets out of the errors of helm and kustomize, which quote their input.
import { HIDDEN, isCredentialName } from '../../base/credentials.ts';
import { allValuesIn, secretValuesIn } from '../../yaml/secrets.ts';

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
const SHORTEST_VALUE = 4;

type Files = ReadonlyMap<string, Buffer>;

/** A chart's own error message can hold any value, so values are also looked up where they are in the input. */
export function withoutValues(message: string, values: readonly string[]): string {
  const spellings = values
    .flatMap((value) => [
      value,
      JSON.stringify(value).slice(1, -1),
      Buffer.from(value).toString('base64'),
      ...value.split('\n'),
    ])
    .map((value) => value.trim())
    .filter((value) => value.length >= SHORTEST_VALUE)
    .sort((a, b) => b.length - a.length);
  const text = QUOTED_VALUES.reduce((result, place) => result.replace(place, HIDDEN), message);
  return spellings.reduce((result, value) => result.replaceAll(value, HIDDEN), text);
}

export function secretsOfFiles(files: Files): string[] {
  return [...files]
    .filter(
      ([name, bytes]) =>
        /\.(ya?ml|json)$|Kustomization$/.test(name) && !name.includes('/templates/') && bytes.length < LARGEST_INPUT,
    )
    .flatMap(([, bytes]) => secretValuesIn(bytes.toString()).map(({ value }) => value));
}

/** Any value of a release may come from a Secret. One that the chart spells out itself is public. */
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
      (value) => !own.some(([, bytes]) => bytes.includes(value)),
    ),
  ];
}
