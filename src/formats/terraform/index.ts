// Terraform modules and their tfvars files.
import { unique } from '../../base/collections.ts';
import { loadHcl } from '../../hcl/parse.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import { BuildFailure, type Format } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import { renderInstallations } from '../releases.ts';
import { lint } from './lint.ts';
import { addonModules, mentionsTerraform, TFVARS } from './module.ts';
import { moveTerraform, unpinTerraform } from './move.ts';
import { blueprintsOf, configurationOf, terraformTargets, type Use } from './target.ts';

function usesOf(view: View, target: string): Use[] {
  return configurationOf(view, target)?.uses ?? [];
}

function ownedBy(view: View, target: string, upstream: string): Use[] {
  return usesOf(view, target).filter(
    ({ reference }) => reference.owner === target && reference.remote.upstream === upstream,
  );
}

export const terraform: Format = {
  prepare: async (tree) => (mentionsTerraform(tree) ? loadHcl() : undefined),
  targets: terraformTargets,
  claims: (view) =>
    addonModules(view).flatMap((dir) => configurationOf(view, dir)?.addons.flatMap(({ file }) => file ?? []) ?? []),
  isTarget: (view, path) => configurationOf(view, path) !== undefined,
  inputs: (view, target) => configurationOf(view, target)?.inputs ?? [],
  move: moveTerraform,
  unpin: unpinTerraform,
  check: (view, targets) => targets.flatMap((target) => lint(view, target)),

  read(view, target) {
    const those = (isActive: boolean) =>
      unique(usesOf(view, target).flatMap((use) => (use.isActive === isActive ? [use.reference] : [])));
    return { references: those(true), disabled: those(false), problems: configurationOf(view, target)?.problems ?? [] };
  },

  async render(view, target, fetcher, options) {
    const find = (side: View) => {
      const { addons = [], problems = [], evaluator } = configurationOf(side, target) ?? {};
      if (problems[0] && side === view) throw new BuildFailure(problems[0].message);
      return addons
        .filter(({ isEnabled }) => isEnabled || evaluator?.module.dir === target)
        .flatMap((addon) => addon.installations());
    };
    return renderInstallations(view, find, fetcher, options);
  },

  pinned: (view, target) =>
    configurationOf(view, target)?.evaluator?.module.dir === target
      ? []
      : usesOf(view, target).flatMap(({ reference: { owner, remote } }) => (owner === target ? [remote.upstream] : [])),

  reach(view, target, upstream) {
    const dir = configurationOf(view, target)?.evaluator?.module.dir ?? target;
    const others = blueprintsOf(view, dir).filter(
      (one) =>
        one !== target &&
        configurationOf(view, one)?.inputs.includes(
          target === dir ? (configurationOf(view, dir)?.inputs[0] ?? '') : target,
        ),
    );
    const follows = (one: string): boolean =>
      ownedBy(view, one, upstream).length === 0 ||
      usesOf(view, one).some(({ reference }) => reference.remote.upstream === upstream && reference.owner !== one);
    const isActive = (one: string): boolean =>
      usesOf(view, one).some((use) => use.isActive && use.reference.remote.upstream === upstream);
    // A variable can feed a second addon, which a blueprint may use alone.
    return {
      dependents: others.filter((one) => follows(one) && isActive(one)),
      parts: others.filter((one) => follows(one) && !isActive(one)),
    };
  },

  async review({ before, after }, target) {
    const was = usesOf(before, target).map(({ reference }) => reference.remote.text);
    const moved = unique(
      usesOf(after, target).flatMap(({ reference: { remote } }) =>
        was.includes(remote.text) ? [] : [remote.upstream],
      ),
    );
    const overrides = blueprintsOf(after, target)
      .flatMap((file) => moved.flatMap((upstream) => ownedBy(after, file, upstream)))
      .filter(
        ({ reference }) => !usesOf(after, target).some((use) => use.reference.remote.text === reference.remote.text),
      );
    const disabled = usesOf(after, target).filter(
      ({ addon, reference }) => TFVARS.test(target) && !addon.isEnabled && moved.includes(reference.remote.upstream),
    );
    const notes = disabled.map(({ addon }): Finding => ({
      rule: 'partial-render',
      severity: 'note',
      message: `${addon.address} is not enabled here, so nothing of it is rendered.`,
    }));
    return notes.concat(
      overrides.map(({ reference }): Finding => {
        const message = `It overrides the default, and keeps ${reference.remote.addon} at ${reference.remote.version}.`;
        return {
          rule: 'overridden',
          severity: 'note',
          message,
          remedy: 'Pin that file to move it, or unpin it to follow the module.',
          ...placeOf(reference),
        };
      }),
    );
  },
};
