// What helm-controller gives to Helm for a HelmRelease.
import { truncate } from '../../base/collections.ts';
import { attempt, Failure } from '../../base/failure.ts';
import { at } from '../../data/access.ts';
import { holdsText, UNKNOWN, UNKNOWN_PATTERN } from '../../data/unknown.ts';
import { substitute } from '../../engines/flux/substitute.ts';
import { valuesFilesOf } from '../../engines/helm/flags.ts';
import { unevaluated, type Gap, type HelmSettings } from '../../model/deployment.ts';
import type { View } from '../../project/project.ts';
import { sha256 } from '../../system/cache.ts';
import { dumpYaml } from '../../yaml/data.ts';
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
  if (!holdsText(release.body, /\$\{/)) return release;
  const text = dumpYaml(release.body);
  const filled = attempt(() =>
    parseObjects(substitute(text, { values: {}, isComplete: false }, new Set()), release.file),
  );
  const [object] = filled instanceof Failure ? [] : filled;
  return object ? asFluxObject({ ...object, path: release.path }) : release;
}

function valuesFrom(view: View, release: FluxObject, surroundings: Surroundings) {
  return release.spec.valuesFrom.map(({ kind = '', name = '', valuesKey = 'values.yaml', targetPath, literal }) => {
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
      opaque: unknown && opaque,
      isSecret: kind === 'Secret' && Boolean(text),
    };
  });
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
  const parameters = sources.flatMap(({ text, targetPath, literal }) => {
    if (text === undefined || !targetPath) return [];
    const quoted = literal ? undefined : /^(["'])(.*)\1$/s.exec(text)?.[2];
    return [{ name: targetPath, value: quoted ?? text, isString: literal || quoted !== undefined }];
  });
  const texts = sources.flatMap(({ text, targetPath }) => (text === undefined || targetPath ? [] : [text]));
  const common = {
    release: releaseName(release),
    namespace: spec.targetNamespace ?? release.namespace,
    postRenderers: spec.postRenderers.flatMap(({ kustomize }) => (kustomize ? [kustomize] : [])),
    skipSchemaValidation: spec.upgrade.disableSchemaValidation,
    parameters,
  };
  const isFromGit = template.chart.sourceRef?.kind === 'GitRepository';
  const filter = { ignore: source?.spec.ignore, sparseCheckout: source?.spec.sparseCheckout };
  const { valuesFiles, ignoreMissingValuesFiles } = template.chart;
  const settingsWith = (inline: unknown): HelmSettings => ({
    ...common,
    tool: 'helm',
    includeCrds: true,
    fluxChart: { valuesFiles, ignoresMissingFiles: ignoreMissingValuesFiles, filter: isFromGit ? filter : undefined },
    values: valuesFilesOf([...texts, inline]),
  });
  const dropped: string[] = [];
  const known = withoutUnknowns(spec.values ?? {}, UNKNOWN_PATTERN, dropped);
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
      ...variables.map((message): Gap => ({ kind: 'placeholder', message })),
      ...unevaluated(sources.flatMap(({ opaque }) => opaque ?? [])),
    ],
    isSensitive: sources.some(({ isSecret }) => isSecret),
  };
}
