// Decides whether a value is secret by where it stands. The adapters for values, YAML and HCL all ask here.
import { textAt, type Mapping } from '../data/access.ts';

/**
 * What the keys above a node say of it. All of a `secret` node is hidden, and all of a `credential` node but its
 * names, switches and versions. A `secret-object` is the metadata, a patch or a generator of a Secret, and a `literal`
 * is a `KEY=VALUE` entry of such a generator.
 */
export type Scope = 'open' | 'secret-object' | 'literal' | 'credential' | 'secret';

const CREDENTIAL_ENDING =
  /(pass(word|wd|phrase)?s?|pwd|tokens?|secrets?|credentials?|keys?|creds|auth|authorization|dsn|salt|cookie|pem|connection[_-]?string|dockerconfigjson)([_-]?(id|data|value|base64|b64|hash|json))?$/i;
const CREDENTIAL_WORD =
  /passw(or)?d|passphrase|secret|token|credential|(api|access|private|encryption|signing|master|license)[_-]?key/i;
/** These count only as whole words of a name. A leading `pass` is usually the verb, as in `passHostHeader`. */
const ABBREVIATION = /(^|_)(pw|pwd|pat|psk|creds)\d*(_|$)|_pass\d*(_|$)/i;
/** The endings of names that say where a credential is or how it is used, such as `tokenFile`. */
const ABOUT_CREDENTIAL =
  /(names?|namespace|kind|ref|file|path|dir|url|ttl|mode|seconds|port|enabled|version|revision|existingSecret|topologyKey)$|^(create|chart|tag)$/i;
const DESCRIBES_SECRET = ['type', 'immutable', 'apiVersion', 'kind', 'name', 'metadata'];

/** Whether a key, variable or flag of this name is likely to hold a credential, as `db.adminPassword` is. */
export function isCredentialName(fullName: string): boolean {
  const name = fullName.slice(-100);
  if (/webhook[_-]?url$/i.test(name)) return true;
  if (ABOUT_CREDENTIAL.test(name)) return false;
  if (CREDENTIAL_ENDING.test(name)) return true;
  const isSuggestive = CREDENTIAL_WORD.test(name) || ABBREVIATION.test(name.replace(/(?<=[a-z])(?=[A-Z])|[.-]/g, '_'));
  // RELATED_IMAGE_TOKEN_MINTER names an image.
  return isSuggestive && !/image/i.test(name);
}

/** Switches and versions are no credentials, whatever their name or origin. */
export function isSwitchOrVersion(text: string): boolean {
  return /^(true|false|null|v?\d{1,4}\.\d{1,4}\.\d{1,4}(-(alpha|beta|rc)[\d.]*)?|)$/.test(text.trim());
}

/** Whether a scalar in this scope is hidden as a whole. In any other, only the credentials inside its text are. */
export function isHiddenWhole(text: string, scope: Scope): boolean {
  return scope === 'secret' || (scope === 'credential' && !isSwitchOrVersion(text));
}

/** The scope of `parent[key]`. Of `parent`, only the keys, the scalars and `target.kind` are read. */
export function scopeOfValue(parent: Mapping, parentKey: string, key: string, scope: Scope): Scope {
  if (scope === 'secret' || key === 'stringData' || key === 'binaryData') return 'secret';
  const isSecret = parent.kind === 'Secret' && ['metadata', 'data', 'stringData'].some((field) => field in parent);
  if (isSecret) return DESCRIBES_SECRET.includes(key) ? 'secret-object' : 'secret';
  const isOfSecret =
    scope === 'secret-object' || parent.kind === 'SecretGenerator' || textAt(parent, 'target', 'kind') === 'Secret';
  if (isOfSecret && key === 'literals') return 'literal';
  // An annotation of a Secret can hold its last applied values.
  if (isOfSecret && ['data', 'annotations', 'value'].includes(key)) return 'secret';
  if (key.toLowerCase() === 'secretgenerator') return 'secret-object';
  if (key === 'value') {
    // A JSON patch in a file of its own does not say which kind it targets.
    const [, root = '', ...rest] = (textAt(parent, 'path') ?? '').split('/');
    if (['data', 'stringData', 'binaryData'].includes(root)) return 'secret';
    // The name beside a value says what it is, in an env entry, a Helm parameter or a JSON patch.
    const names = [textAt(parent, 'name'), textAt(parent, 'key'), rest.at(-1)];
    if (names.some((name) => name && isCredentialName(name))) return 'credential';
  }
  // A container's env that is not a list has no names to judge its values by.
  if (key === 'env' && /containers$/i.test(parentKey) && !Array.isArray(parent.env)) return 'credential';
  // In a selector, a toleration or a reference, `key` is the name of a label or of an entry.
  const isKeyName = key === 'key' && ('operator' in parent || 'effect' in parent || /Ref$|^items$/.test(parentKey));
  if (isKeyName) return 'open';
  if (isCredentialName(key)) return 'credential';
  if (ABOUT_CREDENTIAL.test(key) && !/(?<!repo)url$|file$/i.test(key)) return 'open';
  return isOfSecret ? 'secret-object' : scope;
}

/** The scope of an item of a list. The argument after a flag such as `--password` is a credential. */
export function scopeOfItem(previous: unknown, item: unknown, scope: Scope): Scope {
  const flag = /^--?([\w.-]+)$/.exec(textAt(previous) ?? '')?.[1];
  const isFlagValue = flag !== undefined && isCredentialName(flag) && !textAt(item)?.startsWith('--');
  return scope === 'open' && isFlagValue ? 'credential' : scope;
}
