// A render may hold Applications or HelmReleases, patched by its overlay. The cluster also gets what those install.
import { isDeepStrictEqual } from 'node:util';
import { asFailure, describeFailure, Failure } from '../../base/failure.ts';
import { FORMATS } from '../../formats/index.ts';
import type { Finding } from '../../kube/finding.ts';
import type { Format } from '../../model/format.ts';
import { draftOf, type View } from '../../project/project.ts';
import type { Sides } from '../../report/compare/comparison.ts';
import { join } from '../../tree/paths.ts';
import { dumpYaml, type Mapping } from '../../yaml/data.ts';
import { caveatFindings, objectsOf, type States } from './rendering.ts';

export interface Deployed {
  before: Mapping[];
  after: Mapping[];
  findings: Finding[];
  serverSide: boolean;
}

const NONE: Deployed = { before: [], after: [], findings: [], serverSide: false };

/** The objects are read as if they stood in a file of the target's directory. */
async function deployedThrough(format: Format, states: States, dir: string, sides: Sides): Promise<Deployed> {
  const own = (objects: readonly Mapping[]): Mapping[] => objects.filter((body) => format.owns?.(body));
  if (isDeepStrictEqual(own(sides.before), own(sides.after))) return NONE;
  const file = join(dir, 'its-render.yaml');
  const holding = (view: View, objects: readonly Mapping[]): View => {
    const draft = draftOf(view);
    draft.tree.write(
      file,
      own(objects)
        .map((body) => dumpYaml(body))
        .join('---\n'),
    );
    return draft;
  };
  const [before, after] = [holding(states.before, sides.before), holding(states.after, sides.after)];
  const render = (view: View, against: View) => format.render(view, file, states.fetcher, { against });
  const renderings = await Promise.all([render(before, after), render(after, before)]).catch(asFailure);
  if (renderings instanceof Failure) {
    const message = `What its Applications or Flux objects install cannot be rendered: ${describeFailure(renderings)}`;
    return { ...NONE, findings: [{ rule: 'partial-render', severity: 'warning', message }] };
  }
  const [old, next] = renderings;
  const findings = caveatFindings(renderings.flatMap(({ caveats = [] }) => caveats));
  return { before: objectsOf(old, dir), after: objectsOf(next, dir), findings, serverSide: next.serverSide ?? false };
}

export async function deployedBy(states: States, dir: string, sides: Sides): Promise<Deployed[]> {
  const isDirectory = [states.before, states.after].some(({ tree }) => tree.locate(dir)?.type === 'directory');
  return Promise.all(isDirectory ? FORMATS.map((format) => deployedThrough(format, states, dir, sides)) : []);
}
