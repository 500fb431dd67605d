// Kustomize says nothing about an override that matches nothing. So each override gets a probe: a second override with
// the same target that writes a unique mark. A mark that is missing from the build shows a dead override.
import { uniqueBy } from '../../../base/collections.ts';
import { attemptList, type Place } from '../../../base/failure.ts';
import { at, isMapping, mappingAt, textAt, type KeyPath } from '../../../data/access.ts';
import { formatPointer } from '../../../data/patch.ts';
import { rewriteFields } from '../../../engines/kustomize/build/overrides.ts';
import { build, renderKustomization, stage } from '../../../engines/kustomize/build/render.ts';
import { isInline } from '../../../engines/kustomize/read/fields.ts';
import { keyOf, listOf, textOf, valueOf } from '../../../engines/kustomize/read/file.ts';
import { graphOf } from '../../../engines/kustomize/read/graph.ts';
import type { Kustomization } from '../../../engines/kustomize/read/kustomization.ts';
import { placeOf, type Finding } from '../../../kube/finding.ts';
import { describeObject, identify, objectKey } from '../../../kube/identity.ts';
import { parseManifests } from '../../../kube/parse.ts';
import { containersOf } from '../../../kube/pods.ts';
import { BuildFailure } from '../../../model/deployment.ts';
import type { States } from '../../../model/format.ts';
import type { Fetcher } from '../../../project/fetcher.ts';
import type { View } from '../../../project/project.ts';
import { basename, dirname, join } from '../../../tree/paths.ts';
import { dumpYaml } from '../../../yaml/data.ts';
import { lazyPlace } from '../../../yaml/source.ts';
import { parseTyped } from '../../../yaml/typed.ts';

export interface Probe {
  /** Identifies the override before and after a change, even if a split has moved it. */
  identity: string;
  what: string;
  place: Place;
  mark: string;
}

/** A container that a strategic merge patch or a replacement names. */
export interface PatchedContainer {
  name: string;
  /** The name of the patched object, if the patch has no target. */
  workload: string | undefined;
  /** What happens if the container is gone, worded to follow "so this". */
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

/** Splits a JSON patch of all annotations, which would erase the marks. A dummy key keeps the patch non-empty. */
function keyByKey(operation: unknown): unknown[] {
  if (!setsAnnotations(operation)) return [operation];
  return [...Object.entries(mappingAt(operation, 'value')), ['addonpin', 'x']].map(([key = '', value]) => ({
    op: 'add',
    path: formatPointer(['metadata', 'annotations', key]),
    value,
  }));
}

/** The names of the containers that the field paths of a replacement target select. */
function selectedContainers(target: unknown): string[] {
  const fieldPaths = listOf(target, 'fieldPaths').filter((path) => typeof path === 'string');
  return fieldPaths.flatMap((path) => /[cC]ontainers\.\[name=([^\]]+)\]/.exec(path)?.[1] ?? []);
}

/** A list field of a kustomization that is being probed. */
interface ListField {
  owner: Kustomization;
  /** The owner's directory in the assembly. */
  dir: string;
  items: unknown[];
  placeOf(...path: KeyPath): Place;
}

class Prober {
  readonly probes: Probe[] = [];
  readonly containers: PatchedContainer[] = [];
  readonly #view: View;
  readonly #files: Map<string, Buffer>;

  /** `files` is an assembly, which is changed in place. */
  constructor(view: View, files: Map<string, Buffer>) {
    this.#view = view;
    this.#files = files;
  }

