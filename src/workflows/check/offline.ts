// The rules of `check` that need no network. Each looks at one reference.
import { groupBy, truncate } from '../../base/collections.ts';
import type { Finding } from '../../kube/finding.ts';
import type { Reference } from '../../model/format.ts';
import { matchesAddon, matchesPath, rangesFor, violatedRange } from '../../project/policy.ts';
import type { View } from '../../project/project.ts';
import { shellWord } from '../../system/shell.ts';
import { join, relative } from '../../tree/paths.ts';
import { isLocked } from '../../upstream/locking.ts';
import { damageOf } from '../../upstream/vendor.ts';
import { shortVersion } from '../../versions/version.ts';

/** A finding with no file stands at the reference, and one with no targets affects all that reach it. */
export type ReferenceRule = (view: View, reference: Reference, targets: readonly string[]) => Finding[];

const SYNC = 'Run `addonpin sync`.';

function pinCommand({ remote, owner }: Reference, flags = ''): string {
  return `\`addonpin pin --addon ${shellWord(remote.addon)}${flags} ${shellWord(owner.replace(/^-/, './-'))}\``;
}

export function floatingInside(reference: Reference, chain: readonly { url: string }[]): Finding {
  const message = `${reference.remote.addon} includes a reference that floats: ${[reference.remote, ...chain].map(({ url }) => url).join(' -> ')}`;
  const remedy = reference.canVendor
    ? `Capture it with ${pinCommand(reference, ' --vendor')}.`
    : 'Ask upstream to pin it, or add an exception to .addonpinrc.';
  return { rule: 'floating', severity: 'error', message, remedy };
}

const floating: ReferenceRule = ({ lock }, reference) => {
  const { remote, vendored, unpinnable } = reference;
  if (vendored) return [];
  if (!lock.isFloating(remote)) {
    const chains = lock
      .chainsBelow(remote)
      .filter((chain) => chain.slice(-1).some((inner) => lock.get(inner)?.ref === 'floating'));
    return chains.map((chain) => floatingInside(reference, chain));
  }
  const message = `${remote.addon} floats ${remote.version ? `at ${remote.ref ?? remote.version}` : 'with no version'}: it can change with no edit here.`;
  const remedy = !unpinnable
    ? `Freeze it with ${pinCommand(reference)}.`
    : remote.kind === 'file'
      ? `Keep its bytes with ${pinCommand(reference, ' --vendor')}.`
      : `It cannot be pinned: ${unpinnable}.`;
  return [{ rule: 'floating', severity: 'error', message, remedy }];
};

const unlocked: ReferenceRule = (view, { remote, vendored }) => {
  if (remote.kind === 'unsupported') {
    return [{ rule: 'unmanaged', severity: 'warning', message: `${remote.url} is not checked: ${remote.unpinnable}.` }];
  }
  const isCovered = vendored
    ? view.lock.get(remote)?.vendored
    : view.lock.isFloating(remote) || isLocked(view.lock, remote);
  return isCovered
    ? []
    : [
        {
          rule: 'unlocked',
          severity: 'error',
          message: `${remote.addon} ${shortVersion(remote.version)} is not in addonpin.lock.`,
          remedy: SYNC,
        },
      ];
};

const vendorDamage: ReferenceRule = ({ tree, lock }, { remote, vendored: dir }) => {
  const entry = lock.get(remote);
  if (!dir) return [];
  const { missing, modified } = entry?.vendored
    ? damageOf(tree, dir, entry.vendored)
    : { missing: tree.locate(dir) ? [] : [dir], modified: [] };
  const findings = modified.map((file): Finding => {
    const remedy = 'Turn the edit into a patch, then run `addonpin sync --accept vendor-modified`.';
    return {
      rule: 'vendor-modified',
      severity: 'error',
      file,
      message: `It differs from what was vendored from ${remote.url}.`,
      remedy,
    };
  });
  // Helm loads every file of a chart, where kustomize loads only those that are listed.
  const chart = remote.kind === 'chart' && entry?.vendored ? tree.walk(join(dir, remote.addon)) : [];
  for (const file of chart.filter((one) => !entry?.vendored?.files[relative(dir, one)])) {
    const message = `It is no part of ${remote.url}, but helm reads it with the vendored chart.`;
    findings.push({
      rule: 'vendor-modified',
      severity: 'error',
      file,
      message,
      remedy: 'Move it to your own resources.',
    });
  }
  if (missing.length > 0) {
    findings.push({
      rule: 'vendor-missing',
      severity: 'error',
      message: `Vendored files are missing: ${truncate(missing, 3)}.`,
      remedy: SYNC,
    });
  }
  if (entry?.vendored && entry.vendored.content !== entry.content && !lock.isFloating(remote)) {
    findings.push({
      rule: 'upstream-changed',
      severity: 'error',
      message: `${dir} was vendored before the lock accepted new content for it.`,
      remedy: SYNC,
    });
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
    return [
      {
        rule: 'policy',
        severity: 'error',
        message: `${remote.addon} ${shortVersion(release)} is outside the range ${range}.`,
        remedy: `Run ${command}, or change .addonpinrc.`,
        targets: affected,
      },
    ];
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

/** Together these say that the files and the lock decide what is built. */
export const CONTENT_RULES: readonly ReferenceRule[] = [floating, unlocked, vendorDamage];
export const OFFLINE_RULES: readonly ReferenceRule[] = [...CONTENT_RULES, policy];
