import type { Rule } from '../compare/comparison.ts';

export const invalidObject: Rule = () => [];
