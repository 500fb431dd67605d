// New objects that fit their schema, and that the deployer or the kubelet still cannot use.
import { unique } from '../../base/collections.ts';
import { textAt } from '../../data/access.ts';
import { isFilledInLater } from '../../data/unknown.ts';
import { definedType } from '../../kube/crd.ts';
import { rejectionOf, warningOn, type Finding } from '../../kube/finding.ts';
import { CRD, isBuiltIn, typeOf } from '../../kube/identity.ts';
import { hookOf, isInRelease } from '../../kube/lifecycle/hooks.ts';
import { containersOf, podTemplateOf, splitImage } from '../../kube/pods.ts';
import { arrivals, type Comparison, type Deployed, type Rule } from '../compare/comparison.ts';

const crdsAmong = (objects: readonly Deployed[]): Deployed[] => objects.filter(({ id }) => typeOf(id) === CRD);

/** Flux has no default namespace. Whether a custom kind needs one is known only from its CRD. */
function lackingNamespace({ added, after, cluster, clusterScoped }: Comparison): Finding[] {
  const namespaced = crdsAmong([...after, ...(cluster?.neighbours ?? [])])
    .filter(({ body }) => textAt(body, 'spec', 'scope') === 'Namespaced')
    .map(({ body }) => definedType(body));
  const remedy = "Set its namespace, the kustomization's, or targetNamespace on the Flux Kustomization.";
  return (cluster ? added : [])
    .filter(({ id, deployer }) => deployer.tool === 'flux' && !id.namespace && !clusterScoped.has(typeOf(id)))
    .filter(({ id }) => isBuiltIn(id) || namespaced.includes(typeOf(id)))
    .map(({ id }) =>
      rejectionOf(id, 'invalid-object', 'it has no namespace, and Flux gives it none', remedy, 'metadata.namespace'),
    );
}

/** Helm looks up the kind of every object of a release before it applies any. */
function beforeTheirCrd({ added, before, cluster }: Comparison): Finding[] {
  const others = cluster?.neighbours ?? [];
  const present = [
    ...crdsAmong(others).map(({ body }) => definedType(body)),
    ...[...before, ...others].map(({ id }) => typeOf(id)),
  ];
  const remedy = 'Deploy the CRD first, with this object turned off, or move the object to a release of its own.';
  return crdsAmong(added)
    .filter((crd) => (isInRelease(crd) || hookOf(crd)) && !present.includes(definedType(crd.body)))
    .flatMap((crd) =>
      added
        .filter(
          (object) => isInRelease(object) && object.owner === crd.owner && typeOf(object.id) === definedType(crd.body),
        )
        .slice(0, 1)
        .map(({ id }) => {
          const why = `its CRD ${crd.id.name} comes in the same release, and Helm looks up every kind before it applies any`;
          return rejectionOf(id, 'invalid-object', why, remedy, 'kind');
        }),
    );
}

function badDigestsOf(object: Deployed | undefined): string[] {
  const images =
    object && podTemplateOf(object) ? containersOf(object.body).flatMap(({ image }) => textAt(image) ?? []) : [];
  return unique(images).filter((image) => {
    const { digest } = splitImage(image);
    return (
      digest !== undefined &&
      !isFilledInLater(image) &&
      !/^(sha256:[a-f\d]{64}|sha384:[a-f\d]{96}|sha512:[a-f\d]{128})$/.test(digest)
    );
  });
}

function badDigests(comparison: Comparison): Finding[] {
  return arrivals(comparison).flatMap(({ before, after }) =>
    badDigestsOf(after)
      .filter((image) => !badDigestsOf(before).includes(image))
      .map((image): Finding => {
        const what = `cannot start, since the digest of ${after.isSensitive ? 'an image' : splitImage(image).name} is not sha256: and 64 hexadecimal digits`;
        return { ...warningOn(after.id, 'invalid-object', what, 'Copy the digest again.', 'image'), severity: 'error' };
      }),
  );
}

export const cannotApply: Rule = (comparison) => [
  ...lackingNamespace(comparison),
  ...beforeTheirCrd(comparison),
  ...badDigests(comparison),
];
