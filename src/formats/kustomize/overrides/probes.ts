// Kustomize is silent about an override that matches nothing. So each one gets a twin that leaves a mark
// on whatever it matches, and kustomize itself shows which marks arrive.
import { attempt, Failure, type Place } from '../../../base/failure.ts';
import { rewriteFields } from '../../../engines/kustomize/build/overrides.ts';
import { isInline } from '../../../engines/kustomize/read/fields.ts';
import { keyOf, listOf, textOf, valueOf } from '../../../engines/kustomize/read/file.ts';
import type { Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { containersOf } from '../../../kube/pods.ts';
import type { View } from '../../../project/project.ts';
import { basename, dirname, join } from '../../../tree/paths.ts';
import { at, dumpYaml, isMapping, listAt, mappingAt, textAt, type KeyPath, type Mapping } from '../../../yaml/data.ts';
import { lazyPlace } from '../../../yaml/source.ts';
import { parseTyped } from '../../../yaml/typed.ts';

export interface Probe {
  /** The same for one override before and after, wherever a split has put it. */
  identity: string;
  what: string;
  place: Place;
  mark: string;
}

/** A container that a strategic merge patch or a replacement names. */
export interface PatchedContainer {
  name: string;
  /** Of the object, where the patch has no target. */
  workload: string | undefined;
  /** Completes "so this …", for when the container is gone. */
  effect: string;
  place: Place;
}

function describeSelector(selector: unknown): string {
  const parts = ['kind', 'name', 'labelSelector', 'annotationSelector'].flatMap((key) => textOf(selector, key) ?? []);
  return parts.join(' ') || 'its target';
}

function setsAnnotations(operation: unknown): boolean {
  return at(operation, 'path') === '/metadata/annotations' && at(operation, 'op') !== 'test';
}

/** An operation on all annotations would take the marks along. The last one keeps a patch from being empty. */
function keyByKey(operation: unknown): unknown[] {
  if (!setsAnnotations(operation)) return [operation];
  return [...Object.entries(mappingAt(operation, 'value')), ['addonpin', 'x']].map(([key = '', value]) => ({
    op: 'add',
    path: `/metadata/annotations/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`,
    value,
  }));
}

export class Prober {
  readonly probes: Probe[] = [];
  readonly containers: PatchedContainer[] = [];
  readonly #view: View;
  readonly #files: Map<string, Buffer>;

  /** `files` is an assembly, which is changed in place. */
  constructor(view: View, files: Map<string, Buffer>) {
    this.#view = view;
    this.#files = files;
  }

  #add(what: string, identity: unknown, file: string, path: KeyPath): string {
    const mark = `addonpin-probe-${this.probes.length}-`;
    this.probes.push({ what, identity: JSON.stringify(identity), place: lazyPlace(this.#view.tree, file, path), mark });
    return `${mark}x`;
  }

  #markingPatch(target: unknown, identity: unknown, file: string, path: KeyPath): string {
    const mark = this.#add(`The patch for ${describeSelector(target)}`, identity, file, path);
    // Kustomize has put annotations of its own on whatever it patches, so their mapping is there.
    return JSON.stringify([{ op: 'add', path: `/metadata/annotations/${mark}`, value: 'x' }]);
  }

  #documents(text: string | Buffer | undefined, file: string): unknown[] {
    const documents = attempt(() => parseTyped(text?.toString() ?? '', file));
    return documents instanceof Failure ? [] : documents;
  }

  /** Without its image, a container that the patch adds can be told from one that it changes. */
  #withoutImages(documents: readonly unknown[], place: Place, isTargeted: boolean): void {
    for (const document of documents) {
      for (const container of containersOf(document).filter(({ $patch }) => !$patch || $patch === 'delete')) {
        this.containers.push({
          name: textAt(container, 'name') ?? '',
          workload: isTargeted ? undefined : textAt(document, 'metadata', 'name'),
          effect: container.$patch ? 'patch no longer deletes it' : 'patch adds a half-made one',
          place,
        });
        delete container.image;
        delete container.$patch;
      }
    }
  }

  /** The patch's text with no images and sparing the marks, read from the assembly where it stands in a file. */
  #patchText(
    here: string,
    kustomization: Kustomization,
    inline: string | undefined,
    file: string | undefined,
    path: KeyPath,
    isTargeted: boolean,
  ): string {
    const text = inline ?? this.#files.get(join(here, file ?? ''))?.toString() ?? '';
    const documents = this.#documents(text, kustomization.file).filter(Boolean);
    const [first] = documents;
    if (Array.isArray(first)) return first.some(setsAnnotations) ? JSON.stringify(first.flatMap(keyByKey)) : text;
    const { length } = this.containers;
    this.#withoutImages(documents, lazyPlace(this.#view.tree, kustomization.file, path), isTargeted);
    return this.containers.length > length ? documents.map((document) => dumpYaml(document)).join('---\n') : text;
  }

  #patches(here: string, kustomization: Kustomization, key: string, items: unknown[]): unknown[] {
    return items.flatMap((item, index) => {
      const path = [0, key, index];
      if (typeof item === 'string') {
        return [this.#patchText(here, kustomization, isInline(item) ? item : undefined, item, path, false) || item];
      }
      const target = valueOf(item, 'target');
      const patch = this.#patchText(
        here,
        kustomization,
        textOf(item, 'patch'),
        textOf(item, 'path'),
        path,
        Boolean(target),
      );
      const own = patch ? { patch, target, options: valueOf(item, 'options') } : item;
      if (!target) return [own];
      const marking = {
        target,
        patch: this.#markingPatch(target, [target, textOf(item, 'patch')], kustomization.file, path),
      };
      // What a patch deletes would take its mark along.
      return at(this.#documents(patch, kustomization.file), 0, '$patch') === 'delete' ? [marking] : [marking, own];
    });
  }

  #images(kustomization: Kustomization, key: string, items: unknown[]): unknown[] {
    return items.map((item, index) => {
      const name = textOf(item, 'name');
      return {
        name,
        newName: textOf(item, 'newName'),
        tagSuffix: this.#add(`The image override for ${name}`, ['image', name], kustomization.file, [0, key, index]),
      };
    });
  }

  #replacements(here: string, kustomization: Kustomization, key: string, items: unknown[]): unknown[] {
    return items.flatMap((item, index) => {
      const name = textOf(item, 'path');
      const inFile = name === undefined ? undefined : this.#documents(this.#files.get(join(here, name)), name)[0];
      const local = name && this.#view.tree.locate(join(kustomization.dir, name))?.path;
      const twins = (name === undefined ? [item] : [inFile].flat()).flatMap((replacement, position) =>
        listOf(replacement, 'targets').map((target, number) => {
          const inner = [keyOf(replacement, 'targets') ?? '', number];
          const path = !local
            ? [0, key, index, ...inner]
            : Array.isArray(inFile)
              ? [0, position, ...inner]
              : [0, ...inner];
          const select = valueOf(target, 'select');
          const mark = this.#add(
            `The replacement into ${describeSelector(select)}`,
            target,
            local || kustomization.file,
            path,
          );
          const place = lazyPlace(this.#view.tree, local || kustomization.file, path);
          for (const [, container = ''] of JSON.stringify(target).matchAll(/ontainers\.\[name=([^\]]+)\]/g)) {
            const effect = 'replacement adds a half-made one';
            this.containers.push({ name: container, workload: textOf(select, 'name'), effect, place });
          }
          const { fieldPath: _field, options: _options, ...source } = mappingAt(valueOf(replacement, 'source'));
          const targets = [
            {
              select,
              reject: valueOf(target, 'reject'),
              fieldPaths: [`metadata.annotations.${mark}`],
              options: { create: true },
            },
          ];
          return Object.keys(source).length > 0
            ? { source: { ...source, fieldPath: 'metadata.name' }, targets }
            : { sourceValue: 'x', targets };
        }),
      );
      return [...twins, item];
    });
  }

  #transformer(target: unknown, identity: unknown, file: string, path: KeyPath): string {
    const patch = this.#markingPatch(target, identity, file, path);
    return dumpYaml({
      apiVersion: 'builtin',
      kind: 'PatchTransformer',
      metadata: { name: `probe-${this.probes.length}` },
      target,
      patch,
    });
  }

  /** These run after names have changed and take JSON patches only, so their twins are transformers. */
  #lateTwins(kustomization: Kustomization, data: Mapping): string[] {
    const key = keyOf(data, 'patchesJson6902') ?? '';
    const ofField = listAt(data, key).map((item, index) =>
      this.#transformer(valueOf(item, 'target'), valueOf(item, 'target'), kustomization.file, [0, key, index]),
    );
    const configs = kustomization.entries.flatMap(({ step, local, accepts }) =>
      step.field === 'transformers' && accepts === 'either' && local?.type === 'file' ? [local.path] : [],
    );
    const ofConfigs = configs.flatMap((file) =>
      this.#documents(this.#view.tree.read(file), file).flatMap((config, index) => {
        const target = textOf(config, 'kind')?.startsWith('Patch') && valueOf(config, 'target');
        return isMapping(target) ? [this.#transformer(target, [target, basename(file)], file, [index])] : [];
      }),
    );
    return [...ofField, ...ofConfigs];
  }

  /** `file` is the layer's kustomization in the assembly. */
  instrument(kustomization: Kustomization, file: string): void {
    const here = dirname(file);
    const text = rewriteFields({ ...kustomization, text: this.#files.get(file)?.toString() ?? '' }, (data, set) => {
      const replace = (field: string, make: (key: string, items: unknown[]) => unknown[]): void => {
        const key = keyOf(data, field);
        if (key) set(key, make(key, listAt(data, key)));
      };
      for (const field of ['patches', 'patchesStrategicMerge']) {
        replace(field, (key, items) => this.#patches(here, kustomization, key, items));
      }
      const twins = this.#lateTwins(kustomization, data);
      replace('patchesJson6902', (key, items) =>
        items.map((item, index) => ({
          target: valueOf(item, 'target'),
          patch: this.#patchText(
            here,
            kustomization,
            textOf(item, 'patch'),
            textOf(item, 'path'),
            [0, key, index],
            true,
          ),
        })),
      );
      for (const field of ['images', 'imageTags'])
        replace(field, (key, items) => this.#images(kustomization, key, items));
      replace('replacements', (key, items) => this.#replacements(here, kustomization, key, items));
      if (twins.length > 0) set('transformers', [...twins, ...listOf(data, 'transformers')]);
    });
    this.#files.set(file, Buffer.from(text));
  }
}
