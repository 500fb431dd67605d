import { attempt, Failure } from '../../base/failure.ts';
import { at, isMapping, listAt, textAt } from '../../data/access.ts';
import { isUnknown, UNKNOWN } from '../../data/unknown.ts';
import { valuesFilesOf } from '../../engines/helm/flags.ts';
import { describeUnknowns, withoutUnknowns } from '../../gitops/read/placeholders.ts';
import type { Block } from '../../hcl/syntax.ts';
import type { Deployer } from '../../kube/deployer.ts';
import { leftOut, unevaluated, type Deployment, type DeploymentSpec } from '../../model/deployment.ts';
import { chartRemote } from '../../sources/helm/remote.ts';
import { unsupportedRemote } from '../../sources/remote.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { basename, dirname, join } from '../../tree/paths.ts';
import { dumpYaml } from '../../yaml/data.ts';
import { parseTyped } from '../../yaml/typed.ts';
import type { Evaluator } from './evaluate.ts';
import { checksumOf, unknownAttributes } from './opaque.ts';
import { attributeValue } from './resource.ts';
import { asText, UNKNOWNS } from './values.ts';
import { traceVersion, versionOf, type Installed } from './version.ts';

/** The provider embeds Helm 3. Its `replace` only reuses the name of a failed release, and changes no update. */
function providerDeployer(isSet: (attribute: string) => boolean): Deployer {
  // The provider's name for Helm's --no-hooks is disable_webhooks.
  const options = { takesOwnership: isSet('take_ownership'), runsHooks: !isSet('disable_webhooks') };
  return {
    tool: 'helm',
    apply: isSet('force_update') ? 'replace' : 'three-way',
    removal: 'deleted',
    deletion: 'deleted',
    release: {
      runner: 'terraform',
      install: { ...options, crds: isSet('skip_crds') ? 'skip' : 'create' },
      upgrade: { ...options, crds: 'skip' },
    },
  };
}

/** The settings that go into a release but are never rendered. */
const NOT_RENDERED = ['set_sensitive', 'set_wo', 'dynamic', 'postrender'];

function opaqueSettings(evaluator: Evaluator, block: Block): string[] {
  return [
    ...unknownAttributes(evaluator, block, [
      'name',
      'namespace',
      'repository',
      'chart',
      'version',
      'values',
      'set',
      'set_list',
    ]),
    ...NOT_RENDERED.flatMap((key) => block.attributes.get(key) ?? []).map((one) => checksumOf(evaluator, one)),
    ...block.blocks.flatMap((inner) => {
      if (NOT_RENDERED.includes(inner.type)) return [checksumOf(evaluator, inner)];
      return inner.type === 'set' || inner.type === 'set_list'
        ? unknownAttributes(evaluator, inner, ['name', 'value'])
        : [];
    }),
  ];
}

