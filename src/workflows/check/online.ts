import type { Finding } from '../../kube/finding.ts';
import type { Reference } from '../../model/format.ts';
import type { Fetcher } from '../../project/fetcher.ts';
import type { View } from '../../project/project.ts';
import { describeChange, UPSTREAM_CHANGED_REMEDY } from '../../upstream/locking.ts';
import { explainMissing } from '../../upstream/resolve.ts';
import { distinctRemotesIn, walkRemotes } from '../../upstream/walk.ts';
import { floatingInside } from './offline.ts';
import { failureAsFinding } from './survey.ts';

/** Compares a reference, and each remote inside it, with what upstream holds now. */
export function compareWithUpstream({ lock }: View, fetcher: Fetcher, top: Reference): Promise<Finding[]> {
  return walkRemotes<Finding>(top, {
    async visit(step) {
      const { remote, chain, results } = step;
      const floats = lock.isFloating(remote);
      if (remote.kind === 'unsupported' || (floats && top.vendored)) return [];
      const floatsInside = floats && chain.length > 0;
      // The offline rules find nested remotes in the lock, so they miss those inside a reference that is not locked.
      if (floatsInside && !lock.get(top.remote)) results.push(floatingInside(top, [...chain.slice(1), remote]));
      const snapshot = await fetcher.current(remote);
      const entry = lock.get(remote);
      if (entry && entry.content !== snapshot.id && !floatsInside) {
        const message = describeChange(remote, entry.content, snapshot.id);
        results.push({ rule: 'upstream-changed', severity: 'error', message, remedy: UPSTREAM_CHANGED_REMEDY });
        return [];
      }
      if (snapshot.neededToken && top.canVendor && !top.vendored) {
        results.push({
          rule: 'needs-token',
          severity: 'warning',
          message: `${remote.url} answered only with your token, and kustomize sends none.`,
          remedy: 'Vendor it with `addonpin pin --vendor`.',
        });
      }
      return distinctRemotesIn(snapshot, step);
    },
    async onFailure(error, remote) {
      const failure = await explainMissing(error, remote);
      const { file: _inUpstream, line: _line, ...finding } = failureAsFinding(failure);
      const message = failure.place ? `${failure.place.file}: ${failure.message}` : failure.message;
      // A vendored copy builds whether or not upstream still has it.
      return { ...finding, message, severity: failure.isMissing && top.vendored ? 'warning' : 'error' };
    },
  });
}
