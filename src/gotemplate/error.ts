import { Failure } from '../base/failure.ts';

/** A template that cannot be evaluated. */
export class TemplateError extends Failure {
  /** Go fails on an `invalid` template too. An `unsupported` one may work there. */
  readonly kind: 'invalid' | 'unsupported';
  /** A noun phrase for what stopped it, such as `the function exec` or `the missing key version`. */
  readonly construct: string;
  /** Where the action starts in the template. */
  offset: number | undefined;

  constructor(kind: TemplateError['kind'], construct: string, offset?: number) {
    super(
      kind === 'invalid'
        ? `The template fails on ${construct}.`
        : `The template uses ${construct}, which addonpin does not evaluate.`,
      { cause: 'unreadable' },
    );
    this.kind = kind;
    this.construct = construct;
    this.offset = offset;
  }
}

export function invalid(construct: string, offset?: number): never {
  throw new TemplateError('invalid', construct, offset);
}

export function unsupported(construct: string, offset?: number): never {
  throw new TemplateError('unsupported', construct, offset);
}
