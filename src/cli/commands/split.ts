import { Failure } from '../../base/failure.ts';

export function split(): Promise<number> {
  throw new Failure('split is not available yet.');
}
