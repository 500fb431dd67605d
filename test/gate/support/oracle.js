// What each cluster holds, according to kustomize, helm and flux. This file imports nothing from src/.
import fs from 'node:fs';
import path from 'node:path';
import yaml from 'js-yaml';
import picomatch from 'picomatch';

/** A real deployer would fail to render this state. */
export class RenderError extends Error {}

const parse = (text) => yaml.loadAll(text).filter(Boolean);
const load = (file) => parse(fs.readFileSync(file, 'utf8'));
const has = (dir, name) => fs.existsSync(path.join(dir, name));
const flags = (flag, values = []) => values.flatMap((value) => [flag, value]);
const isMapping = (value) => value?.constructor === Object;
const merge = (base, over) =>
  isMapping(base) && isMapping(over)
    ? { ...base, ...Object.fromEntries(Object.entries(over).map(([key, value]) => [key, merge(base[key], value)])) }
    : over;

export const nameOf = ({ kind, namespace, name }) => `${kind} ${namespace ?? ''}/${name}`;

async function run(box, cwd, program, ...args) {
  const { code, stdout, stderr } = await box.exec(program, args, { cwd });
  if (code !== 0) throw new RenderError(`${program} ${args.join(' ')}: ${stderr}`);
  return parse(stdout);
}

/** `kustomize edit` and `flux build` write to the directory that they render. */
function checkout(box) {
  const copy = box.directory();
  fs.cpSync(box.root, copy, { recursive: true, filter: (file) => path.basename(file) !== '.git' });
  return copy;
}

function temporaryFile(box, content) {
  const file = path.join(box.directory(), 'file.yaml');
  fs.writeFileSync(file, typeof content === 'string' ? content : yaml.dump(content));
  return file;
}

function readDirectory(dir, { recurse = false, exclude } = {}) {
  return fs
    .readdirSync(dir, { recursive: recurse })
    .filter((name) => /\.ya?ml$/.test(name) && !(exclude && picomatch.isMatch(name, exclude, { dot: true })))
    .flatMap((name) => load(path.join(dir, name)))
    .filter(({ kind }) => kind);
}

/** The first object of a name is the one that is held, and the last source wins. */
async function renderApplication(box, { metadata, spec }) {
  const bodies = [];
  for (const source of (spec.sources ?? [spec.source]).filter(({ ref }) => !ref)) {
    bodies.unshift(...(await renderSource(box, { metadata, spec: { ...spec, source } })));
  }
  return bodies;
}

/** Runs a list generator, or a git generator over directories, with patterns that picomatch and Go read alike. */
function renderApplicationSet(box, { spec: { generators, template, syncPolicy } }) {
  const apps = fs.readdirSync(path.join(box.root, 'apps')).map((name) => `apps/${name}`);
  const directories = (items, isExcluded) =>
    items
      .filter(({ exclude = false }) => exclude === isExcluded)
      .flatMap((item) => apps.filter((dir) => picomatch.isMatch(dir, item.path)));
  const rows = generators.flatMap(
    ({ list, git }) =>
      list?.elements ??
      directories(git.directories, false)
        .filter((dir) => !directories(git.directories, true).includes(dir))
        .map((dir) => ({ path: dir, 'path.basename': path.basename(dir) })),
  );
  const finalizers = syncPolicy?.preserveResourcesOnDeletion ? undefined : ['resources-finalizer.argocd.argoproj.io'];
  const made = rows.map((row) => {
    const { metadata, spec } = JSON.parse(JSON.stringify(template).replace(/\{\{(.+?)\}\}/g, (_, key) => row[key]));
    return { kind: 'Application', metadata: { ...metadata, namespace: 'argocd', finalizers }, spec };
  });
  if (new Set(made.map(({ metadata }) => metadata.name)).size < made.length) throw new RenderError('A name repeats.');
  return made;
}

async function renderSource(box, { metadata, spec }) {
  const root = checkout(box);
  const dir = path.join(root, spec.source.path ?? '.');
  const overrides = ['.argocd-source.yaml', `.argocd-source-${metadata.name}.yaml`].filter((name) => has(dir, name));
  const source = overrides.flatMap((name) => load(path.join(dir, name))).reduce(merge, spec.source);
  if (source.helm) {
    const { releaseName = metadata.name, valueFiles = [], valuesObject = {}, parameters = [] } = source.helm;
    const expanded = valueFiles.map((file) => file.replace('$own', '').replace('$ARGOCD_APP_NAME', metadata.name));
    const files = expanded.map((file) => path.join(file.startsWith('/') ? root : dir, file));
    const chart = source.chart ? [source.chart, '--repo', source.repoURL, '--version', source.targetRevision] : ['.'];
    const values = flags('--values', [...files, temporaryFile(box, valuesObject)]);
    const sets = parameters.flatMap(({ name, value }) => ['--set', `${name}=${value}`]);
    return run(
      box,
      dir,
      'helm',
      'template',
      releaseName,
      ...chart,
      '-n',
      spec.destination.namespace,
      ...values,
      ...sets,
    );
  }
  if (!fs.existsSync(dir)) throw new RenderError(`${dir} does not exist.`);
  if (!has(dir, 'kustomization.yaml')) return readDirectory(dir, source.directory);
  const { namePrefix, nameSuffix, namespace, patches = [], components = [] } = source.kustomize ?? {};
  const edit = (...args) => run(box, dir, 'kustomize', 'edit', ...args);
  if (namePrefix) await edit('set', 'nameprefix', '--', namePrefix);
  if (nameSuffix) await edit('set', 'namesuffix', '--', nameSuffix);
  if (namespace) await edit('set', 'namespace', '--', namespace);
  for (const { patch, target } of patches) {
    await edit('add', 'patch', '--patch', patch, '--kind', target.kind, '--name', target.name);
  }
  for (const component of components) await edit('add', 'component', component);
  return run(box, dir, 'kustomize', 'build');
}

