// Kubernetes label selectors.
import { listAt, mappingAt, textAt } from '../../../data/access.ts';
import { show } from '../../../gotemplate/values.ts';

export interface Requirement {
  key: string;
  operator: string;
  values: string[];
}

export function requirementsOf(selector: unknown): Requirement[] {
  return [
    ...Object.entries(mappingAt(selector, 'matchLabels')).map(([key, value]) => ({
      key,
      operator: 'In',
      values: [show(value)],
    })),
    ...listAt(selector, 'matchExpressions').map((one) => ({
      key: textAt(one, 'key') ?? '',
      operator: textAt(one, 'operator') ?? '',
      values: listAt(one, 'values').map(show),
    })),
  ];
}

export function isMet({ key, operator, values }: Requirement, labels: Record<string, string>): boolean {
  const value = textAt(labels, key);
  if (operator === 'Exists' || operator === 'DoesNotExist') return (value !== undefined) === (operator === 'Exists');
  return (value !== undefined && values.includes(value)) === (operator === 'In');
}

/** The labels that everything which meets these requirements has. */
export function impliedLabels(requirements: readonly Requirement[]): Record<string, string> {
  return Object.fromEntries(
    requirements.flatMap(({ key, operator, values: [value, second] }) =>
      operator === 'In' && value !== undefined && second === undefined ? [[key, value]] : [],
    ),
  );
}

export function describeSelector(requirements: readonly Requirement[]): string {
  const describe = ({ key, operator, values }: Requirement): string => {
    if (operator === 'Exists' || operator === 'DoesNotExist') return operator === 'Exists' ? key : `!${key}`;
    return `${key}${operator === 'In' ? '=' : '!='}${values.join('|')}`;
  };
  return requirements.map(describe).sort().join(',');
}
