const SUFFIXES: Record<string, number> = {
  n: 1e-9,
  u: 1e-6,
  m: 1e-3,
  '': 1,
  k: 1e3,
  M: 1e6,
  G: 1e9,
  T: 1e12,
  P: 1e15,
  E: 1e18,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
  Ti: 2 ** 40,
  Pi: 2 ** 50,
  Ei: 2 ** 60,
};

/** The amount that a quantity such as `1Gi` or `500m` stands for; NaN if it is none. */
export function amountOf(quantity: unknown): number {
  if (typeof quantity !== 'string') return typeof quantity === 'number' ? quantity : Number.NaN;
  const [, number, suffix = ''] = /^([-+]?[\d.]+(?:[eE][-+]?\d+)?)([a-zA-Z]{0,2})$/.exec(quantity) ?? [];
  return Number((Number(number) * (SUFFIXES[suffix] ?? Number.NaN)).toPrecision(15));
}
