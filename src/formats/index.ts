import type { Format } from '../model/format.ts';
import { argocd } from './argocd/index.ts';
import { chart } from './chart/index.ts';
import { helmfile } from './helmfile/index.ts';
import { flux } from './flux/index.ts';
import { kustomize } from './kustomize/index.ts';
import { resources } from './resources/index.ts';
import { terraform } from './terraform/index.ts';

export const FORMATS: readonly Format[] = [
  kustomize,
  resources([argocd, flux]),
  argocd,
  flux,
  terraform,
  chart,
  helmfile,
];
