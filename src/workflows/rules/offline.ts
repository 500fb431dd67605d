// The rules of `check` that need no network. Each looks at one reference.
import { objectVersions } from '../../formats/kustomize/objects/versions.ts';
import { outermostUsers } from '../../graph/roots.ts';
import { gitopsFile } from '../../gitops/read/objects.ts';
import type { Reference } from '../../model/format.ts';
import type { View } from '../../project/project.ts';
import { groupBy, truncate } from '../../base/collections.ts';
import { wavesInUse } from '../../formats/targets.ts';
import { isUnversionedRelease } from '../../formats/terraform/target.ts';
import type { Finding } from '../../kube/finding.ts';
import type { RuleName } from '../../kube/rules.ts';
import { matchesAddon, matchesPath, rangesFor, violatedRange } from '../../project/policy.ts';
import { shellWord } from '../../system/process.ts';
import { join, relative } from '../../tree/paths.ts';
import { isLocked } from '../../upstream/locking.ts';
import { damageOf } from '../../upstream/vendor.ts';
import { shortVersion } from '../../versions/version.ts';

/** Whether no cluster gets the version of this Application or Flux object, because every overlay patches in its own. */
function isOverriddenEverywhere(view: View, { file, remote }: Reference): boolean {
  const overlays = gitopsFile(view, file).objects.length > 0 ? outermostUsers(view, file) : [];
  const isPatched = (dir: string): boolean => {
    const versions = objectVersions(view, dir).filter(
      (version) => version.object.written.file === file && version.remote.upstream === remote.upstream,
    );
    return versions.length > 0 && versions.every(({ origin }) => origin.patch);
  };
  return overlays.length > 0 && overlays.every(({ dir }) => isPatched(dir));
}

/** By default a finding is located at the reference, and affects every target that uses the reference. */
export type ReferenceRule = (view: View, reference: Reference, targets: readonly string[]) => Finding[];

const SYNC = 'Run `addonpin sync`.';

function error(rule: RuleName, message: string, remedy: string, more?: Partial<Finding>): Finding {
  return { rule, severity: 'error', message, remedy, ...more };
}

export function pinCommand({ remote, owner }: Reference, flags = ''): string {
  return `\`addonpin pin --addon ${shellWord(remote.addon)}${flags} ${shellWord(owner.replace(/^-/, './-'))}\``;
}

export function floatingInside(reference: Reference, chain: readonly { url: string }[]): Finding {
  const message = `${reference.remote.addon} includes a reference that floats: ${[reference.remote, ...chain].map(({ url }) => url).join(' -> ')}`;
  const remedy = reference.canVendor
    ? `Vendor it with ${pinCommand(reference, ' --vendor')}.`
    : 'Ask upstream to pin it, or add an exception to .addonpinrc.';
  return error('floating', message, remedy);
}

const floating: ReferenceRule = (view, reference) => {
  const { lock } = view;
  const { remote, vendored, unpinnable } = reference;
  if (vendored) return [];
  if (!lock.isFloating(remote)) {
    const chains = lock
      .chainsBelow(remote)
      .filter((chain) => chain.slice(-1).some((inner) => lock.get(inner)?.ref === 'floating'));
    return chains.map((chain) => floatingInside(reference, chain));
  }
  if (!reference.canVendor && isOverriddenEverywhere(view, reference)) return [];
  const message = `${remote.addon} floats ${remote.version ? `at ${remote.ref ?? remote.version}` : 'with no version'}: it can change with no edit here.`;
  const remedy = !unpinnable
    ? `Freeze it with ${pinCommand(reference, isUnversionedRelease(view, reference) ? ' --version VERSION' : '')}.`
    : remote.kind === 'file' && reference.canVendor
      ? `Vendor it with ${pinCommand(reference, ' --vendor')}.`
      : `It cannot be pinned: ${unpinnable}.`;
  return [error('floating', message, remedy)];
};

