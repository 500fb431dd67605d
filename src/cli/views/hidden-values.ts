export { withHiddenValues } from '../../secrets/files.ts';
