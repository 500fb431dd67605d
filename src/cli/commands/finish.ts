import { planFinish } from '../../workflows/changes/finish.ts';
import { command } from './changes.ts';

export const finish = command(planFinish);
