// Tells the objects of a chart's crds/ directories from those of its templates.

const HEADER = /^---\n# Source: (.*)\n/gm;
export const IN_CRDS = /^[^/]+(\/charts\/[^/]+)*\/crds\//;

/** Helm prints the files of crds/ first, as they are, each under a `# Source:` header. */
export function splitOutput(output: Buffer, files: ReadonlyMap<string, Buffer>): { crds: Buffer; templates: Buffer } {
  // A file that was itself made by `helm template` has such headers inside it.
  const withHeaders = [...files]
    .flatMap(([file, bytes]) => (IN_CRDS.test(file) ? bytes : []))
    .filter((bytes) => bytes.includes('# Source: '));
  const text = output.toString('latin1');
  let fileStart: number | undefined;
  for (const { 0: header, 1: source = '', index } of text.matchAll(HEADER)) {
    const soFar = output.subarray(fileStart, index + header.length);
    if (fileStart !== undefined && withHeaders.some((bytes) => bytes.includes(soFar))) continue;
    if (!IN_CRDS.test(source)) return { crds: output.subarray(0, index), templates: output.subarray(index) };
    fileStart = index + header.length;
  }
  return { crds: output, templates: Buffer.alloc(0) };
}
