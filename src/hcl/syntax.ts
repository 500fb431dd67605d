/** Offsets into the text of a file. */
export interface Span {
  file: string;
  start: number;
  end: number;
}

/** Only the position, without the other fields of an expression or a block. */
export function spanOf({ file, start, end }: Span): Span {
  return { file, start, end };
}

export type TemplatePart =
  | string
  | { kind: 'value'; value: Expression; column: number | undefined }
  | { kind: 'if'; condition: Expression; body: TemplatePart[]; otherwise: TemplatePart[] }
  | { kind: 'for'; names: string[]; collection: Expression; body: TemplatePart[] };

export type Expression = Span &
  (
    | { kind: 'literal'; value: string | number | boolean | null }
    | { kind: 'template'; parts: TemplatePart[] }
    | { kind: 'name'; name: string }
    | { kind: 'member'; object: Expression; key: Expression }
    /** A spread, a grouping `for` and an indexed splat are calls too, under names that no function has. */
    | { kind: 'call'; name: string; args: Expression[] }
    | { kind: 'tuple'; items: Expression[] }
    | { kind: 'object'; entries: [key: Expression, value: Expression][] }
    /** The operator `?` is the conditional expression. */
    | { kind: 'operation'; operator: string; operands: Expression[] }
    /** A `for` expression, which gives an object if it has a `key`, and otherwise a tuple. */
    | {
        kind: 'for';
        names: string[];
        collection: Expression;
        key: Expression | undefined;
        value: Expression;
        condition: Expression | undefined;
      }
    /** Syntax that addonpin does not know. */
    | { kind: 'opaque' }
  );

export interface Attribute extends Span {
  value: Expression;
}

export interface Body extends Span {
  attributes: Map<string, Attribute>;
  blocks: Block[];
}

export interface Block extends Body {
  type: string;
  labels: string[];
  /** For a resource, the first two parts of each reference in it, such as `helm_release.argocd`. */
  mentions: string[];
}

/** The loop variable of the `for` that a splat is rewritten to. It is no valid HCL name, so it cannot clash. */
export const SPLAT_ITEM = '*';
