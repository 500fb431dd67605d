const SUFFIXES = new Map([
  ...['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'].map((suffix, index) => [suffix, 1000 ** (index - 3)] as const),
  ...['Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'].map((suffix, index) => [suffix, 1024 ** (index + 1)] as const),
]);

/** The numeric value of a quantity such as `1Gi` or `500m`, or NaN if it is not a quantity. */
export function amountOf(quantity: unknown): number {
  if (typeof quantity !== 'string') return typeof quantity === 'number' ? quantity : Number.NaN;
  const [, number, suffix = ''] = /^([-+]?[\d.]+(?:[eE][-+]?\d+)?)([a-zA-Z]{0,2})$/.exec(quantity) ?? [];
  return Number((Number(number) * (SUFFIXES.get(suffix) ?? Number.NaN)).toPrecision(15));
}
