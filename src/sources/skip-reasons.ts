/** Why a reference cannot be pinned. The text completes "It cannot be pinned: ", and only `SKIP` makes one. */
export type SkipReason = string & { readonly brand: 'SkipReason' };

const reason = (text: string): SkipReason => text as SkipReason;

export const SKIP = {
  noVersionInUrl: reason('its URL holds no version'),
  notUrl: reason('this is not a URL'),
  unsupportedScheme: reason('kustomize cannot load this kind of address here'),
  brokenQuery: reason('its query holds a ";" or a stray "%", so kustomize ignores all of it and builds HEAD'),
  notGitDirectory: reason('this is not a directory of a git repository'),
  notRegistryName: reason('this is not the name of a repository in a registry'),
  helmPlugin: reason('only a Helm plugin can read this repository'),
  helmAlias: reason('its repository is a name that only the local Helm knows'),
  archiveUrl: reason('its chart is the URL of an archive'),
  committedChart: (dir: string) => reason(`kustomize builds the copy that is committed in ${dir}`),
  ambiguousCopy: reason('the lock has several origins of that name; restore the directory with git'),
  inlinePlugin: reason('it is written inside an inline plugin config'),
  inTemplate: reason('it is written in a template'),
  inChartTemplate: reason('it is written in a template of a Helm chart'),
  placeholder: (key: string) =>
    reason(`its ${key} is a placeholder, which only a Terraform module that fills it in can pin`),
  filledIn: (key: string, origin: string) => reason(`its ${key} comes from ${origin}`),
  templatePatch: reason('its templatePatch can set another version'),
  noRepoUrl: reason('it has no repoURL, and does not patch an Application in this project'),
  notInProject: (what: string) => reason(`${what} is not in this project`),
  unusedSource: (source: string) => reason(`no HelmRelease or Kustomization in this project uses ${source}`),
  semverFilter: reason('its semverFilter decides the tag'),
  fluxVariable: reason('Flux fills in a variable there'),
  fluxInTerraform: reason('it is a Flux object inside Terraform'),
  terraformState: (key: string) => reason(`its ${key} depends on Terraform's state`),
  computed: (place: string) => reason(`its version is computed, at ${place}`),
  notEvaluated: (what: string) => reason(`${what} cannot be evaluated from this repository`),
  notOneString: (key: string) => reason(`no single string in this repository holds its ${key}`),
  sharedString: (users: string) => reason(`the string that holds its version is also used for ${users}`),

  chosenInCluster: (by: string) => reason(`${by} chooses its release inside the cluster`),
  noDefault: (variable: string) => reason(`the variable ${variable} has no default`),
};
