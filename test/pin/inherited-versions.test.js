import { expect } from 'vitest';
import { documents, fleetBox, helmRelease, helmRepository } from '../support/flux.js';
import { testWith } from '../support/tools.js';

testWith('kustomize', 'helm')(
  "a report names the version of the base's release, so going back to it is a downgrade",
  async () => {
    const { box, charts } = await fleetBox();
    box.write({
      'base/objects.yaml': documents(helmRepository(charts), helmRelease('buoy', '1.0.0')),
      'base/kustomization.yaml': 'resources: [objects.yaml]\n',
      'dev/kustomization.yaml': 'resources: [../base]\n',
    });
    const { targets } = await box.json('pin --version 1.1.0 dev');
    expect(targets[0].versions).toMatchObject([{ addon: 'buoy', from: '1.0.0', to: '1.1.0' }]);
    await box.refuses('unpin dev', /--accept downgrade/);
  },
);
