// A release that some tool applies with `helm upgrade --install`.
import type { Mapping } from '../data/access.ts';
import { isUnknown, UNKNOWN_PATTERN } from '../data/unknown.ts';
import { valuesFilesOf } from '../engines/helm/flags.ts';
import type { Deployer, Removal } from '../kube/deployer.ts';
import type { Deployment, DeploymentSpec, HelmSettings } from '../model/deployment.ts';
import { withoutUnknowns } from './read/placeholders.ts';

export interface UpgradeFlags {
  force?: boolean;
  skipCrds?: boolean;
  takeOwnership?: boolean;
  noHooks?: boolean;
  serverSide?: boolean;
}

/** `deletion` is what becomes of the objects when the release is no longer written anywhere. */
export function helmUpgrade(deletion: Removal, flags: UpgradeFlags): Deployer {
  const { force, skipCrds, takeOwnership, noHooks, serverSide } = flags;
  const options = { takesOwnership: takeOwnership === true, runsHooks: !noHooks };
  return {
    tool: 'helm',
    apply: force ? 'replace' : serverSide ? 'server-side' : 'three-way',
    removal: 'deleted',
    deletion,
    release: {
      runner: 'helm',
      install: { ...options, crds: skipCrds ? 'skip' : 'create' },
      upgrade: { ...options, crds: 'skip' },
    },
  };
}

export interface HelmUpgrade extends Omit<Deployment, 'spec'>, Pick<DeploymentSpec, 'content'> {
  settings: Omit<HelmSettings, 'tool' | 'values' | 'includeCrds'>;
  /** Weakest first: the text of a file, or values that may hold placeholders. */
  values: (string | Mapping)[];
}

/** The chart gets a placeholder for each unknown value, since it may require one, or else its own default. */
export function upgradeDeployment({ settings, values, content, ...rest }: HelmUpgrade): Deployment {
  const settingsWith = (layers: readonly unknown[], parameters: HelmSettings['parameters']): HelmSettings => ({
    ...settings,
    tool: 'helm',
    includeCrds: true,
    parameters,
    values: valuesFilesOf(layers),
  });
  const { parameters = [], namespace } = settings;
  const dropped: string[] = [];
  const known = values.map((layer) => withoutUnknowns(layer, UNKNOWN_PATTERN, dropped));
  const knownParameters = parameters.filter(({ value }) => !isUnknown(value));
  const hasPlaceholders = dropped.length > 0 || knownParameters.length < parameters.length;
  const fallback = hasPlaceholders ? settingsWith(known, knownParameters) : undefined;
  return { ...rest, spec: { content, namespace, settings: settingsWith(values, parameters), fallback } };
}
