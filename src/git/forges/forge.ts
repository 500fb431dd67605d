// What addonpin needs of a forge. It is reached through the user's own CLI, so that their login works.
import * as v from 'valibot';
import { Failure } from '../../base/failure.ts';
import { NOT_INSTALLED, run } from '../../system/process.ts';
import { parseJson } from '../../yaml/data.ts';

export interface PullRequest {
  number: number;
  /** GitHub's global id, which its GraphQL API takes. */
  nodeId?: string;
  url: string;
  state: 'open' | 'closed' | 'merged';
  base: string;
  title: string;
  body: string;
  isDraft: boolean;
}

export type Content = Pick<PullRequest, 'title' | 'body' | 'isDraft'>;

export interface Forge {
  /** The latest pull requests from this branch of the repository itself, in any state. */
  list(branch: string): Promise<PullRequest[]>;
  create(branch: string, base: string, content: Content): Promise<PullRequest>;
  update(request: PullRequest, content: Content): Promise<void>;
  /** Closes it unmerged, with a new body. */
  close(request: PullRequest, body: string): Promise<void>;
}

export interface Address {
  host: string;
  /** The repository's path on the host, such as `owner/name`. */
  path: string;
}

interface Call {
  endpoint: string;
  method?: string;
  body?: object;
}

/** The program that reaches one host. */
export interface Client {
  program: 'gh' | 'glab';
  host: string;
  env?: Record<string, string | undefined>;
  /** What to do about a request that failed with this output. */
  remedyFor(output: string): string;
}

/** Calls `gh api` or `glab api`. The body goes to stdin, so that no text in it is read as a flag or a placeholder. */
export async function callApi<Schema extends v.GenericSchema>(
  client: Client,
  { endpoint, method = 'GET', body }: Call,
  schema: Schema,
): Promise<v.InferOutput<Schema>> {
  const { program, host } = client;
  const payload = body ? ['--header', 'Content-Type: application/json', '--input', '-'] : [];
  const args = ['api', `--hostname=${host}`, '--method', method, ...payload, endpoint];
  const env = { ...client.env, NO_COLOR: '1', CLICOLOR_FORCE: undefined, GH_FORCE_TTY: undefined };
  const { status, stdout, stderr } = await run(program, args, { input: body && JSON.stringify(body), env });
  if (status === NOT_INSTALLED) {
    throw new Failure(`--pr needs ${program} for ${host}, and it is not installed.`, {
      remedy: 'Install it, or use --branches and push the branches yourself.',
    });
  }
  if (status !== 0) {
    const output = `${stderr} ${stdout.toString()}`.trim().slice(0, 600);
    throw new Failure(`${method} ${endpoint} failed on ${host}: ${output}`, { remedy: client.remedyFor(output) });
  }
  const answer = v.safeParse(schema, parseJson(stdout));
  if (!answer.success) throw new Failure(`${host} gave an unexpected answer to ${method} ${endpoint}.`);
  return answer.output;
}
