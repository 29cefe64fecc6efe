import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';

export const PASSWORD_FILE = '.operator-password';

/** Made up at the first start and kept, so that an open dashboard is still signed in after a restart. */
export function keptPassword(): string {
  if (!existsSync(PASSWORD_FILE)) {
    writeFileSync(PASSWORD_FILE, randomBytes(6).toString('hex'), { mode: 0o600 });
  }
  return readFileSync(PASSWORD_FILE, 'utf8').trim();
}
