const COMMON = 'main|master|stable|latest';

/** Names that conventionally point at changing content. The convention differs with where the name is used. */
export const FLOATING_NAMES = {
  imageTag: new RegExp(`^(${COMMON}|edge|nightly|canary|dev|develop|head)(-[a-z]+)?$`, 'i'),
  releaseTag: new RegExp(`^(${COMMON}|edge|nightly|canary|dev|tip|continuous|snapshot)$`, 'i'),
  /** Finds the name, or an unexpanded `${VARIABLE}`, as one segment of a URL's path. */
  urlSegment: new RegExp(String.raw`(?<=/)(?:${COMMON}|nightly|v?\$\{?\w+\}?)(?=/|\.ya?ml$|$)`),
  branch: new RegExp(`^(${COMMON}|develop|dev|trunk|HEAD|gh-pages)$`),
  defaultBranch: /^(main|master|develop|trunk)$/,
};
