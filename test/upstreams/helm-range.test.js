import { expect, test } from 'vitest';
import { selectLayer, selectTag } from '../../src/sources/oci/artifact.ts';
import { isHelmRange, satisfiesHelmRange } from '../../src/versions/helm-range.ts';
import { selectPublished } from '../../src/versions/select.ts';

test.each([
  ['1.1.0-rc.1', '>=1.0.0-alpha', true],
  ['1.1.0-rc.1', '>=1.0.0', false],
  ['1.1.0-rc.1', '>=2.0.0-0 || >=1.0.0', false],
  ['1.1.0-rc.1', '*-0', true],
  ['1.1.0-rc.1', '1.x-0', true],
  ['1.2.3', '=>1.2, =<1.2', true],
  ['1.3.9', '1.1 - 1.3', true],
  ['1.2.3', '>=1 !=1.2.x', false],
  ['v1.30.2-eks-1', '>= 1.21.0-0', true],
  ['v1.30.2+k3s1', '>= 1.21.0', true],
  ['1.2.3.4', '*', false],
])('%s within %s: %s', (version, range, expected) => {
  expect(satisfiesHelmRange(version, range)).toBe(expected);
});

test.each(['', 'main', '1.2.3.4', '>=1 ||', '>=1,', '==1', '>=1<2', '1.0.0-01'])('"%s" is not a range', (text) => {
  expect(isHelmRange(text)).toBe(false);
});

test.each([
  ['helm', '>=1.0.0-0', ['1.0.0-rc10', '1.0.0-rc9'], '1.0.0-rc9'],
  ['helm', '1.0.0', ['v1.0.0'], 'v1.0.0'],
  ['helm', '1.0.0+b', ['1.0.0+a', 'v1.0.0+b'], 'v1.0.0+b'],
  ['helm', '1.0.0+c', ['1.0.0+a', '1.0.0+b'], undefined],
  ['helm', '1.x', ['1.0.0', '1.1'], '1.1'],
  ['flux', '1.x', ['1.0.0', '1.1'], '1.0.0'],
])('from an index, %s takes for %s among %j the version %s', (resolver, wanted, versions, expected) => {
  expect(selectPublished(versions, wanted, resolver)).toBe(expected);
});

const CHART_LAYER = 'application/vnd.cncf.helm.chart.content.v1.tar+gzip';

test.each([
  [{ resolver: 'helm', isChart: true, version: '1.x' }, '1.1.0+b7'],
  [{ resolver: 'helm', isChart: true, version: '1.0' }, '1.0'],
  [{ resolver: 'helm', isChart: true, version: 'latest' }, undefined],
  [{ resolver: 'helm', isChart: true, devel: true }, '2.0.0-rc.1'],
  [{ resolver: 'flux', isChart: true, version: '1.0' }, '1.0.0'],
  [{ resolver: 'flux', isChart: true, version: '1.x' }, '1.1.0+b7'],
  [{ resolver: 'argocd', isChart: true, version: '1.x' }, 'v1.2.0'],
  [{ resolver: 'argocd', version: 'latest' }, 'latest'],
  [{ resolver: 'flux', field: 'tag', version: '1.x' }, '1.x'],
  [{ resolver: 'flux', field: 'range', version: '1.2.0' }, 'v1.2.0'],
  [{ resolver: 'flux', field: 'range', version: '<1.2' }, '1.0.0'],
  [{ resolver: 'flux', field: 'range', version: '<1.2', layerType: CHART_LAYER }, '1.1.0+b7'],
])('from a registry, %j takes %s', async (artifact, expected) => {
  expect(await selectTag(artifact, async () => ['1.0.0', '1.1.0+b7', 'v1.2.0', '2.0.0-rc.1', 'latest'])).toBe(expected);
});

test.each([
  [{ isChart: true }, 'chart'],
  [{ resolver: 'argocd' }, 'chart'],
  [{ resolver: 'flux' }, 'docs'],
  [{ resolver: 'flux', layerType: CHART_LAYER }, 'chart'],
  [{ resolver: 'flux', layerType: 'absent' }, undefined],
])('%j takes the layer %s', (artifact, expected) => {
  const layers = [
    { mediaType: 'docs', digest: 'docs' },
    { mediaType: CHART_LAYER, digest: 'chart' },
  ];
  expect(selectLayer(artifact, { layers })).toBe(expected);
});
