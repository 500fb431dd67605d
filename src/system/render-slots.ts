import os from 'node:os';
import pLimit from 'p-limit';

/** One renderer runs for each core. */
export const renderSlot = pLimit(os.availableParallelism());
