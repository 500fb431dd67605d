// The Helm releases in a render, each with the values that the user gives it.
import { unique } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { at, mappingAt, textsAt, type Mapping } from '../../data/access.ts';
import { fieldOf, readChart } from '../../engines/chart/dependencies.ts';
import { contentFiles } from '../../engines/inputs.ts';
import { pathOfStep } from '../../engines/kustomize/read/fields.ts';
import { listOf, textOf, valueOf } from '../../engines/kustomize/read/file.ts';
import { graphOf } from '../../engines/kustomize/read/graph.ts';
import type { Entry, Kustomization } from '../../engines/kustomize/read/kustomization.ts';
import type { Rendered } from '../../engines/render.ts';
import type { HelmFile, HelmSettings } from '../../model/deployment.ts';
import type { View } from '../../project/project.ts';
import { dirname, join } from '../../tree/paths.ts';
import { dumpYaml } from '../../yaml/data.ts';
import { parseTyped } from '../../yaml/typed.ts';

export interface Release {
  /** Identifies the release across the old and the new state. */
  id: string;
  /** The name of the object or entry that declares it. */
  name: string;
  settings: HelmSettings;
  /** What a wrapper chart's own values.yaml gives to its dependencies. */
  wrapped: Mapping;
  /** The files that may hold its values. The first one declares it. */
  files: [string, ...string[]];
  /** Its entry in `helmCharts`, if kustomize renders it. */
  entry?: Entry;
}

/** Text that is not YAML holds no values. The render reports it. */
export function parseValues(bytes: Buffer | undefined): Mapping {
  return mappingAt(
    attempt(() => parseTyped(bytes?.toString() ?? '', 'values', 'exact')),
    0,
  );
}

function wrappedValues({ tree }: View, dir: string | undefined): Mapping {
  const chart = dir === undefined ? undefined : attempt(() => readChart(tree, dir));
  if (dir === undefined || !chart || chart instanceof Failure || chart.dependencies.length === 0) return {};
  const keys = ['global', ...chart.dependencies.map(({ entry, name }) => fieldOf(entry, 'alias') || name)];
  const values = parseValues(tree.read(join(dir, 'values.yaml')));
  return Object.fromEntries(Object.entries(values).filter(([key]) => keys.includes(key)));
}

function inflatedRelease(view: View, parent: Kustomization, entry: Entry): Release {
  const typed = attempt(() => parseTyped(parent.text, parent.file));
  const chart = at(typed, ...pathOfStep(entry.step));
  const text = (key: string): string | undefined => textOf(entry.step.value, key) || undefined;
  const read = (name: string): Omit<HelmFile, 'path'>[] => {
    const source = join(parent.dir, name);
    const bytes = view.tree.read(source);
    return bytes ? [{ bytes, source }] : [];
  };
  const file = [text('valuesFile') ?? []].flat().flatMap(read);
  const inline = { bytes: Buffer.from(dumpYaml(mappingAt(valueOf(chart, 'valuesInline')))), source: parent.file };
  const merge = text('valuesMerge');
  const merged = merge === 'replace' ? [inline] : merge === 'merge' ? [inline, ...file] : [...file, inline];
  const values = [...merged, ...textsAt(listOf(chart, 'additionalValuesFiles')).flatMap(read)];
  const name = text('releaseName') ?? text('name') ?? '';
  return {
    id: `${text('name')} ${text('namespace') ?? ''}/${name}`,
    name,
    settings: {
      tool: 'helm',
      release: text('releaseName') ?? 'release-name',
      namespace: text('namespace'),
      includeCrds: false,
      values: values.map((value, index) => ({ ...value, path: `values/${index}.yaml` })),
      kubeVersion: text('kubeVersion'),
      apiVersions: textsAt(listOf(chart, 'apiVersions')),
    },
    wrapped: entry.reference ? {} : wrappedValues(view, entry.local?.path),
    files: [parent.file, ...values.flatMap(({ source }) => source ?? [])],
    entry,
  };
}

/** A deployment with the settings of its tool. It has no output if it was not rendered, or did not build. */
export type Configured = Omit<Rendered, 'output'> & Partial<Rendered>;

export function releasesIn(view: View, { deployment, settings }: Configured): Release[] {
  const { id, origin, place, inputs = [] } = deployment;
  const { content } = deployment.spec;
  if (settings.tool === 'kustomize') {
    const dirs = unique([...contentFiles(deployment, view)].map(dirname));
    return dirs
      .flatMap((dir) => graphOf(view).kustomization(dir) ?? [])
      .filter(({ file }) => contentFiles(deployment, view).has(file))
      .flatMap((parent) =>
        parent.entries
          .filter(({ chartHome, step }) => chartHome && step.field === 'helmCharts')
          .map((entry) => inflatedRelease(view, parent, entry)),
      );
  }
  if (settings.tool !== 'helm') return [];
  const dir = content.remote ? undefined : content.dir;
  const own =
    dir === undefined
      ? []
      : [...settings.values.flatMap(({ source }) => source ?? []).reverse(), join(dir, 'values.yaml')];
  const wrapped = settings.fluxChart?.valuesFiles.length ? {} : wrappedValues(view, dir);
  return [{ id, name: origin?.name ?? settings.release, settings, wrapped, files: [place.file, ...inputs, ...own] }];
}
