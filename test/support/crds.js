// A made-up CRD, and objects of its kind.
import { object } from './flux.js';

export const version = (name, fields = {}, spec = { properties: { depth: { type: 'integer' } } }) => ({
  name,
  served: true,
  storage: false,
  schema: { openAPIV3Schema: { type: 'object', properties: { spec: { type: 'object', ...spec } } } },
  ...fields,
});

export const STORED = { storage: true };

export const tideCrd = (...versions) =>
  object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'tides.sea.example', {
    spec: { group: 'sea.example', scope: 'Namespaced', names: { kind: 'Tide', plural: 'tides' }, versions },
  });

export const tide = (name, apiVersion = 'v1', spec = { depth: 3 }) =>
  object(`sea.example/${apiVersion}`, 'Tide', name, { spec });
