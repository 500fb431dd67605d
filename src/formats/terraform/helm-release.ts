import { attempt, Failure } from '../../base/failure.ts';
import { at, isMapping, itemsAt, listAt, mappingAt, textAt } from '../../data/access.ts';
import { isUnknown, UNKNOWN } from '../../data/unknown.ts';
import { valuesFilesOf } from '../../engines/helm/flags.ts';
import { KnownSettings } from '../../gitops/read/known-settings.ts';
import { describeUnknowns, withoutUnknowns } from '../../gitops/read/placeholders.ts';
import type { Block } from '../../hcl/syntax.ts';
import type { Deployer } from '../../kube/deployer.ts';
import { leftOut, unevaluated, type Deployment, type DeploymentSpec, type Gap } from '../../model/deployment.ts';
import { chartRemote } from '../../sources/helm/remote.ts';
import { unsupportedRemote } from '../../sources/remote.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { SOPS_VALUE } from '../../tree/checkout-tree.ts';
import { basename, dirname, join } from '../../tree/paths.ts';
import { dumpYaml } from '../../yaml/data.ts';
import { parseTyped } from '../../yaml/typed.ts';
import { argumentValues, attributeValue } from './blocks.ts';
import type { Evaluator } from './evaluate.ts';
import { filesNamedIn } from './files.ts';
import { argumentGaps, unknownParts, wholly } from './opaque.ts';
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
const NOT_RENDERED = ['set_sensitive', 'set_wo', 'set_wo_revision', 'postrender', 'digest'];
const RENDERED = `name namespace repository chart version devel values set set_list set_string skip_crds force_update
  disable_webhooks take_ownership reuse_values reset_values`.split(/\s+/);

const ARGUMENTS = new KnownSettings({
  modelled: [...RENDERED, ...NOT_RENDERED, 'count', 'for_each', 'provider'].join(' '),
  noBearing: `atomic cleanup_on_fail create_namespace dependency_update description disable_crd_hooks
    disable_openapi_validation keyring lint max_history pass_credentials render_subchart_notes replace repository_ca_file
    repository_cert_file repository_key_file repository_password repository_username timeout timeouts upgrade_install
    verify wait wait_for_jobs depends_on lifecycle[].create_before_destroy lifecycle[].prevent_destroy
    lifecycle[].precondition lifecycle[].postcondition`,
});

/** Whether a `set` block is literal. The provider puts its value under one flat key, which `--set` cannot do. */
function isLiteral(set: unknown): boolean {
  return textAt(set, 'type') === 'literal';
}

function settingGaps(evaluator: Evaluator, block: Block): Gap[] {
  const others = evaluator.quietly(() => argumentValues(evaluator, block, (name) => !ARGUMENTS.covers(name)));
  // An option that is false has the same effect as an absent one.
  const set = Object.fromEntries(Object.entries(others).filter(([, value]) => value !== false));
  return [
    ...argumentGaps(
      evaluator,
      block,
      (name) => RENDERED.includes(name),
      (value, name) => [...unknownParts(value, [name]), ...listAt(value).filter(isLiteral)],
    ),
    ...argumentGaps(
      evaluator,
      block,
      (name) => NOT_RENDERED.includes(name),
      (value, name) => [...wholly(value), ...(name === 'postrender' ? filesNamedIn(evaluator, block) : [])],
    ),
    ...ARGUMENTS.gapsIn(set, ([name]) => evaluator.placeOf(block.attributes.get(String(name)) ?? block)).map((gap) =>
      gap.kind === 'unmodelled'
        ? { ...gap, setting: gap.setting.replace('[]', ''), value: evaluator.unknowns.digestOf(gap.value) }
        : gap,
    ),
  ];
}

export function releaseDeployment(evaluator: Evaluator, block: Block, content: DeploymentSpec['content']): Deployment {
  const valueOf = (name: string): unknown => attributeValue(evaluator, block, name);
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
  const lists = mappingAt(
    evaluator.unknowns.masked(argumentValues(evaluator, block, (key) => /^set(_list|_string)?$/.test(key))),
  );
  const sets = Object.entries(lists).flatMap(([kind, list]) =>
    itemsAt(list).map((set) => ({
      name: isMapping(set) ? asText(set.name) : kind,
      value:
        !isMapping(set) || isLiteral(set) || isUnknown(set.type)
          ? UNKNOWN
          : Array.isArray(set.value)
            ? `{${set.value.map(asText).join()}}`
            : asText(set.value ?? ''),
      isString: kind === 'set_string' || at(set, 'type') === 'string',
      // The provider does not escape commas. Those in SOPS ciphertext never reach it, as it gets the plain value.
      isVerbatim: !textAt(set, 'value')?.includes(SOPS_VALUE),
    })),
  );
  const parameters = withoutUnknowns(sets, UNKNOWNS.pattern, dropped) as typeof sets;
  const others = Object.entries(
    evaluator.quietly(() => argumentValues(evaluator, block, (key) => /^(set_sensitive|set_wo|postrender)$/.test(key))),
  ).flatMap(([key, value]) => (wholly(value).length > 0 ? key : []));
  const isUnversioned = content.remote?.kind === 'chart' && !content.remote.version;
  const namespace = known('namespace') ?? 'default';
  const deployer = providerDeployer((attribute) => valueOf(attribute) === true);
  const values = valuesFilesOf(layers);
  // Helm reuses the last values if an upgrade gives none. Values that addonpin cannot evaluate still count as given.
  const mayGiveNone = valueOf('reset_values') !== true && dropped.length + others.length === 0;
  const isReusing = valueOf('reuse_values') === true && valueOf('reset_values') !== true;
  const reusesValues = isReusing ? 'always' : mayGiveNone ? 'if-none-given' : undefined;
  return {
    id: `helm_release ${namespace}/${name}`,
    name: `helm_release ${name}`,
    place: { file: block.file },
    spec: {
      content,
      namespace,
      settings: { tool: 'helm', release: name, namespace, includeCrds: true, values, parameters, reusesValues },
    },
    deployer,
    gaps: [
      ...leftOut([
        ...describeUnknowns(name, [...dropped, ...others], UNKNOWNS),
        ...(isUnversioned
          ? [`${name} has no version, so only Terraform's state knows which one runs. The newest is shown.`]
          : []),
      ]),
      ...unevaluated([isUnversioned], evaluator.placeOf(block), 'its version'),
      ...settingGaps(evaluator, block),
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
  // Without `repository`, `chart` is a local path, unless it is a URL or has the form `repo-alias/chart`.
  const isAlias = /^\w[\w-]*\/[\w-]+$/.test(name) && !evaluator.view.tree.locate(join(evaluator.rootDir, name));
  const isInDirectory = repoURL?.startsWith('.') === true;
  if (isInDirectory || name.startsWith('.') || (!repoURL && !isAlias && !/^(oci|https?):\/\//.test(name))) {
    const content = localChart(evaluator, isInDirectory ? `${repoURL}/${name}` : name);
    return { isRelease: true, versions: [], deployments: () => [releaseDeployment(evaluator, block, content)] };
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
    isRelease: true,
    versions: [found],
    deployments: () => [releaseDeployment(evaluator, block, { remote: found.remote, dir: '.' })],
  };
}
