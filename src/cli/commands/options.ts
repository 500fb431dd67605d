import { InvalidArgumentError, Option } from 'commander';
import { closest } from 'fastest-levenshtein';
import { SEVERITIES } from '../../kube/finding.ts';
import { ACCEPTABLE } from '../../model/accepted-risks.ts';
import { KUBE_VERSION } from '../../versions/version.ts';

export const json = (): Option => new Option('--json', 'print one JSON document');
export const addon = (): Option => new Option('--addon <name>', 'which addon, where there are several');
export const newImages = (): Option =>
  new Option('--images', 'ask the registries whether each new image exists').helpGroup('Report options:');
export const htmlFile = (): Option => new Option('--html-file <file>', 'also write the whole report as one HTML page');
export const fix = (): Option => new Option('--fix', 'also make the edits to values and patches that a render proves');
export const prerelease = (): Option => new Option('--prerelease', 'take pre-releases too');

/** A reason goes into a commit message or the config, so it must be one line. An unset shell variable is refused. */
export function reason(flags: string, description: string): Option {
  return new Option(flags, description).argParser((value) => {
    const line = value.replace(/[\s\p{Cc}]+/gu, ' ').trim();
    if (line === '') throw new InvalidArgumentError('Say why.');
    return line;
  });
}

/** More choices than this are not listed in the help or in an error. */
export const MOST_CHOICES = 12;

/** Repeatable, and takes commas too. A variadic option would swallow the targets after it. */
export function accept(rules: readonly string[]): Option {
  const isLong = rules.length > MOST_CHOICES;
  const description = isLong
    ? 'allow the findings of a rule in docs/rules.md'
    : 'accept a risk that is refused by default';
  const option = new Option('--accept <rule>', description).choices(rules);
  return option.argParser((value, earlier: string[] | undefined) => {
    const named = value.split(',').map((rule) => rule.trim());
    const unknown = named.find((name) => !rules.includes(name));
    if (unknown !== undefined) {
      throw new InvalidArgumentError(
        isLong
          ? `Did you mean ${closest(unknown, rules)}? docs/rules.md lists the rules.`
          : `The rules are ${rules.join(', ')}.`,
      );
    }
    return [...(earlier ?? []), ...named];
  });
}

export function setOption(): Option {
  return new Option('--set <addon=version>', 'build with this version; repeatable').argParser(
    (value, earlier: object[] | undefined) => {
      const [, name, version] = /^([^=]+)=(.+)$/.exec(value) ?? [];
      if (!version) throw new InvalidArgumentError('Write it as ADDON=VERSION.');
      return [...(earlier ?? []), { addon: name, version }];
    },
  );
}

export function format(...views: string[]): Option {
  return new Option('--format <format>', 'the output format').choices(['text', ...views]).conflicts('json');
}

function parseKubeVersion(value: string): number {
  const minor = KUBE_VERSION.exec(value)?.[1];
  if (minor === undefined) throw new InvalidArgumentError('Write it as 1.34.');
  return Number(minor);
}

/** kubectl takes an empty name for the current context, so an unset shell variable must not be passed on as one. */
function parseContext(value: string): string {
  if (value.trim() === '') throw new InvalidArgumentError('Name a context of your kubeconfig.');
  return value;
}

export function reportOptions(): Option[] {
  return [
    json(),
    format('markdown', 'github'),
    new Option('--verbose', 'show every changed field'),
    htmlFile(),
    new Option('--fail-on <severity>', 'exit 1, and change nothing, on a finding of this severity or worse').choices([
      ...SEVERITIES,
      'none',
    ]),
    new Option('--prune-file <file>', 'add the removed objects to this file, for kubectl delete -f'),
    ...clusterOptions(),
  ].map((option) => option.helpGroup('Report options:'));
}

export function kubeVersion(description = "the cluster's version, such as 1.34"): Option {
  return new Option('--kube-version <version>', description).argParser(parseKubeVersion);
}

export function clusterOptions(): Option[] {
  return [
    kubeVersion(),
    new Option('--context <name>', 'read the cluster of this kubectl context: its version, APIs and CRDs').argParser(
      parseContext,
    ),
    new Option('--server-side', 'the cluster gets its objects by server-side apply'),
    new Option('--namespace <name>', 'the namespace of objects that do not set one'),
  ];
}

export function planOptions(): Option[] {
  return [
    new Option('--dry-run', 'show the report and the file diff, and write nothing'),
    accept(ACCEPTABLE.filter((rule) => rule !== 'secret-data')),
    ...reportOptions(),
  ];
}

export function shardOption(): Option {
  return new Option('--shard <i/n>', 'take only every nth branch, starting with the ith').argParser((value) => {
    const [index = 0, total = 0] = /^(\d+)\/(\d+)$/.exec(value)?.slice(1).map(Number) ?? [];
    if (index < 1 || index > total) throw new InvalidArgumentError('Write it as 1/4, 2/4, 3/4 or 4/4.');
    return { index, total };
  });
}

function repeatable(flags: string, description: string): Option {
  return new Option(flags, `${description}; repeatable`).argParser((value, earlier: string[] | undefined) => [
    ...(earlier ?? []),
    value,
  ]);
}

export function scaffoldOptions(): Option[] {
  const patterns = 'A static, B templated version, C values file, D git source';
  return [
    new Option('--pattern <letter>', patterns).choices(['A', 'B', 'C', 'D']),
    new Option('--repo <url>', 'the Helm repository, registry or git repository'),
    new Option('--chart <name>', 'for A, B and C: the chart'),
    new Option('--path <path>', 'for D: the directory in the repository'),
    new Option('--version <version>', 'a version or range (default: the newest)'),
    new Option('--dir <module>', 'the Terraform module (default: infra/base/terraform)'),
    new Option('--namespace <name>', 'the namespace to install into (default: NAME-system)'),
    new Option('--display-name <text>', 'the name used in variable descriptions'),
    repeatable('--depends-on <addon>', 'an addon to apply first'),
    new Option('--crds <chart>', 'a chart, or for D a path, with its CRDs, applied first as an Application of its own'),
    new Option('--skip-crds', "do not install the chart's own CRDs"),
    new Option('--no-finalizer', 'keep the deployed objects when the Application is deleted'),
    repeatable('--ignore-differences <group/kind[/name]:path>', 'a field that a controller rewrites'),
    new Option('--server-side-diff', 'let the API server compute the diffs'),
    new Option('--dry-run', 'show the file diff, and write nothing'),
    json(),
  ];
}
