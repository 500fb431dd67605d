// Plants a marked secret in each place that one can come from, and looks for it in every view.
// FUZZ_RUNS and FUZZ_SEED widen the search.
import fs from 'node:fs';
import fc from 'fast-check';
import { describe, expect } from 'vitest';
import { application, configMap, documents, fleetBox, fluxKustomization, object } from '../support/flux.js';
import { testWith } from '../support/tools.js';

const RUNS = Number(process.env.FUZZ_RUNS ?? 1);
const FIRST_SEED = Number(process.env.FUZZ_SEED ?? 1);

/** Every secret holds the mark, which no escaping changes. */
const MARK = 'zq7x';
const around = fc.stringMatching(/^[A-Za-z0-9][A-Za-z0-9&<+/_-]{2,12}[a-z]$/);
const secrets = fc.tuple(around, around).map((parts) => parts.join(MARK));

const base64 = (text) => Buffer.from(text).toString('base64');

function expectNoSecret(text, view) {
  const decoded = (text.match(/[A-Za-z0-9+/]{8,}/g) ?? []).map((run) => Buffer.from(run, 'base64').toString());
  expect([text, ...decoded].join('\n').toLowerCase(), view).not.toContain(MARK);
}

/** Version 1.1 renders all of its values in several spellings, and version 2 fails with them. */
const TEMPLATES = {
  'templates/echo.yaml': `{{ if hasPrefix "2." .Chart.Version }}{{ fail (printf "refused %s" (toJson .Values)) }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}-echo"}
data:
  ordinary: "tide-{{ .Chart.Version }}"
{{- if hasPrefix "1.1" .Chart.Version }}
  json: {{ toJson .Values | quote }}
{{- range $key, $value := omit .Values "depth" "gauges" }}
  {{ $key }}-bare: {{ quote $value }}
  {{ $key }}-inside: {{ printf "db/%sx?%s" (upper $value) (urlquery $value) | quote }}
  {{ $key }}-encoded: {{ printf "u:%s." $value | b64enc | quote }}
{{- end }}
{{- end }}
`,
};

const terraform = (charts, version, settings, rest = '') =>
  `resource "helm_release" "tf" {\n  name = "tf"\n  repository = "${charts}"\n  chart = "buoy"\n  version = "${version}"\n  ${settings}\n}\n${rest}`;
const set = (value, block = 'set') => `${block} {\n    name = "via-${block}"\n    value = ${value}\n  }`;

/** The files that are private, and the plain ones that render them. Before version 1.1.0 nothing renders the secrets. */
function repository(charts, version, next) {
  const isUsed = version !== '1.0.0';
  const kustomization = (fields) => documents({ resources: ['map.yaml'], ...(isUsed && fields) });
  const map = documents(configMap('plain', { ordinary: `tide-${version}`, slot: isUsed ? 'at-${WORD}' : 'none' }));
  const replacement = {
    source: { kind: 'Secret', name: 'login', fieldPath: 'data.word' },
    targets: [{ select: { name: 'plain' }, fieldPaths: ['data.slot'] }],
  };
  const hidden = {
    'generator/a.env': `# ${next()}\r\nWORD=${next()}\r\n`,
    'generator/a.conf': `listen 80\nword "${next()}"\n`,
    'patch/patch.yaml': documents(configMap('plain', { word: next() })),
    'replacement/login.yaml': documents(object('v1', 'Secret', 'login', { data: { word: base64(next()) } })),
    'helmfile/values.yaml': `word: "${next()}"\n`,
    'helmfile/environment.yaml': `word: "${next()}"\n`,
    'argocd/values.yaml': `word: "${next()}"\n`,
    'tfvars/terraform.tfvars': `word = "${next()}"\n`,
    'tffile/word.txt': `${next()}\n`,
    'flux/cluster/settings.yaml': documents(
      object('v1', 'ConfigMap', 'settings', { data: { WORD: next() } }, 'flux-system'),
    ),
  };
  const plain = {
    ...Object.fromEntries(['generator', 'patch', 'replacement', 'flux/app'].map((dir) => [`${dir}/map.yaml`, map])),
    'generator/kustomization.yaml': kustomization({
      generatorOptions: { disableNameSuffixHash: true },
      configMapGenerator: [{ name: 'plain', behavior: 'merge', envs: ['a.env'], files: ['a.conf'] }],
    }),
    'patch/kustomization.yaml': kustomization({ patches: [{ path: 'patch.yaml' }] }),
    'replacement/kustomization.yaml': kustomization({
      resources: ['map.yaml', 'login.yaml'],
      replacements: [replacement],
    }),
    'helmfile/helmfile.yaml.gotmpl': `environments: {default: {values: [environment.yaml]}}
---
repositories: [{name: tide, url: "${charts}"}]
releases:
- name: helmfile
  chart: tide/buoy
  version: ${version}
  values: [values.yaml, {other: "{{ .Values.word }}"}]
`,
    'argocd/app.yaml': documents(
      application('argocd', undefined, {
        source: undefined,
        sources: [
          {
            repoURL: charts,
            chart: 'buoy',
            helm: {
              valueFiles: ['$own/argocd/values.yaml'],
              parameters: [{ name: 'db_pw', value: 'committed' }],
            },
            targetRevision: version,
          },
          { repoURL: 'https://forge.example/harbour/fleet.git', ref: 'own' },
        ],
      }),
    ),
    'tfvars/main.tf': terraform(charts, version, set('var.word'), 'variable "word" {}\n'),
    'tffile/main.tf': terraform(charts, version, set('trimspace(file("word.txt"))')),
    'marked/main.tf': terraform(
      charts,
      version,
      [`description = sensitive("${next()}")`, set('local.word'), set('local.word', 'set_sensitive')].join('\n  '),
      `locals {\n  word = "${next()}"\n}\n`,
    ),
    'flux/cluster/kustomization.yaml': documents({ resources: ['app.yaml', 'settings.yaml'] }),
    'flux/cluster/app.yaml': documents(
      fluxKustomization('app', {
        path: './flux/app',
        postBuild: { substituteFrom: [{ kind: 'ConfigMap', name: 'settings' }] },
      }),
    ),
  };
  return { hidden, plain };
}

