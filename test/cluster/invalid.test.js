import { expect, test } from 'vitest';
import { CASES, frondCrd, labelledInvalid } from '../support/invalid-cases.js';
import { sandbox } from '../support/sandbox.js';
import { startApiServer } from './api-server.js';

// Helm's three-way mode creates an object with no strict field validation, as `kubectl create --validate=false` does.
const COMMANDS = { client: 'apply', server: 'apply --server-side', helm: 'create --validate=false' };

test(`the server refuses those of ${CASES.length} objects that are labelled invalid, and no others`, async () => {
  const kubectl = await startApiServer(await sandbox());
  await kubectl('apply -f -', JSON.stringify(frondCrd()));
  await kubectl('wait --for=condition=Established crd --all');
  const stream = CASES.map(({ body }) => `---\n${JSON.stringify(body)}\n`).join('');
  for (const [mode, command] of Object.entries(COMMANDS)) {
    const { stdout } = await kubectl(`${command} --dry-run=server --output=name -f -`, stream);
    const accepted = stdout.split('\n').map((line) => line.split('/')[1]);
    const refused = CASES.filter(({ body }) => !accepted.includes(body.metadata.name)).map(({ title }) => title);
    expect(refused, mode).toEqual(labelledInvalid(mode));
  }
});
