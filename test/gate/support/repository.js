// A generated repository: its files as data, and every edit that could be made to them.
import fs from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { writeFiles } from '../../../fixtures/forge.mjs';
import { claim, configMap, documents, object } from '../../support/flux.js';

export class Repository {
  /** Each file's text, YAML document, or list of YAML documents. */
  files = { 'README.md': 'A fleet.\n' };
  #edits = new Map();
  #numbers;

  constructor(seed) {
    [this.#numbers] = fc.sample(fc.noBias(fc.infiniteStream(fc.nat())), { seed, numRuns: 1 });
    this.clusters = this.pick(['east'], ['east', 'west']);
  }

  pick(...choices) {
    return choices[this.#numbers.next().value % choices.length];
  }

  maybe(value = true) {
    return this.pick(value, undefined);
  }

  /** Offers an edit. Each kind is equally likely, however many places it applies to. */
  offer(kind, where, apply) {
    this.#edits.set(kind, [...(this.#edits.get(kind) ?? []), { where, apply }]);
  }

  /** Gives `holder[key]` one of the values, and offers to change it to another. */
  vary(kind, where, holder, key, values) {
    const first = this.pick(...values);
    holder[key] = first;
    this.offer(kind, `${key} of ${where}`, () => (holder[key] = this.pick(...values.filter((one) => one !== first))));
  }

  /** Writes a file of a directory, and offers to delete it. `listed` is the list of resources that names it, if any. */
  add(dir, name, content, listed, kind = 'drop a resource') {
    const file = `${dir}/${name}`;
    const unlist = (...others) => listed?.splice(listed.indexOf(name), 1, ...others);
    this.files[file] = content;
    listed?.push(name);
    this.offer(kind, file, () => {
      unlist();
      delete this.files[file];
    });
    if (listed) this.offer(kind, `${file}, which stays on disk`, unlist);
    if (listed) this.offer('delete a listed file', file, () => delete this.files[file]);
    for (const moved of [`moved-${name}`, `deep/${name}`]) {
      this.offer('move a file', `${file} to ${moved}`, () => {
        unlist(moved);
        this.files[`${dir}/${moved}`] = content;
        delete this.files[file];
      });
    }
  }

  move(from, to) {
    const moved = (file) => (file.startsWith(`${from}/`) ? to + file.slice(from.length) : file);
    this.files = Object.fromEntries(Object.entries(this.files).map(([file, content]) => [moved(file), content]));
    return to;
  }

  edit() {
    const kind = this.pick(...this.#edits.keys());
    const { where, apply } = this.pick(...this.#edits.get(kind));
    apply();
    return `${kind}: ${where}`;
  }

  writeTo(root) {
    for (const name of fs.readdirSync(root).filter((one) => one !== '.git')) {
      fs.rmSync(path.join(root, name), { recursive: true });
    }
    const textOf = (content) => (typeof content === 'string' ? content : documents(...[content].flat()));
    writeFiles(root, Object.fromEntries(Object.entries(this.files).map(([name, one]) => [name, textOf(one)])));
  }
}

export const deletionOf = (name) => ({
  target: { kind: 'PersistentVolumeClaim', name: `.*${name}-data.*` },
  patch: documents({ ...object('v1', 'PersistentVolumeClaim', 'any'), $patch: 'delete' }),
});

/** A claim and two ConfigMaps, of which one is always there. */
export function addManifests(repo, dir, name, listed, suffix = '') {
  const [data, settings] = [claim(`${name}-data${suffix}`), configMap(`${name}-settings`, { depth: 'shallow' })];
  repo.files[`${dir}/anchor.yaml`] = configMap(`${name}-anchor`);
  listed?.push('anchor.yaml');
  if (repo.maybe()) {
    repo.add(dir, 'all.yaml', [settings, data], listed);
  } else {
    repo.add(dir, 'claim.yaml', data, listed);
    repo.add(dir, repo.pick('settings.yaml', 'settings.yml', 'more/settings.yaml'), settings, listed);
  }
  for (const { metadata } of [data, settings]) repo.offer('rename', metadata.name, () => (metadata.name += '-2'));
  repo.offer('harmless', `data of ${name}-settings`, () => (settings.data.depth = 'deep'));
}

/** Another directory that a deployer's path may be changed to. It is plain, so nothing else would apply it. */
export function addSuccessor(repo, dir, name) {
  repo.files[`${dir}/anchor.yaml`] = configMap(`${name}-anchor`);
  return dir;
}

export function addComponent(repo, name) {
  const resources = ['claim.yaml'];
  const dir = `components/${name}`;
  repo.files[`${dir}/kustomization.yaml`] = {
    apiVersion: 'kustomize.config.k8s.io/v1alpha1',
    kind: 'Component',
    resources,
  };
  repo.files[`${dir}/claim.yaml`] = claim(`${name}-cache`);
  repo.offer('drop a resource', `the claim of ${dir}`, () => resources.pop());
  return dir;
}

/** A base with an overlay for each cluster. Returns the directory of each cluster's overlay. */
export function addOverlays(repo, name, suffix) {
  const base = { resources: [] };
  repo.files[`apps/${name}/base/kustomization.yaml`] = base;
  addManifests(repo, `apps/${name}/base`, name, base.resources, suffix);
  repo.vary('kustomization setting', `apps/${name}/base`, base, 'nameSuffix', [undefined, '-v1']);
  const component = addComponent(repo, name);
  const overlays = repo.clusters.map((cluster) => {
    const dir = `apps/${name}/${cluster}`;
    const overlay = { resources: ['../base'] };
    const vary = (key, ...values) => repo.vary('kustomization setting', dir, overlay, key, values);
    repo.files[`${dir}/kustomization.yaml`] = overlay;
    repo.add(dir, 'own.yaml', claim(`${name}-${cluster}`), overlay.resources);
    vary('namespace', cluster, `${cluster}-2`);
    vary('namePrefix', undefined, `${cluster}-`);
    vary('components', undefined, [`../../../${component}`]);
    vary('patches', undefined, undefined, [deletionOf(name)]);
    repo.offer('drop a resource', `the base of ${dir}`, () => overlay.resources.shift());
    return [cluster, dir];
  });
  return Object.fromEntries(overlays);
}

/** One kustomization that all clusters share. */
export function addKustomization(repo, name, suffix) {
  const kustomization = { resources: [] };
  repo.files[`apps/${name}/kustomization.yaml`] = kustomization;
  addManifests(repo, `apps/${name}`, name, kustomization.resources, suffix);
  repo.vary('kustomization setting', `apps/${name}`, kustomization, 'namePrefix', [undefined, 'own-']);
  return `apps/${name}`;
}

/** A chart that has a claim while the value `keep` is set. */
export function addChart(repo, name) {
  const dir = `charts/${name}`;
  const template = (one) => documents(one).replace('RELEASE', '{{ .Release.Name }}');
  const values = {};
  Object.assign(repo.files, {
    [`${dir}/Chart.yaml`]: { apiVersion: 'v2', name, version: '1.0.0' },
    [`${dir}/values.yaml`]: values,
    [`${dir}/templates/anchor.yaml`]: template(configMap('RELEASE-anchor')),
  });
  repo.add(`${dir}/templates`, 'claim.yaml', `{{ if .Values.keep }}\n${template(claim('RELEASE-data'))}{{ end }}\n`);
  repo.vary('flip a value', `${dir}/values.yaml`, values, 'keep', [true, true, false]);
  return dir;
}