/** Each makes the files private in its own way, commits, and leaves their plain text on disk. */
const ORIGINS = {
  'ignored files': (box, files) => {
    box.write({ ...files, '.gitignore': Object.keys(files).join('\n') }).commit();
  },
  'files under a git filter': (box, files) => {
    box.git('config', 'filter.crypt.clean', 'base64');
    const attributes = Object.keys(files).map((name) => `${name} filter=crypt\n`);
    box.write({ ...files, '.gitattributes': attributes.join('') }).commit();
  },
  'files that SOPS has decrypted in place': (box, files) => {
    const sealed = Object.entries(files).map(([name, text]) => [
      name,
      text.replace(/[\w&<+/-]*zq7x[\w&<+/-]*|(?<=word: )[\w+/=]{12,}/g, 'ENC[AES256_GCM,data:AAAA,type:str]'),
    ]);
    box.write(Object.fromEntries(sealed)).commit();
    box.write(files);
  },
};

const TARGETS = [
  'generator',
  'patch',
  'replacement',
  'helmfile/helmfile.yaml.gotmpl',
  'argocd/app.yaml',
  'tfvars/terraform.tfvars',
  'tffile',
  'marked',
];

describe.each(Array.from({ length: RUNS }, (_, run) => FIRST_SEED + run))('seed %i', (seed) => {
  for (const [origin, commit] of Object.entries(ORIGINS)) {
    testWith('kustomize', 'helm')(`no view shows a value from ${origin}`, async () => {
      const { box, charts } = await fleetBox(TEMPLATES);
      const at = (version) => {
        const planted = fc.sample(secrets, { seed, numRuns: 20 });
        return repository(charts, version, () => planted.pop());
      };
      const outputOf = async (line) => {
        const { stdout, stderr } = await box.run(line);
        expectNoSecret(stdout + stderr, line);
        expect(stderr, line).not.toContain('This is a bug');
        return stdout + stderr;
      };
      box.write(at('1.0.0').plain);
      commit(box, at('1.0.0').hidden);

      expect(await outputOf('update --level minor --dry-run --verbose')).toMatch(/^\+.*1\.1\.0/m);

      box.write(at('1.1.0').plain);
      for (const target of TARGETS) {
        const built = await box.ok(`build ${target}`);
        expect(() => expectNoSecret(built), `build ${target} is verbatim`).toThrow();
      }
      const [markdown, json, page] = ['report.md', 'report.json', 'report.html'].map((name) => `${box.top}/${name}`);
      await outputOf(`diff --base HEAD --verbose --markdown-file ${markdown} --json-file ${json} --html-file ${page}`);
      for (const file of [markdown, json, page]) expectNoSecret(fs.readFileSync(file, 'utf8'), file);
      // The page cuts changed lines into words, so a secret could hide between tags.
      const pageText = fs.readFileSync(page, 'utf8').replace(/<[^>]*>/g, '');
      expectNoSecret(pageText, page);
      expect(pageText).toContain('+  ordinary: tide-1.1.0');
      for (const view of ['text', 'markdown', 'github']) await outputOf(`diff --base HEAD --format ${view}`);
      const { targets } = JSON.parse(await outputOf('diff --base HEAD --json'));
      const withOrdinaryChange = targets.filter(({ changed }) =>
        changed.some(({ fields }) => fields.some(({ after }) => after === 'tide-1.1.0')),
      );
      expect(withOrdinaryChange.length).toBeGreaterThan(TARGETS.length);
      expect(JSON.stringify(targets), 'Flux has substituted its variable').toContain('at-(hidden)');

      box.write(at('2.0.0').plain);
      expect(await outputOf('diff --base HEAD --verbose')).toContain('refused {');
      expect(await outputOf('build marked')).toContain('refused {');
    });
  }
});
