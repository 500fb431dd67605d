// Small repositories that stand for more than any machine could hold, each with the file that the error must name.
const OWN = 'https://github.com/tidepool/fleet';
const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const filesOf = (length, make) => Object.assign({}, ...times(length, make));

const release = (values) =>
  `resource "helm_release" "a" {\n  name = "a"\n  repository = "https://charts.example"\n  chart = "a"\n  version = ${values}\n}\n`;

function doubling(first, next, levels = 60) {
  const locals = times(levels, (level) => `  a${level + 1} = ${next.replaceAll('@', `local.a${level}`)}\n`);
  return { 'main.tf': `locals {\n  a0 = ${first}\n${locals.join('')}}\n${release(`jsonencode(local.a${levels})`)}` };
}

const application = (name, path) =>
  `apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: { name: "${name}" }\nspec:\n  destination: { name: in-cluster }\n  source: { repoURL: ${OWN}, path: ${path}, targetRevision: HEAD }\n`;

const fluxKustomization = (name, path) =>
  `apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: { name: ${name}, namespace: flux-system }\nspec:\n  path: ./${path}\n  prune: true\n  sourceRef: { kind: GitRepository, name: flux-system }\n`;

const diamond = (object) =>
  filesOf(30, (level) => ({
    [`l${level}/sync.yaml`]: ['a', 'b'].map((side) => object(`${side}${level}`, `l${level + 1}`)).join('---\n'),
  }));

const list = (key, length) => ({ list: { elements: times(length, (index) => ({ [key]: `${key}${index}` })) } });

export function applicationSet(name, generator, appName = '{{.x}}-{{.y}}') {
  const source = { repoURL: 'https://charts.example', chart: 'a', targetRevision: '1.0.0' };
  const template = { metadata: { name: appName }, spec: { destination: { name: 'in-cluster' }, source } };
  const spec = { goTemplate: true, generators: [generator], template };
  return JSON.stringify({ apiVersion: 'argoproj.io/v1alpha1', kind: 'ApplicationSet', metadata: { name }, spec });
}

export const matrix = (rows, columns) => ({ matrix: { generators: [list('x', rows), list('y', columns)] } });

const TEN = `[${times(10, String)}]`;
const LOOP = `{{ $l := list ${times(10, String).join(' ')} }}${'{{ range $l }}'.repeat(12)}{{ $a := 1 }}${'{{ end }}'.repeat(12)}`;
const HELMFILE = 'releases:\n- { name: a, chart: oci://charts.example/a, version: 1.0.0 }\n';
const ALIASES = times(5, (level) => `a${level + 1}: &a${level + 1} [${Array(9).fill(`*a${level}`)}]`).join(', ');
const CONFIG_MAP = 'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: a }\n';

export const MULTIPLYING = {
  'Terraform concat': [/main\.tf/, doubling('["x"]', 'concat(@, @)')],
  'Terraform tuples': [/main\.tf/, doubling('["x"]', '[@, @]')],
  'Terraform maps': [/main\.tf/, doubling('"x"', '{ a = @, b = @ }')],
  'Terraform strings': [/main\.tf/, doubling('"x"', '"${@}${@}"')],
  'Terraform replace': [/main\.tf/, doubling('"xx"', 'replace(@, "x", @)')],
  'Terraform for expressions': [/main\.tf/, doubling(TEN, '[for a in @ : [for b in @ : [a, b]]]')],
  'Terraform loops in a template': [
    /main\.tf/,
    { 'main.tf': release(`"${`%{ for a in ${TEN} }`.repeat(12)}${'%{ endfor }'.repeat(12)}"`) },
  ],
  'a diamond of Terraform modules': [
    /m\d+\/main\.tf/,
    {
      ...filesOf(40, (level) => ({
        [`m${level}/main.tf`]: ['a', 'b']
          .map((name) => `module "${name}" {\n  source = "../m${level + 1}"\n}\n`)
          .join(''),
      })),
      'm40/main.tf': release('"1.0.0"'),
    },
  ],
  'a diamond of Flux Kustomizations': [/l\d+\/sync\.yaml/, diamond(fluxKustomization)],
  'a diamond of Applications': [/l\d+\/sync\.yaml/, diamond(application)],
  'a diamond of kustomizations': [
    /k\d+\/kustomization\.yaml/,
    {
      ...filesOf(30, (level) => ({
        [`k${level}/kustomization.yaml`]: 'resources: [a, b]\n',
        [`k${level}/a/kustomization.yaml`]: `namePrefix: a\nresources: [../../k${level + 1}]\n`,
        [`k${level}/b/kustomization.yaml`]: `namePrefix: b\nresources: [../../k${level + 1}]\n`,
      })),
      'k30/kustomization.yaml': 'resources: [a.yaml]\n',
      'k30/a.yaml': CONFIG_MAP,
    },
  ],
  'a diamond of helmfiles': [
    /h\d+\/helmfile\.yaml/,
    {
      ...filesOf(9, (level) => ({
        [`h${level}/helmfile.yaml`]: `helmfiles:\n${`- ../h${level + 1}/helmfile.yaml\n`.repeat(8)}`,
      })),
      'h9/helmfile.yaml': HELMFILE,
    },
  ],
  'twenty matrices': [
    /set\d+\.yaml/,
    filesOf(20, (index) => ({ [`set${index}.yaml`]: applicationSet(`s${index}`, matrix(99, 99)) })),
  ],
  'one matrix': [/set\.yaml/, { 'set.yaml': applicationSet('s', matrix(5000, 5000)) }],
  'a loop in a helmfile': [/helmfile\.yaml\.gotmpl/, { 'helmfile.yaml.gotmpl': `${LOOP}\n${HELMFILE}` }],
  'a loop in an ApplicationSet': [/set\.yaml/, { 'set.yaml': applicationSet('s', matrix(9, 9), LOOP) }],
  'aliases in many files': [
    /app\d+\.yaml/,
    filesOf(300, (index) => ({
      [`app${index}.yaml`]: `${application(`a${index}`, 'none')}  info: { a0: &a0 1, ${ALIASES} }\n`,
    })),
  ],
};
