// `check --images`: asks the registries whether each rendered image still exists.
import { groupBy, unique } from '../../base/collections.ts';
import { describeFailure, Failure, type Place } from '../../base/failure.ts';
import { askRegistries, imageUses, keyOfImage, type ImageUse } from '../../compare/images.ts';
import { placeOf, type Finding } from '../../kube/finding.ts';
import { describeObject } from '../../kube/identity.ts';
import { isPlaceholderImage } from '../../kube/images.ts';
import { Fetcher } from '../../project/fetcher.ts';
import type { Project } from '../../project/project.ts';
import { applyExceptions } from './exceptions.ts';
import { renderDeployed } from './rendered.ts';
import { failureAsFinding, surveyPath } from './survey.ts';

interface PlacedUse extends ImageUse {
  place: Place;
  target: string;
}

function notRendered(name: string, failure: Failure, place: Place, target: string): Finding {
  const finding = failureAsFinding(failure, [target]);
  return {
    ...finding,
    ...placeOf(place),
    rule: failure.isMissing ? 'unreadable' : finding.rule,
    message: `The images of ${name} were not checked, since it cannot be rendered: ${describeFailure(failure)}`,
  };
}

const targetsOf = (uses: readonly PlacedUse[]): string[] => unique(uses.map(({ target }) => target));

function unknowable(uses: [PlacedUse, ...PlacedUse[]]): Finding {
  return {
    rule: 'unmanaged',
    severity: 'note',
    message: `An image of ${describeObject(uses[0].object)} was not checked, since its name is completed only when it is deployed.`,
    ...placeOf(uses[0].place),
    targets: targetsOf(uses),
  };
}

export async function checkImages(project: Project, argument: string | undefined) {
  const { view, where, targets } = await surveyPath(project, argument);
  const rendered = await renderDeployed(view, new Fetcher(), targets, where);
  const problems = rendered.flatMap(({ name, place, target, manifests }) =>
    manifests instanceof Failure ? [notRendered(name, manifests, place, target.path)] : [],
  );
  const uses = rendered.flatMap(({ place, target, manifests }): PlacedUse[] =>
    manifests instanceof Failure ? [] : imageUses(manifests).map((use) => ({ ...use, place, target: target.path })),
  );
  const all = [...groupBy(uses, keyOfImage).values()];
  const named = all.filter(([{ image }]) => !isPlaceholderImage(image));
  const findings = [
    ...[...groupBy(problems, ({ message }) => message).values()].map((same) => ({
      ...same[0],
      targets: unique(same.flatMap((problem) => problem.targets ?? [])),
    })),
    ...(await askRegistries(uses)).map(({ finding, uses: own }) => ({
      ...finding,
      ...(finding.object && own[0] && placeOf(own[0].place)),
      targets: targetsOf(own),
    })),
    ...all.filter((use) => !named.includes(use)).map(unknowable),
  ];
  return {
    findings: findings.flatMap((finding) => applyExceptions(view.config, finding)),
    images: named.length,
  };
}
