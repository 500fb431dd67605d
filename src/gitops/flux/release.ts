// What helm-controller gives to Helm for a HelmRelease.
import { memoize, truncate } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { at, isMapping, mappingAt, type Mapping } from '../../data/access.ts';
import { holdsText, holdsUnknown, UNKNOWN, UNKNOWN_PATTERN } from '../../data/unknown.ts';
import { substitute } from '../../engines/flux/substitute.ts';
import { valuesFilesOf } from '../../engines/helm/flags.ts';
import { unevaluated, type FluxChart, type Gap, type HelmSettings } from '../../model/deployment.ts';
import type { View } from '../../project/project.ts';
import { sha256 } from '../../system/cache.ts';
import { dumpYaml } from '../../yaml/data.ts';
import { parseTyped } from '../../yaml/typed.ts';
import { parseObjects } from '../read/objects.ts';
import { withoutUnknowns } from '../read/placeholders.ts';
import type { Surroundings } from '../read/surroundings.ts';
import { findData } from './data.ts';
import { releaseDeployer } from './deployer.ts';
import type { Described } from './deployments.ts';
import { asFluxObject, type FluxObject } from './schema.ts';

const LONGEST_NAME = 53;

function releaseName({ name, spec }: FluxObject): string {
  const whole = spec.releaseName ?? (spec.targetNamespace ? `${spec.targetNamespace}-${name}` : name);
  return whole.length > LONGEST_NAME ? `${whole.slice(0, 40)}-${sha256(whole).slice(0, 12)}` : whole;
}

/** A release that no known Flux Kustomization builds may still be built by one, which would fill in its variables. */
export function withDefaultVariables(release: FluxObject): FluxObject {
  return memoize(withDefaults, release, () => fillDefaults(release));
}

const withDefaults = new WeakMap<FluxObject, FluxObject>();