export function releaseDeployment(evaluator: Evaluator, block: Block, content: DeploymentSpec['content']): Deployment {
  const valueOf = (name: string, from = block): unknown => attributeValue(evaluator, from, name);
  const known = (name: string): string | undefined => {
    const value = valueOf(name);
    return typeof value === 'string' && !isUnknown(value) ? value : undefined;
  };
  const name = known('name') ?? block.labels[1] ?? '';
  const dropped: string[] = [];
  const texts = valueOf('values') === UNKNOWN ? [UNKNOWN] : listAt(valueOf('values')).map(asText);
  const layers = texts
    .map((text) => attempt(() => parseTyped(text, name)[0]))
    .map((values, index) => {
      if (isMapping(values) && !(values instanceof Failure)) {
        return dumpYaml(withoutUnknowns(values, UNKNOWNS.pattern, dropped));
      }
      return isUnknown(texts[index]) ? (dropped.push('values'), '') : (texts[index] ?? '');
    });
  // Version 3 of the provider has lists where version 2 has blocks.
  const blocksOf = (kind: string): unknown[] => [
    ...block.blocks
      .filter(({ type }) => type === kind)
      .map((set) => Object.fromEntries([...set.attributes.keys()].map((key) => [key, valueOf(key, set)]))),
    ...(valueOf(kind) === UNKNOWN ? [{ name: kind }] : listAt(valueOf(kind))),
  ];
  const sets = [...blocksOf('set'), ...blocksOf('set_list')].map((set) => ({
    name: asText(at(set, 'name')),
    value: Array.isArray(at(set, 'value')) ? `{${listAt(set, 'value').map(asText).join()}}` : asText(at(set, 'value')),
    isString: textAt(set, 'type') === 'string',
  }));
  const parameters = withoutUnknowns(sets, UNKNOWNS.pattern, dropped) as typeof sets;
  const others = NOT_RENDERED.filter(
    (key) => block.attributes.has(key) || block.blocks.some(({ type }) => type === key),
  );
  const isUnversioned = content.remote?.kind === 'chart' && !content.remote.version;
  const namespace = known('namespace') ?? 'default';
  const deployer = providerDeployer((attribute) => valueOf(attribute) === true);
  const values = valuesFilesOf(layers);
  return {
    id: `helm_release ${namespace}/${name}`,
    name: `helm_release ${name}`,
    place: { file: block.file },
    spec: {
      content,
      namespace,
      settings: { tool: 'helm', release: name, namespace, includeCrds: true, values, parameters },
    },
    deployer,
    gaps: [
      ...leftOut([
        ...describeUnknowns(name, [...dropped, ...others], UNKNOWNS),
        ...(isUnversioned
          ? [`${name} has no version, so only Terraform's state knows which one runs. The newest is shown.`]
          : []),
      ]),
      ...unevaluated([...opaqueSettings(evaluator, block), ...dropped, isUnversioned]),
    ],
  };
}

function localChart({ rootDir, view }: Evaluator, path: string): DeploymentSpec['content'] {
  if (isUnknown(path)) return { remote: unsupportedRemote('The chart', SKIP.terraformState('chart')), dir: '.' };
  const dir = join(rootDir, path);
  return { dir: view.tree.locate(dir)?.path ?? dir };
}

export function ofRelease(evaluator: Evaluator, block: Block): Installed | undefined {
  const [chart, version] = ['chart', 'version'].map((key) => block.attributes.get(key));
  const [repoURL, name, written] = ['repository', 'chart', 'version'].map((key) => {
    const value = attributeValue(evaluator, block, key);
    return value === null || value === undefined || value === '' ? undefined : asText(value);
  });
  if (!chart || !name) return undefined;
  // Without a repository, a chart is a path in this one, unless it is an address or has the alias of a repository.
  const isAlias = /^\w[\w-]*\/[\w-]+$/.test(name) && !evaluator.view.tree.locate(join(evaluator.rootDir, name));
  const isInDirectory = repoURL?.startsWith('.') === true;
  if (isInDirectory || name.startsWith('.') || (!repoURL && !isAlias && !/^(oci|https?):\/\//.test(name))) {
    const content = localChart(evaluator, isInDirectory ? `${repoURL}/${name}` : name);
    return {
      isApplication: false,
      isRelease: true,
      versions: [],
      deployments: () => [releaseDeployment(evaluator, block, content)],
    };
  }
  const source = { repoURL: repoURL ?? dirname(name), chart: repoURL ? name : basename(name), targetRevision: written };
  const isNamed = repoURL ? repoURL.includes('://') || isUnknown(repoURL) : name.startsWith('oci://');
  const reason = repoURL || isAlias ? SKIP.helmAlias : SKIP.archiveUrl;
  const remote = isNamed
    ? chartRemote(source.repoURL, source.chart, written, { devel: attributeValue(evaluator, block, 'devel') === true })
    : unsupportedRemote(name, reason);
  const found = versionOf(
    evaluator,
    source,
    remote,
    version ? traceVersion(evaluator, version.value) : { kind: 'absent', after: chart },
  );
  return {
    isApplication: false,
    isRelease: true,
    versions: [found],
    deployments: () => [releaseDeployment(evaluator, block, { remote: found.remote, dir: '.' })],
  };
}
