export { keepSecret, redact } from '../secrets/known.ts';
export { withoutCredentials } from '../secrets/urls.ts';