function fillDefaults(release: FluxObject): FluxObject {
  if (!holdsText(release.body, /\$\{/)) return release;
  const text = dumpYaml(release.body);
  const filled = attempt(() =>
    parseObjects(substitute(text, { values: {}, isComplete: false }, new Set()), release.file),
  );
  const [object] = filled instanceof Failure ? [] : filled;
  return object ? asFluxObject({ ...object, path: release.path }) : release;
}

function valuesFrom(view: View, release: FluxObject, surroundings: Surroundings) {
  return release.spec.valuesFrom.map(
    ({ kind = '', name = '', valuesKey = 'values.yaml', targetPath, literal, optional }) => {
      const { values, opaque } = findData(view, release, { kind, name }, surroundings);
      const text = values ? (at(values, valuesKey) as string | null | undefined) : null;
      const why = values ? 'are encrypted' : 'are not in this repository';
      const unknown = text === null ? `The values that ${release.name} takes from ${kind} ${name} ${why}.` : undefined;
      // A single value gets a placeholder, since the chart may require one.
      const filled = text === null && targetPath ? UNKNOWN : (text ?? undefined);
      return {
        text: filled,
        targetPath,
        literal,
        unknown,
        refusal:
          text === undefined && !optional
            ? `${kind} ${name} has no key ${valuesKey}, so Flux cannot install or upgrade ${release.name}.`
            : undefined,
        opaque: unknown && opaque,
        isSecret: kind === 'Secret' && Boolean(text),
      };
    },
  );
}

/** Whether merging these values replaces what stands at the path. */
function replaces(values: unknown, [key, ...rest]: readonly string[]): boolean {
  if (key === undefined || !isMapping(values)) return true;
  return Object.hasOwn(values, key) && replaces(values[key], rest);
}

/**
 * Flux merges later files, and then the inline values, over a `targetPath`. But it writes the value into the inline
 * values themselves where they lend it a list, or a map that nothing before has set.
 */
function isOverridden(sources: ReturnType<typeof valuesFrom>, index: number, inline: Mapping): boolean {
  const [dotted = '', item] = (sources[index]?.targetPath ?? '').split('[');
  const path = dotted.split(/(?<!\\)\./).map((key) => key.replaceAll('\\.', '.'));
  const filesAmong = (part: typeof sources) =>
    part.flatMap(({ text, targetPath }) =>
      text && !targetPath
        ? [
            mappingAt(
              attempt(() => parseTyped(text, '')),
              0,
            ),
          ]
        : [],
    );
  const earlier = sources.slice(0, index);
  const parent = path.slice(0, -1);
  const isLent =
    item === undefined
      ? parent.length > 0 &&
        isMapping(at(inline, ...parent)) &&
        !earlier.some(({ text, targetPath }) => text !== undefined && targetPath) &&
        !filesAmong(earlier).some((values) => isMapping(at(values, ...parent)))
      : Array.isArray(at(inline, ...path));
  return !isLent && [...filesAmong(sources.slice(index + 1)), inline].some((values) => replaces(values, path));
}

function buildMetadataOf({ chart }: FluxObject, source: FluxObject | undefined): FluxChart['buildMetadata'] {
  if (source?.kind === 'OCIRepository') return 'revision';
  if (chart.reconcileStrategy === 'Revision' && chart.sourceRef?.kind !== 'HelmRepository') return 'revision';
  return chart.valuesFiles.length > 0 ? 'generation' : undefined;
}

/** `template` holds the chart's spec: the release itself, or the HelmChart that its `chartRef` names. */
export function releaseSettings(
  view: View,
  release: FluxObject,
  template: FluxObject,
  source: FluxObject | undefined,
  surroundings: Surroundings,
): Described {
  const { name, spec } = release;
  const sources = valuesFrom(view, release, surroundings);
  const parameters = sources.flatMap(({ text, targetPath, literal }, index) => {
    if (text === undefined || !targetPath || isOverridden(sources, index, spec.values ?? {})) return [];
    const quoted = literal ? undefined : /^(["'])(.*)\1$/s.exec(text)?.[2];
    return [
      { name: targetPath, value: quoted ?? text, isString: literal || quoted !== undefined, isVerbatim: !literal },
    ];
  });
  const texts = sources.flatMap(({ text, targetPath }) => (text === undefined || targetPath ? [] : [text]));
  const common = {
    release: releaseName(release),
    namespace: spec.targetNamespace ?? release.namespace,
    postRenderers: spec.postRenderers.flatMap(({ kustomize }) => (kustomize ? [kustomize] : [])),
    skipSchemaValidation: spec.upgrade.disableSchemaValidation,
    reusesValues: spec.upgrade.preserveValues ? ('always' as const) : undefined,
    parameters,
  };
  const isFromGit = template.chart.sourceRef?.kind === 'GitRepository';
  const filter = { ignore: source?.spec.ignore, sparseCheckout: source?.spec.sparseCheckout };
  const { valuesFiles, ignoreMissingValuesFiles } = template.chart;
  const settingsWith = (inline: unknown): HelmSettings => ({
    ...common,
    tool: 'helm',
    includeCrds: true,
    fluxChart: {
      valuesFiles,
      buildMetadata: buildMetadataOf(template, source),
      ignoresMissingFiles: ignoreMissingValuesFiles,
      filter: isFromGit ? filter : undefined,
    },
    values: valuesFilesOf([...texts, inline]),
  });
  const dropped: string[] = [];
  const known = holdsUnknown(spec.values) ? withoutUnknowns(spec.values, UNKNOWN_PATTERN, dropped) : undefined;
  const variables =
    dropped.length > 0
      ? [`These values of ${name} depend on variables that the repository does not hold: ${truncate(dropped)}.`]
      : [];
  return {
    spec: {
      settings: settingsWith(spec.values ?? {}),
      fallback: dropped.length > 0 ? settingsWith(known) : undefined,
      namespace: common.namespace,
    },
    deployer: releaseDeployer(release),
    gaps: [
      ...sources.flatMap(({ unknown: message, targetPath }): Gap[] =>
        message ? [{ kind: targetPath ? 'placeholder' : 'left-out', message }] : [],
      ),
      ...sources.flatMap(({ refusal: message }): Gap[] => (message ? [{ kind: 'refused', message }] : [])),
      ...variables.map((message): Gap => ({ kind: 'placeholder', message })),
      ...unevaluated(sources.flatMap(({ opaque }) => opaque ?? [])),
    ],
    isSensitive: sources.some(({ isSecret }) => isSecret),
  };
}
