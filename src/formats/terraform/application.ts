// An Application that a resource applies: from a file, a template, a heredoc or an object.
import { memoize } from '../../base/collections.ts';
import { attempt, describeFailure, Failure } from '../../base/failure.ts';
import { applicationDeployments } from '../../gitops/argocd/deployments.ts';
import { ADDRESS_KEYS, isOwnSource, remoteOfSource, sourcesOf } from '../../gitops/argocd/sources.ts';
import { fluxObjectsAmong } from '../../gitops/flux/objects.ts';
import { parseObjects, type GitopsObject } from '../../gitops/read/objects.ts';
import { withoutPlaceholders } from '../../gitops/read/placeholders.ts';
import { parseTemplate } from '../../hcl/parse.ts';
import type { Expression } from '../../hcl/syntax.ts';
import { BuildFailure, type Deployment } from '../../model/deployment.ts';
import { unsupportedRemote } from '../../sources/remote.ts';
import { SKIP } from '../../sources/skip-reasons.ts';
import { lineOf, rangeOf } from '../../yaml/source.ts';
import type { Evaluator, Scope } from './evaluate.ts';
import { fileNamedBy } from './files.ts';
import { memberAt, resolve } from './resolve.ts';
import { asText, UNKNOWNS } from './values.ts';
import { traceVersion, versionOf, type Installed, type Version } from './version.ts';

const parsed = new Map<string, GitopsObject[]>();

/** The tfvars files of a module mostly give the same Applications, so each text is parsed once. */
function objectsIn(text: string, file: string): GitopsObject[] {
  return memoize(parsed, `${file}\n${text}`, () => parseObjects(text, file));
}

function versionsInText(evaluator: Evaluator, file: string, masked: string, scope?: Scope): Version[] {
  const text = evaluator.view.tree.text(file);
  return objectsIn(masked, file).flatMap((object) =>
    sourcesOf(object).flatMap((found): Version[] => {
      const fieldOf = (key: string) => {
        const [start = 0, end = 0] = rangeOf(masked, [...found.path, key]) ?? [];
        const isQuoted = /^["']/.test(text[start] ?? '');
        const raw = text.slice(start + Number(isQuoted), end - Number(isQuoted));
        const template =
          raw !== masked.slice(start + Number(isQuoted), end - Number(isQuoted))
            ? parseTemplate(raw, file, start + Number(isQuoted))
            : undefined;
        return {
          template,
          value: template ? asText(evaluator.value(template, scope)) : found.source[key],
          unquoted: isQuoted ? undefined : { file, start, end },
        };
      };
      const source = {
        ...found.source,
        ...Object.fromEntries(ADDRESS_KEYS.map((key) => [key, fieldOf(key).value])),
      };
      if (isOwnSource(evaluator.view, { ...found, source })) return [];
      const { template, unquoted } = fieldOf('targetRevision');
      const path = [...found.path, 'targetRevision'];
      const version = versionOf(
        evaluator,
        source,
        remoteOfSource(source),
        template ? traceVersion(evaluator, template, scope) : { kind: 'absent', after: { file, start: 0, end: 0 } },
      );
      return [
        template
          ? { ...version, unquoted }
          : {
              remote: version.remote,
              holder: { kind: 'yaml', file, path, masked },
              place: { file, line: lineOf(masked, path) },
            },
      ];
    }),
  );
}

/** The text of the file with all but the heredoc's own lines blanked. */
function heredocOnly(text: string, { start, end }: Expression): string {
  const [first, last] = [text.indexOf('\n', start), text.lastIndexOf('\n', end - 1)];
  return text.slice(0, first).replace(/[^\n]/g, ' ') + withoutPlaceholders(text.slice(first, last + 1));
}

/** A HelmRelease that is written in Terraform's own text is listed, but cannot be pinned. */
function ofFluxRelease(evaluator: Evaluator, objects: readonly GitopsObject[], at: Expression): Installed | undefined {
  const versions = fluxObjectsAmong(objects)
    .filter(({ kind }) => kind === 'HelmRelease')
    .map(({ chart }): Version => {
      const remote = unsupportedRemote(chart.chart ?? 'HelmRelease', SKIP.fluxInTerraform);
      return {
        remote: { ...remote, version: chart.version },
        holder: { kind: 'computed', at },
        place: evaluator.placeOf(at),
      };
    });
  return versions.length > 0 ? { versions, deployments: () => [] } : undefined;
}

/** `body` gives YAML text or an object. */
export function ofManifest(evaluator: Evaluator, body: Expression): Installed | undefined {
  const { view } = evaluator;
  const outer = resolve(evaluator, body).expression;
  const [wrapped] = outer.kind === 'call' && /^(yaml|json)(en|de)code$/.test(outer.name) ? outer.args : [];
  const expression = wrapped ? resolve(evaluator, wrapped).expression : outer;
  const call = expression.kind === 'call' && /^(template)?file$/.test(expression.name) ? expression : undefined;
  const file = call && fileNamedBy(evaluator, call.args[0]);
  if (file && !view.tree.read(file)?.includes('argoproj')) return undefined;

  const value = evaluator.value(expression);
  const text = typeof value === 'object' ? JSON.stringify(value) : asText(value);
  const objects = attempt(() => objectsIn(text, file ?? body.file));
  const deployments = (): Deployment[] => {
    if (objects instanceof Failure) throw new BuildFailure(describeFailure(objects));
    return objects.flatMap((object) => applicationDeployments(view, object, UNKNOWNS));
  };
  const found = { isApplication: true, deployments };
  const isApplication = ({ tool }: GitopsObject): boolean => tool === 'argocd';
  if (file) {
    const scope = call.name === 'templatefile' ? evaluator.scopeOf(call.args[1]) : undefined;
    const masked = scope ? withoutPlaceholders(view.tree.text(file)) : view.tree.text(file);
    return objectsIn(masked, file).some(isApplication)
      ? { ...found, file, versions: versionsInText(evaluator, file, masked, scope) }
      : undefined;
  }

  if (objects instanceof Failure) return undefined;
  if (!objects.some(isApplication)) return ofFluxRelease(evaluator, objects, expression);
  const sources = objects.flatMap(sourcesOf).filter((source) => !isOwnSource(view, source));
  const code = view.tree.text(expression.file);
  const inHeredoc = code.startsWith('<<', expression.start)
    ? attempt(() => versionsInText(evaluator, expression.file, heredocOnly(code, expression)))
    : [];
  if (!(inHeredoc instanceof Failure) && inHeredoc.length === sources.length) return { ...found, versions: inHeredoc };
  const versions = sources.map(({ source, path }) =>
    versionOf(
      evaluator,
      source,
      remoteOfSource(source),
      traceVersion(evaluator, memberAt(expression, [...path.slice(1), 'targetRevision'])),
    ),
  );
  return { ...found, versions };
}