const unlocked: ReferenceRule = (view, { remote, vendored }) => {
  if (remote.kind === 'unsupported') {
    return [{ rule: 'unmanaged', severity: 'warning', message: `${remote.url} is not checked: ${remote.unpinnable}.` }];
  }
  const isCovered = vendored
    ? view.lock.get(remote)?.vendored
    : view.lock.isFloating(remote) || isLocked(view.lock, remote);
  const message = `${remote.addon} ${shortVersion(remote.version)} is not in addonpin.lock.`;
  return isCovered ? [] : [error('unlocked', message, SYNC)];
};

const vendorDamage: ReferenceRule = ({ tree, lock }, { remote, vendored: dir }) => {
  const entry = lock.get(remote);
  if (!dir) return [];
  const { missing, modified } = entry?.vendored
    ? damageOf(tree, dir, entry.vendored)
    : { missing: tree.locate(dir) ? [] : [dir], modified: [] };
  const remedy = 'Turn the edit into a patch, then run `addonpin sync --accept vendor-modified`.';
  const findings = modified.map((file) =>
    error('vendor-modified', `This file differs from what was vendored from ${remote.url}.`, remedy, { file }),
  );
  // Helm loads every file of a chart, where kustomize loads only those that are listed.
  const chart = remote.kind === 'chart' && entry?.vendored ? tree.walk(join(dir, remote.addon)) : [];
  for (const file of chart.filter((path) => !entry?.vendored?.files[relative(dir, path)])) {
    const message = `This file is not part of ${remote.url}, but helm reads it with the vendored chart.`;
    findings.push(error('vendor-modified', message, 'Move it to your own resources.', { file }));
  }
  if (missing.length > 0) {
    findings.push(error('vendor-missing', `Vendored files are missing: ${truncate(missing, 3)}.`, SYNC));
  }
  if (entry?.vendored && entry.vendored.content !== entry.content && !lock.isFloating(remote)) {
    findings.push(error('upstream-changed', `${dir} was vendored before the lock accepted new content for it.`, SYNC));
  }
  return findings;
};

const policy: ReferenceRule = ({ config, lock }, reference, targets) => {
  const { remote } = reference;
  if (config.ranges.length === 0 || remote.kind === 'unsupported') return [];
  const release = lock.releaseOf(remote);
  const byRange = groupBy(targets, (target) => violatedRange(rangesFor(config, target, remote), release));
  return [...byRange].flatMap(([range, affected]): Finding[] => {
    if (range === undefined) return [];
    const command = pinCommand({ ...reference, owner: affected[0] }, ` --version ${shellWord(range)}`);
    const message = `${remote.addon} ${shortVersion(release)} is outside the range ${range}.`;
    return [error('policy', message, `Run ${command}, or change .addonpinrc.`, { targets: affected })];
  });
};

/** A misspelt path or addon would otherwise allow every version. */
export function unusedRanges({ config }: View, references: ReadonlyMap<Reference, readonly string[]>): Finding[] {
  const isUsed = ({ addon, path }: View['config']['ranges'][number]): boolean =>
    [...references].some(
      ([{ remote }, targets]) => matchesAddon(addon, remote) && targets.some((target) => matchesPath(path, target)),
    );
  return config.ranges
    .filter((item) => !isUsed(item))
    .map(({ addon = 'any addon', path = '.', range }) => ({
      rule: 'unused-policy',
      severity: 'warning',
      message: `The range ${range} for ${addon} in ${path} matches no reference.`,
      remedy: 'Correct its addon or path in .addonpinrc, or remove it.',
    }));
}

export function emptyWaves(view: View): Finding[] {
  const used = new Set(wavesInUse(view));
  return view.config.waves
    .filter(({ name }) => !used.has(name))
    .map(({ name }) => ({
      rule: 'unused-policy',
      severity: 'warning',
      message: `The wave ${name} matches no target.`,
      remedy: 'Correct its targets in .addonpinrc, or remove it.',
    }));
}

/** If these rules pass, the repository and the lock fully determine what is built. */
export const CONTENT_RULES: readonly ReferenceRule[] = [floating, unlocked, vendorDamage];
export const OFFLINE_RULES: readonly ReferenceRule[] = [...CONTENT_RULES, policy];
