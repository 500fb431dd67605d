import { uniqueBy } from '../../base/collections.ts';
import { asFailure } from '../../base/failure.ts';
import type { Finding } from '../../kube/finding.ts';
import type { Reference } from '../../model/format.ts';
import type { Fetcher } from '../../project/fetcher.ts';
import { lockKey } from '../../project/lock.ts';
import type { View } from '../../project/project.ts';
import type { Remote } from '../../sources/remote.ts';
import { checkChain, describeChange } from '../../upstream/locking.ts';
import { explainMissing } from '../../upstream/resolve.ts';
import { floatingInside } from './offline.ts';
import { failureAsFinding } from './survey.ts';

/** Compares a reference, and each remote inside it, with what upstream holds now. */
export async function compareWithUpstream(
  view: View,
  fetcher: Fetcher,
  top: Reference,
  reference = top,
  chain: readonly Remote[] = [],
): Promise<Finding[]> {
  const { remote } = reference;
  const entry = view.lock.get(remote);
  const floats = view.lock.isFloating(remote);
  if (remote.kind === 'unsupported' || (floats && top.vendored)) return [];
  // Offline rules see the remotes that are locked. This catches those inside one that is not.
  const findings =
    floats && chain.length > 0 && !view.lock.get(top.remote) ? [floatingInside(top, [...chain.slice(1), remote])] : [];
  try {
    checkChain(chain, remote);
    const snapshot = await fetcher.current(remote);
    if (entry && entry.content !== snapshot.id && !(floats && chain.length > 0)) {
      const remedy = 'Find out why. To trust the new content, run `addonpin sync --accept upstream-changed`.';
      return [
        {
          rule: 'upstream-changed',
          severity: 'error',
          message: describeChange(remote, entry.content, snapshot.id),
          remedy,
        },
      ];
    }
    if (snapshot.neededToken && top.canVendor && !top.vendored) {
      findings.push({
        rule: 'needs-token',
        severity: 'warning',
        message: `${remote.url} answered only with your token, and kustomize sends none.`,
        remedy: 'Vendor it with `addonpin pin --vendor`.',
      });
    }
    const inner = uniqueBy(reference.inspect(snapshot, remote).references, (one) => lockKey(one.remote));
    return [
      ...findings,
      ...(
        await Promise.all(inner.map((one) => compareWithUpstream(view, fetcher, top, one, [...chain, remote])))
      ).flat(),
    ];
  } catch (error) {
    const failure = asFailure(error).isMissing ? await explainMissing(asFailure(error), remote) : asFailure(error);
    const { file: _inUpstream, line: _line, ...finding } = failureAsFinding(failure);
    const message = failure.place ? `${failure.place.file}: ${failure.message}` : failure.message;
    // A vendored copy builds whether or not upstream still has it.
    return [...findings, { ...finding, message, severity: failure.isMissing && top.vendored ? 'warning' : 'error' }];
  }
}
