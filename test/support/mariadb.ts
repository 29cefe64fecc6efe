import { userInfo } from 'node:os';
import { describeWith } from './programs.js';
import { startServer } from './server.js';

export const describeWithMariadb = (title, suite) => describeWith('mariadbd', title, suite);

const flags = (port, folder) => [
  '--no-defaults',
  '--skip-grant-tables',
  '--innodb-log-file-size=8M',
  '--innodb-buffer-pool-size=16M',
  '--innodb-flush-log-at-trx-commit=0',
  `--user=${userInfo().username}`,
  `--datadir=${folder}`,
  `--socket=${folder}/socket`,
  '--bind-address=127.0.0.1',
  `--port=${port}`,
];

/** A real MariaDB, with no databases. */
export const mariadbServer = () => startServer('mariadbd', flags, /ready for connections/);