function renderKustomization(box, body, find) {
  // A dry run has no cluster to read substituteFrom in.
  const { substituteFrom = [], substitute } = body.spec.postBuild ?? {};
  const variables = substituteFrom.map((reference) => find(reference, body).data);
  const postBuild = body.spec.postBuild && { substitute: Object.assign({}, ...variables, substitute) };
  const file = temporaryFile(box, { ...body, spec: { ...body.spec, ...(postBuild && { postBuild }) } });
  const args = ['--path', body.spec.path, '--kustomization-file', file, '--dry-run'];
  return run(box, checkout(box), 'flux', 'build', 'kustomization', body.metadata.name, ...args);
}

function renderRelease(box, body, find) {
  const { chart, targetNamespace, releaseName, valuesFrom = [], values = {} } = body.spec;
  const { sourceRef, version } = chart.spec;
  const name = releaseName ?? [targetNamespace, body.metadata.name].filter(Boolean).join('-');
  const from = version ? ['--repo', find(sourceRef, body).spec.url, '--version', version] : [];
  const contents = [...valuesFrom.map((reference) => find(reference, body).data['values.yaml']), values];
  const files = contents.flatMap((content) => ['--values', temporaryFile(box, content)]);
  return run(box, '.', 'helm', 'template', name, chart.spec.chart, ...from, ...files);
}

/** For each kind of deployer: where its objects go, and whether pruning and its own deletion delete them. */
const DEPLOYERS = {
  Application: ({ metadata, spec }) => ({
    render: renderApplication,
    destination: spec.destination.name,
    namespace: spec.destination.namespace,
    prunes: true,
    cascades: metadata.finalizers !== undefined,
  }),
  ApplicationSet: () => ({ render: renderApplicationSet, prunes: true, cascades: true }),
  Kustomization: ({ spec }) => ({ render: renderKustomization, prunes: spec.prune, cascades: spec.prune }),
  HelmRelease: ({ metadata, spec }) => ({
    render: renderRelease,
    namespace: spec.targetNamespace ?? metadata.namespace,
    prunes: true,
    cascades: true,
  }),
};

/** Every object of every cluster, by cluster and name. `entries` are the directories that are applied with kubectl. */
export async function deployedObjects(box, entries) {
  const objects = new Map();
  const hold = (body, cluster, { defaultNamespace, ...facts }) => {
    const name = nameOf({ kind: body.kind, namespace: defaultNamespace, ...body.metadata });
    const key = `${cluster}: ${name}`;
    if (!objects.has(key)) objects.set(key, { key, name, body, cluster, ...facts, ...DEPLOYERS[body.kind]?.(body) });
  };
  for (const { cluster, dir } of entries) {
    const full = path.join(box.root, dir);
    const isLoose = !has(full, 'kustomization.yaml');
    const bodies = isLoose ? readDirectory(full, { recurse: true }) : await run(box, dir, 'kustomize', 'build');
    for (const body of bodies) hold(body, cluster, { isLoose });
  }
  // The loop also visits the objects that it adds.
  for (const deployer of objects.values()) {
    const { render, body, cluster, destination = cluster, namespace } = deployer;
    const find = (reference, { metadata }) =>
      objects.get(`${cluster}: ${nameOf({ namespace: metadata.namespace, ...reference })}`).body;
    const bodies = (await render?.(box, body, find)) ?? [];
    const isLoose = body.kind === 'ApplicationSet';
    for (const one of bodies) hold(one, destination, { defaultNamespace: namespace, owner: deployer, isLoose });
  }
  return objects;
}

/**
 * The objects that are no longer deployed, and whether a pruning sync would delete each. A loose file that someone
 * applies by hand is part of no render, and nor is a generated Application, so only what they deploy counts.
 */
export function losses(before, after) {
  const isDeleted = ({ owner }) =>
    !owner || (after.has(owner.key) ? after.get(owner.key).prunes : owner.cascades && isDeleted(owner));
  return [...before.values()]
    .filter(({ key, isLoose }) => !after.has(key) && !isLoose)
    .map((one) => ({ ...one, isDeleted: isDeleted(one) }));
}
