import { planRollback } from '../../workflows/changes/rollback.ts';
import { command } from './changes.ts';

export const rollback = command(planRollback);
