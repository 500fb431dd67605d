import { planSplit } from '../../workflows/changes/split.ts';
import { command } from './changes.ts';

export const split = command(planSplit);
