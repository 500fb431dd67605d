import { Option } from 'commander';
import { RULE_NAMES } from '../../kube/rules.ts';
import { STEPS } from '../../versions/select.ts';
import {
  accept,
  addon,
  clusterOptions,
  fix,
  format,
  htmlFile,
  json,
  kubeVersion,
  newImages,
  planOptions,
  prerelease,
  reason,
  reportOptions,
  scaffoldOptions,
  setOption,
  shardOption,
} from './options.ts';

export interface CommandSpec {
  usage: string;
  /** The heading in `--help`. Headings and commands appear in the order of the table. */
  task: 'Change versions:' | 'Roll out:' | 'Review and gate:' | 'Inspect:' | 'Get help:';
  summary: string;
  options: () => Option[];
  /** Command lines, with what each is for. */
  examples: Record<string, string>;
  /** Imports the command's code only when it runs. The command receives the options that commander parsed. */
  load: () => Promise<(args: string[], options: never) => Promise<number>>;
}

const vendorOptions = (): Option[] => [
  new Option('--vendor', "keep upstream's files in the repository"),
  new Option('--no-vendor', 'use the URL'),
];

export const COMMANDS: readonly CommandSpec[] = [
  {
    usage: 'pin <target...>',
    task: 'Change versions:',
    summary: 'move an addon of some targets to a version, lock it, and report what changes',
    options: () => [
      addon(),
      new Option('--version <version>', 'a version, tag, range or commit; without it, freeze floating references'),
      new Option('--url <url>', 'the new address of a file that has moved'),
      prerelease(),
      fix(),
      ...vendorOptions(),
      ...planOptions(),
      newImages(),
    ],
    examples: {
      'pin --version 2.6.2 overlays/dev': 'Move one overlay; its base and the other overlays stay',
      "pin --addon argo-cd --version '~2.9' --vendor base":
        'The newest 2.9, kept in the repository, for every overlay that inherits from the base',
      'pin .': 'Freeze and lock everything, changing no render',
    },
    load: async () => (await import('./changes.ts')).pin,
  },
  {
    usage: 'unpin <target...>',
    task: 'Change versions:',
    summary: 'make targets inherit versions from their base again',
    options: () => [addon(), ...planOptions()],
    examples: { 'unpin overlays/dev': 'Remove the version override of dev' },
    load: async () => (await import('./changes.ts')).unpin,
  },
  {
    usage: 'update [target...]',
    task: 'Change versions:',
    summary: 'move to the newest releases that .addonpinrc allows; with waves, take one step of each rollout',
    options: () => [
      addon(),
      new Option('--level <level>', 'the largest version step to take; next-minor skips no minor version')
        .choices(STEPS)
        .default('latest'),
      prerelease(),
      fix(),
      reason('--urgent <reason>', 'with --addon: give every wave the newest patch of its minor version now').conflicts(
        'level',
      ),
      new Option('--branches', "commit each addon's step to the branch addonpin/ADDON, and leave the checkout alone"),
      new Option('--pr', 'as --branches, and also push and open or refresh a pull request, with gh or glab'),
      ...planOptions(),
      newImages(),
    ],
    examples: {
      'update --level patch': 'Update every addon in the file that sets its version',
      'update --addon argo-cd overlays/dev': 'One addon of one overlay',
      'update --addon argo-cd --urgent CVE-2024-21652': 'A security patch, for all waves in one step',
    },
    load: async () => (await import('./update.ts')).update,
  },
  {
    usage: 'sync [path]',
    task: 'Change versions:',
    summary: 'make the lock, vendored files and split copies agree with the references',
    options: planOptions,
    examples: {
      sync: "After a bot's edit, or a merge conflict in the lock",
      'sync --accept upstream-changed': 'Trust new content under an old version',
    },
    load: async () => (await import('./changes.ts')).sync,
  },
  {
    usage: 'add <name>',
    task: 'Change versions:',
    summary: 'scaffold an Argo CD addon in a Terraform module, at its newest version',
    options: scaffoldOptions,
    examples: {
      'add cert-manager --pattern C --repo https://charts.jetstack.io --chart cert-manager':
        'A chart with a values file',
      'add lws --pattern D --repo https://github.com/kubernetes-sigs/lws --path config/default --depends-on cert-manager':
        'A kustomization in git, applied after another addon',
    },
    load: async () => (await import('./add.ts')).add,
  },
  {
    usage: 'split <bases...>',
    task: 'Roll out:',
    summary: 'prepare a base so that its overlays can have their own versions, changing no render',
    options: () => [new Option('--undo', 'restore a plain base, once no overlay overrides it'), ...planOptions()],
    examples: { 'split base': 'Restructure in a change of its own', 'split --undo base': 'Go back to a plain base' },
    load: async () => (await import('./split.ts')).split,
  },
  {
    usage: 'promote [from] [to...]',
    task: 'Roll out:',
    summary: 'give targets the versions and locked content of another target',
    options: () => [
      addon(),
      ...vendorOptions(),
      new Option(
        '--branch <env>',
        'instead, advance a synced branch to its staging branch; takes an app or a wave too',
      ),
      reason('--urgent <reason>', 'with --branch: do not wait for the earlier wave'),
      new Option('--push', 'with --branch: push it (the default)'),
      new Option('--no-push', 'with --branch: move the local branch only'),
      ...planOptions(),
    ],
    examples: {
      'promote overlays/dev overlays/prod': 'From one overlay to another',
      'promote canary production': 'Between the waves of .addonpinrc',
      'promote --branch env/prod --fail-on warning': 'Release what hydrate has staged',
    },
    load: async () => (await import('./changes.ts')).promote,
  },
  {
    usage: 'finish [base]',
    task: 'Roll out:',
    summary: 'end a rollout: write the version that every overlay has into the base, and remove the overrides',
    options: () => [addon(), ...planOptions()],
    examples: { 'finish base': 'After the last overlay has been promoted' },
    load: async () => (await import('./finish.ts')).finish,
  },
  {
    usage: 'rollback [target...]',
    task: 'Roll out:',
    summary: "take an addon's latest step back, by git history, and hold that release",
    options: () => [
      addon().makeOptionMandatory(),
      reason('--reason <text>', 'why, for the hold in .addonpinrc').makeOptionMandatory(),
      new Option('--version <version>', 'the bad release (default: that of the latest step)'),
      new Option('--to <version>', 'the version to return to (default: the one that each target had before)'),
      ...planOptions(),
    ],
    examples: {
      'rollback --addon argo-cd --reason "Crashes on start"': 'Every target that has the release of the latest step',
      'rollback --addon argo-cd --reason INC-42 --version 2.9.0 production': 'One release, in one wave',
    },
    load: async () => (await import('./rollback.ts')).rollback,
  },
  {
    usage: 'hydrate [app...]',
    task: 'Roll out:',
    summary: "commit rendered manifests to branches, as Argo CD's source hydrator does",
    options: () => [
      new Option('--push', 'push the branches and their notes'),
      new Option('--check', 'write nothing; fail if a branch is behind or was edited by hand').conflicts('push'),
      shardOption(),
      accept(['data-loss', 'secret-data']),
      ...reportOptions(),
    ],
    examples: {
      hydrate: 'Update local branches, and show what would go out',
      'hydrate --push --shard 2/4': 'One of four jobs in CI',
    },
    load: async () => (await import('./branches.ts')).hydrate,
  },
  {
    usage: 'diff [paths...]',
    task: 'Review and gate:',
    summary: 'report what the cluster will keep, refuse and lose between two states',
    options: () => [
      new Option(
        '--base <ref>',
        'report on each target that differs from this git ref; arguments then limit the paths',
      ),
      accept(RULE_NAMES),
      ...reportOptions(),
      newImages(),
      new Option('--markdown-file <file>', 'also write the report to this file, as Markdown').helpGroup(
        'Report options:',
      ),
      new Option('--json-file <file>', 'also write the report to this file, as JSON').helpGroup('Report options:'),
    ],
    examples: {
      'diff old.yaml new.yaml': 'Each side is a file, a directory, a URL, a target, or - for standard input',
      'diff --base origin/main --format markdown --fail-on error': 'For a pull request',
    },
    load: async () => (await import('./diff.ts')).diff,
  },
  {
    usage: 'check [path]',
    task: 'Review and gate:',
    summary: 'fail on references that float, are unlocked or have drifted',
    options: () => [
      new Option('--offline', 'do not ask upstream'),
      new Option('--images', 'also ask the registries whether each rendered image exists').conflicts('offline'),
      kubeVersion('also render everything for this Kubernetes, and name what it would refuse').conflicts('offline'),
      json(),
      format('github'),
    ],
    examples: {
      check: 'In CI: compare with upstream too',
      'check --kube-version 1.36': 'Before a cluster upgrade: what breaks, and the lowest releases that work',
      'check --offline overlays/prod': 'Only what prod reaches, with no network',
    },
    load: async () => (await import('./inspect.ts')).check,
  },
  {
    usage: 'build [target]',
    task: 'Review and gate:',
    summary: 'print the rendered manifests, at other versions if asked; changes no file',
    options: () => [
      new Option('--cluster <name>', 'print all that this cluster gets, or the target as it gets it'),
      setOption(),
      accept(['upstream-changed']),
    ],
    examples: {
      'build --set argo-cd=2.6.2 overlays/dev': 'Render at a version without editing files or using envsubst',
      'build HelmRelease/web': 'Render one deployment, as its deployer applies it',
      'build --cluster clusters/prod': 'Render all that a cluster gets, for kubeconform or a policy check',
    },
    load: async () => (await import('./changes.ts')).build,
  },
  {
    usage: 'list [path]',
    task: 'Inspect:',
    summary: 'show the addons of each target, offline',
    options: () => [new Option('--verbose', 'show every target and place, however wide'), json()],
    examples: { list: 'The whole project', 'list overlays/prod --json': 'One overlay, for a script' },
    load: async () => (await import('./inspect.ts')).list,
  },
  {
    usage: 'status [path]',
    task: 'Inspect:',
    summary: 'show what runs in each wave, since when, and what the next step waits for',
    options: () => [new Option('--verbose', 'show every target'), json(), format('markdown'), htmlFile()],
    examples: {
      status: 'The versions in the source, and on the staging and synced branches',
      'status canary --verbose': 'Each target of one wave',
      'status --format markdown': 'For a job summary',
    },
    load: async () => (await import('./inspect.ts')).status,
  },
  {
    usage: 'outdated [path]',
    task: 'Inspect:',
    summary: 'show newer patch, minor and major releases',
    options: () => [addon(), prerelease(), json()],
    examples: { outdated: 'Everything that is behind, with links to release notes' },
    load: async () => (await import('./inspect.ts')).outdated,
  },
  {
    usage: 'upgrade-path <target>',
    task: 'Inspect:',
    summary: 'show the fewest safe steps to the newest release, each with its command; changes no file',
    options: () => [
      addon(),
      new Option('--to <version>', 'end at this version or range (default: the newest)'),
      prerelease(),
      json(),
      new Option('--verbose', 'show the whole report of each step'),
      htmlFile(),
      ...clusterOptions(),
    ],
    examples: {
      'upgrade-path overlays/dev': 'From the version that dev has to the newest',
      'upgrade-path --addon gateway-api --to 1.2 base': 'One addon, as far as the newest 1.2',
    },
    load: async () => (await import('./upgrade-path.ts')).upgradePath,
  },
  {
    usage: 'completion <shell>',
    task: 'Get help:',
    summary: 'print the completion script for bash, zsh or fish',
    options: () => [],
    examples: { 'completion bash >> ~/.bashrc': 'Complete commands, options and their values' },
    load: async () => (await import('./completion.ts')).completion,
  },
];
