import * as v from 'valibot';
import { isRange } from '../versions/select.ts';
import { KUBE_VERSION } from '../versions/version.ts';

const text = v.pipe(v.string('must be text'), v.nonEmpty('must not be empty'));

/** `group/version` or `group/version/Kind`, as a chart asks for an API. */
export const API_NAME = /^([a-z0-9.-]+\/)?v\d[a-z0-9]*(\/[A-Z][A-Za-z0-9]*)?$/;

const DATE = 'must be a date, such as 2027-03-31';
const exists = (date: string): boolean => new Date(date).toJSON()?.startsWith(date) ?? false;

function described<T extends v.GenericSchema>(schema: T, description: string) {
  return v.pipe(schema, v.description(description));
}

function section<T extends v.ObjectEntries>(entries: T, description: string) {
  return described(v.optional(v.array(v.strictObject(entries), 'must be a list'), []), description);
}

const addon = described(v.optional(text), 'The name of an addon, or its upstream. Absent means every addon.');
const path = described(v.optional(text), 'A directory or glob of targets. Absent means every target.');
const duration = v.optional(
  v.pipe(text, v.regex(/^\d+ ?(h|hours?|d|days?|w|weeks?)$/, 'must be a duration, such as 12h, 7d or 2w')),
);
const date = v.optional(v.pipe(text, v.isoDate(DATE), v.check(exists, DATE)));
const paths = v.array(text, 'must be a list');

export const configSchema = v.strictObject({
  $schema: v.optional(text),
  mode: described(
    v.optional(v.picklist(['keep', 'vendor'], 'must be keep or vendor'), 'keep'),
    'With vendor, every pin vendors unless --no-vendor is given.',
  ),
  ignore: described(v.optional(paths, []), 'Directories or globs that are not searched for targets.'),
  ranges: section(
    { addon, path, range: v.pipe(text, v.check(isRange, 'must be a version range, such as ~2.8 or ">=1.2 <2"')) },
    'The versions that targets may use. Every entry that matches applies.',
  ),
  minimumReleaseAge: described(duration, 'update skips releases that are younger than this.'),
  waves: section(
    {
      name: text,
      targets: paths,
      soak: described(duration, 'How long the wave holds a version before update gives it to the next.'),
    },
    'Groups of targets, in the order of rollout.',
  ),
  holds: section(
    {
      addon: described(text, 'The name of an addon, or its upstream.'),
      version: described(v.optional(text), 'The release that update skips. Absent means that the addon stands still.'),
      reason: text,
      expires: described(date, 'The last day on which the hold applies. Absent means that it never expires.'),
    },
    'Addons and releases that update leaves alone. rollback adds an item.',
  ),
  exceptions: section(
    {
      rule: text,
      addon: described(
        v.optional(text),
        'The name of an addon, its upstream, or a glob of either. Absent means every addon.',
      ),
      path,
      object: described(
        v.optional(text),
        'For a finding of a report: Kind/name or Kind/namespace/name, or a glob of either. Absent means every object.',
      ),
      reason: text,
      expires: described(date, 'The last day on which the exception applies. Absent means that it never expires.'),
    },
    'Findings that do not fail check or a report. pin and update leave a reference that is excepted from floating.',
  ),
  cluster: described(
    v.optional(
      v.strictObject({
        kubeVersion: v.optional(v.pipe(text, v.regex(KUBE_VERSION, 'must be a version, such as 1.34'))),
        apiVersions: described(
          v.optional(
            v.array(
              v.pipe(
                text,
                v.regex(API_NAME, 'must be an API, such as cert-manager.io/v1 or cert-manager.io/v1/Issuer'),
              ),
              'must be a list',
            ),
          ),
          'APIs that the cluster serves beyond those of Kubernetes and of the CRDs in the repository.',
        ),
        apply: v.optional(v.picklist(['client-side', 'server-side'], 'must be client-side or server-side')),
      }),
      {},
    ),
    'What reports assume of the cluster. --kube-version and --server-side take precedence.',
  ),
  hydrate: section(
    {
      name: text,
      source: described(text, 'The directory to render.'),
      branch: described(text, 'The branch that the cluster syncs.'),
      stagingBranch: described(
        v.optional(text),
        'The branch that hydrate writes to. promote --branch then updates the synced branch.',
      ),
      revision: described(v.optional(text), 'The branch or tag to render. Absent means the default branch.'),
      path: described(v.optional(text), 'The directory on the branch. Absent means the name of the app.'),
    },
    'Apps for hydrate that no Application describes.',
  ),
  terraform: section(
    {
      tfvars: described(text, 'A directory or glob of tfvars files.'),
      module: described(text, 'The directory of their module.'),
    },
    'The Terraform module for tfvars files that match more than one module.',
  ),
  upstreams: section(
    {
      name: text,
      url: v.pipe(text, v.regex(/^https?:\/\/.*\{(version|tag)\}/, 'must be a URL that holds {version} or {tag}')),
      latest: described(v.optional(text), 'The floating URL of the same files.'),
      tags: described(v.optional(text), 'The git repository whose tags are the releases.'),
    },
    'URL templates for hosts whose URL layout addonpin does not recognise.',
  ),
});

export type Config = v.InferOutput<typeof configSchema> & {
  /** `hasAllApis` is set where --context has asked the cluster for its APIs. No file sets it. */
  cluster: { hasAllApis?: boolean };
};
