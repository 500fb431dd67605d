// The Applications that a local Helm chart makes. Its templates are evaluated here only to find the string that holds
// each version, so that `list` needs no helm. Reports come from helm's own render.
import { groupBy, unique } from '../../base/collections.ts';
import { attemptList } from '../../base/failure.ts';
import { mappingAt } from '../../data/access.ts';
import { mergePatch } from '../../data/patch.ts';
import { isUnknown, UNKNOWN_PATTERN } from '../../data/unknown.ts';
import { localContent, settingsOf } from '../../engines/render.ts';
import { applicationDeployments } from '../../gitops/argocd/deployments.ts';
import { isOwnSource, remoteOfSource, sourcesOf, type AppSource } from '../../gitops/argocd/sources.ts';
import { deploymentsOfDirectory } from '../../gitops/deployments.ts';
import { expand } from '../../gitops/partial-template.ts';
import { chartTemplates, parseObjects } from '../../gitops/read/objects.ts';
import { appOfAppsCharts, localChartDeployments } from '../../gitops/resources/local-charts.ts';
import type { Deployment, HelmSettings } from '../../model/deployment.ts';
import type { Reference } from '../../model/format.ts';
import { perView, type View } from '../../project/project.ts';
import { unsupportedRemote } from '../../sources/remote.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { Marker } from '../../trace/marks.ts';
import { isWithin, join } from '../../tree/paths.ts';
import { dumpYaml } from '../../yaml/data.ts';
import { lineAt } from '../../yaml/source.ts';
import { parseTyped } from '../../yaml/typed.ts';
import type { GeneratedSource } from './generated.ts';

// The templates of a local Helm chart whose Applications could not be evaluated. They are listed but not pinned.

