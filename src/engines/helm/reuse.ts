// What `helm upgrade` takes over from the installed release, after `reuseValues` in Helm's pkg/action/upgrade.go.
import { mappingAt } from '../../data/access.ts';
import type { ClusterFacts, HelmFile, HelmSettings } from '../../model/deployment.ts';
import { parseLoose } from '../../yaml/data.ts';
import { helmTemplate } from '../chart/run.ts';
import { helmFlags } from './flags.ts';

type Installed = NonNullable<ClusterFacts['installed']>;

function hasValues({ values, parameters = [] }: HelmSettings): boolean {
  const isEmpty = ({ path, bytes }: HelmFile) =>
    Object.keys(mappingAt(parseLoose(String(bytes), path), 0)).length === 0;
  return parameters.length > 0 || !values.every(isEmpty);
}

/** Old `--set` flags rank below new values files, so helm itself turns them into a file. */
async function parametersAsFile({ files, settings }: Installed): Promise<Buffer[]> {
  if (!settings.parameters?.length) return [];
  const printer = new Map([
    ...[...files].filter(([file]) => !file.startsWith('chart/')),
    ['chart/Chart.yaml', Buffer.from('{apiVersion: v2, name: values, version: 1.0.0}')],
    ['chart/templates/values.yaml', Buffer.from('values: {{ toJson .Values }}')],
  ]);
  const flags = helmFlags(settings);
  const output = await helmTemplate({ files: printer, chart: 'chart', release: settings.release, flags });
  return [Buffer.from(/^values: (.*)/m.exec(String(output))?.[1] ?? '')];
}

/** The settings that the upgrade ends up with, and the values.yaml that takes the place of the new chart's. */
export async function withReusedValues(
  settings: HelmSettings,
  installed: Installed | undefined,
): Promise<{ settings: HelmSettings; defaults?: Buffer }> {
  const isAlways = settings.reusesValues === 'always';
  if (!installed || !settings.reusesValues || (!isAlways && hasValues(settings))) return { settings };
  const layers = [...installed.settings.values.map(({ bytes }) => bytes), ...(await parametersAsFile(installed))];
  const kept = layers.map((bytes, index) => ({ path: `installed/${index}.yaml`, bytes }));
  return {
    settings: { ...settings, values: [...kept, ...settings.values] },
    ...(isAlways && { defaults: installed.files.get('chart/values.yaml') ?? Buffer.alloc(0) }),
  };
}
