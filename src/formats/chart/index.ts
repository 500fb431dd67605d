import { defineFormat } from '../../model/format.ts';

export const chart = defineFormat({
  description: 'Chart.yaml with dependencies',
  targets: () => [],
  read: () => undefined,
  setVersion: async () => {},
});
