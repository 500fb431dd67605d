import { planUpdate } from '../../workflows/changes/update.ts';
import { commandPastFailures } from './changes.ts';

export const update = commandPastFailures(planUpdate);
