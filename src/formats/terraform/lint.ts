// Finds mistakes that break an addon that Terraform manages. Naming conventions are not checked.
import { uniqueBy } from '../../base/collections.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import { suggestion } from '../../project/config.ts';
import type { View } from '../../project/project.ts';
import { attributeValue } from './blocks.ts';
import type { Evaluator } from './evaluate.ts';
import { valuesIn } from './module.ts';
import { configurationOf, type Configuration } from './target.ts';

/** The address of the release that installs Argo CD, found by its chart or else by its usual name. */
export function argoCdRelease(evaluator: Evaluator): string | undefined {
  const releases = [...evaluator.module.resources].filter(([address]) => address.startsWith('helm_release.'));
  const byChart = releases.find(([, block]) =>
    /(^|\/)argo-cd$/.test(String(attributeValue(evaluator, block, 'chart'))),
  );
  return (byChart ?? releases.find(([address]) => /\.argo[-_]?cd$/.test(address)))?.[0];
}

function missingDependencies(evaluator: Evaluator, { addons }: Configuration): Finding[] {
  const argoCd = argoCdRelease(evaluator);
  const waitsForArgoCd = (address: string): boolean => {
    const reached = new Set([address]);
    for (const address of reached) {
      for (const next of evaluator.module.resources.get(address)?.mentions ?? []) reached.add(next);
    }
    return reached.has(argoCd ?? address);
  };
  const own = addons.filter(
    (addon) => addon.evaluator.module === evaluator.module && addon.evaluator.call === evaluator.call,
  );
  return uniqueBy(own, ({ address }) => address)
    .filter(({ address, isApplication }) => isApplication && !waitsForArgoCd(address))
    .map(({ address, block }) => ({
      rule: 'missing-depends-on',
      severity: 'error',
      message: `${address} can be applied before Argo CD has installed its CRDs.`,
      remedy: `Add ${argoCd} to its depends_on.`,
      ...evaluator.placeOf(block),
    }));
}

function undeclaredVariables(view: View, evaluator: Evaluator, file: string): Finding[] {
  const declared = [...evaluator.module.variables.keys()];
  return [...valuesIn(view, file)]
    .filter(([name]) => !declared.includes(name))
    .map(([name, attribute]) => ({
      rule: 'undeclared-variable',
      severity: 'error',
      message: `${evaluator.module.dir} declares no variable ${name}, so this line does nothing.`,
      remedy: suggestion(name, declared) ?? 'Remove it, or declare it.',
      ...evaluator.placeOf(attribute),
    }));
}

export function lint(view: View, target: string): Finding[] {
  const configuration = configurationOf(view, target);
  const evaluator = configuration?.evaluator;
  if (!configuration || !evaluator || configuration.problems.length > 0) return [];
  const doubled = configuration.uses
    .filter(({ reference }) => /(^|\W)vv\d/.test(reference.remote.version ?? ''))
    .map(({ reference }): Finding => {
      const message = `${reference.remote.addon} gets the version ${reference.remote.version}: its template adds a v already.`;
      const remedy = 'Write the version without the v here.';
      return { rule: 'doubled-v', severity: 'error', message, remedy, ...placeOf(reference) };
    });
  const undeclared =
    target === evaluator.module.dir || configuration.uses.length === 0
      ? []
      : undeclaredVariables(view, evaluator, target);
  return [
    ...evaluator.faults,
    ...configuration.evaluators.flatMap((evaluator) => missingDependencies(evaluator, configuration)),
    ...doubled,
    ...undeclared,
  ].map((finding) => ({ ...finding, targets: [target] }));
}
