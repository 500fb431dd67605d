import { planUpdate } from '../../workflows/changes/update.ts';
import { command } from './changes.ts';

export const update = command(planUpdate);
