/** Returns undefined for invalid JSON, so that the caller can report which value it needed. */
export function parseJson(content: Buffer | string): unknown {
  try {
    return JSON.parse(content.toString());
  } catch {
    return undefined;
  }
}
