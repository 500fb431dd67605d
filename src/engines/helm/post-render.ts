import { asFailure } from '../../base/failure.ts';
import { at, listAt, textAt, type Mapping } from '../../data/access.ts';
import { BuildFailure } from '../../model/deployment.ts';
import { kustomizeBuild } from '../kustomize/run/run.ts';

const INPUT = 'helm-output.yaml';

function textFields(value: unknown, keys: string[]): Mapping {
  return Object.fromEntries(keys.map((key) => [key, textAt(value, key)]));
}

/** Only the fields that helm-controller passes on. None of them can name a file or a URL. */
function kustomizationOf(renderer: Mapping): Mapping {
  const selector = ['group', 'version', 'kind', 'name', 'namespace', 'labelSelector', 'annotationSelector'];
  return {
    resources: [INPUT],
    patches: listAt(renderer, 'patches').map((one) => ({
      patch: textAt(one, 'patch'),
      target: at(one, 'target') ? textFields(at(one, 'target'), selector) : undefined,
    })),
    images: listAt(renderer, 'images').map((one) => textFields(one, ['name', 'newName', 'newTag', 'digest'])),
  };
}

/** Runs a HelmRelease's post-renderers in order. Hooks go through them too, as is the default since Helm 4. */
export async function postRender(templates: Buffer, renderers: readonly Mapping[], release: string): Promise<Buffer> {
  let text = templates;
  for (const [index, renderer] of renderers.entries()) {
    const files = new Map([
      [INPUT, text],
      ['kustomization.yaml', Buffer.from(JSON.stringify(kustomizationOf(renderer)))],
    ]);
    // The output may hold values from a Secret in any field, so it is not cached.
    text = await kustomizeBuild({ label: release, files, dir: '.', flags: [], isRepeatable: false }).catch((error) => {
      const failure = asFailure(error);
      if (!(failure instanceof BuildFailure) || failure.lacksRenderer) throw failure;
      throw new BuildFailure(`Post-renderer ${index + 1} fails: ${failure.message}`);
    });
  }
  return text;
}
