// A chart as Flux's source-controller packages it.
import { mappingAt } from '../../data/access.ts';
import { mergeValues } from '../../data/patch.ts';
import { BuildFailure, type Content, type FluxChart } from '../../model/deployment.ts';
import { draftOf } from '../../project/project.ts';
import { join } from '../../tree/paths.ts';
import { decodeText } from '../../yaml/data.ts';
import { parseTyped } from '../../yaml/typed.ts';
import { isLeftOut } from '../flux/artifact.ts';

/** The files that take the place of the chart's values.yaml, whether or not they exist. */
function defaultsFilesOf({ root }: Content, { valuesFiles }: FluxChart): string[] {
  return valuesFiles.map((name) => join(root, `./${name}`));
}

/** The chart without the files that its source's artifact lacks. */
export function inArtifact(content: Content, { filter }: FluxChart): Content {
  const leftOut = filter ? content.view.tree.walk(content.dir).filter((file) => isLeftOut(content, filter, file)) : [];
  if (leftOut.length === 0) return content;
  const view = draftOf(content.view);
  for (const file of leftOut) view.tree.remove(file);
  return { ...content, view };
}

/** The values.yaml that source-controller writes into the chart in place of its own, if it writes one. */
export function mergedDefaults(content: Content, chart: FluxChart): Buffer | undefined {
  const files = defaultsFilesOf(content, chart).flatMap((path, index) => {
    const bytes = content.view.tree.read(path);
    if (bytes || chart.ignoresMissingFiles) return bytes ? [{ path, bytes }] : [];
    throw new BuildFailure(`The values file ${chart.valuesFiles[index]} does not exist.`);
  });
  if (files.length < 2) return files[0]?.bytes;
  const values = files.map(({ path, bytes }) => mappingAt(parseTyped(decodeText(bytes, path), path, 'exact')[0]));
  // Helm holds every number of a values file as a float.
  const asFloat = (_: string, value: unknown): unknown => (typeof value === 'bigint' ? Number(value) : value);
  return Buffer.from(JSON.stringify(values.reduce(mergeValues, {}), asFloat));
}

/** Chart.yaml with the build metadata that Flux gives its version. What only the cluster knows gets a stand-in. */
export function withBuildMetadata(metadata: Buffer, { revision }: Content, { buildMetadata }: FluxChart): Buffer {
  const suffix = buildMetadata === 'generation' ? '1' : revision.slice(0, 12).padEnd(12, '0');
  return Buffer.from(String(metadata).replace(/^(version: *["']?[\w.-]+)(\+[\w.-]+)?/m, `$1+${suffix}`));
}
