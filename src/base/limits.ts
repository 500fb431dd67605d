const MB = 1024 * 1024;

/** Bounds on what is read, each well above real use. docs/limits.md lists them. */
export const LIMITS = {
  downloadBytes: 128 * MB,
  unpackedBytes: 256 * MB,
  unpackedFiles: 200_000,
  fileBytes: 128 * MB,
  yamlDepth: 100,
  yamlAliasNodes: 1_000_000,
  nestingDepth: 100,
  remoteDepth: 20,
  /** Kustomize follows the same number. */
  redirects: 9,
  attempts: 4,
  retryAfterSeconds: 60,
  stallSeconds: Number(process.env.ADDONPIN_TIMEOUT) || 30,
  transferSeconds: 600,
} as const;

export function megabytes(bytes: number): string {
  return `${Math.round(bytes / MB)} MB`;
}
