import { Failure, type Place } from '../base/failure.ts';

export const ACCEPTABLE = [
  'data-loss',
  'build-broken',
  'unproven',
  'downgrade',
  'vendor-modified',
  'upstream-changed',
  'split-diverged',
  'policy',
  'secret-data',
  'submodule',
] as const;
export type Acceptable = (typeof ACCEPTABLE)[number];

/** The risks that the user has accepted with `--accept`. */
export class AcceptedRisks {
  readonly #accepted: ReadonlySet<Acceptable>;

  constructor(accepted: readonly Acceptable[] = []) {
    this.#accepted = new Set(accepted);
  }

  allows(rule: Acceptable): boolean {
    return this.#accepted.has(rule);
  }

  /** Throws unless the user has accepted this rule. `otherwise` describes the safe alternative. */
  require(rule: Acceptable, message: string, { otherwise, place }: { otherwise?: string; place?: Place } = {}): void {
    if (this.allows(rule)) return;
    const remedy = `Nothing was changed. ${otherwise ? `${otherwise}, or run` : 'To go ahead, run'} again with --accept ${rule}.`;
    throw new Failure(message, { place, remedy });
  }
}
