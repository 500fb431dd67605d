import type { Expression } from '../../hcl/syntax.ts';

type Entry = [key: Expression, value: Expression];

function nameOf([key]: Entry): unknown {
  return key.kind === 'literal' ? key.value : undefined;
}

function withDefaults(value: Expression, type: Expression | undefined): Expression {
  if (type?.kind !== 'call') return value;
  const [inner] = type.args;
  if (type.name === 'optional') return withDefaults(value, inner);
  if (value.kind === 'tuple' && type.name !== 'tuple') {
    return { ...value, items: value.items.map((item) => withDefaults(item, inner)) };
  }
  if (value.kind !== 'object') return value;
  const fields = type.name === 'object' && inner?.kind === 'object' ? inner.entries : [];
  const defaults = fields.flatMap(([key, field]): Entry[] =>
    field.kind === 'call' && field.name === 'optional' ? [[key, field.args[1] ?? field]] : [],
  );
  const typeOf = (entry: Entry) =>
    type.name === 'map' ? inner : fields.find((field) => nameOf(field) === nameOf(entry))?.[1];
  return {
    ...value,
    entries: [...defaults, ...value.entries].map((entry) => [entry[0], withDefaults(entry[1], typeOf(entry))]),
  };
}

/** A variable's value with the defaults that `optional(string, "1.0.0")` gives at any depth of its type. */
export function withOptionals(value: Expression | undefined, type: Expression | undefined): Expression | undefined {
  return value && withDefaults(value, type);
}
