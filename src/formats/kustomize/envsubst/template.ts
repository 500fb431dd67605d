// A directory that holds only an envsubst template becomes a plain kustomization, if its variables are versions.
import { unique } from '../../../base/collections.ts';
import { currentContext } from '../../../base/context.ts';
import { Failure } from '../../../base/failure.ts';
import { kustomizationFiles, newKustomizationFile, templateIn } from '../../../engines/kustomize/read/file.ts';
import { graphOf } from '../../../engines/kustomize/read/graph.ts';
import { referencesIn } from '../../../engines/kustomize/read/kustomization.ts';
import type { Finding } from '../../../kube/finding.ts';
import type { Destination, PlanContext } from '../../../model/format.ts';
import type { Remote } from '../../../sources/remote.ts';
import { join } from '../../../tree/paths.ts';
import { parseVersion } from '../../../versions/version.ts';
import { lineAt, splice, type Splice } from '../../../yaml/source.ts';

const VARIABLE = /\$\{(\w+)(?::?[-=]([^}\n]*))?[^}\n]*\}|\$([A-Za-z_]\w*)/g;
/** Kustomize's own keys in patches. */
const DIRECTIVE = /^(patch|retainKeys|setElementOrder|deleteFromPrimitiveList|ref|schema)$/;

/** A placeholder for the version that the command will set. It parses as a version, and no upstream has it. */
const UNSET = '0.0.0-pre.';

export function isUnset(version: string): boolean {
  return version.includes(UNSET);
}

/** Gives every other use of a reference's variable the version that the reference gets. */
export function withVersion(text: string, from: Remote, { remote, release }: Destination): string {
  const [, prefix = '', number] = from.version?.split(/^(.*)0\.0\.0-pre\.(?=\d+$)/) ?? [];
  const version = release ?? remote.version ?? '';
  return text.replace(new RegExp(`${UNSET}${number}(?!\\d)`, 'g'), () => {
    if (parseVersion(version)) return version.startsWith(prefix) ? version.slice(prefix.length) : version;
    const message = `The template also uses the version of ${remote.addon} outside its URL, and ${version} is not a release.`;
    throw new Failure(message, { remedy: 'Give a release version.' });
  });
}

interface Use extends Omit<Splice, 'text'> {
  name: string;
  fallback: string | undefined;
  /** The text before the variable on its line. */
  lead: string;
}

function variablesIn(text: string): Use[] {
  return [...text.matchAll(VARIABLE)]
    .map(({ 0: whole, 1: braced, 2: fallback, 3: bare, index: start }) => {
      const lead = text.slice(text.lastIndexOf('\n', start) + 1, start);
      return { name: braced ?? bare ?? '', fallback, lead, start, end: start + whole.length };
    })
    .filter(({ name, lead }) => !DIRECTIVE.test(name) && !/(^|\s)#/.test(lead));
}

export function adoptTemplate(
  { view }: PlanContext,
  dir: string,
  isSet: (remote: Remote) => boolean,
): Finding | undefined {
  const { tree } = view;
  const name = templateIn(tree, dir);
  if (!name || kustomizationFiles(tree, dir).length > 0) return undefined;
  const [file, plain] = [join(dir, name), newKustomizationFile(dir)];
  const text = tree.text(file);
  const uses = variablesIn(text);
  const names = unique(uses.map((use) => use.name));
  const unset = (use: Use): string => `${UNSET}${names.indexOf(use.name) + 1}`;
  const fill = (valueOf: (use: Use) => string): void => {
    const splices = uses.map((use) => ({ ...use, text: valueOf(use) }));
    tree.write(plain, splice(text, splices));
  };

  fill(unset);
  const remotes = referencesIn([graphOf(view).existing(dir)]).map(({ remote }) => remote);
  fill((use) => {
    const place = { file, line: lineAt(text, use.start) };
    const remote = remotes.find(({ version }) => version?.endsWith(unset(use)));
    if (!remote) {
      const remedy = 'Replace the variable with its value, or set the field in an overlay.';
      throw new Failure(`The variable ${use.name} is not the version of a reference here.`, { place, remedy });
    }
    if (isSet(remote)) return unset(use);
    // Only a version is taken from the environment, so that a template cannot send a secret to some host.
    const value = currentContext().env[use.name] || use.fallback;
    if (value && parseVersion(value)?.family === '') return value;
    const remedy = `Give the version on the command line, or set ${use.name} as for envsubst.`;
    throw new Failure(`${use.name}, the version of ${remote.addon}, has no value.`, { place, remedy });
  });
  const message = `${plain} takes the place of this template, which can be deleted.`;
  return { rule: 'template', severity: 'note', file, message };
}
