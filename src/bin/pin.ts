#!/usr/bin/env node
import { main } from '../cli/main.ts';

void main(['pin', ...process.argv.slice(2)]);
