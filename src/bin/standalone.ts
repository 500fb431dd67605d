import path from 'node:path';
import { main } from '../cli/main.ts';

// The standalone binary serves both commands, and tells them apart by the name that it was called by.
const isPin = /^pin(\.exe)?$/i.test(path.basename(process.argv0));
void main([...(isPin ? ['pin'] : []), ...process.argv.slice(2)]);
