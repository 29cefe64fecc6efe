import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { ours } from '../cost/ours.js';
import { nanosecondsPerCall } from '../cost/measure.js';
import { connect } from './redis.js';

const [name, port, pid] = process.argv.slice(2);
// The app without a store has a client too, so that the store is the only difference.
const client = connect(Number(port));
const store = name === 'no store' ? undefined : new RedisCircuitStore({ client, prefix: 'cost' });
const call = await ours({}, { module: { store } });
if (name === 'Redis frozen') process.kill(Number(pid), 'SIGSTOP');
// Long enough for a heartbeat, and for it to go unanswered.
console.log(await nanosecondsPerCall(call, 4000));
process.kill(Number(pid), 'SIGCONT');
process.exit();
