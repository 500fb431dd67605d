import { groupBy, truncate, unique } from '../../base/collections.ts';
import { crdVersions, definedType } from '../../kube/crd.ts';
import { warningOn, type Finding } from '../../kube/finding.ts';
import { CRD, describeObjects, typeOf, type KubeObject } from '../../kube/identity.ts';
import { fieldName, isAffected, isRefusal, schemaBreaks, type Break } from '../../kube/schema/breaks.ts';
import type { Pair, Rule } from '../compare/comparison.ts';

function findingsFor({ before, after }: Pair, own: readonly KubeObject[]): Finding[] {
  const next = new Map(crdVersions(after.body).map((version) => [version.name, version]));
  const served = crdVersions(before.body).filter(({ isServed }) => isServed);
  const finding = (what: string, users: readonly KubeObject[], remedy: string, field: string): Finding => {
    const yours = users.length > 0 ? ` This hits your ${describeObjects(users)}.` : '';
    return {
      ...warningOn(after.id, 'crd-breaking', what, remedy, field),
      message: `CRD ${after.id.name} ${what}.${yours}`,
    };
  };

  // A dropped storage version is reported by crd-version-dropped instead.
  const unserved = served
    .filter(({ name, isStorage }) => !next.get(name)?.isServed && (next.has(name) || !isStorage))
    .map(({ name }) => name);
  const users = own.filter(({ apiVersion }) => unserved.some((name) => apiVersion.endsWith(`/${name}`)));
  const versionRemedy =
    'Move manifests and clients off it. If it was ever the storage version, take it out of status.storedVersions first.';
  const ofVersion = finding(`no longer serves ${unserved.join(', ')}`, users, versionRemedy, 'spec.versions');
  const ofVersions: Finding[] =
    unserved.length > 0 ? [{ ...ofVersion, severity: users.length > 0 ? 'error' : 'warning' }] : [];

  const breaks = schemaBreaks(before.body, after.body);
  const ofFields = [...groupBy(breaks, ({ how }) => how)].map(([how, group]) => {
    const weight = (change: Break): number =>
      own.some((object) => isAffected(object, change)) ? 0 : change.path.length;
    const fields = unique(group.toSorted((a, b) => weight(a) - weight(b)).map(fieldName));
    const hit = own.filter((object) => group.some((loss) => isAffected(object, loss)));
    const isRefused = hit.length > 0 && isRefusal({ how });
    const remedy = isRefused
      ? 'Update your objects: once the new CRD is in place, the server refuses them as they are.'
      : 'Check the stored objects: removed fields are dropped from them, and others can fail their next update.';
    const found = finding(`${how} ${truncate(fields, 3)}`, hit, remedy, fields[0] ?? '');
    if (isRefused) return { ...found, severity: 'error' as const };
    // An object without any spec had no effect, so newly requiring the spec breaks nothing.
    const isHarmless = ({ isInPod, path }: Break) => isInPod || (how === 'now requires' && path.length === 1);
    return hit.length === 0 && group.every(isHarmless) ? { ...found, severity: 'note' as const } : found;
  });
  return [...ofFields, ...ofVersions];
}

export const crdBreaking: Rule = ({ changed, after }) =>
  changed
    .filter((pair) => typeOf(pair.after.id) === CRD)
    .flatMap((pair) =>
      findingsFor(
        pair,
        after.filter(({ id }) => typeOf(id) === definedType(pair.after.body)),
      ),
    );
