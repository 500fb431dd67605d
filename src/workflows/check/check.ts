import { groupBy, unique } from '../../base/collections.ts';
import { strandedFindings } from '../../formats/kustomize/split/divergence.ts';
import { bySeverity, placeOf, type Finding } from '../../kube/finding.ts';
import type { Reference } from '../../model/format.ts';
import { Fetcher } from '../../project/fetcher.ts';
import { Project, type View } from '../../project/project.ts';
import { describeChange, distinctRemotesIn, UPSTREAM_CHANGED_REMEDY, walkRemotes } from '../../upstream/locking.ts';
import { explainMissing } from '../../upstream/resolve.ts';
import { applyExceptions } from './exceptions.ts';
import { emptyWaves, floatingInside, OFFLINE_RULES, unusedRanges } from '../rules/offline.ts';
import { waveOrderFindings } from './skew.ts';
import { failureAsFinding, surveyPath } from './survey.ts';

/** Compares a reference, and each remote inside it, with what upstream holds now. */
function compareWithUpstream({ lock }: View, fetcher: Fetcher, top: Reference): Promise<Finding[]> {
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

/** Merges equal findings from several targets or references into one. */
export function merge(findings: readonly Finding[]): Finding[] {
  const groups = groupBy(findings, ({ rule, file, line, message }) => `${rule}\n${file}\n${line}\n${message}`);
  return [...groups.values()]
    .map((group) => ({ ...group[0], targets: unique(group.flatMap(({ targets }) => targets ?? [])) }))
    .sort(bySeverity);
}

export async function checkProject(project: Project, argument: string | undefined, options: { offline?: boolean }) {
  const { view, where, targets, references, problems } = await surveyPath(project, argument, { oneProject: true });
  const fetcher = new Fetcher();

  const ofReferences = await Promise.all(
    [...references].map(async ([reference, affected]) => {
      const offline = OFFLINE_RULES.flatMap((rule) => rule(view, reference, affected));
      const online = options.offline ? [] : await compareWithUpstream(view, fetcher, reference);
      const placed = [...offline, ...online].map((finding) => ({
        ...finding,
        ...(finding.file ? {} : placeOf(reference)),
        targets: finding.targets ?? affected,
      }));
      return placed.flatMap((finding) => applyExceptions(view.config, finding, reference.remote));
    }),
  );
  const checking = [...groupBy(targets, ({ format }) => format)].map(async ([format, own]) => {
    const paths = own.map(({ path }) => path);
    const found = format.checks.map(async (check) => check(view, paths, options.offline ? undefined : fetcher));
    return (await Promise.all(found)).flat();
  });
  const ofFormats = [
    ...strandedFindings(view, targets),
    ...(await waveOrderFindings(project, view, references)),
    ...(await Promise.all(checking)).flat(),
  ];
  const findings = merge([
    ...problems,
    ...ofReferences.flat(),
    ...(where === '.' ? [...unusedRanges(view, references), ...emptyWaves(view)] : []),
    ...ofFormats.flatMap((finding) => applyExceptions(view.config, finding)),
  ]);

  return { findings, references: references.size, targets: targets.length };
}
