// One side of a report, as far as it can be rendered.
import { unique } from '../../base/collections.ts';
import type { Finding } from '../../kube/finding.ts';
import { parseManifests } from '../../kube/parse.ts';
import { BuildFailure, type Rendering, type Target } from '../../model/format.ts';
import type { Fetcher } from '../../project/fetcher.ts';
import type { View } from '../../project/project.ts';
import type { Mapping } from '../../yaml/data.ts';

export interface States {
  before: View;
  after: View;
  fetcher: Fetcher;
}

export async function tryRender(rendering: Promise<Rendering>): Promise<Rendering | BuildFailure> {
  try {
    return await rendering;
  } catch (error) {
    if (error instanceof BuildFailure) return error;
    throw error;
  }
}

const NOTHING: Rendering = { text: Buffer.alloc(0) };

/** A target that does not exist on one side renders as nothing there. */
export function renderSide(
  view: View,
  { format, path }: Target,
  fetcher: Fetcher,
  against?: View,
): Promise<Rendering | BuildFailure> {
  return format.isTarget(view, path)
    ? tryRender(format.render(view, path, fetcher, { against }))
    : Promise.resolve(NOTHING);
}

export function objectsOf({ objects, text }: Rendering, name: string): Mapping[] {
  return objects ?? parseManifests(text, `the render of ${name}`);
}

export function caveatFindings(caveats: readonly string[] = []): Finding[] {
  return unique(caveats).map((message) => ({ rule: 'partial-render', severity: 'note', message }));
}
