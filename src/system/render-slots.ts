import os from 'node:os';
import pLimit from 'p-limit';

/** Limits concurrent renders to one per CPU core. */
export const renderSlot = pLimit(os.availableParallelism());