/** The references of each template. An Application with neither a chart nor a version most likely deploys a directory of this repository. */
export const templatedReferences = perView((view) => {
  const found = chartTemplates(view)
    .filter((file) => view.tree.read(file)?.includes('targetRevision') && !chartApplications(view).understood.has(file))
    .map((file): [string, Reference[]] => {
      const text = view.tree.read(file)?.toString() ?? '';
      const [chart, address] = ['chart', 'repoURL'].map(
        (key) => new RegExp(`^[ -]+${key}: *["']?([^\\s"'{]*)`, 'm').exec(text)?.[1],
      );
      const versions = /^kind: *["']?Application(Set)?\b/m.test(text)
        ? [...text.matchAll(/^[ -]+targetRevision: *(.*)/gm)]
        : [];
      const references = versions
        .filter(([, value = '']) => chart !== undefined || /\d\.\d/.test(value))
        .map(({ index }): Reference => {
          const remote = unsupportedRemote([address, chart].filter(Boolean).join('/') || file, SKIP.inChartTemplate);
          return {
            file,
            line: lineAt(text, index),
            owner: file,
            remote,
            unpinnable: remote.unpinnable,
            inspect: () => ({ files: [], references: [] }),
          };
        });
      return [file, references];
    });
  return new Map(found.filter(([, references]) => references.length > 0));
});

const MAY_NAME_ADDON = /^[ -]+chart:|(targetRevision|ersion):.*\d\.\d/m;
const FROM_HELM = { pattern: UNKNOWN_PATTERN, origin: 'a Helm template' };

/** Is applied to each template and to the content of each values file. */
type Transform = (content: unknown, file: string) => unknown;

function valuesOf({ tree }: View, dir: string, settings: HelmSettings, transform: Transform): unknown {
  const own = join(dir, 'values.yaml');
  const files = [{ source: own, bytes: tree.read(own) }, ...settings.values].map(({ source, bytes }) => {
    const content = mappingAt(parseTyped(String(bytes ?? ''), source ?? own), 0);
    return source ? transform(content, source) : content;
  });
  const parameters = (settings.parameters ?? []).map(({ name, value }) =>
    name.split('.').reduceRight<unknown>((inner, key) => ({ [key]: inner }), value === 'false' ? false : value),
  );
  return [...files, ...parameters].reduce<unknown>(mergePatch, {});
}

function sourcesIn(view: View, file: string, data: unknown, transform: Transform): AppSource[] {
  const functions = {
    toYaml: (value: unknown) => dumpYaml(value ?? null, { sortKeys: true }).trimEnd(),
    required: (_message: unknown, value: unknown) => value,
  };
  const meter = view.tree.budget.meter(['chart template', file]);
  const context = { file, firstLine: 1, functions, meter, assumesSet: false, gaps: [], missingKey: 'default' as const };
  const text = expand(String(transform(view.tree.text(file), file)), data, context).replaceAll('<no value>', '');
  return attemptList(() => parseObjects(text, file)).flatMap(sourcesOf);
}

function isKnown({ source: { repoURL = '', chart = '', targetRevision = '' } }: AppSource): boolean {
  return (
    repoURL !== '' && [repoURL, chart, targetRevision].every((field) => !isUnknown(field) && !field.includes('{{'))
  );
}

interface Evaluated {
  template: string;
  /** Undefined where the template's source is this repository, or could not be evaluated. */
  source?: GeneratedSource | undefined;
  isKnown: boolean;
}

function evaluate(view: View, templates: readonly string[], deployment: Deployment): Evaluated[] {
  const { dir } = deployment.spec.content;
  const settings = settingsOf(deployment, localContent(view, dir));
  if (settings.tool !== 'helm') return [];
  const inputs = [join(dir, 'values.yaml'), ...settings.values.flatMap(({ source }) => source ?? [])];
  const mayNameAddon = (file: string): boolean => MAY_NAME_ADDON.test(String(view.tree.read(file)));
  const run = (files: readonly string[], transform: Transform): AppSource[] => {
    const Release = { Name: settings.release, Namespace: settings.namespace ?? 'default' };
    const data = { Values: valuesOf(view, dir, settings, transform), Release };
    return files.flatMap((file) => sourcesIn(view, file, data, transform));
  };
  const files = inputs.some(mayNameAddon) ? templates : templates.filter(mayNameAddon);
  const plain = files.length > 0 ? run(files, (content) => content) : [];
  const addons = plain.filter((application) => isKnown(application) && !isOwnSource(view, application));
  const marker = new Marker(addons.flatMap(({ source }) => source.targetRevision ?? []));
  const marked = run(unique(addons.map(({ object }) => object.file)), (content, file) =>
    typeof content === 'string' ? marker.markText(content, file) : marker.markData(content, file, [0]),
  );
  const sourceOf = (application: AppSource): GeneratedSource => {
    const { object, source, path } = application;
    const twin = marked.find((other) => other.object.file === object.file && other.path.join() === path.join());
    const holder = marker.holderOf(twin?.source.targetRevision, source.targetRevision);
    const remote = remoteOfSource(source);
    const tagPrefix = remote.kind === 'git' ? source.tagPrefix : undefined;
    const field = holder ?? {
      path: [],
      text: 'targetRevision',
      occurrence: 0,
      unpinnable: SKIP.notOneString('targetRevision'),
    };
    return {
      file: holder?.file ?? object.file,
      field: { ...field, remote, tagPrefix },
      chart: dir,
      problems: [],
      deployment() {
        const own = applicationDeployments(view, object, FROM_HELM).find(
          ({ spec }) => spec.content.remote?.text === remote.text,
        );
        return own && { ...own, inputs: [...(own.inputs ?? []), ...inputs], isFromGeneratorFile: true };
      },
    };
  };
  return plain.map((application) => ({
    template: application.object.file,
    source: addons.includes(application) ? sourceOf(application) : undefined,
    isKnown: isKnown(application),
  }));
}

export const chartApplications = perView((view) => {
  const all = appOfAppsCharts(view).flatMap((dir) => {
    const templates = chartTemplates(view).filter(
      (file) => isWithin(file, join(dir, 'templates')) && view.tree.read(file)?.includes('argoproj.io'),
    );
    const deployed = deploymentsOfDirectory(view, dir);
    return (deployed.length > 0 ? deployed : localChartDeployments(view, dir)).flatMap((deployment) => {
      // The render says what is wrong with a values file.
      return attemptList(() => evaluate(view, templates, deployment));
    });
  });
  const byTemplate = [...groupBy(all, ({ template }) => template)];
  return {
    byFile: groupBy(
      all.flatMap(({ source }) => source ?? []),
      ({ file }) => file,
    ),
    /** The templates of which every source is known. */
    understood: new Set(byTemplate.flatMap(([file, own]) => (own.every((entry) => entry.isKnown) ? [file] : []))),
  };
});
