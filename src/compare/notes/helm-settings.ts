// The Helm values that the user gives to one chart, and the ConfigMap keys, flags and variables inside them.
import { listAt } from '../../data/access.ts';
import { openContent, settingsOf } from '../../engines/render.ts';
import type { Deployment } from '../../model/deployment.ts';
import type { States } from '../../model/format.ts';
import type { Remote } from '../../sources/remote.ts';
import { releasesIn } from '../values/releases.ts';
import { valuesOf, type SetValue } from '../values/settings.ts';
import { settingOfItem } from './manifest-settings.ts';
import type { Setting } from './match.ts';

function settingsIn(value: SetValue, path: readonly string[]): Setting[] {
  const last = path.at(-1) ?? '';
  const names: Omit<Setting, 'place'>[] = [
    { kind: 'value', name: path.join('.') },
    // Charts pass keys such as `server.insecure` and `LOG_LEVEL` on as they are.
    ...(path.length > 1 && /\.|^[A-Z\d]+_/.test(last) ? [{ kind: 'key' as const, name: last }] : []),
    ...listAt(value.value).flatMap((item) => settingOfItem(item) ?? []),
  ];
  return names.map(({ kind, name }) => ({
    kind,
    name,
    get place() {
      return value.place;
    },
  }));
}

/** Nothing is rendered, since the notes matter most where the new version refuses the values. */
export async function helmSettings(
  { after, fetcher }: States,
  deployment: Deployment,
  chart: Remote,
): Promise<Setting[]> {
  const isChart = (remote: Remote | undefined): boolean =>
    remote?.upstream === chart.upstream && remote.version === chart.version;
  const { remote } = deployment.spec.content;
  if (remote && !isChart(remote)) return [];
  const settings = settingsOf(deployment, await openContent(deployment, after, fetcher));
  return releasesIn(after, { deployment, settings, output: { text: Buffer.alloc(0) } }).flatMap((release) => {
    const values = () => valuesOf(after, release).filter(({ value }) => value !== null);
    if (remote ?? release.entry?.reference) {
      return isChart(remote ?? release.entry?.reference?.remote)
        ? values().flatMap((value) => settingsIn(value, value.path))
        : [];
    }
    // A wrapper chart holds the values of a dependency under its name.
    return values().flatMap((value) => (value.path[0] === chart.addon ? settingsIn(value, value.path.slice(1)) : []));
  });
}
