// Other resources that name an addon's version: those of k3s, Crossplane, OLM, Rancher Fleet and Flux v1.
import { once, unique } from '../../base/collections.ts';
import { addonsIn, isKnownType, resourceDeployments } from '../../gitops/resources/deployments.ts';
import { candidateFiles, resourceFile } from '../../gitops/resources/files.ts';
import {
  allFiles,
  defineFormat,
  type Format,
  type Reading,
  type Reference,
  type VersionChange,
} from '../../model/format.ts';
import { perViewAndKey, type View } from '../../project/project.ts';
import { unsupportedRemote } from '../../sources/remote.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { editFile, lazyPlace, type Edit } from '../../yaml/source.ts';

const read = perViewAndKey((view: View, file: string): Reading | undefined => {
  const addons = addonsIn(view, file);
  const { problem } = resourceFile(view, file);
  const templated = resourceFile(view, file).templated.filter(({ type }) => isKnownType(type));
  if (addons.length + templated.length === 0 && !problem) return undefined;
  // The customizations of a Fleet bundle can share one version.
  const distinct = new Map(addons.map((addon) => [`${addon.path.join()} ${addon.addon.remote.text}`, addon]));
  const written = [...distinct.values()].map(({ addon: { remote }, path }) =>
    Object.assign(lazyPlace(view.tree, file, path), {
      remote,
      owner: file,
      unpinnable: remote.unpinnable,
      inspect: allFiles,
    }),
  );
  const unread = templated.map(({ type, line }): Reference => {
    const remote = unsupportedRemote(type, SKIP.inTemplate);
    return { file, line, remote, owner: file, unpinnable: remote.unpinnable, inspect: allFiles };
  });
  const deployments = once(() => resourceDeployments(view, file));
  return {
    references: [...written, ...unread],
    problems: problem ? [problem] : [],
    inputs: () => unique([file, ...deployments().flatMap(({ inputs = [] }) => inputs)]),
    deployments,
  };
});

function editsFor(view: View, { target, destinations }: VersionChange): Edit[] {
  return addonsIn(view, target).flatMap(({ addon: { remote }, path }) => {
    const to = destinations.get(remote.text)?.remote;
    return to?.version && to.text !== remote.text ? [{ path, value: to.version }] : [];
  });
}

/** A file is the target of one format only. So this one comes first, and takes along what `others` find in its files. */
export function resources(others: readonly Format[]): Format {
  const otherFormat = (view: View, file: string) => others.find((format) => format.read(view, file));
  return defineFormat({
    description: 'k3s, Crossplane, OLM or Fleet file',
    targets: (view) => candidateFiles(view).filter((file) => read(view, file)),
    read(view, file) {
      const own = read(view, file);
      const other = own && otherFormat(view, file)?.read(view, file);
      if (!own || !other) return own;
      return {
        ...other,
        references: [...other.references, ...own.references],
        inputs: () => unique([...other.inputs(), ...own.inputs()]),
        deployments: () => [...other.deployments(), ...own.deployments()],
      };
    },
    async setVersion(context, change) {
      const { view } = context;
      const edits = editsFor(view, change);
      await otherFormat(view, change.target)?.setVersion(context, change);
      editFile(view.tree, change.target, edits);
    },
  });
}