  #add(what: string, identity: unknown, place: Place): string {
    const mark = `addonpin-probe-${this.probes.length}-`;
    this.probes.push({ what, identity: JSON.stringify(identity), place, mark });
    return `${mark}x`;
  }

  #markingPatch(target: unknown, identity: unknown, place: Place): string {
    const mark = this.#add(`The patch for ${describeSelector(target)}`, identity, place);
    // Kustomize adds its own annotations to whatever it patches, so the parent path exists.
    return JSON.stringify([{ op: 'add', path: `/metadata/annotations/${mark}`, value: 'x' }]);
  }

  #documents(text: string | Buffer | undefined, file: string): unknown[] {
    return attemptList(() => parseTyped(text?.toString() ?? '', file));
  }

  /** Records the containers and strips their images, so that one that the patch adds has no image in the build. */
  #stripImages(documents: readonly unknown[], place: Place, isTargeted: boolean): void {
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

  /** The text of a patch, rewritten so that it sets no image and erases no mark. */
  #patchText({ owner, dir }: ListField, item: unknown, place: Place, isTargeted: boolean): string {
    const inline = typeof item === 'string' && isInline(item) ? item : textOf(item, 'patch');
    const file = typeof item === 'string' ? item : textOf(item, 'path');
    const text = inline ?? this.#files.get(join(dir, file ?? ''))?.toString() ?? '';
    const documents = this.#documents(text, owner.file).filter(Boolean);
    const [first] = documents;
    if (Array.isArray(first)) return first.some(setsAnnotations) ? JSON.stringify(first.flatMap(keyByKey)) : text;
    const { length } = this.containers;
    this.#stripImages(documents, place, isTargeted);
    return this.containers.length > length ? documents.map((document) => dumpYaml(document)).join('---\n') : text;
  }

  #patches(field: ListField): unknown[] {
    return field.items.flatMap((item, index) => {
      const [place, target] = [field.placeOf(index), valueOf(item, 'target')];
      const patch = this.#patchText(field, item, place, Boolean(target));
      if (typeof item === 'string') return [patch || item];
      const own = patch ? { patch, target, options: valueOf(item, 'options') } : item;
      if (!target) return [own];
      const probe = { target, patch: this.#markingPatch(target, [target, textOf(item, 'patch')], place) };
      // A patch that deletes the object would delete the mark too, so only its probe runs.
      return at(this.#documents(patch, field.owner.file), 0, '$patch') === 'delete' ? [probe] : [probe, own];
    });
  }

  #images(field: ListField): unknown[] {
    return field.items.map((item, index) => {
      const name = textOf(item, 'name');
      const tagSuffix = this.#add(`The image override for ${name}`, ['image', name], field.placeOf(index));
      return { name, newName: textOf(item, 'newName'), tagSuffix };
    });
  }

  #replacementProbe(replacement: unknown, target: unknown, place: Place): unknown {
    const select = valueOf(target, 'select');
    const mark = this.#add(`The replacement into ${describeSelector(select)}`, target, place);
    const effect = 'replacement adds a half-made one';
    for (const name of selectedContainers(target)) {
      this.containers.push({ name, workload: textOf(select, 'name'), effect, place });
    }
    const { fieldPath: _field, options: _options, ...source } = mappingAt(valueOf(replacement, 'source'));
    const fieldPaths = [`metadata.annotations.${mark}`];
    const targets = [{ select, reject: valueOf(target, 'reject'), fieldPaths, options: { create: true } }];
    if (Object.keys(source).length === 0) return { sourceValue: 'x', targets };
    return { source: { ...source, fieldPath: 'metadata.name' }, targets };
  }

  #replacements(field: ListField): unknown[] {
    const { tree } = this.#view;
    return field.items.flatMap((item, index) => {
      const name = textOf(item, 'path');
      const content = name === undefined ? item : this.#documents(this.#files.get(join(field.dir, name)), name)[0];
      const file = name && tree.locate(join(field.owner.dir, name))?.path;
      const probes = [content].flat().flatMap((replacement, position) =>
        listOf(replacement, 'targets').map((target, number) => {
          const inner = [keyOf(replacement, 'targets') ?? '', number];
          const inFile = Array.isArray(content) ? [0, position, ...inner] : [0, ...inner];
          const place = file ? lazyPlace(tree, file, inFile) : field.placeOf(index, ...inner);
          return this.#replacementProbe(replacement, target, place);
        }),
      );
      return [...probes, item];
    });
  }

  #transformer(target: unknown, identity: unknown, place: Place): string {
    const patch = this.#markingPatch(target, identity, place);
    const metadata = { name: `probe-${this.probes.length}` };
    return dumpYaml({ apiVersion: 'builtin', kind: 'PatchTransformer', metadata, target, patch });
  }

  /** `patchesJson6902` and `transformers` run after objects are renamed, so their probes are transformers too. */
  #lateProbes(jsonPatches: ListField): string[] {
    const { tree } = this.#view;
    const targets = jsonPatches.items.map((item) => valueOf(item, 'target'));
    const ofField = targets.map((target, index) => this.#transformer(target, target, jsonPatches.placeOf(index)));
    const configs = jsonPatches.owner.entries.flatMap(({ step, local, accepts }) =>
      step.field === 'transformers' && accepts === 'either' && local?.type === 'file' ? [local.path] : [],
    );
    const ofConfigs = configs.flatMap((file) =>
      this.#documents(tree.read(file), file).flatMap((config, index) => {
        const target = textOf(config, 'kind')?.startsWith('Patch') && valueOf(config, 'target');
        if (!isMapping(target)) return [];
        return [this.#transformer(target, [target, basename(file)], lazyPlace(tree, file, [index]))];
      }),
    );
    return [...ofField, ...ofConfigs];
  }

  /** Adds probes to `file`, which is the assembly's copy of `owner`. */
  instrument(owner: Kustomization, file: string): void {
    const text = rewriteFields({ ...owner, text: this.#files.get(file)?.toString() ?? '' }, (data, set) => {
      const read = (name: string): ListField => ({
        owner,
        dir: dirname(file),
        items: listOf(data, name),
        placeOf: (...path) => lazyPlace(this.#view.tree, owner.file, [0, keyOf(data, name) ?? name, ...path]),
      });
      const replace = (name: string, make: (field: ListField) => unknown[]) =>
        keyOf(data, name) && set(name, make(read(name)));
      for (const name of ['patches', 'patchesStrategicMerge']) replace(name, (field) => this.#patches(field));
      const late = this.#lateProbes(read('patchesJson6902'));
      replace('patchesJson6902', (field) =>
        field.items.map((item, index) => ({
          target: valueOf(item, 'target'),
          patch: this.#patchText(field, item, field.placeOf(index), true),
        })),
      );
      for (const name of ['images', 'imageTags']) replace(name, (field) => this.#images(field));
      replace('replacements', (field) => this.#replacements(field));
      if (late.length > 0) set('transformers', [...late, ...listOf(data, 'transformers')]);
    });
    this.#files.set(file, Buffer.from(text));
  }
}

const OVERRIDES = /^(patches|image|replacements|transformers)/;

function withOverrides(view: View, target: string): Kustomization[] {
  const { kustomizations } = graphOf(view).closure(target);
  return kustomizations.filter(({ steps }) => steps.some(({ field }) => OVERRIDES.test(field)));
}

async function probe(view: View, target: string, fetcher: Fetcher) {
  const staged = await stage(view, target, (remote) => fetcher.built(remote, view.lock));
  const own = new Set(withOverrides(view, target));
  const prober = new Prober(view, staged.assembly.files);
  for (const [dir, kustomization] of staged.assembly.kustomizations) {
    if (own.has(kustomization)) prober.instrument(kustomization, join(dir, basename(kustomization.file)));
  }
  const built = prober.probes.length + prober.containers.length > 0 ? await build(target, staged) : undefined;
  const text = built?.brief ?? built?.text ?? Buffer.alloc(0);
  const containers = (prober.containers.length > 0 ? parseManifests(text, target) : []).flatMap((body) => {
    const { id } = identify(body);
    return containersOf(body).map(({ name, image }) => ({
      id,
      name,
      isWhole: Boolean(image),
      key: `${objectKey(id)} ${String(name)}`,
    }));
  });
  return {
    dead: prober.probes.filter(({ mark }) => !text.includes(mark)),
    alive: prober.probes.filter(({ mark }) => text.includes(mark)),
    patched: prober.containers,
    containers,
  };
}

async function compareProbes({ before, after, fetcher }: States, target: string, earlier: string): Promise<Finding[]> {
  const next = await probe(after, target, fetcher);
  const halfMade = next.containers.filter(({ isWhole }) => !isWhole);
  if (next.dead.length + halfMade.length === 0) return [];
  const old = await probe(before, earlier, fetcher);

  const countIn = (probes: typeof old.dead, identity: string): number =>
    probes.filter((probe) => probe.identity === identity).length;
  const died = next.dead.filter(({ identity }) => countIn(old.alive, identity) > countIn(next.alive, identity));
  const remedy = 'Point it at what upstream has now, or remove it.';
  const orphans = halfMade
    .filter(({ key }) => old.containers.some((was) => was.key === key && was.isWhole))
    .flatMap(({ id, name }) =>
      next.patched
        .filter((patch) => patch.name === name && id.name.includes(patch.workload ?? ''))
        .map(({ place, effect }) => ({
          object: id,
          message: `${describeObject(id)} has no container ${String(name)} any more, so this ${effect}.`,
          place,
        })),
    );
  const findings = [
    ...died.map(({ what, place }) => ({ message: `${what} matched before, and matches nothing now.`, place })),
    ...orphans,
  ].map(({ place, ...finding }): Finding => ({
    rule: 'dead-override',
    severity: 'warning',
    ...finding,
    remedy,
    ...placeOf(place),
  }));
  return uniqueBy(findings, (finding) => JSON.stringify(finding));
}

/** The overrides that matched an object before, and match none now. */
export async function deadOverrides(sides: States, target: string, earlier: string): Promise<Finding[]> {
  if (withOverrides(sides.after, target).length === 0) return [];
  const failed = 'Overrides could not be tested for matches';
  return probing(sides, target, earlier, failed, () => compareProbes(sides, target, earlier));
}

/** Runs `compare`, which builds with probes. If only those builds fail, the result is a note that starts with `failed`. */
export async function probing(
  sides: States,
  target: string,
  earlier: string,
  failed: string,
  compare: () => Promise<Finding[]>,
): Promise<Finding[]> {
  try {
    return await compare();
  } catch (error) {
    if (!(error instanceof BuildFailure)) throw error;
    // If the target itself does not build, the report says so already.
    const builds = [
      renderKustomization(sides.before, earlier, sides.fetcher),
      renderKustomization(sides.after, target, sides.fetcher),
    ];
    if ((await Promise.allSettled(builds)).some(({ status }) => status === 'rejected')) return [];
    return [{ rule: 'partial-render', severity: 'note', message: `${failed}: ${error.message}` }];
  }
}
