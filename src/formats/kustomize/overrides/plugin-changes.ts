// What a report cannot show of a kustomization whose exec or KRM plugins are left out.
import { truncate, unique } from '../../../base/collections.ts';
import { asFailure, Failure } from '../../../base/failure.ts';
import { textAt } from '../../../data/access.ts';
import type { Plugin } from '../../../engines/kustomize/build/plugins.ts';
import { pluginsOf, renderKustomization } from '../../../engines/kustomize/build/render.ts';
import type { Finding } from '../../../kube/finding.ts';
import { parseManifests } from '../../../kube/parse.ts';
import type { States } from '../../../model/format.ts';

function lackedBy(others: readonly Plugin[], own: readonly Plugin[]): Plugin[] {
  return own.filter(({ digest }) => !others.some((other) => other.digest === digest));
}

function warning(plugins: readonly Plugin[], problem: string): Finding[] {
  const [first] = plugins;
  if (!first) return [];
  const message = `The plugin ${truncate(unique(plugins.map(({ name }) => name)))} ${problem}`;
  const remedy = 'Compare your own build, with the plugin, before and after.';
  return [{ rule: 'partial-render', severity: 'warning', message, remedy, file: first.listedIn }];
}

/** A plugin that has not changed does not start to make an object, so a patch that newly misses will fail the build. */
async function lostTargets({ before, after, fetcher }: States, target: string): Promise<Finding[]> {
  const [old, next] = await Promise.all(
    [before, after].map((view) => renderKustomization(view, target, fetcher).catch(asFailure)),
  );
  if (!old || !next || old instanceof Failure || next instanceof Failure) return [];
  const lost = (next.assumedObjects ?? []).filter((object) => !old.assumedObjects?.includes(object));
  const held = lost.length > 0 ? parseManifests(old.text, target) : [];
  // The render shows a name with the prefixes and suffixes that the patch may not have.
  const wasRendered = (object: string): boolean =>
    held.some((body) => {
      const [kind, name = ''] = object.split(' ');
      return body.kind === kind && textAt(body, 'metadata', 'name')?.includes(name);
    });
  return lost.map((object): Finding =>
    wasRendered(object)
      ? {
          rule: 'build-broken',
          severity: 'error',
          message: `It no longer builds: a patch or generator targets ${object}, which is gone.`,
          remedy: 'Remove that patch or generator.',
        }
      : {
          rule: 'partial-render',
          severity: 'warning',
          message: `A patch or generator now targets ${object}, which no file holds. The build fails unless a plugin makes it.`,
        },
  );
}

export async function pluginChanges(states: States, target: string): Promise<Finding[]> {
  const { before, after, fetcher } = states;
  const [old, next] = await Promise.all([pluginsOf(before, target, fetcher), pluginsOf(after, target, fetcher)]);
  const changed = [...lackedBy(old, next), ...lackedBy(next, old)];
  if (changed.length > 0) {
    return warning(changed, 'is not run, and its config or files have changed, so the report lacks that effect.');
  }
  const transformers = next.filter(({ field }) => field === 'transformers');
  return [
    ...warning(transformers, 'is not run, and may change or remove any object that this report shows.'),
    ...(next.length > 0 ? await lostTargets(states, target) : []),
  ];
}
