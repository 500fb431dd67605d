import { defineFormat } from '../../model/format.ts';

export const helmfile = defineFormat({
  description: 'helmfile',
  targets: () => [],
  read: () => undefined,
  setVersion: async () => {},
});
