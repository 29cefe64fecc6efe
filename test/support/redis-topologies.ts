import { readFileSync } from 'node:fs';
import { eventually } from './fleet.js';
import { redisServer } from './redis.js';
import { freePort } from './upstream.js';

const docs = readFileSync(new URL('../../docs/guides/fleet.md', import.meta.url), 'utf8');
const rights = /~shop:\*[^`]+/.exec(docs)![0].trim().replaceAll(/\s+/g, ' ');

/** A line of redis.conf, for a user with exactly the rights that the docs give for the prefix `shop`. */
export const DOCUMENTED_USER = `user app on >secret ${rights}`;

/** Logs a client in as that user. It would also send its version, and ignore the refusal. */
export const LOGIN = { username: 'app', password: 'secret', disableClientInfo: true };

/** The commands that these servers have refused for lack of a right. */
export async function refusedCommands(servers) {
  const logs = await Promise.all(servers.map(({ admin }) => admin.call('ACL', 'LOG')));
  const commands = logs.flat().map((entry) => entry.object ?? entry[entry.indexOf('object') + 1]);
  // A Cluster client sends its version whatever its options say.
  return commands.filter((command) => command !== 'client|setinfo');
}

/** A real Cluster of three masters, which ends with the test. `seeds` are for `new Cluster()`. */
export async function redisCluster(config: string[] = []) {
  const nodes: any[] = [];
  for (let i = 0; i < 3; i++) {
    const bus = await freePort();
    const node = await redisServer(['cluster-enabled yes', `cluster-port ${bus}`, ...config]);
    await node.admin.call('CLUSTER', 'ADDSLOTSRANGE', i * 5462, Math.min(16383, i * 5462 + 5461));
    await nodes[0]?.admin.call('CLUSTER', 'MEET', '127.0.0.1', node.port, bus);
    nodes.push(node);
  }
  for (const { admin } of nodes) {
    await eventually(() => admin.call('CLUSTER', 'INFO')).toContain('cluster_state:ok');
  }
  return { nodes, seeds: [{ host: '127.0.0.1', port: nodes[0].port }] };
}

/** A master, and a replica that has caught up with it. */
export async function redisWithReplica(config: string[] = []) {
  const master = await redisServer(['repl-diskless-sync-delay 0', ...config]);
  const replica = await redisServer([
    'repl-diskless-sync-delay 0',
    `replicaof 127.0.0.1 ${master.port}`,
    ...config,
  ]);
  await eventually(() => replica.admin.info('replication')).toContain('master_link_status:up');
  return { master, replica };
}

/** A master and a replica that a real Sentinel watches. `options` are for `new Redis()`. */
export async function redisSentinel(config: string[] = []) {
  const { master, replica } = await redisWithReplica(config);
  const watch = [
    `sentinel monitor main 127.0.0.1 ${master.port} 1`,
    'sentinel down-after-milliseconds main 1000',
    'sentinel failover-timeout main 3000',
  ];
  const { port } = await redisServer(watch, ['--sentinel']);
  return { master, replica, options: { sentinels: [{ host: '127.0.0.1', port }], name: 'main' } };
}
