// The field names that kustomize 5 accepts. It refuses a kustomization with any other, and ignores their case.
import { isMapping, type KeyPath } from '../../../data/access.ts';

/** By lower-case name. `inner` describes a mapping or each item of a list, and is absent where any key is allowed. */
type Fields = ReadonlyMap<string, { name: string; inner?: Fields }>;

function fields(names: string, nested: Record<string, Fields> = {}): Fields {
  const all = [
    ...names.split(' ').map((name) => ({ name })),
    ...Object.entries(nested).map(([name, inner]) => ({ name, inner })),
  ];
  return new Map(all.map((field) => [field.name.toLowerCase(), field]));
}

const ID = 'group version kind name namespace';
const SELECTOR = fields(`${ID} annotationSelector labelSelector`);
const PATCH = fields('path patch options', { target: SELECTOR });
const IMAGE = fields('name newName newTag tagSuffix digest');
const OPTIONS = fields('labels annotations disableNameSuffixHash immutable');
const GENERATOR = 'name namespace behavior literals files envs env';

export const KUSTOMIZATION_FIELDS = fields(
  'apiVersion kind openapi namePrefix nameSuffix namespace commonLabels commonAnnotations patchesStrategicMerge ' +
    'resources components crds bases configurations generators transformers validators buildMetadata vars ' +
    'helmChartInflationGenerator',
  {
    metadata: fields('name namespace labels annotations'),
    labels: fields('pairs includeSelectors includeTemplates fields'),
    patches: PATCH,
    patchesJson6902: PATCH,
    images: IMAGE,
    imageTags: IMAGE,
    replacements: fields('path source sourceValue', {
      targets: fields('fieldPaths options', { select: SELECTOR, reject: SELECTOR }),
    }),
    replicas: fields('name count'),
    sortOptions: fields('order legacySortOptions'),
    configMapGenerator: fields(GENERATOR, { options: OPTIONS }),
    secretGenerator: fields(`${GENERATOR} type`, { options: OPTIONS }),
    generatorOptions: OPTIONS,
    helmGlobals: fields('chartHome configHome'),
    helmCharts: fields(
      'name version repo releaseName namespace valuesFile additionalValuesFiles valuesInline valuesMerge ' +
        'includeCRDs skipHooks skipTests apiVersions kubeVersion nameTemplate debug devel',
    ),
  },
);

export interface UnknownField {
  path: KeyPath;
  /** The names that are allowed in its place. */
  allowed: string[];
}

export function unknownFields(data: unknown): UnknownField[] {
  const found: UnknownField[] = [];
  const visit = (value: unknown, known: Fields, path: KeyPath): void => {
    if (Array.isArray(value)) value.forEach((item, index) => visit(item, known, [...path, index]));
    if (!isMapping(value)) return;
    for (const key in value) {
      const field = known.get(key.toLowerCase());
      if (!field) found.push({ path: [...path, key], allowed: [...known.values()].map(({ name }) => name) });
      else if (field.inner) visit(value[key], field.inner, [...path, key]);
    }
  };
  visit(data, KUSTOMIZATION_FIELDS, []);
  return found;
}
