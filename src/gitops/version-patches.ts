// Recognises the patches and replacements that set the version of an Application or a Flux object.
import { attempt, Failure, type Place } from '../base/failure.ts';
import { at, listAt, mappingAt, textAt, textsAt } from '../data/access.ts';
import { placeOf, type Finding } from '../kube/finding.ts';
import { parseLoose } from '../yaml/data.ts';

/** The fields that a kustomize patch, JSON patch or replacement writes, each as a path with dots. */
export function fieldsWritten(override: unknown, prefix = ''): string[] {
  if (Array.isArray(override)) return override.flatMap((item) => fieldsWritten(item, prefix));
  const inline = textAt(override, 'patch') ?? (prefix === '' ? textAt(override) : undefined);
  if (inline !== undefined) {
    const documents = attempt(() => parseLoose(inline, ''));
    return documents instanceof Failure
      ? []
      : fieldsWritten(documents.filter((document) => typeof document === 'object'));
  }
  if (textAt(override, 'op')) {
    return fieldsWritten(at(override, 'value'), textAt(override, 'path')?.replaceAll('/', '.'));
  }
  if (prefix === '' && at(override, 'targets')) {
    return listAt(override, 'targets').flatMap((target) => textsAt(target, 'fieldPaths'));
  }
  const children = Object.entries(mappingAt(override)).flatMap(([key, child]) =>
    fieldsWritten(child, `${prefix}.${key}`),
  );
  return [prefix, ...children];
}

const VERSION_FIELD = /\.targetRevision$|\.chart\.spec\.version$|spec\.ref\.(tag|semver|branch|commit|digest)$/;

export function setsVersion(override: unknown): boolean {
  return fieldsWritten(override).some((field) => VERSION_FIELD.test(field));
}

export function versionPatch(place: Place): Finding {
  return {
    rule: 'unmanaged',
    severity: 'warning',
    message: 'This patch sets the version of an Application or a Flux object, which is not checked.',
    remedy:
      'Only the last patch of a version is checked, in a kustomization.yaml that loads the object from this repository.',
    ...placeOf(place),
  };
}
