// The upstreams of fixtures/released-0.1.0. Its lock holds their URLs and commit ids, so both are the same in every run.
import { execFileSync } from 'node:child_process';
import { git, GIT_ENV, writeFiles } from '../../fixtures/forge.mjs';
import { release, VERSIONS } from './addons.js';

export const HOST = 'http://forge.example';

const DATE = '2025-01-01T00:00:00Z';

/** Publishes the addons, and returns the variables under which the forge answers for HOST, as its proxy. */
export function publishReleasedUpstreams(forge) {
  const env = { PATH: process.env.PATH, ...GIT_ENV, GIT_AUTHOR_DATE: DATE, GIT_COMMITTER_DATE: DATE };
  for (const name of ['buoy', 'kelp']) {
    const cwd = forge.publish(`harbour/${name}`, {});
    for (const version of VERSIONS) {
      writeFiles(cwd, release(name, version));
      git(cwd, 'add', '--all');
      execFileSync('git', ['commit', '--quiet', '--message', version], { cwd, env });
      git(cwd, 'tag', version);
    }
  }
  return { http_proxy: forge.url };
}
