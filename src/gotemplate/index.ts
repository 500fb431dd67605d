// A subset of Go's text/template, with the pure functions of Sprig that deployment files commonly use.
export { invalid, TemplateError, unsupported } from './values.ts';
export { renderTemplate, type TemplateOptions } from './evaluate.ts';
export type { Functions, TemplateFunction } from './functions.ts';
export { asMap, asString, isTrue, show } from './values.ts';
