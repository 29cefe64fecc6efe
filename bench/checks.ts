/** A figure beside its bound. */
export interface Check {
  readonly figure: string;
  readonly value: number;
  readonly bound: number;
  readonly kind: 'most' | 'least';
}

export const atMost = (figure: string, value: number, bound: number): Check => ({
  figure,
  value,
  bound,
  kind: 'most',
});

export const atLeast = (figure: string, value: number, bound: number): Check => ({
  figure,
  value,
  bound,
  kind: 'least',
});

const margin = ({ value, bound, kind }: Check): number =>
  kind === 'most' ? bound - value : value - bound;

export const holds = (check: Check): boolean => margin(check) >= 0;

/** Of several runs' checks of one figure. */
export const worst = (checks: readonly Check[]): Check =>
  checks.find((check) => Number.isNaN(check.value)) ??
  checks.reduce((a, b) => (margin(b) < margin(a) ? b : a));

const shown = (value: number): number =>
  value < 100 ? Number(value.toPrecision(3)) : Math.round(value);

export function describeCheck(check: Check): string {
  const [held, missed] = check.kind === 'most' ? ['<=', '>'] : ['>=', '<'];
  return `${check.figure} ${shown(check.value)} ${holds(check) ? held : missed} ${shown(check.bound)}`;
}
