// The frame of an HTML page: escaping, styles, the filter, and a policy that lets it load nothing.
import { createHash } from 'node:crypto';
import { harmless } from '../../system/terminal.ts';

/** Only `markup` creates this type, so an unescaped string can never reach the page. */
export interface Markup {
  readonly source: string;
}

export type Content = Markup | string | number | false | undefined | readonly Content[];

function sourceOf(content: Content): string {
  if (content === undefined || content === false) return '';
  if (typeof content === 'object') return 'source' in content ? content.source : content.map(sourceOf).join('');
  return harmless(String(content)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A template whose values are redacted and escaped. It is not named `html`, which Prettier would reflow. */
export function markup(parts: TemplateStringsArray, ...values: Content[]): Markup {
  return { source: parts.map((part, index) => part + sourceOf(values[index])).join('') };
}

const STYLE = `
:root { color-scheme: light dark; --page: #fff; --text: #1f2328; --dim: #59636e; --line: #d1d9e0; --panel: #f6f8fa;
  --red: #b4232c; --yellow: #805600; --green: #116329; --blue: #0860ca }
@media (prefers-color-scheme: dark) { :root { --page: #0d1117; --text: #e6edf3; --dim: #9ba5b0; --line: #3d444d;
  --panel: #151b23; --red: #ff8b84; --yellow: #e3b341; --green: #56d364; --blue: #6cb6ff } }
html { scroll-padding-top: 4rem }
body { max-width: 72rem; margin: 0 auto; padding: 1rem; font: 15px/1.5 system-ui, sans-serif; color: var(--text);
  background: var(--page); overflow-wrap: anywhere }
h1, h2, h3 { margin: 1.2rem 0 .4rem } h1 { margin-top: 0 } p, ul { margin: .3rem 0 } ul { padding-left: 1.3rem }
a { color: var(--blue) } small { color: var(--dim); font-size: .9em } [hidden] { display: none !important }
:focus-visible { outline: 2px solid var(--blue); outline-offset: 1px }
.blocked, .error, .removed { --tone: var(--red) } .review, .warning { --tone: var(--yellow) }
.clear, .added { --tone: var(--green) } .note, .changed { --tone: var(--blue) } h1, .tag { color: var(--tone) }
.tag { display: inline-block; min-width: 5em; font-weight: 600 }
article, details { margin: .4rem 0; padding: .3rem .7rem; border: 1px solid var(--line); border-radius: 6px }
article { border-left: 4px solid var(--tone); background: var(--panel) } summary { cursor: pointer }
details details { margin: 0; padding: .15rem 0; border-width: 1px 0 0; border-radius: 0 }
nav { position: sticky; top: 0; display: flex; flex-wrap: wrap; gap: .5rem; align-items: center; padding: .5rem 0;
  background: var(--page) }
input, button { font: inherit; padding: .2rem .6rem; color: inherit; background: var(--panel); border-radius: 6px;
  border: 1px solid var(--dim) } input { flex: 1 1 14rem } ::placeholder { color: var(--dim) }
pre { margin: .3rem 0; font: 13px/1.45 ui-monospace, monospace; white-space: pre-wrap; background: var(--panel) }
pre + pre { border-top: 1px dashed var(--dim) }
pre > * { display: block; padding-left: 3ch; text-indent: -2ch; text-decoration: none }
ins { background: #2ea04326 } del { background: #f8514926 } mark { color: inherit }
ins mark { background: #2ea04366 } del mark { background: #f8514966 }
table { width: 100%; border-collapse: collapse; margin: .4rem 0 } section { overflow-x: auto }
th { width: 1%; white-space: nowrap } section > table { overflow-wrap: normal }
th, td { padding: .2rem 1.5rem .2rem 0; text-align: left; vertical-align: top; border-top: 1px solid var(--line) }
`;

/** Without this script the page still folds, and a repeated diff is a link to its first copy. */
const SCRIPT = `
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const [nav] = all('nav'), [filter] = all('input'), [tally] = all('output');
const originalOf = (link) => document.getElementById(link.hash.slice(1));
const namesAround = (node) => (node ? (node.dataset.group ?? '') + ' ' + namesAround(node.parentElement) : '');
const items = all('[data-item]').map((item) => {
  const texts = [item, ...all('.same', item).map(originalOf)].map((node) => node.textContent);
  return { item, text: [namesAround(item), ...texts].join(' ').toLowerCase() };
});
nav.hidden = items.length === 0;
filter.addEventListener('input', () => {
  const words = filter.value.toLowerCase().split(' ').filter(Boolean);
  for (const { item, text } of items) item.hidden = !words.every((word) => text.includes(word));
  for (const group of all('[data-group]')) {
    group.hidden = words.length > 0 && !group.querySelector('[data-item]:not([hidden])');
    if (words.length > 0) group.open = true;
  }
  tally.value = words.length > 0 ? items.filter(({ item }) => !item.hidden).length + ' of ' + items.length + ' match' : '';
});
for (const button of all('button')) button.addEventListener('click', () => {
  for (const fold of all('nav ~ * details:not([hidden])')) fold.open = button.value === 'open';
});
document.addEventListener('toggle', ({ target }) => {
  for (const link of all(':scope[open] > .same', target)) link.replaceWith(...originalOf(link).cloneNode(true).children);
}, true);
document.addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.target === filter || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  filter.focus();
});
`;

/** Filters the `data-item` elements, by their text and by the names of the `data-group` elements around them. */
export const FILTER = markup`<nav hidden aria-label="Filter">
<input type="search" aria-label="Filter" aria-keyshortcuts="/" placeholder="Filter by name, kind or content (press /)"><output></output>
<button value="open">Unfold all</button><button value="close">Fold all</button></nav>`;

/** `body` must hold `FILTER` once. */
export function pageOf(title: string, body: Content): string {
  const [style, script] = [STYLE, SCRIPT].map((text) => createHash('sha256').update(text).digest('base64'));
  const policy = `default-src 'none'; style-src 'sha256-${style}'; script-src 'sha256-${script}'; base-uri 'none'; form-action 'none'`;
  return `<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1"><meta name="referrer" content="no-referrer">
<title>${sourceOf(title)}</title><style>${STYLE}</style></head>
<body><main>${sourceOf(body)}</main><script>${SCRIPT}</script></body></html>`;
}
